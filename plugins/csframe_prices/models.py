"""What a label costs."""

from typing import Any

import numpy as np

from csframe.protocols import Market, amount, dense


class Uniform:
    """Every label costs `price`."""

    def __init__(self, price: float = 1.0) -> None:
        self.price = amount("price", price)

    def prices(self, market: Market) -> Any:
        return np.full(market.data.X.shape[0], self.price)


class Column:
    """Each row's price is in a column of X, which is then not a feature."""

    def __init__(self, column: Any = "price") -> None:
        self.columns = [column]

    def prices(self, market: Market) -> Any:
        return market.column(self.columns[0])


class Boundary:
    """Margineantu's bell: a row is dearer to label the nearer it is to the decision boundary.

    The price is base + peak x exp(-(m / width)^2 / 2), where m is the gap between the row's two
    highest probabilities under the current model.
    """

    adaptive = True

    def __init__(self, base: float = 1.0, peak: float = 4.0, width: float = 0.3) -> None:
        self.base, self.peak = amount("base", base), amount("peak", peak)
        self.width = amount("width", width, zero=False)

    def prices(self, market: Market) -> Any:
        second, first = np.sort(market.probabilities(), axis=1)[:, -2:].T
        return self.base + self.peak * np.exp(-(((first - second) / self.width) ** 2) / 2)


class Learned:
    """Predict prices from those really paid, with extra trees. At first they are `initial`."""

    adaptive = True

    def __init__(self, initial: float = 1.0) -> None:
        self.initial = amount("initial", initial)

    def prices(self, market: Market) -> Any:
        X, paid = market.data.X, market.paid
        if len(paid) == 0 or paid.min() == paid.max():
            return np.full(X.shape[0], paid[0] if len(paid) else self.initial)
        from sklearn.ensemble import ExtraTreesRegressor

        def rows(which: Any) -> Any:
            return dense(X[which]).clip(-1e30, 1e30)  # the trees work in float32

        forest = ExtraTreesRegressor(25, min_samples_leaf=2, random_state=market.seed)
        forest.fit(rows(market.paid_rows), paid)
        step = max(1, 2**22 // X.shape[1])
        blocks = (slice(start, start + step) for start in range(0, X.shape[0], step))
        return np.concatenate([forest.predict(rows(block)) for block in blocks])
