"""The estimator `blend`: an ensemble of extra trees, kernel ridge and logistic regression.

`table` has the model of the plain columns, and `mixture` fits its weights. If the rows also hold
text or vectors, it is averaged with the estimator `kernel`, which sees all the features.
"""

from dataclasses import dataclass

import numpy as np

from csframe.protocols import Data, Space, State, Task, whole_number
from csframe_kernels.algebra import extends, softmax, subtask
from csframe_kernels.arrays import Floats, Ints, Matrix, Tensor
from csframe_kernels.estimator import Fitted, KernelEstimator
from csframe_kernels.mixture import Mixture
from csframe_kernels.table import TableModel


@dataclass(frozen=True)
class Blend:
    """A fitted blend. `table` is None without plain columns, and `kernel` with nothing else.

    `held_out` has the out-of-fold probabilities of the task's rows. Like the `mixture`, from which
    an update continues, it is neither saved nor pickled.
    """

    table: TableModel | None
    kernel: Fitted | None
    mixture: Mixture | None = None
    held_out: Floats | None = None

    def predict_proba(self, X: Matrix) -> Floats:
        of_kernel = self.kernel.predict_proba(X) if self.kernel else None
        return self.combined(self.table.predict_proba(X) if self.table else None, of_kernel)

    def predict_rows(self, data: Data, rows: Ints) -> Floats:
        of_table = self.table.predict_proba(data.X[rows]) if self.table else None
        return self.combined(
            of_table, self.kernel.predict_rows(data, rows) if self.kernel else None
        )

    def combined(self, of_table: Floats | None, of_kernel: Floats | None) -> Floats:
        """The geometric mean of both models' probabilities, weighted as the kernel's parts are."""
        if of_table is None or of_kernel is None or self.kernel is None:
            return np.asarray(of_kernel if of_table is None else of_table)
        share = self.kernel.model.mix[-1]  # the table is the last part
        return softmax(share * np.log(of_table + 1e-300) + (1 - share) * np.log(of_kernel + 1e-12))

    def graph(self, X: Tensor) -> Tensor:
        if self.kernel or self.table is None:
            raise NotImplementedError("with vectors or a category of very many values")
        return self.table.graph(X)

    def state(self) -> State:
        return {
            "table": self.table and vars(self.table) | {"space": vars(self.table.space)},
            "kernel": self.kernel and self.kernel.state(),
        }

    def __reduce__(self) -> tuple[object, ...]:
        return Blend, (self.table, self.kernel)


class Blender:
    """The estimator `blend`, with `n_estimators` fully grown extra trees."""

    wide = True
    soft_labels = True

    def __init__(self, n_estimators: int = 100) -> None:
        self.n_estimators = whole_number("n_estimators", n_estimators)
        self.kernel = KernelEstimator()

    def fit(self, task: Task) -> Blend:
        space = Space.of(task.data)
        kernel = None if space.is_table else self.kernel.fit(task)
        if not space.has_table:
            return Blend(None, kernel, held_out=kernel.held_out if kernel else None)
        mixture = Mixture.fit(task)
        blend = Blend(TableModel.fit(task, self.n_estimators, mixture.weights), kernel)
        if mixture.held_out is None or (kernel and kernel.held_out is None):
            return blend
        held_out = blend.combined(mixture.held_out, kernel.held_out if kernel else None)
        return Blend(blend.table, kernel, held_out=held_out)

    def update(self, previous: object, task: Task) -> Blend:
        """Fit `task`. The mixture's weights are refitted only as the labels grow by a fifth."""
        space, last = Space.of(task.data), previous if isinstance(previous, Blend) else None
        kernel = None if space.is_table else self.kernel.update(last and last.kernel, task)
        if not space.has_table:
            return Blend(None, kernel)
        count, mixture = _last_checkpoint(len(task.rows)), last.mixture if last else None
        if not (mixture and len(mixture.task.rows) == count and extends(task, mixture.task)):
            mixture = Mixture.fit(subtask(task, slice(count)))
        by_position = subtask(task, np.argsort(task.rows, kind="stable"))
        table = TableModel.fit(by_position, self.n_estimators, mixture.weights)
        return Blend(table, kernel, mixture)

    def restore(self, state: State) -> Blend:
        table, kernel = state["table"], state["kernel"]
        return Blend(
            table and TableModel(**table | {"space": Space(**table["space"])}),
            kernel and self.kernel.restore(kernel),
        )


def _last_checkpoint(n_labels: int) -> int:
    """The last of 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, ... up to `n_labels`."""
    return n_labels - n_labels % (1 << max(0, n_labels.bit_length() - 3))
