"""The figures by segment, in words and tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from csframe.studies.evidence import Evidence
from csframe.studies.reports import plots
from csframe.studies.reports.page import MAX_LINES, Grid, Plot, Section
from csframe.studies.reports.words import (
    Money,
    percent,
    quoted,
    sentences,
    series,
    three_digits,
    with_interval,
)
from csframe.studies.segments import MIN_ROWS, Measure, Segment

_MAX_ACTIONS_SHOWN = 4
_MAX_MISTAKES_SHOWN = 4
_MAX_SEGMENTS_NAMED = 4
_MAX_SEGMENTS_DRAWN = 12


def row(segment: Segment, evidence: Evidence) -> dict[str, Any]:
    """A line of `Evaluation.segments`."""
    cost = segment.cost
    line: dict[str, Any] = {"column": segment.column, "value": segment.value, "rows": segment.rows}
    line |= {"mean_cost": cost.estimate, "low": cost.low, "high": cost.high}
    line |= {f"share_{one.action}": one.estimate for one in segment.of("share")}
    line |= {"verdict": segment.verdict}
    if not evidence.everyone.complete:
        return line | {"labeled": segment.labeled}
    if evidence.volume is not None:
        line["total_cost"] = cost.estimate * segment.weight * evidence.volume
    return line


def sections(evidence: Evidence, money: Money) -> Iterator[Section]:
    """A section for each column of `by`."""
    rivals = [rival.name for rival in evidence.rivals]
    for column, own in groupby(evidence.segments, lambda segment: segment.column):
        segments = list(own)
        grids = [_costs(segments, evidence, money), _rates(segments, "share", rivals)]
        if len(evidence.decided.classes) <= MAX_LINES:  # else a segment has few rows of a class
            grids.append(_rates(segments, "mistake", rivals))
        yield Section(
            f"How does it differ by {quoted(column)}?",
            _answer(segments, rivals, money),
            _chart(segments, money),
            [grid for grid in grids if grid is not None],
            sentences(
                "Ranges in brackets are 95% intervals. A segment is pointed out only if its gap is"
                " beyond chance among all those that were compared.",
                ""
                if evidence.everyone.complete
                else "Shares of decisions are of all the rows. Costs and mistakes are of those"
                " with a known outcome.",
            ),
        )


def _answer(segments: Sequence[Segment], rivals: Sequence[str], money: Money) -> str:
    findings = []
    for direction, word in (("higher", "more"), ("lower", "less")):
        if found := [one.cost for one in segments if one.cost.stands_out == direction]:
            findings.append(f"A decision costs {word} than elsewhere for {_named(found, money)}.")
    for name in rivals:
        gaps = [gap for segment in segments for gap in segment.of("difference", name)]
        if found := [gap for gap in gaps if gap.stands_out == "higher"]:
            named = _named(found, lambda value: f"by {money(value)}")
            findings.append(f"The model costs more than {quoted(name)} for {named}.")
    for rates in zip(*(segment.of("mistake") for segment in segments), strict=True):
        if found := [rate for rate in rates if rate.stands_out == "higher"]:
            findings.append(
                f"Rows of {quoted(found[0].actual)} get {quoted(found[0].action)} more often than"
                f" elsewhere for {_named(found, percent)}."
            )
    small = [quoted(one.value) for one in segments if one.small]
    if len(small) == len(segments):
        return f"Every segment is too small to tell, with under {MIN_ROWS} labeled rows or groups."
    if len(small) > _MAX_SEGMENTS_NAMED:
        small = [f"{len(small)} segments"]
    return sentences(
        *(findings or ["No segment differs beyond chance."]),
        f"Too small to tell, with under {MIN_ROWS} labeled rows or groups: {series(small)}."
        if small
        else "",
    )


def _named(found: Sequence[Measure], write: Callable[[float], str]) -> str:
    """The segments with their figures, the furthest out first."""
    ranked = sorted(found, key=lambda one: one.estimate, reverse=found[0].stands_out == "higher")
    named = [f"{quoted(one.value)} ({write(one.estimate)})" for one in ranked]
    more = len(named) - _MAX_SEGMENTS_NAMED
    return series([*named[:_MAX_SEGMENTS_NAMED], f"{more} more"] if more > 0 else named)


def _chart(segments: Sequence[Segment], money: Money) -> list[Plot]:
    known = [one for one in segments if one.labeled and not np.isnan(one.cost.estimate)]
    if not 1 < len(known) <= _MAX_SEGMENTS_DRAWN:
        return []
    names = [f"{one.value} (small)" if one.small else one.value for one in known]
    bounds = np.array([(one.cost.estimate, one.cost.low, one.cost.high) for one in known])
    draw = partial(plots.costs, names, bounds, [not one.small for one in known], money)
    return [Plot("The cost in each segment, with its 95% interval", draw)]


def _costs(segments: Sequence[Segment], evidence: Evidence, money: Money) -> Grid:
    header = [segments[0].column, "rows", money.heading("cost"), "beside the rest"]
    header += [money.heading(f"saved on {rival.name}") for rival in evidence.rivals]
    lines = []
    for segment in segments:
        cost = segment.cost
        cells = [segment.value, segment.rows, with_interval(cost.estimate, cost.low, cost.high)]
        cells.append(segment.verdict)
        for rival in evidence.rivals:
            [gap] = segment.of("difference", rival.name)
            cells.append(with_interval(-gap.estimate, -gap.high, -gap.low))
        if (total := row(segment, evidence).get("total_cost")) is not None:
            cells.append(three_digits(total))
        lines.append(cells)
    if len(lines[0]) > len(header):
        header.append(money.heading(f"cost in {evidence.volume:,.0f} decisions"))
    return Grid(header, lines, caption="Cost of a decision")


def _rates(segments: Sequence[Segment], measure: str, rivals: Sequence[str]) -> Grid | None:
    """The actions' shares or the mistakes' rates, with each rival's beneath the model's."""
    kinds = segments[0].of(measure)
    if not kinds or (measure == "share" and len(kinds) > _MAX_ACTIONS_SHOWN):
        return None
    kinds, lines = kinds[:_MAX_MISTAKES_SHOWN], []
    for segment in segments:
        figures = [segment.of(measure, name)[: len(kinds)] for name in (None, *rivals)]
        cells = ["\n".join(filter(None, map(_rate, own))) for own in zip(*figures, strict=True)]
        lines.append([segment.value, *cells])
    if measure == "share":
        names, caption = [str(one.action) for one in kinds], "Share of each decision"
    else:
        names = [f"{one.actual} \u2192 {one.action}" for one in kinds]
        caption = "The costliest mistakes (actual \u2192 decision), as a share of the class's rows"
    return Grid([segments[0].column, *names], lines, caption=caption)


def _rate(one: Measure) -> str:
    if np.isnan(one.estimate):
        return ""
    if one.rival is not None:
        return f"{one.rival}: {percent(one.estimate)}"
    return f"{percent(one.estimate)}\n({percent(one.low)[:-1]} to {percent(one.high)})"
