"""A section for each of `evaluate`'s diagnostics. One that the model cannot answer says why."""

from collections.abc import Mapping, Sequence
from typing import Any

from csframe.studies.diagnostics.calibration import Calibration
from csframe.studies.diagnostics.capacity import CapacityCurve
from csframe.studies.diagnostics.drift import Drift
from csframe.studies.diagnostics.importance import MAX_COLUMNS, Importance
from csframe.studies.diagnostics.sensitivity import SensitivityCase
from csframe.studies.diagnostics.thresholds import Band, Thresholds
from csframe.studies.reports.page import MAX_LINES, Grid, Plot, Section
from csframe.studies.reports.words import (
    Money,
    first_of,
    percent,
    quoted,
    sentences,
    series,
    span,
    three_digits,
)

_USE_BAYES = "The method bayes has them, and so has auto when it chooses the Bayes rule."
_NEGLIGIBLE_CALIBRATION_ERROR = 0.02
_NEGLIGIBLE_SHARE_OF_SAVING = 0.05
_MAX_NAMED_COLUMNS = 3
_MAX_CLASS_SHARES = 5


def columns(found: Sequence[Importance] | None, money: Money) -> Section | None:
    """The section on permutation importance. It names the first columns, and flags any in doubt."""
    title = "Which columns matter?"
    if found is None:
        return Section(
            title, f"That is measured for csframe's models of up to {MAX_COLUMNS:,} columns."
        )
    if len(found) == 1:
        return None
    shown = found[:MAX_LINES]
    clear = [at for at, one in enumerate(shown) if one.low > 0]
    answer = "No one column clearly lowers the cost."
    if clear:
        count = min(clear[-1] + 1, max(_MAX_NAMED_COLUMNS, clear[0] + 1))
        named = [
            f"{quoted(one.column)} ({money(one.worth)}{'' if one.low > 0 else ', within chance'})"
            for one in shown[:count]
        ]
        answer = f"A decision gains the most from {series(named)}."
    lines = [(one.column, three_digits(one.worth), span(one.low, one.high)) for one in shown]
    return Section(
        title,
        answer,
        grids=[Grid(("column", money.heading("worth"), "95% interval"), lines, bar=1)],
        note=sentences(
            "A column's worth is how much more a decision costs when its values are shuffled among"
            " the rows. Columns that say the same thing stand in for each other.",
            first_of(len(shown), len(found), "first"),
        ),
    )


def thresholds(
    found: Thresholds | None, surcharges: Mapping[Any, float], plot: Plot, money: Money
) -> Section | None:
    if found is None:
        return None
    bands, varying = found.bands["typical"], len(found.bands) > 1
    answer = (
        f"{'For a row of typical stakes, the' if varying else 'The'} cheapest decision by the"
        f" probability of {quoted(found.label)} is {series(map(_band, bands))}."
    )
    for action, amount in surcharges.items():
        if amount > 0:
            answer += (
                f" To keep to its capacity, {quoted(action)} is chosen only where it saves over"
                f" {money(amount)}."
            )
    if not found.histogram:
        answer += " That is at the mean costs; this model finds the boundary without probabilities."
    title, plots = "Where is the threshold?", [plot] if found.histogram else []
    if not varying:
        return Section(title, answer, plots)
    lines = [
        (
            *(stakes if band is own[0] else "", band.action),
            f"{percent(band.low)} to {percent(band.high)}",
        )
        for stakes, own in found.bands.items()
        for band in own
    ]
    return Section(
        title,
        answer,
        plots,
        [Grid(("stakes", "decision", "probability"), lines, names=2)],
        "The costs differ from row to row, and so do the thresholds. A tenth of the rows have"
        " stakes below the low ones, and a tenth above the high ones.",
    )


def _band(band: Band) -> str:
    action = quoted(band.action)
    if band.high == 1:
        return f"{action} above {percent(band.low)}" if band.low else f"always {action}"
    return f"{action} up to {percent(band.high)}"


def sensitivity(found: Sequence[SensitivityCase], saving: float, money: Money) -> Section | None:
    """The worst of the cases in words, and all of them in a table unless none matters."""
    if not found:
        return None
    title, worst = "What if a cost was misjudged?", min(found, key=lambda case: case.savings)
    case = (
        f"if deciding {quoted(worst.action)} for {quoted(worst.actual)} costs {_times(worst)}"
        " as much as the table says"
    )
    if worst.savings < 0:
        answer = f"The same decisions would lose {money(-worst.savings)} a decision {case}."
    elif worst.savings == 0:
        answer = f"The same decisions would save nothing {case}."
    else:
        least = f"The least is {money(worst.savings)} a decision, {case}."
        if all(abs(one.savings - saving) < _NEGLIGIBLE_SHARE_OF_SAVING * saving for one in found):
            return Section(title, f"No single cost moves the saving much. {least}")
        answer = f"The same decisions would save money in each of these cases. {least}"
    header = ["actual \u2192 decision", "if it is", *map(money.heading, ("cost", "saving"))]
    note = "This model would have to be fitted again to use the right cost."
    if worst.changed is not None:
        header += ["decisions it would change", money.heading("saving then")]
        note = "The last two columns are for the model given the right cost, with no new training."
    lines = [
        (
            *(f"{one.actual} \u2192 {one.action}", _times(one)),
            *(three_digits(one.mean_cost), three_digits(one.savings)),
            *(percent(one.changed or 0), three_digits(one.savings_if_told or 0)),
        )[: len(header)]
        for one in found
    ]
    return Section(
        title,
        answer,
        grids=[Grid(header, lines, bar=3)],
        note="The cost and saving are those of today's decisions, with one cell of the table"
        f" changed. The saving is over the best choice without a model at that cost. {note}",
    )


