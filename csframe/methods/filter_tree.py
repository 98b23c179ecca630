"""The filter tree (Beygelzimer, Langford and Ravikumar): a knockout among the actions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.methods.backends.models import column_stack
from csframe.methods.reduction import Reduction
from csframe.protocols.methods import Job
from csframe.protocols.tasks import Model, State

Match = tuple[range, range]


def rounds(n_actions: int) -> Iterator[list[Match]]:
    """The matches of a knockout, round by round. Each is between two ranges of actions."""
    size = 1
    while size < n_actions:
        yield [
            (range(middle - size, middle), range(middle, min(middle + size, n_actions)))
            for middle in range(size, n_actions, 2 * size)
        ]
        size *= 2


@dataclass(frozen=True)
class Knockout:
    """A fitted filter tree. `matches` has a score for each match, in the order of `rounds`."""

    matches: Model
    n_actions: int

    def predict(self, X: Matrix) -> Floats:
        """Each action's narrowest margin on its way to the final. Only the winner's is positive."""
        margins = self.matches.predict(X).reshape(X.shape[0], self.n_actions - 1)
        margins = np.where(margins == 0, -np.finfo(float).tiny, margins)  # a draw goes left
        scores = np.full((X.shape[0], self.n_actions), np.inf)
        matches = (match for matches in rounds(self.n_actions) for match in matches)
        for margin, (left, right) in zip(margins.T, matches, strict=True):
            scores[:, left] = np.minimum(scores[:, left], -margin[:, None])
            scores[:, right] = np.minimum(scores[:, right], margin[:, None])
        return scores

    def state(self) -> State:
        return dict(vars(self))


class FilterTree(Reduction):
    """Trains the matches from the first round up, so each sees the winners of those before it."""

    kind = "binary"

    def learn(self, job: Job) -> Knockout:
        """Train each match on the two winners below it, weighted by their difference in cost."""
        n_actions = job.problem.n_actions
        # Keyed by the first action of each range: the action that has won it so far on each row.
        winners: dict[int, Ints | int] = {k: k for k in range(n_actions)}
        models = []
        for matches in rounds(n_actions):
            entrants = [(b.start, winners[a.start], winners[b.start]) for a, b in matches]
            played = job.map(self._fit_match, entrants)
            for (left, _), (model, winner) in zip(matches, played, strict=True):
                models.append(model)
                winners[left.start] = winner
        return Knockout(column_stack(models), n_actions)

    def restore(self, state: State) -> Knockout:
        return Knockout(**state)

    def _fit_match(self, job: Job, match: tuple[int, Ints | int, Ints | int]) -> tuple[Model, Ints]:
        """The match's model, and its winner on each row."""
        problem, rows, (number, left, right) = job.problem, job.rows, match
        saving = problem.regrets[rows, left] - problem.regrets[rows, right]
        labels = (saving > 0).astype(np.int8)
        model = self.fit_task(job, job.task("binary", rows, labels, np.abs(saving), key=[number]))
        return model, np.where(model.predict(problem.data.X[rows]) > 0, right, left)
