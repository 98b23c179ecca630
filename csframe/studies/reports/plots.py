"""The charts of the reports, a function for each."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.core.jit import Floats
from csframe.studies.decided import DecidedRows
from csframe.studies.diagnostics.calibration import Calibration
from csframe.studies.diagnostics.capacity import CapacityCurve
from csframe.studies.diagnostics.drift import Drift
from csframe.studies.diagnostics.thresholds import Thresholds
from csframe.studies.reports.drawing import (
    BLUE,
    GREY,
    INK,
    LINE_INCHES,
    WIDTH_INCHES,
    add_legend,
    blank_figure,
    canvas,
    fonts,
    labels,
    line_count,
    literal,
    styled,
    width_inches,
)
from csframe.studies.reports.words import Money, counted, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curves = Mapping[str, Mapping[str, Floats]]
"""A simulation's curves: by rule and by quantity, an array of (repeats, levels of spending)."""

_MAX_ANNOTATED_CLASSES = 12
_MAX_NAMED_CLASSES = 40
_MAX_WHISKER_IN_BARS = 2.5  # an interval is cut off at this many times the longest bar
_MAX_PERIOD_TICKS = 5
_HISTOGRAM_BINS = 40
_EXTREME_THRESHOLD = 0.1  # nearer than this to 0 or 1, probabilities get a log-odds axis


def costs(
    names: Sequence[object], intervals: Floats, best: Sequence[bool], money: Money
) -> "Figure":
    """A bar for each line of `intervals`, which holds a mean cost and its bounds.

    An interval that allows for a very expensive mistake is cut off, and ends in an arrow.
    """
    texts = labels(names, 18)
    fig, axes = canvas(0.85 + len(names) * max(0.36, 0.1 + LINE_INCHES * line_count(texts)))
    (mean, low, high), places = intervals.T, np.arange(len(names))
    reach = _MAX_WHISKER_IN_BARS * float(np.abs(mean).max()) or np.inf
    axes.barh(
        places,
        mean,
        height=0.62,
        xerr=np.abs([mean - low.clip(-reach), high.clip(max=reach) - mean]),
        error_kw={"ecolor": INK, "elinewidth": 1, "capsize": 3},
        color=[BLUE if one else GREY for one in best],
    )
    for place in places[high > reach]:
        axes.plot(reach, place, marker=">", color=INK)
    axes.set_yticks(places, texts, fontfamily=fonts())
    axes.invert_yaxis()
    axes.set_xlabel(_cost_axis(money))
    return fig


def confusion(rows: DecidedRows, money: Money) -> "Figure":
    """The confusion matrix, shaded by total cost, without other actions that were never taken."""
    classes, actions = rows.classes.tolist(), rows.actions.tolist()
    used = rows.counts.sum(axis=0)
    columns = [a for a in rows.action_order if used[a] or actions[a] in classes]
    cells = np.ix_(rows.class_order, columns)
    spent, counts = rows.money[cells], rows.counts[cells]
    (height, width), named = spent.shape, max(spent.shape) <= _MAX_NAMED_CLASSES
    across = labels([actions[a] for a in columns], 20) if named else [""]
    down = labels([classes[k] for k in rows.class_order], 20) if named else [""]
    inches = min(max(WIDTH_INCHES, 2.2 + 0.65 * width), 13)
    upright = width_inches(across) * width > inches - 0.6 - width_inches(down)
    below = width_inches(across) if upright else LINE_INCHES * line_count(across)
    tall = min(0.7 + below + max(0.6, LINE_INCHES * line_count(down) + 0.1) * height, 11)
    fig = blank_figure(inches, tall)
    axes = fig.subplots()
    reach, profits = float(np.abs(spent).max()) or 1.0, spent.min() < 0
    colors, least = ("RdBu_r", -reach) if profits else ("Oranges", 0.0)
    image = axes.imshow(spent, colors, vmin=least, vmax=reach, aspect="auto")
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Decision", ylabel="Actual class")
    if named:
        axes.set_xticks(range(width), across, rotation=90 if upright else 0, fontfamily=fonts())
        axes.set_yticks(range(height), down, fontfamily=fonts())
        axes.tick_params(length=0, labelsize=9.5 if height <= _MAX_ANNOTATED_CLASSES else 8)
    if max(spent.shape) > _MAX_ANNOTATED_CLASSES:
        fig.colorbar(image, label=literal(money.heading("Total cost")))
        return fig
    for actual, decided in np.argwhere(counts):
        cost = float(spent[actual, decided])
        text = f"{figure(cost)}\n{counted(counts[actual, decided], 'row')}"
        color = "white" if abs(cost) > 0.6 * reach else INK
        axes.text(decided, actual, text, ha="center", va="center", size=9, color=color)
    return fig