def _times(case: SensitivityCase) -> str:
    return "a third" if case.factor < 1 else "three times"


def capacity(curves: Sequence[CapacityCurve] | None, plot: Plot, money: Money) -> Section:
    title = "What is more capacity worth?"
    if curves is None:
        return Section(title, f"That needs expected costs, which this model lacks. {_USE_BAYES}")
    if not curves:
        return Section(title, "Every row gets the same decision, so no limit binds.")
    first = curves[0]
    lines = [
        (
            f"{percent(one.share)} (today)" if one.share == first.today else percent(one.share),
            three_digits(one.mean_cost),
            three_digits(one.slot_worth),
        )
        for one in first.points
    ]
    return Section(
        title,
        " ".join(_capacity_answer(curve, money) for curve in curves),
        [plot],
        [Grid(("capacity", *map(money.heading, ("cost", "one more slot saves"))), lines)],
        sentences(
            f"The table is for {quoted(first.action)}." if len(curves) > 1 else "",
            "The cost is the real one, with these rows given the cheapest decisions that fit. What"
            " the next slot saves is the model's expectation.",
        ),
    )


def _capacity_answer(curve: CapacityCurve, money: Money) -> str:
    """What lifting the limit would do, or, for an action without one, halving its share."""
    action, unlimited = quoted(curve.action), curve.points[-1]
    share = curve.today if curve.limited else curve.today / 2
    point = min(curve.points, key=lambda point: abs(point.share - share))
    if not curve.limited:
        return (
            f"{action} goes to {percent(curve.wanted)} of the rows; with room for only"
            f" {percent(point.share)}, a decision would cost {money(point.mean_cost)}."
        )
    if curve.today == curve.wanted:
        return f"{action} is wanted for only {percent(curve.wanted)} of the rows, within its limit."
    return (
        f"One more slot for {action} is worth {money(point.slot_worth)} today. With no limit it"
        f" would go to {percent(curve.wanted)} of the rows, and a decision would cost"
        f" {money(unlimited.mean_cost)} in place of {money(point.mean_cost)}."
    )


def calibration(found: Calibration | None, plot: Plot) -> Section:
    title = "Are the probabilities calibrated?"
    if found is None:
        return Section(title, f"This model decides without probabilities. {_USE_BAYES}")
    gap = f"they are off by {100 * found.error:.1f} percentage points on average"
    chance = f"{100 * found.chance:.1f}"
    answer = f"Yes, as far as these rows show: {gap}, and chance alone allows {chance}."
    if found.error > found.chance:
        word = "Nearly" if found.error < _NEGLIGIBLE_CALIBRATION_ERROR else "No"
        answer = f"{word}: {gap}, and chance alone allows only {chance}."
    lines = [(percent(one.predicted), percent(one.observed), one.rows) for one in found.bins]
    return Section(title, answer, [plot], [Grid(("probability", "came true", "rows"), lines)])


def drift(found: Drift | None, plot: Plot, money: Money) -> Section:
    title = "Did it cost what the model expected?"
    if found is None:
        return Section(title, f"That needs expected costs, which this model lacks. {_USE_BAYES}")
    gap = found.gap
    both = (
        f"it expected {money(found.expected)} a decision, and the real cost was"
        f" {money(found.expected + gap.estimate)}"
    )
    answer = f"Yes: {both}, which is within chance."
    if gap.low > 0:
        answer = (
            f"No: {both}. Either it is overconfident, or these rows differ from those that it"
            " learned from. If the classes' shares have moved, give it the new ones as priors; if"
            " not, fit it on newer rows."
        )
    elif found.measured.low > 0:
        answer = (
            f"No: {both}. A model of so few training rows can be that far out, even if these rows"
            " are like them."
        )
    elif found.measured.high < 0:
        answer = f"It cost less: {both}."
    lines = [(one.label, percent(one.expected), percent(one.real)) for one in found.classes]
    shares = Grid(("class", "expected share", "real share"), lines[:_MAX_CLASS_SHARES])
    note = sentences(
        "The 95% interval of the real cost less the expected is"
        f" {money.span(found.measured.low, found.measured.high)}. Allowing for chance in the"
        f" training rows too, it is {money.span(gap.low, gap.high)}.",
        first_of(len(shares.lines), len(lines), "most surprising"),
    )
    return Section(title, answer, [plot], [shares] if lines else [], note)
