"""`ActiveLearner`: it checks what the user gives, and leaves the work to a `LabelingRun`."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from csframe import metrics
from csframe.active import audit, export, pool_audit, pricing, status, teaching
from csframe.active.ledger import Label
from csframe.active.query import Query, plan
from csframe.active.run import LabelingRun, Step
from csframe.active.settings import LabelingSettings, PricesLike, checked_labeler
from csframe.active.table import table
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.data.labels import as_labels, unlabeled
from csframe.data.rows import same_length, warn_if_reordered
from csframe.models.fitted import FittedModel
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError, whole_number

if TYPE_CHECKING:
    import polars as pl


class ActiveLearner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Minimise the cost of labeling plus the cost of mistakes.

    - `cost_matrix`: a `CostMatrix`, with `known` columns or without, or anything that it takes.
    - `actions`: names for the columns of a bare array of costs, where they are not the classes.
    - `labeling_cost`: a number (1 by default), a price for each row, a function of X, a dict with
      each labeler's price, or the name of a model, whose settings go in `labeling_cost_params`.
    - `horizon`: how many decisions the model will make. By default, the rows in the pool.
      "pool" says that the job is to decide these very rows, and its result is `table()`.
    - `budget`: the most to spend on labels. Those given to `fit` are free.
    - `rule`, `rule_params`: the query strategy, which chooses the rows.
    - `estimator`, `estimator_params`: the probability estimator. By default the one that suits the
      data, or `bagged` if a `backend` is given, with its `backend_params`.
    - `columns`, `encoder`, `encoder_params`: how X is read, as for a classifier.
    - `trusted`: the names of the labelers whose answers are taken as true, as unnamed ones are.

    `budget`, `horizon` and `trusted` may be changed between queries. One learner serves one thread.
    """

    _name = "active-csl"

    def __init__(
        self,
        *,
        cost_matrix: CostsLike = None,
        actions: list[Label] | None = None,
        labeling_cost: PricesLike = None,
        labeling_cost_params: dict[str, Any] | None = None,
        horizon: float | str | None = None,
        budget: float | None = None,
        rule: str = "value",
        rule_params: dict[str, Any] | None = None,
        estimator: str | None = None,
        estimator_params: dict[str, Any] | None = None,
        backend: object = None,
        backend_params: dict[str, Any] | None = None,
        columns: dict[Any, str] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: bool = False,
        trusted: Collection[str] | None = None,
    ) -> None:
        self.cost_matrix = cost_matrix
        self.actions = actions
        self.labeling_cost = labeling_cost
        self.labeling_cost_params = labeling_cost_params
        self.horizon = horizon
        self.budget = budget
        self.rule = rule
        self.rule_params = rule_params
        self.estimator = estimator
        self.estimator_params = estimator_params
        self.backend = backend
        self.backend_params = backend_params
        self.columns = columns
        self.encoder = encoder
        self.encoder_params = encoder_params
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.trusted = trusted

    def fit(
        self,
        X: TableLike,
        y: LabelsLike = None,
        costs: None = None,
        *,
        holdout: tuple[TableLike, LabelsLike] | None = None,
    ) -> Self:
        """Start afresh on the pool X. None or NaN in y marks an unlabeled row; y=None, all of them.

        `holdout` is a labeled (X, y) on which the rule `retrain` scores its look-ahead.
        """
        if costs is not None:
            raise InputError(
                "an unlabeled row has no per-row costs; give cost_matrix, whose cells may name"
                " known columns"
            )
        warn_if_reordered(X, {"y": y})
        run = LabelingRun.start(X, self._settings(), y, holdout)
        run.history.append(run.learn())
        self._state = run
        self._warn_of_minus_one(stacklevel=3)
        return self

    def query(self, n: int = 1, labeler: str | None = None) -> Query:
        """Up to `n` rows to label. They are pending until taught, skipped or released.

        A `labeler` may be asked to check a row that others have labeled, if that is the better buy.
        """
        return self._recorded(plan(self._run, whole_number("n", n), _name_of(labeler)), labeler)

    def audit(self, n: int = 100, labeler: str | None = None) -> Query:
        """Up to `n` rows drawn at random, on which `estimate` measures the cost.

        They are priced, pending and taught like those of a query. If any labeler is `trusted`, the
        audit is by one of them, on the rows without a trusted label, labeled or not.
        """
        drawn, query = audit.plan(self._run, whole_number("n", n), _name_of(labeler))
        self._state.ledger.extend(drawn)
        return self._recorded(query, labeler)

    def estimate(self) -> metrics.Interval:
        """What one future decision of this model costs, with its 95% interval, by the audit.

        With `horizon="pool"` it is the mean cost of the decisions in `table()`. With fewer than 30
        audit labels it raises `InputError`, and gives no figure. It warns if skipped or added rows
        have spoilt the audit.
        """
        interval = audit.estimate(self._run)
        for warning in audit.progress(self._run)["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return interval

    def found(self) -> dict[Label, pool_audit.Found]:
        """For each class, the rows `found` by a true label, and those probably `left` in the pool.

        `left` has an `estimate` and its 95% interval, `low` to `high`. It is None until an audit.
        """
        for warning in audit.progress(self._run)["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return pool_audit.found(self._run)

    def teach(
        self,
        rows: NumbersLike,
        labels: LabelsLike,
        paid: NumbersLike = None,
        labeler: str | None = None,
        confidence: NumbersLike = None,
    ) -> Self:
        """Give the labels of `rows`, asked for or not, and learn from them.

        Each costs its price, or what was `paid` for it, even past the budget. Answers of different
        labelers are all kept. A labeler's second answer corrects their first, and an answer without
        a `labeler` corrects the row, both for nothing unless `paid` says otherwise. A call that
        raises, even in the refit, changes nothing.

        `confidence` is a number for each answer, on any scale: what it means is learned. If others
        are `trusted` and this labeler is not, answers that are no class are paid for and set aside.
        """
        run, at, name = self._run, self._positions(rows), _name_of(labeler)
        given = as_labels([labels] if np.isscalar(labels) or labels is None else labels, "labels")
        same_length(rows=len(at), labels=len(given))
        if unlabeled(given).any():
            row = at[unlabeled(given).argmax()]
            raise InputError(
                f"the label for row {row} is missing; skip or release that row instead"
            )
        money = None if paid is None else pricing.checked(paid, len(at), "amount paid")
        stated = teaching.checked_confidence(confidence, len(at))
        if at:
            with teaching.transaction(run):
                unusable = teaching.record(run, at, given, name, money, stated)
                run.history = [*run.history, run.learn()]
            teaching.warn_of_unusable(run, unusable, name)
        return self

    def skip(self, rows: NumbersLike) -> Self:
        """Never ask for these rows again. They cost nothing, and are not trained on.

        To skip a second opinion keeps the row's label, and spares only that labeler.
        """
        ledger = self._run.ledger
        for row in self._unanswered(rows):
            hold = ledger.holder(row)
            ledger.extend(ledger.skip(row, hold.labeler if hold and ledger.answers(row) else None))
        return self

    def release(self, rows: NumbersLike = None) -> Self:
        """Take back pending or skipped rows (by default, all the pending), to be asked again."""
        ledger = self._run.ledger
        for row in self._unanswered(self.pending_ if rows is None else rows):
            ledger.extend(ledger.release(row))
        return self

    def run(
        self, oracle: Callable[[int], Any], batch_size: int = 1, *, labeler: str | None = None
    ) -> Query:
        """Query and teach until there is nothing to ask, and give the query that says why.

        `oracle(row)` returns a label, `(label, confidence)`, or None to skip the row. If it raises,
        the labels so far are kept and the rest of the batch is released.
        """
        unusable: list[Label] = []
        while query := self.query(batch_size, labeler):
            try:
                for row in query.rows.tolist():
                    unusable += self._take(row, oracle(row), labeler)
            except BaseException as error:
                self.release(np.intersect1d(query.rows, self.pending_))
                error.add_note(
                    f"csframe: raised while asking the oracle about row {row}. Every label taught"
                    " before it is kept; call run again to go on."
                )
                teaching.warn_of_unusable(self._state, unusable, labeler)
                raise
            if self._run.trusted:
                self._state.history.append(self._state.learn())
            if self.verbose:
                _report(self._state.history[-1])
        teaching.warn_of_unusable(self._state, unusable, labeler)
        return query

    def table(self) -> "pl.DataFrame":
        """A polars frame with a row for each of the pool.

        - `row`: its position.
        - `label`: as in `labels_`.
        - `decision`, `expected_cost`: the cheapest action on all that is known of it, and its cost.
        - `doubt`: the probability that `label` is wrong, or without one, the likeliest class.
        - `source`: what decides it: a `trusted` answer, other `labelers`, or the `model` alone.
        """
        return table(self._run)

    def add(self, X: TableLike, prices: NumbersLike = None) -> Self:
        """Grow the pool with unlabeled rows, whose positions follow the old ones.

        `prices` is needed if `labeling_cost` was an array, or a function in a loaded learner.
        """
        self._run.add(X, prices)
        return self

    def predict_proba(self, X: TableLike) -> Floats:
        """The probability of each of `classes_`, seen yet or not."""
        model = self._model()
        return model.probabilities(model.features_of(X, type(self).__name__), n_jobs=self.n_jobs)

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The action of least expected cost for each row."""
        model = self._model()
        decisions = model.run(model.inputs(X, type(self).__name__), n_jobs=self.n_jobs)
        return model.actions[decisions.actions]

    def explain(self, X: TableLike) -> Any:
        """Why each row gets its decision, as for a classifier."""
        from csframe.models.explanations.reasons import explain

        return explain(self._fitted_model, X, n_jobs=self.n_jobs)

    def score(self, X: TableLike, y: LabelsLike, sample_weight: NumbersLike = None) -> float:
        """Minus the mean cost."""
        costs = None if self.cost_matrix is None else self._run.pool.costs
        labels = None if costs is None else self.classes_
        return -metrics.mean_cost(
            y, self.predict(X), cost_matrix=costs, X=X, labels=labels, sample_weight=sample_weight
        )

    @property
    def classes_(self) -> NDArray[Any]:
        return self._run.classes

    @property
    def actions_(self) -> NDArray[Any]:
        """What `predict` chooses among: the classes, unless the costs name other actions."""
        return self._run.pool.costs.actions

    @property
    def columns_(self) -> dict[Any, str]:
        """The kind that each column of X was taken for."""
        return self._run.pool.schema.kinds

    @property
    def labels_(self) -> NDArray[Any]:
        """The label of each row of the pool, or None. It weighs answers, features and costs."""
        return self._run.labels()

    @property
    def labelers_(self) -> dict[str, status.LabelerReport]:
        """For each labeler's name: their `answers`, the money `spent`, `accuracy` and `confusion`.

        The last is {true class: {answer: share}}. Both are None until the labeler is `trusted`, or
        some of their answers can be `compared` with another's.
        """
        return status.labelers(self._run)

    @property
    def pending_(self) -> Ints:
        """The rows that were asked for and are not yet answered."""
        return np.array(self._run.ledger.pending(), np.int64)

    @property
    def spent_(self) -> float:
        """What the labels have cost so far."""
        return self._run.ledger.spent

    @property
    def history_(self) -> list[dict[str, Any]]:
        """After `fit` and each `teach`: rows `labeled`, money `spent`, and a decision's `risk`."""
        return [dict(step) for step in self._run.history]

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def _saved_settings(self) -> dict[str, Any]:
        """A function or an array of prices is saved as the pool's prices."""
        settings: dict[str, Any] = self.get_params(deep=False)
        if self.trusted is not None and not isinstance(self.trusted, list | tuple | str):
            settings["trusted"] = self._settings().trusted_names()
        given = self.labeling_cost
        plain = given is None or np.isscalar(given) or isinstance(given, Mapping)
        if self.__sklearn_is_fitted__() and not plain:
            settings["labeling_cost"] = self._state.pool.prices
        return settings

    def _settings(self) -> LabelingSettings:
        return LabelingSettings(**{name: getattr(self, name) for name in _PARAMETERS})

    @property
    def _run(self) -> LabelingRun:
        """The run, under the parameters as they are now."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this learner has no pool yet; call fit(X, y) first")
        self._state.settings = self._settings()
        return self._state

    @property
    def _fitted_model(self) -> FittedModel:
        """The model as it stands, without the pool and the ledger."""
        return self._model(summary=True)

    def _model(self, *, summary: bool = False) -> FittedModel:
        run = self._run
        run.model()
        return run.fitted_model(summary=summary)

    def _take(self, row: int, reply: object, labeler: str | None) -> list[Label]:
        """Record what an oracle gave for one row, and return it if it was no class."""
        run = self._run
        label, confidence = reply if isinstance(reply, tuple) and len(reply) == 2 else (reply, None)
        given = np.fromiter([label], object) if run.trusted else as_labels([label])
        if unlabeled(given)[0]:
            if teaching.may_err(run, labeler):
                run.replay(run.ledger.skip(row, labeler))
            else:
                self.skip(row)
        elif run.trusted:  # soft labels are slow to refit, so that waits for the end of the batch
            stated = teaching.checked_confidence(confidence, 1)
            return teaching.record(run, [row], given, labeler, confidence=stated)
        else:
            self.teach(row, label, labeler=labeler, confidence=confidence)
        return []

    def _recorded(self, query: Query, labeler: str | None) -> Query:
        """Record the query's rows as pending with that labeler."""
        ledger, second = self._state.ledger, set(query.second.tolist())
        ledger.extend(ledger.ask(query.rows, query.prices, _name_of(labeler), second=second))
        if query.stop_reason == "exhausted":
            self._warn_of_minus_one(stacklevel=4)
        return query

    def _warn_of_minus_one(self, stacklevel: int) -> None:
        """If `fit` was given a label for every row, -1 among them, and no costs name that class."""
        run, matrix = self._state, forms.as_matrix(self.cost_matrix, None, self.actions)
        full = any(step["labeled"] == len(run.pool) for step in run.history[:1])
        if full and not (matrix and matrix.labels) and {-1, "-1"} & set(self.classes_.tolist()):
            warnings.warn(
                "no row is unlabeled: -1 is a class here, and does not mark an unlabeled row as it"
                " does in scikit-learn. Mark those rows with None or NaN; or if -1 is a class, name"
                " it in a labelled cost matrix",
                stacklevel=stacklevel,
            )

    def _unanswered(self, rows: NumbersLike) -> list[int]:
        """The rows, if each is without a label or is out for a second opinion."""
        ledger, at = self._run.ledger, self._positions(rows)
        for row in at:
            if ledger.answers(row) and not ledger.release(row):
                raise InputError(f"row {row} is labeled already; teach it again to correct it")
        return at

    def _positions(self, rows: NumbersLike) -> list[int]:
        positions, size = np.atleast_1d(np.asarray(rows)), len(self._run.pool)
        if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
            raise InputError(f"rows must be whole numbers, as in query.rows, not {rows!r}")
        outside = (positions < 0) | (positions >= size)
        if outside.any():
            raise InputError(
                f"row {positions[outside][0]} is out of range: rows are positions in the pool,"
                f" from 0 to {size - 1}, whatever a frame's index says"
            )
        distinct, counts = np.unique(positions, return_counts=True)
        if (counts > 1).any():
            raise InputError(f"row {distinct[counts > 1][0]} is listed more than once")
        return [int(row) for row in positions]


_PARAMETERS = tuple(ActiveLearner().get_params(deep=False))


def learner_of(run: LabelingRun) -> ActiveLearner:
    """A learner with that run and the best model that its labels give, to be saved."""
    learner = ActiveLearner(**{name: getattr(run.settings, name) for name in _PARAMETERS})
    best = export.final_model(run)
    learner._state = replace(run, fitted=best)
    return learner


def _name_of(labeler: object) -> str | None:
    return None if labeler is None else checked_labeler(labeler)


def _report(step: Step) -> None:
    from rich.console import Console

    Console(stderr=True).print("{labeled} labels, {spent:g} spent, risk {risk:.4g}".format(**step))
