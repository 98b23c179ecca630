"""Lin's cost transformation, over a weighted multiclass learner."""

from csframe.core.transform import mixture_weights
from csframe.methods.reduction import Reduction
from csframe.protocols.methods import Job
from csframe.protocols.tasks import Model


class Mixture(Reduction):
    """One multiclass model, fitted on weighted copies of each row under several labels."""

    kind = "multiclass"

    def learn(self, job: Job) -> Model:
        return job.map(self._fit, [job.problem.n_actions])[0]

    def _fit(self, job: Job, n_actions: int) -> Model:
        """Copy each row once for each label l, with the weight q[l] of Lin's transformation."""
        q = mixture_weights(job.problem.regrets[job.rows])
        at, labels = q.nonzero()
        task = job.task("multiclass", job.rows[at], labels, q[at, labels], n_classes=n_actions)
        return self.fit_task(job, task)
