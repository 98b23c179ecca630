"""Figures, made without pyplot so that nothing global is touched."""

import re
import textwrap
from collections.abc import Sequence
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import FuncFormatter, PercentFormatter

from csframe.core.jit import Floats
from csframe.studies.reports.notebook import Figure
from csframe.studies.reports.words import figure

if TYPE_CHECKING:
    from csframe.studies.decided import DecidedRows
    from csframe.studies.diagnostics.calibration import Calibration
    from csframe.studies.diagnostics.capacity import CapacityCurve
    from csframe.studies.diagnostics.drift import Drift
    from csframe.studies.diagnostics.thresholds import Thresholds

BLUE, ORANGE, GREY, INK = "#2563a8", "#d9822b", "#9aa5b1", "#1f2933"
_COLORS = [BLUE, ORANGE, "#3f9142", "#8456b3", "#c0392b", "#14919b"]
_WIDTH = 4.6  # inches, at which the text can still be read on a phone
_MOST_ANNOTATED = 12  # classes
_MOST_NAMED = 40
_NUMBERS = FuncFormatter(lambda value, _: figure(round(float(value), 12)))


def labels(names: Sequence[object], width: int = 22) -> list[str]:
    """Users' names in two lines at most, never alike, and not read as mathematics.

    Long ones lose the words that they all start with, and then their middle.
    """
    texts = [" ".join(str(name).split()) for name in names]
    shared = len(re.sub(r"[^\W_]*$", "", commonprefix(texts)))  # noqa: RUF071  (not paths)
    if len(texts) > 1 and shared > 1 and max(map(len, texts)) > 2 * width:
        texts = [f"\u2026{text[shared:]}" for text in texts]
    short = [
        text if len(text) <= 2 * width else f"{text[: width - 1]}\u2026{text[-width:]}"
        for text in texts
    ]
    if len(set(short)) < len(short):
        short = [f"{number}. {text}" for number, text in enumerate(short, 1)]
    return [textwrap.fill(text, width + 4).replace("$", r"\$") for text in short]


def canvas(height: float = 3.1) -> tuple[Figure, Any]:
    """A figure with one pair of axes."""
    sheet = Figure(figsize=(_WIDTH, height), layout="constrained")
    return sheet, _styled(sheet.subplots())


def _styled(axes: Any) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9.5)
    axes.set_prop_cycle(color=_COLORS)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_NUMBERS)
        axis.get_major_locator().set_params(nbins=5)
    return axes


def _legend(axes: Any, lines: Sequence[Any], names: Sequence[object]) -> None:
    axes.legend(lines, labels(names), frameon=False, fontsize=9.5)


def costs(names: Sequence[str], intervals: Floats, best: Sequence[bool]) -> Figure:
    """A bar for each line of `intervals`, which holds a mean cost and its bounds."""
    sheet, axes = canvas(0.85 + 0.42 * len(names))
    mean, low, high = intervals.T
    axes.barh(
        range(len(names)),
        mean,
        height=0.62,
        xerr=[mean - low, high - mean],
        error_kw={"ecolor": INK, "elinewidth": 1, "capsize": 3},
        color=[BLUE if one else GREY for one in best],
    )
    axes.set_yticks(range(len(names)), labels(names, 14))
    axes.invert_yaxis()
    axes.set_xlabel("Cost of a decision, and its 95% interval")
    return sheet


def confusion(rows: "DecidedRows") -> Figure:
    spent, counts = rows.money, rows.counts
    height, width = spent.shape
    size = (min(max(_WIDTH, 2.5 + 0.6 * width), 13), min(1.3 + 0.6 * height, 11))
    sheet = Figure(figsize=size, layout="constrained")
    axes = sheet.subplots()
    reach, profits = float(np.abs(spent).max()) or 1.0, spent.min() < 0
    colors = "RdBu_r" if profits else "Oranges"
    image = axes.imshow(spent, cmap=colors, vmin=-reach * profits, vmax=reach, aspect="auto")
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Decision", ylabel="Actual class")
    if max(spent.shape) <= _MOST_NAMED:
        actions = labels(rows.actions.tolist())
        upright = sum(map(len, actions)) > 7 * size[0]
        axes.set_xticks(range(width), actions, rotation=90 * upright)
        axes.set_yticks(range(height), labels(rows.classes.tolist()))
        axes.tick_params(length=0, labelsize=9.5 if height <= _MOST_ANNOTATED else 8)
    if max(spent.shape) > _MOST_ANNOTATED:
        sheet.colorbar(image, label="Total cost", format=_NUMBERS)
        return sheet
    for actual, decided in np.argwhere(counts):
        cost, count = float(spent[actual, decided]), counts[actual, decided]
        text = f"{figure(cost)}\n{count:,.0f} {'row' if round(count) == 1 else 'rows'}"
        color = "white" if abs(cost) > 0.6 * reach else INK
        axes.text(decided, actual, text, ha="center", va="center", size=9, color=color)
    return sheet


