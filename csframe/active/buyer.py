"""A labeling run at work. `ActiveLearner`, a project and `simulate` all go through it."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.active import audit, pricing, query, training
from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event, Labeler, Ledger
from csframe.active.pool import Pool
from csframe.active.query import Query
from csframe.active.settings import Settings
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema
from csframe.data.labels import as_labels, encode, sorted_classes
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.metrics.bootstrap import Interval
from csframe.utils.errors import InputError, listing
from csframe.utils.seeds import seed_from


@dataclass
class Buyer:
    """It books only what `replay` or `teach` is given, and refits when a model is next needed."""

    campaign: Campaign
    settings: Settings

    @classmethod
    def start(cls, X: Any, settings: Settings, y: Any = None, holdout: Any = None) -> "Buyer":
        """Encode and price the pool X. The labels in `y` are free."""
        table = Table(X)
        labels = as_labels([None] * table.n_rows if y is None else y)
        same_length(X=table.n_rows, y=len(labels))
        costs = _costs(forms.as_matrix(settings.cost_matrix, None, settings.actions), labels)
        classes = costs.classes
        settings.limits(table.n_rows)
        settings.make_rule()

        withhold = getattr(pricing.model_for(settings), "columns", ())
        for column in withhold:
            table.require(column, "the labeling cost reads")
        seed = seed_from(settings.random_state)
        schema = Schema.fit(
            table,
            withhold,
            columns=settings.columns,
            encoder=settings.encoder,
            encoder_params=settings.encoder_params,
            seed=seed,
        )
        pool = Pool.of(table, schema, costs)
        codes, names = encode(labels, classes, partial=True), classes.tolist()
        given = np.flatnonzero(codes >= 0).tolist()
        ledger = Ledger([Entry(row, Event.ANSWERED, names[codes[row]]) for row in given])
        campaign = Campaign(pool, ledger, seed, training.default_estimator(pool.data))
        campaign.pool = replace(pool, prices=pricing.fixed(campaign, settings, X, codes < 0))
        if holdout is not None:
            held = Pool.of(Table(holdout[0]), pool.schema, costs)
            held_y = encode(as_labels(holdout[1]), classes)
            same_length(holdout_X=len(held), holdout_y=len(held_y))
            campaign.holdout = held.X, held_y, held.regrets(np.arange(len(held)))
        return cls(campaign, settings)

    @classmethod
    def on(cls, pool: Pool, settings: Settings) -> "Buyer":
        """Start on a pool that is encoded and priced already."""
        seed = seed_from(settings.random_state)
        return cls(Campaign(pool, Ledger(), seed, training.default_estimator(pool.data)), settings)

    @property
    def ledger(self) -> Ledger:
        return self.campaign.ledger

    def replay(self, entries: Iterable[Entry]) -> None:
        self.ledger.extend(entries)

    def learn(self) -> dict[str, Any]:
        """Bring the model up to date, and give a step of the history."""
        risk = training.risk(self.campaign, self.settings)
        labeled = len(self.campaign.consensus.rows)
        return {"labeled": labeled, "spent": self.ledger.spent, "risk": risk}

    def teach(
        self, rows: list[int], labels: NDArray[Any], paid: Floats | None, labeler: Labeler
    ) -> None:
        """Book the answers, learn, and add a step to the history; or if that raises, do nothing."""
        campaign, ledger = self.campaign, self.ledger
        if self.settings.cost_matrix is None:  # under the 0/1 cost any new label is a new class
            classes = sorted_classes([*campaign.classes.tolist(), *labels.tolist()])
            if len(classes) > len(campaign.classes):
                campaign = campaign.with_costs(CostTable.of(None, classes), campaign.pool.amounts)
        names = campaign.classes[encode(labels, campaign.classes)].tolist()
        prices = self._quotes(rows, labeler) if paid is None else paid.tolist()
        entries = [
            entry
            for row, label, price in zip(rows, names, prices, strict=True)
            for entry in ledger.answer(row, label, labeler, price, None if paid is None else price)
        ]
        before, length = replace(self.campaign), len(ledger.entries)
        try:
            ledger.extend(entries)
            campaign.history = [*campaign.history, Buyer(campaign, self.settings).learn()]
        except BaseException:
            campaign = replace(before, ledger=Ledger(ledger.entries[:length]))
            raise
        finally:
            vars(self.campaign).update(vars(campaign))

    def query(self, n: int, labeler: Labeler = None) -> Query:
        return query.plan(self.campaign, self.settings, n, labeler)

    def draw(self, n: int) -> list[Entry]:
        """New rows for the audit. They wait in the ledger until someone is asked."""
        return audit.draw(self.campaign, self.settings, n, self.prices())

    def audit(self, n: int, labeler: Labeler = None) -> tuple[list[Entry], Query]:
        """The draws to book, and a query of the audit's rows: first those that were waiting."""
        budget, horizon = self.settings.limits(len(self.campaign.pool))
        prices, waiting = self.prices(labeler), self.ledger.awaited(labeler)[:n]
        drawn = audit.draw(self.campaign, self.settings, n - len(waiting), prices)
        rows = np.array([*waiting, *(entry.row for entry in drawn)], np.int64)
        if len(rows) == 0:
            return [], Query(horizon, stop_reason="exhausted")
        # It ends at the first row that does not fit: to pass over dear rows would bias it.
        rows = rows[prices[rows].cumsum() <= self.ledger.funds(budget)]
        if len(rows) == 0:
            return [], Query(horizon, stop_reason="budget")
        drawn = drawn[: max(len(rows) - len(waiting), 0)]
        return drawn, Query(horizon, rows, np.full(len(rows), np.nan), prices[rows])

    def estimate(self) -> Interval:
        return audit.estimate(self.campaign, self.settings)

    def add(self, X: Any, prices: Any = None) -> None:
        campaign, settings, table = self.campaign, self.settings, Table(X)
        more = Pool.of(table, campaign.pool.schema.extended(table), campaign.pool.costs)
        if prices is not None:
            if campaign.pool.prices is None:
                raise InputError(
                    f"the model {settings.labeling_cost!r} sets the prices; leave them out"
                )
            prices = pricing.checked(prices, len(more))
        elif pricing.model_for(settings) is None and not callable(settings.labeling_cost):
            raise InputError("the pool was priced row by row, so call add(X, prices=...)")
        else:
            alone = replace(campaign, pool=more, ledger=Ledger(), fitted=None)
            prices = pricing.fixed(alone, settings, X)
        campaign.pool = campaign.pool.joined(replace(more, prices=prices))

    def set_costs(self, matrix: CostMatrix, X: Any = None) -> None:
        """Go on under other costs, which may name new classes. X has the pool's cost columns."""
        costs = _costs(matrix, as_labels([]))
        answered = (self.ledger.answers(row).values() for row in self.ledger.labeled())
        if lost := {label for labels in answered for label in labels} - set(costs.classes.tolist()):
            raise InputError(f"rows are labeled {listing(sorted(lost))}, which the new costs lack")
        size = len(self.campaign.pool)
        amounts = (
            costs.amounts(X if X is None else Table(X)) if costs.terms else np.empty((size, 0))
        )
        self.campaign = self.campaign.with_costs(costs, amounts)
        self.settings.cost_matrix = matrix

    def prices(self, labeler: Labeler = None) -> Floats:
        return pricing.current(self.campaign, self.settings, labeler)

    def labels(self) -> NDArray[Any]:
        """The consensus on each row of the pool, or None."""
        consensus, labels = self.campaign.consensus, np.full(len(self.campaign.pool), None)
        labels[consensus.rows] = self.campaign.classes.astype(object)[consensus.y]
        return labels

    def by_class(self) -> dict[Any, int]:
        """How many rows have each class for their label."""
        classes = self.campaign.classes.tolist()
        counts = np.bincount(self.campaign.consensus.y, minlength=len(classes))
        return dict(zip(classes, counts.tolist(), strict=True))

    def labelers(self) -> dict[str, dict[str, Any]]:
        consensus = self.campaign.consensus
        counts = np.bincount(consensus.votes.labeler).tolist()
        return {
            name: {
                "answers": count,
                "spent": self.ledger.paid_to(name),
                "accuracy": consensus.measured(name),
            }
            for name, count in zip(consensus.labelers, counts, strict=True)
            if name is not None
        }

    def status(self) -> dict[str, Any]:
        """Where the run stands, and whether to go on."""
        campaign, ledger, budget = self.campaign, self.ledger, self.settings.budget
        labeler = self._cheapest()
        following, progress = self.query(1, labeler), audit.progress(campaign)
        return self.learn() | {
            "rows": len(campaign.pool),
            "pending": len(ledger.pending()),
            "skipped": len(ledger.skipped()),
            "disputed": len(ledger.disputed()),
            "budget": budget,
            "left": None if budget is None else budget - ledger.spent - ledger.reserved,
            "horizon": following.horizon,
            "stop_reason": following.stop_reason,
            "by_class": self.by_class(),
            "cost": None if progress["needed"] else asdict(self.estimate()),
            "audit": progress,
            "forecast": query.forecast(campaign, self.settings, labeler),
            "labelers": self.labelers(),
        }

    def _cheapest(self) -> Labeler:
        """The labeler who is the last to be worth asking. None is anyone without a price."""
        names: list[Labeler] = [*self.settings.labeler_prices]
        if not names or self.labelers().keys() - set(names):
            names.append(None)
        return names[0] if len(names) == 1 else min(names, key=lambda who: self.prices(who).mean())

    def _quotes(self, rows: list[int], labeler: Labeler) -> list[float]:
        """What first answers cost. A price that was quoted for a row holds."""
        own_price = labeler in self.settings.labeler_prices
        quotes: dict[int, float] = {}
        for row in rows:
            hold = self.ledger.holder(row)
            if self.ledger.corrects(row, labeler):
                quotes[row] = 0.0
            elif hold and (hold.labeler == labeler or not own_price):
                quotes[row] = hold.money
        if missing := [row for row in rows if row not in quotes]:
            quotes |= zip(missing, self.prices(labeler)[missing].tolist(), strict=True)
        return [quotes[row] for row in rows]


def _costs(matrix: CostMatrix | None, labels: NDArray[Any]) -> CostTable:
    """As for a classifier, but the first labels need not show every class of a bare matrix."""
    classes = forms.settle_classes(labels, matrix)
    size = 0 if matrix is None else len(matrix)
    if len(classes) < size and set(classes) <= set(range(size)):
        classes = np.arange(size)
        warnings.warn(
            f"y does not show all {size} classes of the cost matrix, so they are taken to be"
            f" {listing(classes.tolist())}; name them with CostMatrix(costs, labels=[...])",
            stacklevel=4,
        )
    costs = CostTable.of(matrix, classes)
    if costs.outcomes:
        raise InputError(
            f"an unlabeled row has no outcome, and the costs use {listing(costs.outcomes)}; if that"
            " is there when the decision is made, name it in CostMatrix(costs, known=[...])"
        )
    return costs
