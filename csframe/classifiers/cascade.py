"""The classifier that buys information for a row only where it is worth its price."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from numpy.typing import NDArray

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.auto import Auto
from csframe.classifiers.cascade_fitting import fit_cascade
from csframe.classifiers.partitions import is_dask
from csframe.classifiers.request import FitRequest
from csframe.core.jit import Floats
from csframe.models.asking import AskFunctions, Purchases, check_functions
from csframe.models.cascade import CascadeModel
from csframe.models.fitted import FittedModel
from csframe.models.sources import missing_answers, read_sources
from csframe.models.voiding import warn_if_void
from csframe.protocols.output_kind import OutputKind
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike, TableLike


class Cascade(Auto):
    """Decide from the free columns, or first buy information where its value exceeds its price.

    `sources` maps a name to a `price` for each row and the `columns` that it buys, such as
    `{"llm": {"price": 0.1, "columns": ["llm", "llm_confidence"]}}`. The X given to `fit` has those
    columns, filled in for some or all rows. Where they are absent or all blank, the source has not
    been asked. A row goes through the sources in order of price, and skips any that does not pay.

    The other arguments are `Auto`'s, and `capacity` may also name "ask llm". `actions_` lists the
    actions and then "ask NAME" for each source, as do the columns of `expected_cost`.
    `predict_proba` uses whatever answers a row has. `score` follows the policy on recorded answers,
    and counts their prices.
    """

    _name = "cascade"

    def __init__(
        self,
        *,
        sources: Mapping[str, Mapping[str, Any]] | None = None,
        backend: BackendLike = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: CostsLike = None,
        actions: list[Any] | None = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        time_limit: float | None = None,
        tune: bool = True,
        cv: FoldsLike = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: SeedLike = None,
        verbose: bool = False,
        monotone: Mapping[Any, Any] | None = None,
        max_rate: Mapping[Any, Mapping[Any, float]] | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
    ) -> None:
        self._keep(locals())

    def predict(
        self,
        X: TableLike,
        costs: CostsLike = None,
        *,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        ask: AskFunctions | None = None,
    ) -> NDArray[Any]:
        """For each row an action, or "ask NAME" if that source's answer is worth buying first.

        With `ask`, every row gets an action. It maps a source's name to a function, which is called
        at most once, on just the rows of X that need it. The function returns the source's columns
        for those rows: a frame, a dict of lists, a list of dicts or tuples, or for one column a
        list. A source without a function is not used. If a function fails, the `InputError` has
        `answers`: X with all the answers so far, to predict on again.

        The other arguments are as for `Bayes`.
        """
        if ask is None:
            return self._predict(X, costs, priors=priors, capacity=capacity)
        model = cast(CascadeModel, self._under(X, costs, priors, capacity)[0])
        check_functions(ask, model)
        if len(ask) < len(model.sources):
            warn_if_void(model, "a source that is left out of ask", stacklevel=2)
        if is_dask(X):
            decide = partial(_decide_partition, model, ask, priors)
            return X.map_partitions(decide, meta=decide(X._meta))  # type: ignore[no-any-return]
        per_row = costs if model is self._fitted_model else None
        return _decide(model, X, ask, per_row, priors, capacity, self.n_jobs)

    def _needs_replay(self) -> bool:
        return True

    def _fit_by_replay(self, request: FitRequest) -> FittedModel:
        sources = read_sources(self.sources, request.table)
        return fit_cascade(request, sources, self._guarantees(request))

    def _output_kind(self) -> OutputKind:
        return OutputKind.PROBABILITIES

    def _decide_and_spend(
        self, X: TableLike, costs: CostsLike
    ) -> tuple[NDArray[Any], Floats | float]:
        model = self._fitted_model
        costs, capacity = self._scoring_terms(X, costs)
        model, costs = self._under(X, costs, None, capacity)
        inputs = model.inputs(X, type(self).__name__)
        made = model.follow(inputs, costs=costs, capacity=capacity, n_jobs=self.n_jobs)
        for message in missing_answers(model.sources, inputs, made):
            warnings.warn(message, stacklevel=3)
        assert made.spent is not None
        return model.actions[made.actions], made.spent

    def _saved_settings(self) -> dict[str, Any]:
        settings = super()._saved_settings()
        if isinstance(self.sources, Mapping):  # its columns may be a frame's index
            settings["sources"] = {
                name: {
                    key: value.tolist() if hasattr(value, "tolist") else value
                    for key, value in terms.items()
                }
                for name, terms in self.sources.items()
            }
        return settings


def _decide(
    model: CascadeModel,
    X: TableLike,
    ask: AskFunctions,
    costs: CostsLike,
    priors: PriorsLike,
    capacity: CapacityLike,
    n_jobs: int | None,
) -> NDArray[Any]:
    """Follow the policy to the end, buying answers from the functions in `ask`."""
    batch = model.batch(model.inputs(X, "Cascade"), costs, priors, n_jobs)
    buy = Purchases(model, X, batch, ask).buy
    return model.actions[model.follow_live(batch, buy, ask, costs, priors, capacity).actions]


def _decide_partition(
    model: CascadeModel, ask: AskFunctions, priors: PriorsLike, part: TableLike
) -> TableLike:
    import pandas as pd

    made = _decide(model, part, ask, None, priors, None, 1) if len(part) else model.actions[:0]
    return pd.Series(made, part.index, model.actions.dtype, "prediction")