def thresholds(found: Thresholds, rows: DecidedRows, probabilities: Floats) -> "Figure":
    """A histogram of the probabilities, stacked by decision, with a line at each threshold."""
    from scipy.special import expit, logit

    fig, axes = canvas(3.4)
    cuts = np.array([band.low for band in found.bands["typical"][1:]])
    nearest = float(np.minimum(cuts, 1 - cuts).min(initial=0.5))
    edges = np.linspace(0, 1, _HISTOGRAM_BINS + 1)
    if nearest < _EXTREME_THRESHOLD:
        reach = -logit(nearest / 10)
        edges = expit(np.linspace(-reach, reach, _HISTOGRAM_BINS + 1))
        axes.set_xscale("logit")
        tails = np.array([10.0 ** np.ceil(np.log10(edges[0])), 0.1])
        axes.set_xticks(np.unique([*tails, 0.5, *(1 - tails)]))
        axes.minorticks_off()
    values = probabilities[:, rows.classes.tolist().index(found.label)].clip(edges[0], edges[-1])
    taken = [a for a in rows.action_order if (rows.decisions == a).any()]
    counts = np.array([np.histogram(values[rows.decisions == a], edges)[0] for a in taken])
    steps = [
        axes.stairs(top, edges, baseline=top - own, fill=True)
        for own, top in zip(counts, counts.cumsum(axis=0), strict=True)
    ]
    for cut in cuts:
        axes.axvline(cut, color=INK, linewidth=1, linestyle="--")
    add_legend(fig, steps, rows.actions[taken].tolist())
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.set_xlabel(labels([f"Probability of {found.label}"], 44)[0], fontfamily=fonts())
    axes.set(ylabel="Rows", xlim=(edges[0], edges[-1]))
    return fig


def capacity(curves: Sequence[CapacityCurve], money: Money) -> "Figure":
    """The cost against each action's limit, with a dashed line at today's."""
    fig, axes = canvas(3.4)
    lines = []
    for curve in curves:
        shares, paid = np.array([(point.share, point.mean_cost) for point in curve.points]).T
        lines += axes.plot(shares, paid, marker=".")
        if curve.today < curve.wanted:
            axes.axvline(curve.today, color=lines[-1].get_color(), linewidth=1, linestyle="--")
    add_legend(fig, lines, [curve.action for curve in curves])
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.set(xlabel="Share of rows that may get the action", ylabel=_cost_axis(money))
    return fig


def calibration(found: Calibration) -> "Figure":
    """A reliability diagram. Each whisker is the 95% range for a calibrated model."""
    fig, axes = canvas(3.4)
    said, seen, count = np.array([(b.predicted, b.observed, b.rows) for b in found.bins]).T
    reach = min(1.0, 1.15 * max(said.max(), seen.max(), 0.01))
    axes.plot([0, reach], [0, reach], color=GREY, linewidth=1)
    error = 1.96 * np.sqrt(said * (1 - said).clip(0) / count)
    axes.errorbar(said, seen, error, color=BLUE, marker="o", markersize=4, elinewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_percent_tick)
    about = "the likeliest class" if found.label is None else found.label
    axes.set_xlabel(labels([f"Probability of {about}"], 44)[0], fontfamily=fonts())
    axes.set(ylabel="How often it was so", xlim=(0, 1.02 * reach))
    axes.set_ylim(-0.02 * reach, 1.02 * reach)
    return fig


def drift(found: Drift, money: Money) -> "Figure":
    """The real and the expected cost along the rows."""
    fig, axes = canvas(3.4)
    ends, expected, real = np.array([(s.end, s.expected, s.real) for s in found.stretches]).T
    steps = [
        axes.stairs(costs, [0, *ends], baseline=None, color=color, linewidth=2)
        for costs, color in ((real, BLUE), (expected, GREY))
    ]
    axes.axhline(0, linewidth=0)  # so that the scale does not magnify a small gap
    add_legend(fig, steps, ["real", "expected"])
    axes.set(xlabel="Rows, in the order given", ylabel=_cost_axis(money))
    return fig


def periods(
    names: Sequence[str],
    lines: Mapping[Any, Sequence[float | None]],
    alarms: Sequence[bool],
    money: Money | None,
) -> "Figure":
    """Costs by period, or shares if `money` is None. Periods with an alarm are shaded."""
    fig, axes = canvas(3.4)
    drawn = [axes.plot(np.array(values, float), marker=".")[0] for values in lines.values()]
    for place in np.flatnonzero(alarms):
        axes.axvspan(place - 0.5, place + 0.5, color="#c0392b", alpha=0.12, linewidth=0)
    axes.axhline(0, linewidth=0)
    ticks = range(0, len(names), -(-len(names) // _MAX_PERIOD_TICKS))
    axes.set_xticks(ticks, labels([names[at] for at in ticks], 10), size=8, fontfamily=fonts())
    axes.set_ylabel("Share of decisions" if money is None else _cost_axis(money))
    if money is None:
        axes.yaxis.set_major_formatter(_percent_tick)
    add_legend(fig, drawn, list(lines))
    return fig


def spending(
    levels: Floats, curves: Curves, quantities: Sequence[str], horizon: float, money: Money
) -> "Figure":
    """A simulation's `quantities` against spending, side by side, each with a standard error."""
    titles = {
        "decision_loss": "Cost of a decision",
        "labeling_cost": "Cost of the labels",
        "total": f"Labels plus {horizon:,.0f} decisions",
    }
    fig = blank_figure(max(WIDTH_INCHES, 3.7 * len(quantities)), 3.5)
    panels = fig.subplots(1, len(quantities), squeeze=False)[0]
    for axes, name in zip(map(styled, panels), quantities, strict=True):
        for own in curves.values():
            mean, error = own[name].mean(axis=0), own[name].std(axis=0) / len(own[name]) ** 0.5
            color = axes.plot(levels, mean)[0].get_color()
            axes.fill_between(levels, mean - error, mean + error, color=color, alpha=0.15, lw=0)
        axes.set_xlabel(literal(money.heading("Spending on labels")))
        axes.set_ylabel(literal(money.heading(titles[name])))
    add_legend(fig, list(panels[0].lines), list(curves))
    return fig


def _percent_tick(value: float, _position: object) -> str:
    return f"{round(100 * value, 10):.10g}%"


def _cost_axis(money: Money) -> str:
    return literal(money.heading("Cost of a decision"))
