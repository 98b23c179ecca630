"""Fit a cascade: a model of the free columns, one that reads each source, and the policy."""

import time
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from csframe.classifiers.constrained import (
    MAX_REPLAYED_ROWS,
    OutOfFoldFit,
    batch_of,
    fit_constrained,
    replay_of,
)
from csframe.classifiers.request import Fit, FitRequest
from csframe.classifiers.stages import MIN_ANSWERED_ROWS, Examples, fit_policy, fit_relevance
from csframe.core.decisions import paid
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix, dense
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.data.columns.category import Category
from csframe.data.columns.column import Column
from csframe.data.columns.spelling import match, spelt
from csframe.data.table import Table
from csframe.decisions.guarantees import Guarantee
from csframe.decisions.policy import CascadePolicy
from csframe.decisions.replay import Replay
from csframe.decisions.step import Surcharges
from csframe.metrics.baseline import baseline
from csframe.metrics.paired import paired_z_score
from csframe.models.cascade import CascadeModel
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Answers
from csframe.models.sources import (
    NEARLY_ALL_ROWS,
    AnswerReader,
    ClassAnswer,
    PricedSource,
    answered,
)
from csframe.utils import folds
from csframe.utils.errors import InputError, listing

_MAX_SOURCES_READ_TOGETHER = 4  # with more, rows seldom buy them all
_CONFIDENCE_QUANTILES = 50
_MIN_Z_OVER_CONSTANT = 1.0


def fit_cascade(
    request: FitRequest, sources: list[PricedSource], guarantees: Sequence[Guarantee]
) -> FittedModel:
    """Fit a cascade that keeps the request's capacity and these guarantees."""
    _check_columns(request, sources)
    recorded = np.column_stack([answered(request.table, one.columns) for one in sources])
    weighted = request.row_costs.weights > 0
    partial = recorded[weighted].mean(axis=0) < NEARLY_ALL_ROWS
    # A blank from a source that was nearly always asked is a failure to answer, which new rows will
    # meet as often. So only the other sources' blanks keep a row from being replayed.
    replayable = np.asarray(recorded[:, partial].all(axis=1))
    if hasattr(request.cv, "__next__"):  # several models will need its splits
        request = replace(request, cv=list(request.cv))  # type: ignore[arg-type]
    request = replace(
        request,
        withheld=[column for source in sources for column in source.columns],
        plan=replace(request.plan, warns_if_useless=False),
    )
    model = fit_constrained(request, guarantees, _Fitter(sources, recorded, replayable), replayable)
    learned = "learned and guaranteed" if guarantees else "learned"
    for at in np.flatnonzero(partial).tolist():
        warnings.warn(
            f"the source {sources[at].name!r} has answers for only {recorded[weighted, at].sum():,}"
            f" of {weighted.sum():,} rows. Unless those were chosen at random they are a biased"
            f" sample, and what was {learned} holds only for rows like them",
            stacklevel=4,
        )
    return model


def _check_columns(request: FitRequest, sources: list[PricedSource]) -> None:
    rows, bought = request.row_costs, [name for source in sources for name in source.columns]
    if clashing := [one.request for one in sources if one.request in rows.actions.tolist()]:
        raise InputError(f"{listing(clashing)} is an action already; rename it, or the source")
    if shared := [name for name in bought if rows.table and name in rows.table.terms]:
        raise InputError(
            f"the costs use {listing(shared)}, so it cannot be a source's column too; make a copy"
            " of it for the source"
        )
    if len(bought) + len(rows.table.outcomes if rows.table else ()) >= request.table.n_columns:
        raise InputError("a cascade needs a free column, one of no source, to choose its rows by")
    if request.table.names is None and request.backend and request.backend.reads_source(request.X):
        raise InputError(
            "your own estimator would see the sources' columns of an array; give X as a data frame"
        )


