"""A cascade's policy: for each row, whether to act now or to buy another answer first.

The S sources are in order of price, and a row only moves forward through them, skipping any that
it does not need. So each source is called at most once for a whole batch.

A set of sources is an integer in which bit s stands for source s.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from csframe.core.blocks import row_blocks
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.information import cost_after, cost_if_known, cost_now
from csframe.decisions.priors import with_priors
from csframe.decisions.step import Decisions, Surcharges, by_probabilities

_BLOCK_CELLS = 2**21
_MAX_LOOKAHEAD_CELLS = 2**16  # for one row and pair of sources; beyond it, no look-ahead
_NEGLIGIBLE_VALUE = 1e-9  # of the costs at stake: rounding error, for which nothing is bought
_MIN_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Offer:
    """What one more source would reveal. See `csframe.decisions.information` for `likelihoods`.

    They treat the answer as independent of what is known, given the class. `scale` corrects the
    resulting value to what held-out rows really saved.
    """

    likelihoods: Floats
    scale: float


@dataclass(frozen=True)
class Stage:
    """The stacked model for one set of sources that have answered, and the `offers` of the rest.

    The probabilities are softmax(`bias` + the sum of `weights` times the scores). The scores are
    the first model's log-probabilities, and then the scores of each of `readers`.
    """

    readers: list[int]
    weights: Floats
    bias: Floats
    log_loss: float
    offers: dict[int, Offer] = field(default_factory=dict)


@dataclass
class Batch:
    """Rows to decide. An answer that is bought while deciding is added to `scores` and `recorded`.

    `first` has the probabilities from the free columns. `scores` has an (n, m, K) array for each
    model that reads answers, or None if no row has its answers. `recorded`, (n, S), says which
    answers there are. `relevance`, (n, S), multiplies a source's value on each row.
    """

    first: Floats
    scores: list[Floats | None]
    recorded: Bools
    matrices: Floats
    prior_ratio: Floats | None = None
    relevance: Floats | None = None

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: Ints) -> "Batch":
        scores = [None if own is None else own[rows] for own in self.scores]
        relevance = None if self.relevance is None else self.relevance[rows]
        parts = self.first[rows], scores, self.recorded[rows], self.matrices_of(rows)
        return Batch(*parts, self.prior_ratio, relevance)

    def stacked_scores(self, readers: list[int], rows: Ints | slice) -> Floats:
        """The scores that a `Stage` with these `readers` combines, as (rows, m, K)."""
        own = [scores[rows] for at in readers if (scores := self.scores[at]) is not None]
        return np.concatenate([log_of(self.first[rows])[:, None], *own], axis=1)

    def probabilities(self, stage: Stage, rows: Ints | slice) -> Floats:
        """The class probabilities of `rows` at that stage, corrected for label shift."""
        if not stage.readers:
            return with_priors(self.first[rows], self.prior_ratio)
        logits = stage.weights @ self.stacked_scores(stage.readers, rows) + stage.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return with_priors(odds / odds.sum(axis=1, keepdims=True), self.prior_ratio)

    def matrices_of(self, rows: Ints | slice) -> Floats:
        return self.matrices if len(self.matrices) == 1 else self.matrices[rows]


@dataclass(frozen=True)
class Limits:
    """A batch's capacity, for the `actions` and for the `sources` that have a limit.

    A source's limit is a `Capacity` over two choices: not asking, and asking.
    """

    actions: Capacity
    sources: dict[int, Capacity]
    weights: Floats | None = None


@dataclass(frozen=True)
class CascadePolicy:
    """The sources' `prices`, and the `stages` by their set of sources. The empty set is always one.

    A set of answers that has no stage, as when training rows never had them together, is read at
    the best stage among its subsets.
    """

    prices: Floats
    stages: dict[int, Stage]

    def assess(
        self, batch: Batch, asked: Bools, surcharges: Surcharges, rows: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """The rows' class probabilities, (n, K), and the net saving of asking each source, (n, S).

        `asked` marks the sources that each of the batch's rows has been to. A net saving is the
        answer's value less its price, and minus infinity where the source cannot be asked.
        """
        count = len(batch) if rows is None else len(rows)
        beliefs = np.empty((count, batch.first.shape[1]))
        savings = np.full((count, len(self.prices)), -np.inf)
        prices = self.prices if surcharges.sources is None else self.prices + surcharges.sources
        for places, known, start in self._groups(batch, asked, rows):
            own = places if rows is None else rows[places]
            beliefs[places] = belief = batch.probabilities(self.stages[known], own)
            costs = surcharges.open_costs(batch.matrices_of(own)).transpose(0, 2, 1)
            relevance = None if batch.relevance is None else batch.relevance[own]
            for source, saving in self._savings(known, start, belief, costs, prices, relevance):
                savings[places, source] = saving
        return beliefs, savings

    def step(
        self, batch: Batch, surcharges: Surcharges, limits: Limits | None = None
    ) -> tuple[Decisions, Floats]:
        """Each row's next move, given its recorded answers; and the net savings of `assess`.

        A move is the position of an action, or A + s for asking source s.
        """
        beliefs, savings = self.assess(batch, batch.recorded, surcharges)
        decided = _act(batch, beliefs, surcharges, limits)
        moves, n_actions = decided.actions, batch.matrices.shape[2]
        if limits is None:
            moves = np.where(savings.max(axis=1) > 0, n_actions + savings.argmax(axis=1), moves)
        else:
            surcharges = replace(surcharges, actions=_shadow_prices(decided, limits))
            left, moves = self.assess(batch, batch.recorded, surcharges)[1], moves.copy()
            for source in range(len(self.prices)):
                rows = _rows_to_send(left, source, limits)
                moves[rows], left[rows] = n_actions + source, -np.inf
        return replace(decided, actions=moves), savings

    def follow(
        self,
        batch: Batch,
        asked: Bools,
        surcharges: Surcharges,
        limits: Limits | None = None,
        buy: Callable[[int, Ints], None] | None = None,
    ) -> Decisions:
        """Follow the policy to an action for every row, starting from the sources `asked` so far.

        `buy(source, rows)` must add those answers to the batch. Without it, asking reveals the
        answer that the batch has recorded. A row whose answer is blank pays, and goes on without.
        """
        before, asked, ahead = asked, asked.copy(), surcharges
        beliefs, savings = self.assess(batch, asked, ahead)
        if limits is not None:
            # An answer is worth more if the action that a row would otherwise get is at capacity.
            prices = _shadow_prices(_act(batch, beliefs, surcharges, limits), limits)
            ahead = replace(surcharges, actions=prices)
            savings = self.assess(batch, asked, ahead)[1]
        for source in range(len(self.prices)):
            if len(rows := _rows_to_send(savings, source, limits)):
                if buy is not None:
                    buy(source, rows)
                asked[rows, source] = True
                beliefs[rows], savings[rows] = self.assess(batch, asked, ahead, rows)
        return self._paid_for(_act(batch, beliefs, surcharges, limits), batch, asked & ~before)

    def ask_all(
        self, batch: Batch, asked: Bools, surcharges: Surcharges, limits: Limits | None = None
    ) -> Decisions:
        """The decisions if exactly the answers marked in `asked` are bought, whatever they save."""
        decided = _act(batch, self.probabilities(batch, asked), surcharges, limits)
        return self._paid_for(decided, batch, asked)

    def probabilities(self, batch: Batch, asked: Bools) -> Floats:
        """The class probabilities, given those of the recorded answers that were `asked` for."""
        beliefs = np.empty(batch.first.shape)
        for rows, known, _ in self._groups(batch, asked, None):
            beliefs[rows] = batch.probabilities(self.stages[known], rows)
        return beliefs

    def _paid_for(self, decided: Decisions, batch: Batch, bought: Bools) -> Decisions:
        blank = bought & ~batch.recorded
        return replace(decided, asked=bought, spent=bought @ self.prices, unanswered=blank)

    def _groups(
        self, batch: Batch, asked: Bools, rows: Ints | None
    ) -> Iterator[tuple[Ints | slice, int, int]]:
        """Blocks of rows at one stage, with that stage and the first source still ahead."""
        recorded = batch.recorded
        if rows is not None:
            asked, recorded = asked[rows], recorded[rows]
        sets = (asked & recorded) @ self._bits, asked @ self._bits
        if len(asked) == 1:  # a shortcut, since grouping would take most of a single row's time
            yield slice(None), self._stage_for(int(sets[0][0])), int(sets[1][0]).bit_length()
            return
        keys = sets[0] * (len(self.prices) + 1) + np.frexp(sets[1])[1]
        step = _BLOCK_CELLS // (self._width * batch.matrices.shape[2])
        for key in np.unique(keys).tolist():
            known, start = divmod(key, len(self.prices) + 1)
            places = np.flatnonzero(keys == key)
            for block in row_blocks(len(places), step):
                yield places[block], self._stage_for(known), start

    def _stage_for(self, known: int) -> int:
        if known in self.stages:
            return known
        subsets = (key for key in self.stages if key & known == key)
        return min(subsets, key=lambda key: self.stages[key].log_loss)

    def _savings(
        self,
        known: int,
        start: int,
        beliefs: Floats,
        costs: Floats,
        prices: Floats,
        relevance: Floats | None,
        mass: Floats | None = None,
    ) -> Iterator[tuple[int, Floats]]:
        """The net saving of each source from `start` on, looking up to two answers ahead.

        To look ahead it calls itself on the beliefs after each signal, (n, J, K). Those sum to the
        signal's probability, `mass`, and so does every amount that it then gives.
        """
        offers = self.stages[known].offers
        sources = [source for source in offers if source >= start and prices[source] < np.inf]
        if not sources:
            return
        now = cost_now(beliefs, costs)
        at_stake = now - cost_if_known(beliefs, costs)
        noise = _NEGLIGIBLE_VALUE * (at_stake + np.abs(now))
        for source in sources:
            likelihoods, scale = offers[source].likelihoods, offers[source].scale
            value = (now - cost_after(beliefs, costs, likelihoods)) * scale
            if relevance is not None:
                value *= relevance[..., source]
            following = known | 1 << source
            if mass is None and self._looks_ahead(following, likelihoods, costs):
                joint = beliefs[:, None] * likelihoods.T
                terms = costs[:, None], prices, None if relevance is None else relevance[:, None]
                further = self._savings(following, source + 1, joint, *terms, joint.sum(axis=2))
                if options := [saving for _, saving in further]:
                    value += np.max(options, axis=0, initial=0.0).sum(axis=1)
            price = prices[source] if mass is None else prices[source] * mass
            yield source, np.minimum(value, at_stake) - price - noise

    def _looks_ahead(self, following: int, likelihoods: Floats, costs: Floats) -> bool:
        cells = likelihoods.size * likelihoods.shape[1] * costs.shape[-2]
        return bool(self.stages[following].offers) and cells <= _MAX_LOOKAHEAD_CELLS

    @cached_property
    def _bits(self) -> Ints:
        return 1 << np.arange(len(self.prices))

    @cached_property
    def _width(self) -> int:
        """A bound on the cells of memory that a row takes for each action."""
        sizes = [offer.likelihoods.size for offer in self.stages[0].offers.values()]
        return 8 * max(sizes, default=1)


def log_of(probabilities: Floats) -> Floats:
    """Log-probabilities with a floor, so that no one model can rule a class out."""
    return np.log(np.maximum(probabilities, _MIN_PROBABILITY))


def _act(batch: Batch, beliefs: Floats, surcharges: Surcharges, limits: Limits | None) -> Decisions:
    """The cheapest actions under the class probabilities `beliefs`, within the limits."""
    decided = by_probabilities(beliefs, batch.matrices, None, surcharges.actions, surcharges.cells)
    if limits is None:
        return decided
    expected = decided.charged(surcharges.cells)
    actions, prices = allocate(expected, limits.actions, limits.weights, decided.actions)
    return replace(decided, actions=actions, shadow_prices=prices)


def _shadow_prices(decided: Decisions, limits: Limits) -> Floats:
    """The actions' shadow prices, with infinity for one of capacity 0."""
    assert decided.shadow_prices is not None
    return np.where(limits.actions.share == 0, np.inf, decided.shadow_prices)


def _rows_to_send(savings: Floats, source: int, limits: Limits | None) -> Ints:
    """The rows for which `source` is the best of the remaining ones, up to its capacity."""
    own, other = savings[:, source], savings[:, source + 1 :].max(axis=1, initial=0.0)
    wanted = (own > 0) & (own >= other)
    if limits is None or source not in limits.sources:
        return np.flatnonzero(wanted)
    costs = np.column_stack([np.where(wanted, own - other, 0.0), np.where(wanted, 0.0, 1.0)])
    chosen, _ = allocate(costs, limits.sources[source], limits.weights, wanted.astype(np.int64))
    return np.flatnonzero(wanted & (chosen == 1))
