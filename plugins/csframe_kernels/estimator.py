"""The estimator `kernel`: kernel ridge regression on one-hot classes, with a calibrated softmax.

In active learning it is tuned and solved from scratch only at certain numbers of labels, and
updated label by label in between. Those numbers are fixed, so a model depends only on its labels
and their order, and not on the earlier model that it was updated from.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.protocols import Space, State, Task, amount
from csframe_kernels.algebra import blocks, classes, log_softmax, mixed_kernel, targets
from csframe_kernels.arrays import Floats, Matrix
from csframe_kernels.hinge import LinearModel
from csframe_kernels.ridge import Ridge
from csframe_kernels.tuning import fit_temperature, tune

MAX_KERNEL_ROWS = 4_000
"""With more labels than this, a linear model replaces kernel ridge regression."""

_MAX_LABELS_PER_RIDGE_SOLVE, _LABELS_PER_LINEAR_SOLVE = 32, 250


@dataclass(frozen=True)
class KernelModel:
    """A softmax of the kernel between a row and each of `points`, times `coefficients`."""

    space: Space
    mix: Floats
    points: list[Matrix]
    coefficients: Floats

    def predict_proba(self, X: Matrix) -> Floats:
        scores = [
            mixed_kernel(self.space.parts(X[at]), self.points, self.mix) @ self.coefficients
            for at in blocks(X.shape[0], len(self.coefficients))
        ]
        return np.exp(log_softmax(np.concatenate(scores)))

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@dataclass(frozen=True)
class Progress:
    """The solver state that an update continues from. It can be recomputed, so is not saved."""

    task: Task
    mix: Floats
    penalty: float
    solution: Ridge | LinearModel


@dataclass(frozen=True)
class Fitted:
    """A fitted model, with the solver state that makes the next update quick."""

    model: KernelModel | LinearModel
    progress: Progress | None = None

    def predict_proba(self, X: Matrix) -> Floats:
        return self.model.predict_proba(X)

    def state(self) -> State:
        return self.model.state()

    def __reduce__(self) -> tuple[object, ...]:
        return Fitted, (self.model,)


class KernelEstimator:
    """The estimator `kernel`. Without a ridge `penalty`, it chooses one by leave-one-out loss."""

    wide = True

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = None if penalty is None else amount("penalty", penalty, zero=False)

    def fit(self, task: Task) -> Fitted:
        return replace(_fitted(self._solve(task)), progress=None)

    def update(self, previous: object, task: Task) -> Fitted:
        """Fit `task`, continuing from the `previous` model if the task only adds labels to it."""
        progress, solved = getattr(previous, "progress", None), _last_solved(len(task.y))
        if not (progress and len(progress.task.y) >= solved and self._leads_to(progress, task)):
            progress = self._solve(_first(task, solved))
        return _fitted(_extend(progress, task))

    def restore(self, state: State) -> Fitted:
        fields: State = state | {"space": Space(**state["space"])}
        return Fitted(KernelModel(**fields) if "points" in state else LinearModel(**fields))

    def _solve(self, task: Task) -> Progress:
        space, X, y, weights = Space.of(task.data), task.X, classes(task), task.weights
        points = space.parts(X)
        mix, penalty = tune(points, y, weights, task.n_classes, self.penalty)
        solution: Ridge | LinearModel
        if len(y) > MAX_KERNEL_ROWS:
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
    """The latest number of labels, up to `n_labels`, at which the model is solved from scratch.

    That happens whenever the labels have grown by about a tenth, or sooner.
    """
    if n_labels > MAX_KERNEL_ROWS:
        return n_labels - (n_labels - MAX_KERNEL_ROWS - 1) % _LABELS_PER_LINEAR_SOLVE
    step = min(2 ** max(0, n_labels.bit_length() - 4), _MAX_LABELS_PER_RIDGE_SOLVE)
    return n_labels - n_labels % step


def _first(task: Task, count: int) -> Task:
    """The task with only its first `count` labels."""
    return replace(task, rows=task.rows[:count], y=task.y[:count], weights=task.weights[:count])


def _extend(progress: Progress, task: Task) -> Progress:
    """Add to the solution, one by one, the labels of `task` that it lacks."""
    solution, done = progress.solution, len(progress.task.y)
    if isinstance(solution, LinearModel):
        X = task.data.X[task.rows[done:]]
        solution = solution.extended(X, classes(task)[done:], task.weights[done:])
    else:
        points, one_hot = Space.of(task.data).parts(task.X), targets(classes(task), task.n_classes)
        for n in range(done, len(task.y)):
            earlier, own = [part[: n + 1] for part in points], [part[n : n + 1] for part in points]
            kernel = mixed_kernel(earlier, own, progress.mix)[:, 0]
            solution = solution.extended(kernel, progress.penalty / task.weights[n], one_hot[n])
    return replace(progress, task=task, solution=solution)


def _fitted(progress: Progress) -> Fitted:
    """Turn a solution into a model, with the temperature fitted on its leave-one-out scores."""
    task, solution = progress.task, progress.solution
    if isinstance(solution, LinearModel):
        return Fitted(solution, progress)
    space = Space.of(task.data)
    inverse_temperature, _ = fit_temperature(solution.leave_one_out(), classes(task), task.weights)
    model = KernelModel(
        space, progress.mix, space.parts(task.X), inverse_temperature * solution.dual
    )
    return Fitted(model, progress)
