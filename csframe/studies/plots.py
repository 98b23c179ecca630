"""Figures, made without pyplot so that nothing global is touched."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from csframe.core.jit import Floats
from csframe.reports.words import figure
from csframe.studies.evaluation import Evaluation

_BLUE, _GREY = "#2563a8", "#9aa5b1"
_MOST_ANNOTATED = 12  # classes
_MOST_NAMED = 40


def _label(text: object) -> str:
    """A user's text, kept from being read as mathematics."""
    short = str(text) if len(str(text)) <= 24 else f"{str(text)[:23]}\u2026"
    return short.replace("$", r"\$")


def _canvas(width: float, height: float, panels: int = 1) -> tuple[Figure, Any]:
    sheet = Figure(figsize=(width, height), layout="constrained")
    axes = sheet.subplots(1, panels, squeeze=False)[0]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return sheet, axes


def canvas(height: float = 3.2) -> tuple[Figure, Any]:
    """A figure with one pair of axes, narrow enough to be read on a phone."""
    sheet, [axes] = _canvas(4.8, height)
    return sheet, axes


def costs(rows: list[dict[str, Any]]) -> Figure:
    sheet, [axes] = _canvas(7.5, 1 + 0.38 * len(rows))
    mean, low, high = (np.array([row[key] for row in rows]) for key in ("mean_cost", "low", "high"))
    axes.barh(
        range(len(rows)),
        mean,
        xerr=[mean - low, high - mean],
        color=[_GREY if row["verdict"] == "worse" else _BLUE for row in rows],
        tick_label=[_label(row["method"]) for row in rows],
    )
    axes.invert_yaxis()
    axes.set_xlabel("Mean cost of a decision, with its 95% interval (grey: worse than the best)")
    return sheet


def confusion(evaluation: Evaluation) -> Figure:
    money, size = evaluation.money, len(evaluation.classes)
    side = min(2.2 + 0.55 * size, 9)
    sheet, [axes] = _canvas(side + 1.5, side)
    reach = float(np.abs(money).max()) or 1.0
    profits = money.min() < 0
    image = axes.imshow(
        money, cmap="RdBu_r" if profits else "Reds", vmin=-reach * profits, vmax=reach
    )
    sheet.colorbar(image, label="Total cost")
    if size <= _MOST_NAMED:
        names = list(map(_label, evaluation.classes))
        axes.set_xticks(range(size), names, rotation=35, ha="right")
        axes.set_yticks(range(size), names)
    axes.set(xlabel="Decision", ylabel="Actual class")
    for actual, decided in np.argwhere(evaluation.counts) if size <= _MOST_ANNOTATED else ():
        cost = float(money[actual, decided])
        text = f"{figure(cost)}\n{evaluation.counts[actual, decided]:,} rows"
        color = "white" if abs(cost) > 0.6 * reach else "black"
        axes.text(decided, actual, text, ha="center", va="center", size=8, color=color)
    return sheet


def spending(levels: Floats, curves: dict[str, dict[str, Floats]], horizon: float) -> Figure:
    sheet, panels = _canvas(11, 3.6, 3)
    titles = {
        "decision_loss": "Cost of a decision",
        "labeling_cost": "Cost of the labels",
        "total": f"Total over {horizon:,.0f} decisions",
    }
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        for rule, own in curves.items():
            mean, error = own[name].mean(axis=0), own[name].std(axis=0) / len(own[name]) ** 0.5
            [line] = axes.plot(levels, mean, label=_label(rule))
            axes.fill_between(
                levels, mean - error, mean + error, color=line.get_color(), alpha=0.15
            )
        axes.set(title=title, xlabel="Spending on labels")
    panels[0].legend(frameon=False)
    return sheet


def history(steps: list[dict[str, Any]]) -> Figure:
    sheet, [axes] = _canvas(7.5, 3.2)
    axes.plot([s["spent"] for s in steps], [s["risk"] for s in steps], color=_BLUE, marker=".")
    axes.set(xlabel="Spending on labels", ylabel="Estimated cost of a decision")
    return sheet