@dataclass(frozen=True)
class _Fitter:
    """Fits the cascade for `fit_constrained`.

    `recorded`, (n, S), marks the answers in X. The policy can be replayed on the `replayable` rows.
    """

    sources: list[PricedSource]
    recorded: Bools
    replayable: Bools

    def __call__(self, request: FitRequest) -> OutOfFoldFit:
        seen = request.row_costs.weights > 0
        groups = self._read_together(seen)
        first = _fit_in_time(request, len(groups) + 1)
        fits = [
            _fit_in_time(self._reader_request(request, first.model, group), len(groups) - at)
            for at, group in enumerate(groups)
        ]
        rows = self._example_rows(request, fits)
        table = Table(request.take(rows))
        readers = [
            self._reader(request, fit, own, table) for fit, own in zip(fits, groups, strict=True)
        ]
        model = self._assembled(request, first, readers)

        inputs, batch = model.inputs(table), batch_of(request, model, rows)
        assert inputs.answers is not None
        batch.first = first.out_of_fold(rows, batch.first)
        for at, (fit, features) in enumerate(zip(fits, inputs.answers.features, strict=True)):
            assert features is not None
            held_out = fit.out_of_fold(rows, readers[at].model.predict_proba(features))
            batch.scores[at] = readers[at].scores(features, held_out)
        y, weights = request.row_costs.y[rows], request.row_costs.weights[rows]
        needs = [sum(1 << at for at in group) for group in groups]
        examples = Examples(batch, y, weights, needs, bool(request.monotone), request.seed)

        policy = fit_policy(examples, model.policy.prices)
        data = model.schema.data(inputs.features)
        found = {at: fit_relevance(examples, policy, at, data) for at in range(len(self.sources))}
        model = replace(model, policy=policy, relevance={k: v for k, v in found.items() if v})
        batch.relevance = model.relevance_of(inputs)
        if (kept := np.flatnonzero(self.replayable[rows])).size >= MIN_ANSWERED_ROWS:
            rows, batch = rows[kept], batch.take(kept)
        _warn_if_useless(replay_of(request, model, rows, batch))
        return OutOfFoldFit(model, rows, batch)

    def _read_together(self, seen: Bools) -> list[list[int]]:
        """The sources of each `AnswerReader`: each alone, then all, to learn their interactions."""
        for source, count in zip(self.sources, self.recorded[seen].sum(axis=0), strict=True):
            if count < MIN_ANSWERED_ROWS:
                raise InputError(
                    f"the source {source.name!r} has answers for {count} training rows, and its"
                    f" worth cannot be learned from fewer than {MIN_ANSWERED_ROWS}; fill in"
                    f" {listing(source.columns)} for a random sample of the rows"
                )
        every = list(range(len(self.sources)))
        enough = self.recorded[seen].all(axis=1).sum() >= MIN_ANSWERED_ROWS
        jointly = [every] if enough and 1 < len(every) <= _MAX_SOURCES_READ_TOGETHER else []
        return [[at] for at in every] + jointly

    def _columns(self, group: list[int]) -> list[Hashable]:
        return [column for at in group for column in self.sources[at].columns]

    def _reader_request(
        self, request: FitRequest, first: FittedModel, group: list[int]
    ) -> FitRequest:
        """The request to fit a reader on the rows that have its answers, without the free text."""
        own = self._columns(group)
        kinds = first.schema.kinds
        withheld = [key for key in kinds if kinds[key] in ("text", "ignore") and key not in own]
        named = request.backend is not None and not request.backend.reads_source(request.X)
        return replace(
            request,
            row_costs=_under_mean_costs(request.row_costs),
            backend=request.backend if named else None,
            withheld=withheld,
        ).among(np.asarray(self.recorded[:, group].all(axis=1)))

    def _example_rows(self, request: FitRequest, fits: list[Fit]) -> Ints:
        """The rows that the policy learns from: those that a reader held out, up to a limit."""
        y, most = request.row_costs.y, MAX_REPLAYED_ROWS
        samples = (folds.at_most(most, np.unique(fit.rows), y, request.seed) for fit in fits)
        rows = np.unique(np.concatenate(list(samples)))
        few = self.recorded[rows].sum(axis=0) < MIN_ANSWERED_ROWS
        more = self.recorded[:, few].any(axis=1) & (request.row_costs.weights > 0)
        return np.union1d(rows, np.flatnonzero(more))

    def _reader(
        self, request: FitRequest, fit: Fit, group: list[int], table: Table
    ) -> AnswerReader:
        schema = replace(fit.model.schema, filled=[])  # blanks are normal in its columns
        answers = []
        if len(group) == 1:
            # A class answer's score could fall as its column rises.
            constrained = request.monotone if isinstance(request.monotone, Mapping) else ()
            own = [entry for entry in schema.inputs if entry[0] in self._columns(group)]
            if not any(key in constrained for key, _, _ in own):
                answers = _class_answers(own, schema.transform(table), fit.model.classes.tolist())
        return AnswerReader(group, schema, fit.model.decider, answers)

    def _assembled(
        self, request: FitRequest, first: Fit, readers: list[AnswerReader]
    ) -> CascadeModel:
        """The cascade, still without a policy."""
        parts = {own.name: getattr(first.model, own.name) for own in fields(first.model)}
        policy = CascadePolicy(np.array([source.price for source in self.sources]), {})
        parts |= {"sources": self.sources, "typical": None}
        model = CascadeModel(**parts, readers=readers, policy=policy, relevance={})
        assert model.training is not None
        table = Table(request.take(first.background))
        features: list[Matrix | None] = [reader.schema.transform(table) for reader in readers]
        answers = Answers(self.recorded[first.background], features)
        sample = replace(model.training.sample, answers=answers)
        return replace(model, training=replace(model.training, sample=sample))


