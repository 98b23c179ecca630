"""The base class of the classifiers: their common arguments, `fit`, `predict` and `score`."""

import math
import time
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.fitting import Plan
from csframe.classifiers.partitions import Partitions, is_dask, predict_lazily
from csframe.classifiers.request import FitRequest
from csframe.classifiers.search.candidates import ConfiguredMethod
from csframe.classifiers.search.strategies import SingleMethod, Strategy
from csframe.classifiers.training import row_costs_of
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import listed_order, written_order
from csframe.costs.order import warn_of_order
from csframe.costs.rows import RowCosts
from csframe.costs.scaling import warn_if_scaled
from csframe.costs.table import CostTable
from csframe.data.rows import warn_if_reordered
from csframe.methods.backends.frozen import FrozenBackend, is_frozen
from csframe.methods.backends.guard import GuardedBackend
from csframe.metrics.keywords import scored
from csframe.models.fitted import FittedModel
from csframe.models.inputs import as_table
from csframe.models.voiding import voided_by, warn_if_void
from csframe.protocols.tasks import Settings
from csframe.utils.aliases import (
    CapacityLike,
    CostsLike,
    LabelsLike,
    NumbersLike,
    PriorsLike,
    TableLike,
)
from csframe.utils.errors import InputError
from csframe.utils.seeds import seed_from


class CostClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that minimises cost.

    - `backend`: a backend's name or a scikit-learn estimator object. LightGBM by default, or
      `logistic` where that suits text better.
    - `backend_params`: the backend's settings, under its scikit-learn names.
    - `cost_matrix`: a `CostMatrix` or anything that it takes. The 0/1 cost by default.
    - `actions`: names for the columns of a bare array of costs, where they are not the classes.
      Per-row costs are in this order too.
    - `priors`: the classes' shares where the model will be used, if they differ (label shift).
    - `capacity`: the largest share of rows for an action, such as `{"review": 0.05}`. It needs a
      method with expected costs. It becomes a surcharge on that action (its shadow price), which
      `surcharges_` shows.
    - `columns`: the kinds of some columns, in place of those inferred, which `columns_` shows.
    - `encoder`, `encoder_params`: how text becomes features.
    - `tune`: choose hyperparameters by held-out cost, never overriding `backend_params`.
    - `cv`: the folds for that, as a number or a scikit-learn splitter.
    - `sample`: "auto" lets a method learn from a weighted sample of rows; False keeps them all.
    - `n_jobs`: cores to use. By default all, or one inside another parallel run. The result does
      not depend on it.
    - `random_state`: the seed.
    - `verbose`: show progress on standard error.

    After `fit`, `classes_` and `actions_` are sorted, and `best_params_` is what tuning chose.
    """

    __metadata_request__fit: ClassVar = {"costs": True}
    __metadata_request__score: ClassVar = {"costs": True}

    _name: str

    def __init__(
        self,
        *,
        backend: BackendLike = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: CostsLike = None,
        actions: list[Any] | None = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        tune: bool = True,
        cv: FoldsLike = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: SeedLike = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: TableLike,
        y: LabelsLike,
        costs: CostsLike = None,
        sample_weight: NumbersLike = None,
        groups: LabelsLike = None,
    ) -> Self:
        """Learn from X and y, and warn if on held-out rows the model does not beat a constant.

        `costs` replaces `cost_matrix` with costs for each row: (n, A), the cost of each action,
        or (n, K, A), a matrix for each row. The actions are in the order of `actions`, or else
        sorted. Rows that share one of `groups` stay on one side of every split. X may be a Dask
        frame, and y then a Dask series.
        """
        warn_if_reordered(
            X, {"y": y, "costs": costs, "sample_weight": sample_weight, "groups": groups}
        )
        listed = listed_order(self.cost_matrix)
        if self.actions is not None:
            listed.pop("actions", None)
        request = self._request(X, y, costs, sample_weight, groups)
        warn_if_scaled(request.row_costs.table, request.table)
        warn_of_order(listed, None, self.priors)
        if self._needs_replay():
            model = self._fit_by_replay(request)
        else:
            training = request.training_set()
            request = replace(request, row_costs=training.row_costs)  # frees the first copy
            model = request.fit(training).model
        if self.actions is not None:
            model.notes["action_order"] = np.asarray(self.actions, object).tolist()
        if listed:
            model.notes["listed_order"] = listed
        if written := written_order(request.matrix):
            model.notes["written_order"] = written
        self._state = model
        return self

    def predict(self, X: TableLike, *, capacity: CapacityLike = None) -> NDArray[Any]:
        """The action for each row. A dict is one row, and a Dask frame gives a lazy series."""
        return self._predict(X, capacity=capacity)

    def decision_function(self, X: TableLike) -> Floats:
        """Scores that are highest for the action to take.

        Where the actions are two classes there is one score for each row, positive for the second.
        """
        model = self._fitted_model
        scores = model.scores(model.inputs(X, type(self).__name__), n_jobs=self.n_jobs)
        binary = scores.shape[1] == 2 and model.choices.tolist() == model.classes.tolist()
        return scores[:, 1] - scores[:, 0] if binary else scores

    def score(
        self,
        X: TableLike,
        y: LabelsLike,
        costs: CostsLike = None,
        sample_weight: NumbersLike = None,
    ) -> float:
        """Minus the mean cost, under the model's own costs or else `costs`.

        Those are a cost matrix or per-row costs. A model fitted on per-row costs needs them.
        """
        warn_if_reordered(X, {"y": y, "costs": costs, "sample_weight": sample_weight})
        decided, spent = self._decide_and_spend(X, costs)
        rows, [made] = self._scored(X, y, decided, costs, sample_weight)
        return -float(rows.mean(rows.paid(made) + spent))

    def explain(
        self,
        X: TableLike,
        costs: CostsLike = None,
        *,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
    ) -> pl.DataFrame:
        """Why each row gets its decision, by Shapley values, as a polars frame.

        It has the `decision`, the `runner_up`, the `margin` between them, and `reasons`: a list of
        (`column`, `effect`), largest first. The effects and a `baseline` add up to the margin,
        which is money where the model has expected costs. The other arguments are `predict`'s.
        """
        from csframe.models.explanations.reasons import explain

        model = self._fitted_model
        return explain(model, X, costs=costs, priors=priors, capacity=capacity, n_jobs=self.n_jobs)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted_model.classes

    @property
    def actions_(self) -> NDArray[Any]:
        return self._fitted_model.choices

    @property
    def columns_(self) -> dict[Any, str]:
        return self._fitted_model.column_kinds

    @property
    def surcharges_(self) -> dict[Any, float]:
        model = self._fitted_model
        every = [] if model.surcharges is None else model.surcharges.tolist()
        charged = dict(zip(model.choices.tolist(), every, strict=False))
        return {action: charged[action] for action in model.capacity or ()}

    @property
    def n_features_in_(self) -> int:
        return self._fitted_model.schema.n_columns

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        names = self._fitted_model.schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the model was not fitted on named columns")
        return np.array(names, dtype=object)

    @property
    def best_params_(self) -> dict[str, Any]:
        return dict(self._fitted_model.chosen["settings"])

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _request(
        self,
        X: TableLike,
        y: LabelsLike,
        costs: CostsLike,
        sample_weight: NumbersLike,
        groups: LabelsLike,
    ) -> FitRequest:
        """Validate the settings and the arguments of `fit`."""
        started, limit = time.time(), self._time_limit()
        if self.tune not in (True, False):
            raise InputError(f"tune must be True or False, not {self.tune!r}")
        if self.sample not in ("auto", False):
            raise InputError(f"sample must be 'auto' or False, not {self.sample!r}")
        strategy, seed, sampled_from = self._strategy(), seed_from(self.random_state), None
        if is_dask(X) and (costs is not None or groups is not None):
            raise InputError(
                "a Dask frame takes neither per-row costs nor groups; name cost columns in a"
                " CostMatrix, or collect the frame"
            )
        matrix = forms.as_matrix(self.cost_matrix, costs, self.actions)
        if is_dask(X):
            partitions = Partitions.of(X, y, sample_weight, matrix, seed)
            X, row_costs, origins = partitions.sample()
            sampled_from = None if partitions.fits_in_memory else (partitions, origins)
        else:
            row_costs = row_costs_of(X, y, matrix, costs, self.actions, sample_weight)
        plan = Plan(strategy, self.priors, self.capacity, self.n_jobs, self.verbose, started, limit)
        return FitRequest(
            X=X,
            row_costs=row_costs,
            matrix=matrix,
            groups=groups,
            seed=seed,
            plan=plan,
            backend=self._named_backend(row_costs),
            cv=self.cv,
            default_folds=self._folds,
            schema_settings={
                name: getattr(self, name) for name in ("columns", "encoder", "encoder_params")
            },
            monotone=self._monotone(),
            sampled_from=sampled_from,
        )

    def _needs_replay(self) -> bool:
        """Whether the fit must replay decisions on labeled rows, as guarantees and cascades do."""
        return False

    def _fit_by_replay(self, request: FitRequest) -> FittedModel:
        raise NotImplementedError

    def _decide_and_spend(
        self, X: TableLike, costs: CostsLike
    ) -> tuple[NDArray[Any], Floats | float]:
        """`_decide_given`, and what each row spends on information first, as a cascade's may."""
        return self._decide_given(X, costs), 0.0

    def _decide_given(self, X: TableLike, costs: CostsLike) -> NDArray[Any]:
        """The decisions that `score` charges at `costs`. A model that can take costs uses them."""
        return self.predict(X)

    @property
    def _fitted_model(self) -> FittedModel:
        try:
            return self._state
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit first") from None

    def _saved_settings(self) -> dict[str, Any]:
        """The constructor's arguments, in a form that a model file can hold."""
        settings: dict[str, Any] = self.get_params(deep=False)
        if hasattr(self.cv, "__next__"):  # a generator of splits, which fit has used up
            settings["cv"] = None
        if hasattr(self.priors, "items"):
            settings["priors"] = dict(self.priors.items())
        return settings

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store `__init__`'s arguments as they are, under their names, as scikit-learn asks."""
        for name in arguments.keys() - {"self", "__class__"}:
            setattr(self, name, arguments[name])

    def _strategy(self) -> Strategy:
        """What `fit` searches."""
        settings, sample = self._method_settings(), bool(self.sample)
        return SingleMethod(
            ConfiguredMethod.of(self._name, settings, tune=self.tune, sample=sample)
        )

    def _method_settings(self) -> Settings:
        """The arguments for the method's `Trainer`."""
        return {}

    def _folds(self, n_rows: int) -> int:
        """The number of folds if `cv` is not given."""
        return 4

    def _monotone(self) -> object:
        """The argument `monotone`, for the classifiers that take it."""
        return None

    def _time_limit(self) -> float:
        return math.inf

    def _named_backend(self, row_costs: RowCosts) -> GuardedBackend | None:
        """The backend that the user asked for, or None to let the data decide."""
        if is_frozen(self.backend):
            return FrozenBackend(self.backend, self.backend_params, row_costs.classes)
        named = self.backend is not None or self.backend_params
        return GuardedBackend.of(self.backend, self.backend_params) if named else None

    def _predict(
        self,
        X: TableLike,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
    ) -> NDArray[Any]:
        model, costs = self._under(X, costs, priors, capacity)
        if is_dask(X):
            return predict_lazily(model, X, priors)  # type: ignore[no-any-return]
        inputs = model.inputs(X, type(self).__name__)
        return model.choices[model.choose(inputs, costs, priors, capacity, self.n_jobs)]

    def _under(
        self, X: TableLike, costs: CostsLike, priors: PriorsLike, capacity: CapacityLike
    ) -> tuple[FittedModel, CostsLike]:
        """Check the arguments of `predict`. Return the model for them, and any per-row costs."""
        fitted = self._fitted_model
        model, costs = fitted.under(costs, priors)
        if (costs is not None or capacity) and is_dask(X):
            raise InputError(
                "per-row costs and a batch's capacity need all the rows at once; collect the"
                " Dask frame, or give build the capacity as a share"
            )
        warn_if_void(fitted, voided_by(fitted, model, costs, priors, capacity), stacklevel=4)
        return model, costs

    def _scored(
        self,
        X: TableLike,
        y: LabelsLike,
        made: LabelsLike,
        costs: CostsLike,
        weights: NumbersLike = None,
    ) -> tuple[RowCosts, list[Ints]]:
        """The rows' costs, and the decisions `made` as positions among the actions."""
        model, table = self._fitted_model, self._fitted_model.costs
        if forms.is_matrix(costs, len(model.classes), len(as_table(X))):
            table, costs = CostTable.of(model.matrix_of(costs), model.classes), None
        if costs is not None:
            model.check_order(costs)
            return scored(y, [made], None, costs, X, model.classes, model.action_order, weights)
        if table is None:
            raise InputError(
                "this model was fitted on per-row costs, so it cannot be scored without them. Pass"
                " costs=; in a search, turn routing on with"
                " sklearn.set_config(enable_metadata_routing=True), or name cost columns of X in a"
                " CostMatrix"
            )
        return scored(y, [made], table, X=X, sample_weight=weights)
