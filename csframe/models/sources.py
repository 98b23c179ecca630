"""A cascade's sources of information, and the models that read their answers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Bools, Floats
from csframe.core.trees import Matrix, dense
from csframe.data.columns.cells import Cells
from csframe.data.columns.schema import Schema
from csframe.data.columns.spelling import clean, spelt
from csframe.data.table import Table
from csframe.decisions.policy import log_of
from csframe.decisions.step import Decisions
from csframe.models.inputs import Inputs
from csframe.protocols.tasks import Model, ProbabilityModel
from csframe.utils import limits
from csframe.utils.errors import InputError, amount, listing

NEARLY_ALL_ROWS = 0.95  # a source that answered a smaller share was probably not always asked
_MAX_ROWS_CELL_BY_CELL = 8  # so few are quicker without polars
_MAX_RELEVANCE = 5.0
_EXAMPLE = '{"llm": {"price": 0.1, "columns": ["llm", "llm_confidence"]}}'


@dataclass(frozen=True)
class PricedSource:
    """A group of `columns` that can be bought for a row, at `price`."""

    name: str
    price: float
    columns: list[Hashable]

    @property
    def request(self) -> str:
        """What `predict` gives for a row that should go to this source."""
        return f"ask {self.name}"


@dataclass(frozen=True)
class ClassAnswer:
    """A column whose values name classes, as an LLM's answers do.

    Its scores have one weight for all the classes, so an accuracy is learned from far fewer rows
    than a confusion matrix would need. `values` has, for each class, the value of the `feature`
    that names it. If the source states a `confidence`, which is another feature, its rank among
    the training rows' `quantiles` scales a second score.
    """

    feature: int
    values: Floats
    confidence: int | None = None
    quantiles: Floats | None = None

    def scores(self, features: Matrix) -> list[Floats]:
        named = (_column(features, self.feature)[:, None] == self.values).astype(float)
        if self.confidence is None or self.quantiles is None:
            return [named]
        stated = _column(features, self.confidence)
        below = self.quantiles.searchsorted(stated) + self.quantiles.searchsorted(stated, "right")
        rank = np.where(np.isnan(stated), 0.0, below / len(self.quantiles) - 1)
        return [named, named * rank[:, None]]


@dataclass(frozen=True)
class AnswerReader:
    """A `model` of the class, given some `sources`' answers and the free columns except text."""

    sources: list[int]
    schema: Schema
    model: ProbabilityModel
    answers: list[ClassAnswer]

    def scores(self, features: Matrix, probabilities: Floats | None = None) -> Floats:
        """(n, m, K): the log of the model's `probabilities`, and then the scores of `answers`."""
        if probabilities is None:
            probabilities = self.model.predict_proba(features)
        named = [scores for answer in self.answers for scores in answer.scores(features)]
        return np.stack([log_of(probabilities), *named], axis=1)


@dataclass(frozen=True)
class Relevance:
    """How much more or less than usual a source saves on a row, judging by its free columns."""

    model: Model
    slope: float

    def predict(self, features: Matrix) -> Floats:
        factors: Floats = 1 + self.slope * self.model.predict(features)
        return np.minimum(np.maximum(factors, 0), _MAX_RELEVANCE)


def read_sources(sources: object, table: Table) -> list[PricedSource]:
    """Validate the argument `sources` against X, and return them with the cheapest first."""
    if not isinstance(sources, Mapping) or not sources:
        raise InputError(f"a cascade needs sources, such as {_EXAMPLE}, not {sources!r}")
    if len(sources) > limits.SOURCES:
        raise InputError(f"a cascade takes at most {limits.SOURCES} sources, not {len(sources):,}")
    read, owners = [], dict[Hashable, str]()
    for name, terms in sources.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the name of a source must be text, not {name!r}")
        if not isinstance(terms, Mapping) or set(terms) != {"price", "columns"}:
            raise InputError(
                f"the source {name!r} must have a price and columns, as in {_EXAMPLE},"
                f" not {terms!r}"
            )
        given = terms["columns"]
        columns = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
        if not columns:
            raise InputError(f"the source {name!r} has no columns")
        for column in columns:
            table.require(column, f"the source {name!r} names")
            if column in owners:
                raise InputError(
                    f"the column {column!r} is listed twice, by {listing([owners[column], name])};"
                    " a column belongs to one source"
                )
            owners[column] = name
        read.append(PricedSource(name, amount(f"the price of {name!r}", terms["price"]), columns))
    return sorted(read, key=lambda source: source.price)


def answered(table: Table, keys: list[Hashable]) -> Bools:
    """The rows in which any of these columns is not blank."""
    found = np.zeros(len(table), bool)
    for key in keys:
        if len(table) <= _MAX_ROWS_CELL_BY_CELL and table.origin is None:
            found |= np.array([bool(clean(spelt(cell) or "")) for cell in table.cells(key)], bool)
        elif (cells := Cells(table, key)).may_hold_text:
            found |= cells.values.is_not_null().to_numpy()
        else:
            found |= cells.typed
    return found


def missing_answers(sources: Sequence[PricedSource], inputs: Inputs, made: Decisions) -> list[str]:
    """A warning for each source that was asked about rows that lack its answer.

    It raises if no row has that source's answer, since nothing could then be measured.
    """
    if made.unanswered is None or inputs.answers is None:
        return []
    found = []
    for at, source in enumerate(sources):
        count, present = made.unanswered[:, at].sum(), inputs.answers.recorded[:, at].any()
        problem = f"the cascade asks {source.name!r} about {count:,} rows that lack its answer"
        if count and not present:
            raise InputError(f"{problem}; to measure a cascade, fill in its sources' columns")
        if count:
            found.append(f"{problem}; they pay for it, and are decided without it")
    return found


def _column(features: Matrix, at: int) -> Floats:
    return features[:, at] if isinstance(features, np.ndarray) else dense(features[:, [at]])[:, 0]
