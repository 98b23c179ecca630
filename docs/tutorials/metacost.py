"""MetaCost (Domingos, 1999): relabel each row with its cheapest action, and learn those labels."""

import numpy as np
from scipy.special import softmax

import csframe


@csframe.hookimpl
def register_methods(register):
    register("metacost", MetaCost)


class MetaCost:
    def __init__(self, n_estimators=10):
        self.n_estimators = n_estimators

    def train(self, job):
        problem, rows = job.problem, job.rows
        votes, voters = map(sum, zip(*job.map(self.vote, range(self.n_estimators)), strict=True))
        own = np.eye(problem.n_classes)[problem.y[rows]]
        # A row that no model left out keeps its own label.
        probabilities = (votes + own / 10) / (voters + 1 / 10)
        expected = (probabilities[:, None] @ problem.matrices_of(rows))[:, 0]
        labels = expected.argmin(axis=1)
        return job.fit(job.task("multiclass", rows, labels, n_classes=problem.n_actions))

    def vote(self, job, number):
        """One bootstrap model's probabilities, for the rows that it did not draw."""
        problem, rows = job.problem, job.rows
        counts = np.random.default_rng([problem.seed, number]).poisson(size=len(rows))
        task = job.task("multiclass", rows, problem.y[rows], counts, n_classes=problem.n_classes)
        probabilities = softmax(job.fit(task).predict(problem.data.X[rows]), axis=1)
        left_out = (counts == 0)[:, None]
        return probabilities * left_out, left_out
