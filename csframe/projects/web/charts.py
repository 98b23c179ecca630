"""The learning curves of the owner's page, as coordinates for a template to draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator  # not on first use, where two requests could race

from csframe.projects.messages import Curve, curves

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 408, 10, 160  # in the template's view box
_MAX_POINTS = 200


class Chart(NamedTuple):
    """A curve in SVG coordinates. `line` and `band` list points; a tick is (position, value)."""

    curve: Curve
    line: str
    band: str
    last: tuple[float, float]
    x_ticks: list[tuple[float, float]]
    y_ticks: list[tuple[float, float]]


def charts(history: Sequence[dict[str, Any]]) -> list[Chart]:
    return [_chart(curve) for curve in curves(history) if any(curve.x)]


def _chart(curve: Curve) -> Chart:
    values = [*curve.y, *curve.low, *curve.high]
    xs, ys = _axis(0, max(curve.x)), _axis(min(0, *values), max(0, *values))

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (x - xs[0]) / (xs[-1] - xs[0]), 1)

    def up(y: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (y - ys[0]) / (ys[-1] - ys[0]), 1)

    def points(heights: Sequence[float]) -> list[str]:
        every = [f"{across(x)},{up(y)}" for x, y in zip(curve.x, heights, strict=False)]
        return every[:: 1 + len(every) // _MAX_POINTS] + every[-1:]

    return Chart(
        curve,
        " ".join(points(curve.y)),
        " ".join(points(curve.low) + points(curve.high)[::-1]),
        (across(curve.x[-1]), up(curve.y[-1])),
        [(across(x), x) for x in xs],
        [(up(y), y) for y in ys],
    )


def _axis(low: float, high: float) -> list[float]:
    """Return round tick values that span the range."""
    locator = MaxNLocator(4, steps=[1, 2, 5, 10])
    return [float(tick) for tick in locator.tick_values(low, high if high > low else low + 1)]
