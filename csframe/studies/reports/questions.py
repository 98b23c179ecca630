"""Each of `evaluate`'s diagnostics in words. One that the model cannot answer says why."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from csframe.studies.reports.costs import MOST_LINES
from csframe.studies.reports.page import Grid, Plot, Section
from csframe.studies.reports.words import money, percent, quoted, series, span

if TYPE_CHECKING:
    from csframe.studies.diagnostics.calibration import Calibration
    from csframe.studies.diagnostics.capacity import CapacityCurve
    from csframe.studies.diagnostics.drift import Drift
    from csframe.studies.diagnostics.importance import Importance
    from csframe.studies.diagnostics.sensitivity import Misjudged
    from csframe.studies.diagnostics.thresholds import Band, Thresholds

_USE_BAYES = "The method bayes has them, and so has auto when it chooses the Bayes rule."
_SLIGHT = 0.02  # a calibration error that is not worth acting on


def columns(found: Sequence["Importance"] | None) -> Section:
    title = "Which columns matter?"
    if found is None:
        return Section(title, "That is measured for csframe's models of up to 1,000 columns.")
    clear = [one for one in found if one.low > 0]
    answer = "No one column clearly lowers the cost."
    if clear:
        named = [f"{quoted(one.column)} ({money(one.worth)})" for one in clear[:3]]
        answer = f"A decision gains the most from {series(named)}."
    lines = [(one.column, one.worth, span(one.low, one.high)) for one in found[:MOST_LINES]]
    return Section(
        title,
        answer,
        grids=[Grid(("column", "worth", "95% interval"), lines, bar=1)],
        note="A column's worth is how much more a decision costs when its values are shuffled"
        " among the rows. Columns that say the same thing stand in for each other."
        + f" These are the first {MOST_LINES} of {len(found):,}."
        * (len(found) > MOST_LINES),
    )


def thresholds(
    found: "Thresholds | None", surcharges: dict[Any, float], plots: list[Plot]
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
    title, plots = "Where is the threshold?", plots * bool(found.histogram)
    if not varying:
        return Section(title, answer, plots)
    lines = [
        (stakes * (band is own[0]), band.action, f"{percent(band.low)} to {percent(band.high)}")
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


def _band(band: "Band") -> str:
    action = quoted(band.action)
    if band.high == 1:
        return f"{action} above {percent(band.low)}" if band.low else f"always {action}"
    return f"{action} up to {percent(band.high)}"


def sensitivity(found: Sequence["Misjudged"]) -> Section | None:
    if not found:
        return None
    worst = min(found, key=lambda case: case.savings)
    case = (
        f"if deciding {quoted(worst.action)} for {quoted(worst.actual)} costs {_times(worst)}"
        " as much as the table says"
    )
    answer = f"The same decisions would save nothing {case}."
    if worst.savings > 0:
        answer = (
            "The same decisions would save money in each of these cases. The least is"
            f" {money(worst.savings)} a decision, {case}."
        )
    told = worst.changed is not None
    header = ("actual \u2192 decision", "if it is", "cost", "saving")
    lines = [
        (
            *(f"{one.actual} \u2192 {one.action}", _times(one), one.mean_cost, one.savings),
            *(percent(one.changed or 0), one.savings_if_told) * told,
        )
        for one in found
    ]
    return Section(
        "What if a cost was misjudged?",
        answer,
        grids=[Grid((*header, *("decisions it would change", "saving then") * told), lines, bar=3)],
        note="The cost and saving are those of today's decisions, with one cell of the table"
        " changed. "
        + (
            "The last two columns are for a model that is told the right cost, with no new"
            " training."
            if told
            else "This model would have to be fitted again to use the right cost."
        ),
    )


def _times(case: "Misjudged") -> str:
    return "a third" if case.factor < 1 else "three times"


def capacity(curves: Sequence["CapacityCurve"] | None, plots: list[Plot]) -> Section:
    title = "What is more capacity worth?"
    if curves is None:
        return Section(title, f"That needs expected costs, which this model lacks. {_USE_BAYES}")
    if not curves:
        return Section(title, "Every row gets the same decision, so no limit binds.")
    first = curves[0]
    lines = [
        (
            percent(one.share) + " (today)" * (one.share == first.today),
            one.mean_cost,
            one.slot_worth,
        )
        for one in first.points
    ]
    return Section(
        title,
        " ".join(map(_room, curves)),
        plots,
        [Grid(("capacity", "cost", "one more slot saves"), lines)],
        f"The table is for {quoted(first.action)}. "
        * (len(curves) > 1)
        + "The cost is the real one, with these rows given the cheapest decisions that fit. What"
        " the next slot saves is the model's expectation.",
    )


def _room(curve: "CapacityCurve") -> str:
    action, free = quoted(curve.action), curve.points[-1]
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
        f" {money(free.mean_cost)} in place of {money(point.mean_cost)}."
    )


def calibration(found: "Calibration | None", plots: list[Plot]) -> Section:
    title = "Are the probabilities calibrated?"
    if found is None:
        return Section(title, f"This model decides without probabilities. {_USE_BAYES}")
    gap = f"they are off by {100 * found.error:.1f} percentage points on average"
    chance = f"{100 * found.chance:.1f}"
    answer = f"Yes, as far as these rows show: {gap}, and chance alone allows {chance}."
    if found.error > found.chance:
        word = "Nearly" if found.error < _SLIGHT else "No"
        answer = f"{word}: {gap}, and chance alone allows only {chance}."
    lines = [(percent(one.predicted), percent(one.observed), one.rows) for one in found.bins]
    return Section(title, answer, plots, [Grid(("probability", "came true", "rows"), lines)])


def drift(found: "Drift | None", plots: list[Plot]) -> Section:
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
            f"No: {both}. Either it is too sure of itself, or these rows differ from those that it"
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
    grids = [Grid(("class", "expected share", "real share"), lines[:5])] * bool(lines)
    measured = span(found.measured.low, found.measured.high)
    note = (
        f"The 95% interval of the real cost less the expected is {measured}. Allowing for chance in"
        f" the training rows too, it is {span(gap.low, gap.high)}."
    )
    return Section(title, answer, plots, grids, note)