def _fit_in_time(request: FitRequest, fits_left: int) -> Fit:
    """Fit one model, in its share of the time that is left."""
    plan, now = request.plan, time.time()
    seconds = max(0.0, plan.started + plan.time_limit - now) / fits_left
    request = replace(request, plan=replace(plan, started=now, time_limit=seconds))
    return request.fit(request.training_set())


def _under_mean_costs(rows: RowCosts) -> RowCosts:
    """The rows under one cost matrix, which is enough to choose among models of probabilities."""
    mean = np.tile(rows.costs.mean(axis=0), (len(rows.classes), 1))
    for actual in np.unique(rows.y):
        mean[actual] = rows.costs[rows.y == actual].mean(axis=0)
    table = CostTable(rows.classes, rows.actions, mean, {}, [])
    return replace(rows, costs=mean[rows.y], table=table, matrices=None)


def _class_answers(
    columns: list[tuple[Hashable, Column, slice]], features: Matrix, classes: list[object]
) -> list[ClassAnswer]:
    """The columns of one source that name classes.

    If there is one, and the source has just one other numeric column, that is its confidence.
    """
    answers, numbers = [], []
    for _, column, place in columns:
        if column.kind == "number" or isinstance(column, Category):
            cells = dense(features[:, place])[:, 0]
            cells, values = cells[~np.isnan(cells)], _values_naming(classes, column)
            if len(cells) and np.isin(cells, values).mean() > 0.5:
                answers.append(ClassAnswer(place.start, values))
            elif len(cells) and column.kind == "number":
                numbers.append((place.start, cells))
    if len(answers) != 1 or len(numbers) != 1:
        return answers
    [(feature, cells)] = numbers
    quantiles = np.quantile(cells, np.linspace(0, 1, _CONFIDENCE_QUANTILES))
    return [replace(answers[0], confidence=feature, quantiles=quantiles)]


def _values_naming(classes: list[object], column: Column) -> Floats:
    """For each class, the value of the column's feature that names it, or NaN."""
    if not isinstance(column, Category):
        return np.array([one if isinstance(one, int | float) else np.nan for one in classes], float)
    levels = (match(spelt(label) or "", column.levels) for label in classes)
    return np.array(
        [np.nan if level is None else column.levels.index(level) for level in levels], float
    )


def _warn_if_useless(replay: Replay) -> None:
    decided = replay.decide(Surcharges())
    own = decided.with_purchases(paid(replay.costs, decided.actions)) * replay.weights
    constant = replay.costs @ baseline(replay.costs, replay.weights, None) * replay.weights
    if paired_z_score(own, constant) < _MIN_Z_OVER_CONSTANT:
        verdict = "no cheaper" if own.sum() >= constant.sum() else "no cheaper, beyond chance,"
        warnings.warn(
            f"on held-out rows the model is {verdict} than a constant decision ({own.mean():.4g} a"
            f" row against {constant.mean():.4g}). The columns may say too little, or the sources"
            " cost too much, for these costs",
            stacklevel=7,
        )
