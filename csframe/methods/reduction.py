"""What the reductions that are not pairwise have in common."""

from csframe.methods import rare
from csframe.protocols.methods import Job, Problem
from csframe.protocols.tasks import Model, Task


class Reduction:
    def __init__(self, sample: bool = True) -> None:
        self.sample = sample

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0

    def fit(self, job: Job, task: Task) -> Model:
        return rare.fit(job, task) if self.sample else job.fit(task)
