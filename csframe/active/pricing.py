"""What a label costs: the forms of `labeling_cost`, and each labeler's own price."""

from collections.abc import Callable, Hashable, Mapping
from numbers import Real

import numpy as np

from csframe.active.ledger import Labeler, Ledger
from csframe.active.pool import Pool
from csframe.active.settings import LabelingSettings, checked_labeler
from csframe.core.jit import Bools, Floats
from csframe.data.columns import read
from csframe.data.table import Table
from csframe.protocols import LabelingCost, Market
from csframe.protocols.adapters import LabelingCostAdapter
from csframe.registry import registry
from csframe.utils.aliases import NumbersLike, TableLike
from csframe.utils.errors import InputError, amount, listing, unknown


def model_for(settings: LabelingSettings) -> LabelingCost | None:
    """The price model that a name or a number stands for; None for an array or a function."""
    name, options = settings.labeling_cost, settings.labeling_cost_params
    if not isinstance(name, str):
        if options:
            raise InputError("labeling_cost_params needs the name of a model in labeling_cost")
        if isinstance(name, Mapping):  # a row has no price of its own; the cheapest stands for it
            if not name:
                raise InputError("labeling_cost is empty; give a price for each labeler's name")
            name = min(_own_price(settings, checked_labeler(labeler)) for labeler in name)
        if name is not None and not isinstance(name, Real):
            return None
        price = 1.0 if name is None else amount("the price, labeling_cost,", name)
        name, options = "uniform", {"price": price}
    model: LabelingCost = registry.create("labeling cost", name, options)
    return model


def fixed(
    settings: LabelingSettings,
    pool: Pool,
    X: TableLike,
    context: Callable[[], Market],
    needed: Bools | bool,
) -> Floats | None:
    """The prices of the pool's rows, X, or None if an adaptive model sets them at each query."""
    model, given = model_for(settings), settings.labeling_cost
    if LabelingCostAdapter.of(model).adaptive:
        return None
    if model is not None:
        prices = model.prices(context())
    else:
        prices = given(X) if callable(given) else given
    return checked(prices, len(pool), needed=needed)


def current(
    settings: LabelingSettings, pool: Pool, labeler: Labeler, context: Callable[[], Market]
) -> Floats:
    """What each row of the pool would cost now, from that labeler."""
    if labeler is not None and labeler in settings.labeler_prices:
        return np.full(len(pool), _own_price(settings, labeler))
    if isinstance(settings.labeling_cost, Mapping):
        named = settings.labeling_cost
        raise InputError(
            f"labeling_cost prices each labeler, so say which with labeler=: {listing(named)}"
            if labeler is None
            else unknown("labeler", labeler, named, "labeling_cost has a price for")
        )
    if pool.prices is not None:
        return pool.prices
    model = model_for(settings)
    if model is None:
        raise InputError("labeling_cost was a model when the pool was priced; call fit again")
    return checked(model.prices(context()), len(pool))


def checked(
    prices: NumbersLike, n_rows: int, what: str = "price", needed: Bools | bool = True
) -> Floats:
    """One finite price, zero or more, for each row that is `needed`. One number serves for all."""
    try:
        values = np.array(np.asarray(prices), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"each {what} must be a number") from None
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise InputError(
            f"there must be one {what} for each of {n_rows:,} rows, not {values.shape}"
        )
    bad = ~np.isfinite(values) | (values < 0)
    if (bad & needed).any():
        at = (bad & needed).argmax()
        raise InputError(
            f"the {what} at row {at} is {values[at]}; it must be a finite number, not negative"
            " and not NaN"
        )
    return np.where(bad, 0.0, values)


def _own_price(settings: LabelingSettings, labeler: str) -> float:
    return amount(f"the price of the labeler {labeler!r}", settings.labeler_prices[labeler])


def market(
    pool: Pool, ledger: Ledger, table: Table | None, probabilities: Callable[[], Floats], seed: int
) -> Market:
    """The context that a price model is handed. `table` is the user's X, where it is at hand."""

    def column(name: Hashable) -> Floats:
        if table is None:
            raise InputError("an adaptive labeling cost sees the features, not named columns")
        table.require(name, "the labeling cost reads")
        return read.numbers(table, name)

    answers = [ledger.entries[place] for place in ledger.standing()]
    rows = np.array([answer.row for answer in answers], np.int64)
    money = np.bincount(rows, [answer.money for answer in answers]).astype(float)
    paid = np.unique(rows[[answer.reported for answer in answers]])
    return Market(pool.data.narrow, column, probabilities, paid, money[paid], seed)