def thresholds(found: "Thresholds") -> Figure:
    sheet, axes = canvas()
    counts = np.array(list(found.histogram.values()))
    edges, tops = np.linspace(0, 1, counts.shape[1] + 1), counts.cumsum(axis=0)
    steps = [
        axes.stairs(top, edges, baseline=top - own, fill=True)
        for own, top in zip(counts, tops, strict=True)
    ]
    for band in found.bands["typical"][1:]:
        axes.axvline(band.low, color=INK, linewidth=1, linestyle="--")
    _legend(axes, steps, list(found.histogram))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel=f"Probability of {labels([found.label])[0]}", ylabel="Rows", xlim=(0, 1))
    return sheet


def capacity(curves: Sequence["CapacityCurve"]) -> Figure:
    sheet, axes = canvas()
    lines = []
    for curve in curves:
        shares, paid = np.array([(point.share, point.mean_cost) for point in curve.points]).T
        lines += axes.plot(shares, paid, marker=".")
        if curve.today < curve.wanted:
            axes.axvline(curve.today, color=lines[-1].get_color(), linewidth=1, linestyle="--")
    _legend(axes, lines, [curve.action for curve in curves])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Share of rows that may get the action", ylabel="Cost of a decision")
    return sheet


def calibration(found: "Calibration") -> Figure:
    sheet, axes = canvas(3.4)
    said, seen, count = np.array([(b.predicted, b.observed, b.rows) for b in found.bins]).T
    reach = min(1.0, 1.15 * max(said.max(), seen.max(), 0.01))
    axes.plot([0, reach], [0, reach], color=GREY, linewidth=1)
    error = 1.96 * np.sqrt(said * (1 - said).clip(0) / count)
    axes.errorbar(said, seen, error, color=BLUE, marker="o", markersize=4, elinewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    about = "the likeliest class" if found.label is None else labels([found.label])[0]
    axes.set(xlabel=f"Probability of {about}", ylabel="How often it was so")
    axes.set(xlim=(0, 1.02 * reach), ylim=(-0.02 * reach, 1.02 * reach))
    return sheet


def drift(found: "Drift") -> Figure:
    sheet, axes = canvas()
    ends, expected, real = np.array([(s.end, s.expected, s.real) for s in found.stretches]).T
    steps = [
        axes.stairs(costs, [0, *ends], baseline=None, color=color, linewidth=2)
        for costs, color in ((real, BLUE), (expected, GREY))
    ]
    axes.axhline(0, linewidth=0)  # so that the scale does not magnify a small gap
    _legend(axes, steps, ["real", "expected"])
    axes.set(xlabel="Rows, in the order given", ylabel="Cost of a decision")
    return sheet


def spending(levels: Floats, curves: dict[str, dict[str, Floats]], horizon: float) -> Figure:
    """The three curves of a simulation, side by side."""
    sheet = Figure(figsize=(11, 3.6), layout="constrained")
    names = ("decision_loss", "labeling_cost", "total")
    for axes, name in zip(sheet.subplots(1, 3), names, strict=True):
        _spending(_styled(axes), levels, curves, horizon, name)
    return sheet


def spending_curve(
    levels: Floats, curves: dict[str, dict[str, Floats]], horizon: float, name: str
) -> Figure:
    sheet, axes = canvas()
    _spending(axes, levels, curves, horizon, name)
    return sheet


def _spending(
    axes: Any, levels: Floats, curves: dict[str, dict[str, Floats]], horizon: float, name: str
) -> None:
    titles = {
        "decision_loss": "Cost of a decision",
        "labeling_cost": "Cost of the labels",
        "total": f"Labels plus {horizon:,.0f} decisions",
    }
    for own in curves.values():
        mean, error = own[name].mean(axis=0), own[name].std(axis=0) / len(own[name]) ** 0.5
        [line] = axes.plot(levels, mean)
        color = line.get_color()
        axes.fill_between(levels, mean - error, mean + error, color=color, alpha=0.15, linewidth=0)
    _legend(axes, list(axes.lines), list(curves))
    axes.set(xlabel="Spending on labels", ylabel=titles[name])
