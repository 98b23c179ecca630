"""What all the classifiers share: the door at `fit` and `predict`, and scikit-learn's contract."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from csframe import metrics
from csframe.checks.errors import InputError, listing
from csframe.columns.schema import Schema
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.table import CostTable
from csframe.inputs.labels import as_labels, encode
from csframe.inputs.rows import row_weights, same_length
from csframe.inputs.table import Table
from csframe.methods.problem import Decider, Problem, Recipe, matrices_at
from csframe.parallel.blocks import in_blocks
from csframe.parallel.workers import Workers
from csframe.sampling.seeds import seed_from
from csframe.trees.flat import Matrix


@dataclass(frozen=True)
class Fitted:
    """All that `fit` leaves behind. It is set in one step, so a failed fit changes nothing.

    `tariff` is None after a fit on per-row costs. `notes` holds what the search found.
    """

    classes: NDArray[Any]
    encoder: Schema
    tariff: CostTable | None
    decider: Decider
    notes: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Raise unless the parts fit together, as those read from a file might not."""
        [size] = self.classes.shape
        if self.tariff is not None:
            named = replace(self.tariff, classes=self.classes, actions=self.classes)
            object.__setattr__(self, "tariff", named)
        row = np.full((1, len(self.encoder.features)), np.nan)
        matrices = np.zeros((1, size, size)) if self.tariff is None else self.tariff.constant[None]
        sound = matrices.shape == (1, size, size)
        if not sound or self.decider.scores(row, matrices).shape != (1, size):
            raise ValueError("its parts disagree on the number of classes")


@dataclass(frozen=True)
class TrainingSet:
    """A training set once it is through the door."""

    classes: NDArray[Any]
    encoder: Schema
    tariff: CostTable | None
    problem: Problem


class CostClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that minimises cost.

    - `backend`: a backend's name or a scikit-learn estimator object. LightGBM by default.
    - `backend_params`: the backend's settings, under its scikit-learn names.
    - `cost_matrix`: a `CostMatrix` or anything that it takes. The 0/1 cost by default.
    - `tune`: choose the regularisation by held-out cost, never overriding `backend_params`.
    - `sample`: "auto" lets pairwise methods thin out a pair's rows; False keeps them all.
    - `n_jobs`: cores to use, all by default. The result does not depend on it.
    - `random_state`: the seed.
    - `verbose`: show progress on standard error.

    After `fit`, `classes_` holds the sorted classes and `best_params_` what tuning chose.
    """

    __metadata_request__fit: ClassVar = {"costs": True}
    __metadata_request__score: ClassVar = {"costs": True}

    _name: ClassVar[str]
    _by_expected_cost: ClassVar[bool] = False

    def __init__(
        self,
        *,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: Any = None,
        tune: bool = True,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.backend = backend
        self.backend_params = backend_params
        self.cost_matrix = cost_matrix
        self.tune = tune
        self.sample = sample
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, costs: Any = None, sample_weight: Any = None) -> Self:
        """Learn from X and y.

        `costs` replaces `cost_matrix` with costs for each row, in the order of `classes_`: (n, K),
        the cost of each prediction, or (n, K, K), a matrix for each row.
        """
        given = self._validate(X, y, costs, sample_weight)
        workers = Workers(self._recast(given.problem), self.n_jobs, self.verbose)
        recipe = self._recipe(workers)
        decider = recipe.train(workers, given.problem.rows)
        return self._keep(given, decider, {"best_params": recipe.settings})

    def predict(self, X: Any) -> NDArray[Any]:
        """The class to decide for each row."""
        return self.classes_[self._apply(self._fitted.decider.decide, X)]

    def decision_function(self, X: Any) -> Floats:
        """Scores that are highest for the class to decide.

        With two classes there is one score for each row, positive for the second class.
        """
        scores = self._apply(self._fitted.decider.scores, X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, costs: Any = None, sample_weight: Any = None) -> float:
        """Minus the mean cost. A model fitted on per-row costs needs those of these rows."""
        tariff = self._tariff() if costs is None else None
        return -metrics.mean_cost(
            y,
            self._predict_given(X, costs),
            cost_matrix=tariff,
            costs=costs,
            X=X,
            labels=self.classes_,
            sample_weight=sample_weight,
        )

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted.classes

    @property
    def n_features_in_(self) -> int:
        return self._fitted.encoder.n_columns

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        names = self._fitted.encoder.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the model was not fitted on named columns")
        return np.array(names, dtype=object)

    @property
    def best_params_(self) -> dict[str, Any]:
        return dict(self._fitted.notes["best_params"])

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _recipe(self, workers: Workers[Problem]) -> Recipe:
        raise NotImplementedError

    def _recast(self, problem: Problem) -> Problem:
        """The problem as the method would have it."""
        return problem

    def _predict_given(self, X: Any, costs: Any) -> NDArray[Any]:
        """Predict, when the rows' true costs are at hand for scoring."""
        return self.predict(X)

    def _tariff(self) -> CostTable:
        if self._fitted.tariff is None:
            raise InputError(
                "this model was fitted on per-row costs, so it cannot be scored without them. Pass"
                " costs=; in a search, turn routing on with"
                " sklearn.set_config(enable_metadata_routing=True), or name cost columns of X in a"
                " CostMatrix"
            )
        return self._fitted.tariff

    def _matrices(self, table: Table, costs: Any) -> Floats | None:
        return None

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def _keep(self, given: TrainingSet, decider: Decider, notes: dict[str, Any]) -> Self:
        self._state = Fitted(given.classes, given.encoder, given.tariff, decider, notes)
        return self

    def _validate(self, X: Any, y: Any, costs: Any, sample_weight: Any) -> TrainingSet:
        if self.tune not in (True, False):
            raise InputError(f"tune must be True or False, not {self.tune!r}")
        if self.sample not in ("auto", False):
            raise InputError(f"sample must be 'auto' or False, not {self.sample!r}")
        table, labels = Table(X), as_labels(y)
        same_length(X=table.n_rows, y=len(labels))
        matrix = forms.as_matrix(self.cost_matrix, costs)
        classes = forms.settle_classes(labels, matrix, costs)
        codes = encode(labels, classes)
        for column in matrix.columns if matrix is not None else ():
            table.require(column, "the costs use")
        encoder = Schema.fit(table, withhold=matrix.outcomes if matrix is not None else ())
        if len(classes) < 2:
            raise InputError(
                f"y has only 1 class, {listing(classes.tolist())}; add rows of another, or name"
                " the others in a labelled cost matrix"
            )

        tariff = matrices = None
        if costs is None:
            tariff = CostTable.of(matrix, classes)
            row_costs = tariff.row_costs(table, codes)
            if self._by_expected_cost and not tariff.outcomes:
                matrices = tariff.matrices(tariff.amounts(table))
        else:
            costs = forms.per_row(costs, classes, table.n_rows)
            row_costs = forms.of_true_class(costs, codes)
            matrices = costs if self._by_expected_cost and costs.ndim == 3 else None
        data = encoder.data(encoder.transform(table))
        weights = row_weights(sample_weight, table.n_rows)
        problem = Problem.of(
            data, codes, row_costs, weights, matrices, seed_from(self.random_state)
        )
        return TrainingSet(classes, encoder, tariff, problem)

    def _apply(
        self, function: Callable[[Matrix, Any], Floats], X: Any, costs: Any = None
    ) -> Floats:
        """Call a decider's method on the encoded rows, in blocks over the cores."""
        table = Table(X)
        features = self._fitted.encoder.transform(table, type(self).__name__)
        matrices = self._matrices(table, costs)

        def block(rows: slice) -> Floats:
            return function(features[rows], matrices_at(matrices, rows))

        return in_blocks(block, table.n_rows, len(self.classes_) ** 2 // 2, self.n_jobs)
