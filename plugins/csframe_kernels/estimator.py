"""The estimator `kernel`: kernel ridge regression on one-hot classes, with a calibrated softmax.

In active learning it is tuned and solved from scratch only at certain numbers of labels, called
checkpoints, and the labels since the last one are added by a quick update. The checkpoints are
fixed, so a model depends only on its labels and their order, and not on the earlier model that it
was updated from.
"""

from dataclasses import dataclass

import numpy as np

from csframe.core import squared_distances
from csframe.protocols import Data, Space, State, Task, amount
from csframe_kernels.algebra import (
    blocks,
    centred,
    extends,
    mixed_kernel,
    softmax,
    subtask,
    targets_of,
)
from csframe_kernels.arrays import Floats, Ints, Matrix
from csframe_kernels.hinge import LinearModel
from csframe_kernels.ridge import FactoredRidge, Ridge
from csframe_kernels.tuning import fit_temperature, tune

MAX_KERNEL_ROWS = 4_000
"""With more labels than this, a linear model replaces kernel ridge regression."""

_MAX_LABELS_PER_RIDGE_SOLVE, _LABELS_PER_LINEAR_SOLVE = 64, 250


@dataclass(frozen=True)
class KernelModel:
    """A softmax of the kernel between a row and each of `points`, times `coefficients`."""

    space: Space
    mix: Floats
    points: list[Matrix]
    coefficients: Floats

    def predict_proba(self, X: Matrix) -> Floats:
        def block(at: slice) -> Floats:
            return self.from_distances(
                list(map(squared_distances, self.space.parts(X[at]), self.points))
            )

        return np.concatenate([block(at) for at in blocks(X.shape[0], len(self.coefficients))])

    def from_distances(self, distances: list[Floats]) -> Floats:
        """The probabilities of rows with those squared distances to `points`, in each part."""
        return softmax(mixed_kernel(distances, self.mix) @ self.coefficients)

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@dataclass(frozen=True)
class Checkpoint:
    """The hyperparameters and the solution for the labels of `task`."""

    task: Task
    mix: Floats
    penalty: float
    solution: FactoredRidge | LinearModel


@dataclass(frozen=True)
class Fitted:
    """A fitted model. The other fields only save work, so they are neither saved nor pickled.

    `held_out` has the leave-one-out probabilities of the rows of `task`.
    """

    model: KernelModel | LinearModel
    task: Task | None = None
    held_out: Floats | None = None
    checkpoint: Checkpoint | None = None

    def predict_proba(self, X: Matrix) -> Floats:
        return self.model.predict_proba(X)

    def predict_rows(self, data: Data, rows: Ints) -> Floats:
        """`predict_proba(data.X[rows])`, from the distances that `data` has cached."""
        model, task = self.model, self.task
        if task is None or task.data is not data or isinstance(model, LinearModel):
            return model.predict_proba(data.X[rows])
        each = (Space.distances(data, rows[at], task.rows) for at in blocks(len(rows), len(task.y)))
        return np.concatenate(list(map(model.from_distances, each)))

    def state(self) -> State:
        return self.model.state()

    def __reduce__(self) -> tuple[object, ...]:
        return Fitted, (self.model,)


class KernelEstimator:
    """The estimator `kernel`. Without a ridge `penalty`, it chooses one by leave-one-out loss."""

    wide = True
    soft_labels = True

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = None if penalty is None else amount("penalty", penalty, zero=False)

    def fit(self, task: Task) -> Fitted:
        return Fitted(*_complete(self._solve(task), task))

    def update(self, previous: object, task: Task) -> Fitted:
        """Fit `task`, from the `previous` model's checkpoint if the task only adds labels to it."""
        count = _last_checkpoint(len(task.rows))
        checkpoint = previous.checkpoint if isinstance(previous, Fitted) else None
        if not (
            checkpoint
            and len(checkpoint.task.rows) == count
            and self.penalty in (None, checkpoint.penalty)
            and extends(task, checkpoint.task)
        ):
            checkpoint = self._solve(subtask(task, slice(count)))
        return Fitted(*_complete(checkpoint, task), checkpoint)

    def restore(self, state: State) -> Fitted:
        fields: State = state | {"space": Space(**state["space"])}
        return Fitted(KernelModel(**fields) if "points" in state else LinearModel(**fields))

    def _solve(self, task: Task) -> Checkpoint:
        mix, penalty = tune(task, self.penalty)
        if len(task.rows) > MAX_KERNEL_ROWS:
            return Checkpoint(task, mix, penalty, LinearModel.fit(task, mix))
        kernel = mixed_kernel(Space.distances(task.data, task.rows, task.rows), mix)
        ridge = FactoredRidge.solve(kernel, penalty / task.weights, centred(targets_of(task)))
        return Checkpoint(task, mix, penalty, ridge)


def _last_checkpoint(n_labels: int) -> int:
    """The last checkpoint up to `n_labels`. They are a tenth of the labels apart, or closer."""
    if n_labels > MAX_KERNEL_ROWS:
        return n_labels - (n_labels - MAX_KERNEL_ROWS - 1) % _LABELS_PER_LINEAR_SOLVE
    step = min(2 ** max(0, n_labels.bit_length() - 4), _MAX_LABELS_PER_RIDGE_SOLVE)
    return int(n_labels - n_labels % step)


def _complete(
    checkpoint: Checkpoint, task: Task
) -> tuple[KernelModel | LinearModel, Task, Floats | None]:
    """Add the labels of `task` that the checkpoint lacks, and fit the temperature.

    Returns the model, the task, and the leave-one-out probabilities if the model has them.
    """
    solution, mix = checkpoint.solution, checkpoint.mix
    new = subtask(task, slice(len(checkpoint.task.rows), None))
    if isinstance(solution, LinearModel):
        return solution.extended(new) if len(new.rows) else solution, task, None
    ridge: Ridge = solution
    if len(new.rows):
        kernel = mixed_kernel(Space.distances(task.data, task.rows, new.rows), mix)
        penalties = checkpoint.penalty / new.weights
        ridge = solution.extended(kernel, penalties, centred(targets_of(new)))
    scores = ridge.leave_one_out()
    inverse_temperature, _ = fit_temperature(scores, targets_of(task), task.weights)
    points = Space.points(task.data, task.rows)
    model = KernelModel(Space.of(task.data), mix, points, inverse_temperature * ridge.dual)
    return model, task, softmax(inverse_temperature * scores)
