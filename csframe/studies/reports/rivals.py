"""The model beside each rival, in words and tables."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from csframe.studies.evidence import Evidence
from csframe.studies.reports import costs
from csframe.studies.reports.page import MAX_LINES, Grid, Highlight, Section
from csframe.studies.reports.words import (
    Money,
    counted,
    first_of,
    percent,
    quoted,
    sentences,
    span,
    three_digits,
)
from csframe.studies.rivals import Bounds, Rival


def row(rival: Rival, volume: float | None) -> dict[str, Any]:
    """A line of `Evaluation.against`."""
    line = {
        "name": rival.name,
        "mean_cost": rival.decided.mean(rival.decided.row_cost),
        "difference": rival.difference.estimate,
        "difference_low": rival.difference.low,
        "difference_high": rival.difference.high,
        "verdict": rival.verdict,
        "changed": rival.changed,
    }
    totals = {"total_difference": rival.difference.estimate}
    if (bounds := rival.bounds) is not None:
        best, worst = bounds.best.estimate, bounds.worst.estimate
        line |= {"unknown": bounds.unknown, "bound_low": best, "bound_high": worst}
        totals = {"total_bound_low": best, "total_bound_high": worst}
    return line if volume is None else line | {key: volume * own for key, own in totals.items()}


def change_rows(rivals: Sequence[Rival]) -> list[dict[str, Any]]:
    """The lines of `Evaluation.changes`."""
    return [asdict(change) for rival in rivals for change in rival.changes]


def verdict(rival: Rival, evidence: Evidence, money: Money) -> str:
    """The sentence that sets the model's cost beside the rival's."""
    name, bounds, n_rows = quoted(rival.name), rival.bounds, len(evidence.everyone.weights)
    if bounds is None:
        subject = "That" if rival is evidence.rivals[0] else "The model's cost"
        return costs.compared(rival.saving, name, n_rows, money, subject)
    if bounds.best == bounds.worst:
        return (
            f"No unknown outcome matters against {name}: on each of the {n_rows:,} decisions,"
            f" {costs.total_saving(rival.saving, 1, money)}."
        )
    most, least = -bounds.best.estimate, -bounds.worst.estimate
    unknown = (
        f"the {counted(bounds.unknown, 'row')} without an outcome that they decide differently"
    )
    overall, lost = f"Over all {n_rows:,} rows, the model", money.span(-most, -least)
    if rival.verdict == "saves":
        saved = money.span(least, most)
        return f"{overall} saves {saved} a decision over {name}, whatever holds for {unknown}."
    if rival.verdict == "loses":
        return f"{overall} costs {lost} a decision more than {name}, whatever holds for {unknown}."
    return (
        f"Whether the model beats {name} cannot be known from these rows: it saves anything from"
        f" {money.span(least, most)} a decision, give or take chance, depending on {unknown}."
    )


def highlight(rival: Rival, scope: str, money: Money, scale: float = 1) -> Highlight:
    """The saving over the rival, times `scale`. Unknown outcomes make it a range."""
    scope, bounds = f"{scope}, against {quoted(rival.name)}", rival.bounds
    if bounds is None or bounds.best == bounds.worst:
        return costs.saving_highlight(rival.saving, scope, money, scale)
    reach = money.span(-scale * bounds.worst.estimate, -scale * bounds.best.estimate)
    return Highlight(reach, f"saved {scope}", "depending on the unknown outcomes")


def overview(evidence: Evidence, money: Money) -> Section:
    """A line for each rival."""
    lines = [
        (
            *(rival.name, three_digits(rival.decided.mean(rival.decided.row_cost))),
            *(three_digits(-rival.difference.estimate), span(-gap.high, -gap.low)),
            *(rival.verdict, rival.changed),
        )
        for rival in evidence.rivals
        for gap in [rival.difference]
    ]
    header = ("rival", *map(money.heading, ("its cost", "the model saves")), "95% interval")
    return Section(
        "Does it beat its rivals?" if len(lines) > 1 else "Does it beat its rival?",
        grids=[Grid((*header, "verdict", "rows changed"), lines)],
        note=sentences(
            "Each figure is for one decision. The savings are paired, row by row.",
            ""
            if evidence.everyone.complete
            else "The costs and savings are of the rows with a known outcome, which the decisions"
            " of the time selected. The verdict is of all the rows.",
        ),
    )


def changes(rival: Rival, evidence: Evidence, money: Money) -> Section:
    """The rows that the model decides differently, by kind."""
    title, n_rows = f"What would change from {quoted(rival.name)}?", len(evidence.everyone.weights)
    if not rival.changed:
        return Section(title, "Nothing: the two decide every row alike.")
    known = [one for one in rival.changes if one.difference is not None]
    unknown = [one for one in rival.changes if one.difference is None]
    gains, losses = ([one for one in known if sign * (one.difference or 0) > 0] for sign in (-1, 1))
    parts = [
        f"The changes for the {kind} ({counted(sum(one.rows for one in own), 'row')}) {verb}"
        f" {money.total(abs(sum(one.difference or 0 for one in own)))}."
        for own, kind, verb in ((gains, "better", "save"), (losses, "worse", "lose"))
        if own
    ]
    answer = sentences(
        f"The decision changes for {rival.changed:,} of the {counted(n_rows, 'row')}"
        f" ({percent(rival.changed / n_rows)}).",
        *parts,
        _unknown(rival.bounds) if rival.bounds and rival.bounds.unknown else "",
    )
    shown = rival.changes
    if len(shown) > 2 * MAX_LINES:
        shown = [one for own in (gains, losses, unknown) for one in own[: MAX_LINES // 2]]
    lines = [
        (
            f"{one.rival_decision} \u2192 {one.decision}",
            "not known" if one.actual is None else one.actual,
            *(one.rows, None if one.difference is None else 0.0 - one.difference),
        )
        for one in shown
    ]
    header = ("rival \u2192 model", "actual", "rows", money.heading("total saved"))
    note = first_of(len(shown), len(rival.changes), "largest")
    return Section(title, answer, grids=[Grid(header, lines, names=2)], note=note)


def _unknown(bounds: Bounds) -> str:
    """What cannot be known, and how to find it out."""
    even = ""
    if bounds.break_even is not None:
        label, share = bounds.break_even
        even = (
            f"The model is the cheaper if under {percent(share)} of them, taken at random, are"
            f" {quoted(label)}."
        )
    return sentences(
        f"For {bounds.unknown:,} of the changed rows the outcome is not known, and no model can"
        " tell it from these rows.",
        even,
        ""
        if bounds.certain
        else "Their costs are not known either, and are assumed to be within the range seen on the"
        " other rows.",
        "To find out, follow the model on a random sample of such rows.",
    )
