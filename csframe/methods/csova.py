"""Cost-sensitive one-versus-all."""

from csframe.core.pairs import csova_weights
from csframe.methods.backends.models import column_stack
from csframe.methods.reduction import Reduction
from csframe.protocols.methods import Job
from csframe.protocols.tasks import Model


class CSOVA(Reduction):
    """A binary model for each action, whose score falls as the action's expected cost rises."""

    kind = "binary"

    def learn(self, job: Job) -> Model:
        return column_stack(job.map(self._fit_action, range(job.problem.n_actions)))

    def _fit_action(self, job: Job, k: int) -> Model:
        """Fit action k's model. A row may appear under both labels, each with its own weight."""
        weights = csova_weights(job.problem.regrets[job.rows], k)
        at, labels = weights.nonzero()
        return self.fit_task(
            job, job.task("binary", job.rows[at], labels, weights[at, labels], key=[k])
        )
