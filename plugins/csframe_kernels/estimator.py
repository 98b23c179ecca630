"""The estimator `kernel`: tuned and solved now and then, and updated label by label in between.

The times of solving follow from the number of labels alone. So a model depends only on its labels
and their order, and not on which earlier model it was updated from.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.protocols import Space, State, Task, amount
from csframe_kernels.algebra import blocks, log_softmax, mixed_kernel, targets
from csframe_kernels.hinge import LinearModel
from csframe_kernels.ridge import Ridge
from csframe_kernels.tuning import calibrate, tune

MOST_ROWS = 4_000
"""With more labels the model is linear."""

_LONGEST_RIDGE_STEP, _LINEAR_STEP = 32, 250  # labels from one solving to the next


@dataclass(frozen=True)
class KernelModel:
    """A softmax of the kernel between a row and each of `points`, times `coefficients`."""

    space: Space
    mix: Any
    points: list[Any]
    coefficients: Any

    def predict_proba(self, X: Any) -> Any:
        scores = [
            mixed_kernel(self.space.parts(X[at]), self.points, self.mix) @ self.coefficients
            for at in blocks(X.shape[0], len(self.coefficients))
        ]
        return np.exp(log_softmax(np.concatenate(scores)))

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@dataclass(frozen=True)
class Progress:
    """What an update goes on from. It is not saved, since it can be worked out again."""

    task: Task
    mix: Any
    penalty: float
    solution: Ridge | LinearModel


@dataclass(frozen=True)
class Fitted:
    model: KernelModel | LinearModel
    progress: Progress | None = None

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X)

    def state(self) -> State:
        return self.model.state()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self.model,)


class KernelEstimator:
    wide = True

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = None if penalty is None else amount("penalty", penalty, zero=False)

    def fit(self, task: Task) -> Fitted:
        return replace(_fitted(self._solve(task)), progress=None)

    def update(self, previous: Any, task: Task) -> Fitted:
        progress, solved = getattr(previous, "progress", None), _last_solved(len(task.y))
        if not (progress and len(progress.task.y) >= solved and self._leads_to(progress, task)):
            progress = self._solve(_first(task, solved))
        return _fitted(_extend(progress, task))

    def restore(self, state: State) -> Fitted:
        kind: Any = KernelModel if "points" in state else LinearModel
        return Fitted(kind(**state | {"space": Space(**state["space"])}))

    def _solve(self, task: Task) -> Progress:
        space, X, y, weights = Space.of(task.data), task.X, task.y, task.weights
        points = space.parts(X)
        mix, penalty = tune(points, y, weights, task.n_classes, self.penalty)
        solution: Ridge | LinearModel
        if len(y) > MOST_ROWS:
            solution = LinearModel.fit(space, mix, X, y, weights, task.n_classes, task.seed)
        else:
            kernel = mixed_kernel(points, points, mix)
            solution = Ridge.solve(kernel, penalty / weights, targets(y, task.n_classes))
        return Progress(task, mix, penalty, solution)

    def _leads_to(self, progress: Progress, task: Task) -> bool:
        """Whether `task` only adds labels to those of `progress`."""
        old, new = progress.task, _first(task, len(progress.task.y))
        return (
            self.penalty in (None, progress.penalty)
            and (old.data, old.n_classes, old.seed) == (new.data, new.n_classes, new.seed)
            and all(
                map(np.array_equal, (old.rows, old.y, old.weights), (new.rows, new.y, new.weights))
            )
        )


def _last_solved(n_labels: int) -> int:
    """The model is solved anew whenever the labels have grown by about a tenth, or sooner."""
    if n_labels > MOST_ROWS:
        return n_labels - (n_labels - MOST_ROWS - 1) % _LINEAR_STEP
    step = min(2 ** max(0, n_labels.bit_length() - 4), _LONGEST_RIDGE_STEP)
    return n_labels - n_labels % step


def _first(task: Task, count: int) -> Task:
    return replace(task, rows=task.rows[:count], y=task.y[:count], weights=task.weights[:count])


def _extend(progress: Progress, task: Task) -> Progress:
    solution, done = progress.solution, len(progress.task.y)
    if isinstance(solution, LinearModel):
        X = task.data.X[task.rows[done:]]
        solution = solution.extended(X, task.y[done:], task.weights[done:])
    else:
        points, wanted = Space.of(task.data).parts(task.X), targets(task.y, task.n_classes)
        for n in range(done, len(task.y)):
            earlier, own = [part[: n + 1] for part in points], [part[n : n + 1] for part in points]
            kernel = mixed_kernel(earlier, own, progress.mix)[:, 0]
            solution = solution.extended(kernel, progress.penalty / task.weights[n], wanted[n])
    return replace(progress, task=task, solution=solution)


def _fitted(progress: Progress) -> Fitted:
    task, solution = progress.task, progress.solution
    if isinstance(solution, LinearModel):
        return Fitted(solution, progress)
    space = Space.of(task.data)
    sharpness, _ = calibrate(solution.held_out(), task.y, task.weights)
    model = KernelModel(space, progress.mix, space.parts(task.X), sharpness * solution.dual)
    return Fitted(model, progress)
