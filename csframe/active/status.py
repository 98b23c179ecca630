"""Report where a labeling run stands, and whether to go on."""

from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np

from csframe.active import audit, query, stopping
from csframe.active.ledger import Labeler
from csframe.active.run import LabelingRun


class LabelerReport(TypedDict):
    """One labeler's work. `accuracy` is None until it can be measured."""

    answers: int
    spent: float
    accuracy: float | None


def status(run: LabelingRun) -> dict[str, Any]:
    """The counts, money, measured cost and advice that `label status --json` prints."""
    ledger, budget, labeler = run.ledger, run.settings.budget, _cheapest(run)
    following, progress = query.plan(run, 1, labeler), audit.progress(run)
    return {
        **run.learn(),
        "rows": len(run.pool),
        "pending": len(ledger.pending()),
        "skipped": len(ledger.skipped()),
        "disputed": len(ledger.disputed()),
        "budget": budget,
        "left": None if budget is None else budget - ledger.spent - ledger.reserved,
        "horizon": following.horizon,
        "stop_reason": following.stop_reason,
        "by_class": run.by_class(),
        "cost": None if progress["needed"] else asdict(audit.estimate(run)),
        "audit": progress,
        "forecast": stopping.forecast(run, labeler),
        "labelers": labelers(run),
    }


def labelers(run: LabelingRun) -> dict[str, LabelerReport]:
    """A report on each named labeler who has answered."""
    aggregation = run.aggregation
    counts = np.bincount(aggregation.votes.labeler).tolist()
    return {
        name: {
            "answers": count,
            "spent": run.ledger.paid_to(name),
            "accuracy": aggregation.measured(name),
        }
        for name, count in zip(aggregation.labelers, counts, strict=True)
        if name is not None
    }


def _cheapest(run: LabelingRun) -> Labeler:
    """The labeler with the lowest mean price. None is anyone without a price of their own."""
    names: list[Labeler] = [*run.settings.labeler_prices]
    if not names or labelers(run).keys() - set(names):
        names.append(None)
    return names[0] if len(names) == 1 else min(names, key=lambda who: run.prices(who).mean())
