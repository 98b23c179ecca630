"""Models of the price of labeling each row."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from csframe.core import row_blocks
from csframe.protocols import Market, amount, dense

Floats: TypeAlias = NDArray[np.floating[Any]]

_MAX_BLOCK_CELLS = 2**22


class Uniform:
    """Every label costs `price`."""

    def __init__(self, price: float = 1.0) -> None:
        self.price = amount("price", price)

    def prices(self, market: Market) -> Floats:
        return np.full(market.data.X.shape[0], self.price)


class Column:
    """Each row's price is in a column of X, which is then not a feature."""

    def __init__(self, column: str | int = "price") -> None:
        self.columns = [column]

    def prices(self, market: Market) -> Floats:
        return market.column(self.columns[0])


class Boundary:
    """Margineantu's bell curve: the nearer a row is to the decision boundary, the more it costs.

    The price is base + peak x exp(-(m / width)^2 / 2), where m is the gap between the row's two
    highest probabilities under the current model.
    """

    adaptive = True

    def __init__(self, base: float = 1.0, peak: float = 4.0, width: float = 0.3) -> None:
        self.base, self.peak = amount("base", base), amount("peak", peak)
        self.width = amount("width", width, zero=False)

    def prices(self, market: Market) -> Floats:
        second, first = np.sort(market.probabilities(), axis=1)[:, -2:].T
        bell: Floats = np.exp(-(((first - second) / self.width) ** 2) / 2)
        return self.base + self.peak * bell


class Learned:
    """Predict prices from those paid so far, with extra trees. Before any, they are `initial`."""

    adaptive = True

    def __init__(self, initial: float = 1.0) -> None:
        self.initial = amount("initial", initial)

    def prices(self, market: Market) -> Floats:
        X, paid = market.data.X, market.paid
        if len(paid) == 0 or paid.min() == paid.max():
            return np.full(X.shape[0], paid[0] if len(paid) else self.initial)
        from sklearn.ensemble import ExtraTreesRegressor

        def rows(which: slice | NDArray[np.integer[Any]]) -> Floats:
            return dense(X[which]).clip(-1e30, 1e30)  # the trees work in float32

        forest = ExtraTreesRegressor(25, min_samples_leaf=2, random_state=market.seed)
        forest.fit(rows(market.paid_rows), paid)
        blocks = row_blocks(X.shape[0], _MAX_BLOCK_CELLS // X.shape[1])
        return np.concatenate([forest.predict(rows(block)) for block in blocks])
