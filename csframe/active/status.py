"""Report where a labeling run stands, and whether to go on with each labeler."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, TypedDict

import numpy as np

from csframe.active import audit, pool_audit, query, stopping
from csframe.active.checks import MIN_ANSWERS_TO_MEASURE
from csframe.active.ledger import Label, Labeler, is_trusted
from csframe.active.run import LabelingRun


class LabelerReport(TypedDict):
    """One labeler's work. `compared` counts their answers that stand beside another's.

    `confusion` maps each true class to the share of it that gets each answer. It and `accuracy` are
    None until the labeler is compared or trusted.
    """

    answers: int
    spent: float
    accuracy: float | None
    confusion: dict[Label, dict[Label, float]] | None
    trusted: bool
    compared: int


class Advice(TypedDict):
    """Whether to go on with one labeler. If so, `buy` says what is best to ask of them next.

    With `too_few_compared`, they have an accuracy, but it rests on too few answers to go by.
    """

    labeler: Labeler
    trusted: bool
    price: float
    stop_reason: query.StopReason | None
    buy: Literal["fresh", "checks"] | None
    too_few_compared: bool
    forecast: stopping.Forecast | None
    evidence: stopping.Evidence | None


def status(run: LabelingRun, names: Sequence[Labeler] | None = None) -> dict[str, Any]:
    """The counts, money, measured cost and advice that `label status --json` prints.

    `names` are the labelers to advise on, where None is anyone without a price of their own. The
    overall advice is for the cheapest who should go on, or else the cheapest with rows left.
    """
    ledger, budget, progress = run.ledger, run.settings.budget, audit.progress(run)
    advice = [advise(run, name) for name in names or _labeling(run)]
    overall = min(
        advice,
        key=lambda own: (bool(own["stop_reason"]), own["stop_reason"] == "exhausted", own["price"]),
    )
    return {
        **run.learn(),
        "rows": len(run.pool),
        "pending": len(ledger.pending()),
        "skipped": len(ledger.skipped()),
        "disputed": len(ledger.disputed(run.trusted)),
        "budget": budget,
        "left": None if budget is None else budget - ledger.spent - ledger.reserved,
        "horizon": run.limits()[1],
        "stop_reason": overall["stop_reason"],
        "by_class": run.by_class(),
        "found": pool_audit.found(run) if run.settings.decides_pool else None,
        "cost": None if progress["needed"] else asdict(audit.estimate(run)),
        "audit": progress,
        "forecast": overall["forecast"],
        "labelers": labelers(run),
        "advice": advice,
    }


def advise(run: LabelingRun, labeler: Labeler) -> Advice:
    """What a query to that labeler would give now."""
    following = query.plan(run, 1, labeler)
    buy: Literal["fresh", "checks"] | None = None
    if following:
        buy = "checks" if len(following.second) else "fresh"
    return {
        "labeler": labeler,
        "trusted": is_trusted(labeler, run.trusted),
        "price": float(run.prices(labeler).mean()),
        "stop_reason": following.stop_reason,
        "buy": buy,
        "too_few_compared": _too_few_compared(run, labeler),
        # The forecast is of fresh rows, and would contradict advice to buy checks.
        "forecast": None if buy == "checks" else stopping.forecast(run, labeler),
        "evidence": following.evidence,
    }


def labelers(run: LabelingRun) -> dict[str, LabelerReport]:
    """A report on each named labeler who has answered."""
    answers, classes = run.answers, run.classes.tolist()
    if not any(answers.labelers):
        return {}
    aggregation, reports = run.aggregation, {}
    counts, accuracy = np.bincount(answers.votes.labeler), aggregation.accuracy
    for at, name in enumerate(answers.labelers):
        if name is None:
            continue
        measured, shares = aggregation.measured[at], aggregation.confusion[at].tolist()
        confusion = {
            true: dict(zip(classes, own, strict=True))
            for true, own in zip(classes, shares, strict=True)
        }
        reports[name] = LabelerReport(
            answers=int(counts[at]),
            spent=run.ledger.paid_to(name),
            accuracy=float(accuracy[at]) if measured else None,
            confusion=confusion if measured else None,
            trusted=bool(answers.is_trusted[at]),
            compared=int(aggregation.compared[at]),
        )
    return reports


def _too_few_compared(run: LabelingRun, labeler: Labeler) -> bool:
    names = run.answers.labelers
    if is_trusted(labeler, run.trusted) or labeler not in names:
        return False
    return bool(0 < run.aggregation.compared[names.index(labeler)] < MIN_ANSWERS_TO_MEASURE)


def _labeling(run: LabelingRun) -> list[Labeler]:
    """The labelers who have a price or are trusted, and None if anyone else may be labeling."""
    names: list[Labeler] = [*dict.fromkeys([*run.settings.labeler_prices, *run.trusted])]
    if not names or set(filter(None, run.answers.labelers)) - set(names):
        names.append(None)
    return names
