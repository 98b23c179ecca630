"""What all the charts share: the figure and its style, the legend, and labels from users' names.

Figures are made without pyplot, so that no global state changes. matplotlib is imported by the
first call, so that a result that is only printed never waits for it.
"""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from os.path import commonprefix
from typing import TYPE_CHECKING

import numpy as np

from csframe.studies.reports.words import figure
from csframe.utils.errors import visible

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY, INK = "#2563a8", "#d9822b", "#9aa5b1", "#1f2933"
_COLORS = [BLUE, ORANGE, "#3f9142", "#8456b3", "#c0392b", "#14919b"]
WIDTH_INCHES = 4.6  # at which the text can still be read on a phone
LINE_INCHES, _CHARACTER_INCHES = 0.17, 0.085
_MAX_LABEL_LINES = 4
# matplotlib's own font has no Chinese, Japanese or Korean. These come with the common systems.
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Arial Unicode MS"),
    *("Hiragino Sans", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)


def labels(names: Sequence[object], width: int = 22) -> list[str]:
    """Users' names, wrapped to `width` characters, all different and never read as mathtext.

    Names that need more than four lines lose the words that they all start with, and then their
    middle.
    """
    texts = [visible(" ".join(str(name).split())) for name in names]
    widths = [max(1, width * len(text) // max(_columns(text), 1)) for text in texts]
    rooms = [_MAX_LABEL_LINES * own for own in widths]
    shared = len(re.sub(r"[^\W_]*$", "", commonprefix(texts)))  # noqa: RUF071  (not paths)
    too_long = any(len(text) > room for text, room in zip(texts, rooms, strict=True))
    if too_long and len(texts) > 1 and shared > 1:
        texts = [f"\u2026{text[shared:]}" for text in texts]
    short = [
        text if len(text) <= room else f"{text[: room // 2 - 1]}\u2026{text[-room // 2 :]}"
        for text, room in zip(texts, rooms, strict=True)
    ]
    if len(set(short)) < len(short):
        short = [f"{number}. {text}" for number, text in enumerate(short, 1)]
    return [literal(textwrap.fill(*own)) for own in zip(short, widths, strict=True)]


def canvas(height: float = 3.1) -> tuple["Figure", "Axes"]:
    """A figure `height` inches tall, with one pair of axes in the reports' style."""
    fig = blank_figure(WIDTH_INCHES, height)
    return fig, styled(fig.subplots())


def blank_figure(width: float, height: float) -> "Figure":
    from csframe.studies.reports.notebook import Figure

    return Figure(figsize=(width, height), layout="constrained")


def styled(axes: "Axes") -> "Axes":
    """Give the axes the reports' colours, ticks and number format."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9.5)
    axes.set_prop_cycle(color=_COLORS)
    axes.locator_params(nbins=5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: figure(round(float(value), 12)))
    return axes


def add_legend(fig: "Figure", lines: Sequence["Artist"], names: Sequence[object]) -> None:
    """Add a legend below the axes, where it hides no data. The figure grows to hold it."""
    texts = labels(names)
    columns = int(np.clip(fig.get_figwidth() // (width_inches(texts) + 0.6), 1, len(texts)))
    n_lines = -(-len(texts) // columns) * line_count(texts)
    fig.set_figheight(fig.get_figheight() + LINE_INCHES * (n_lines - 1))
    font = {"family": fonts(), "size": 9.5}
    fig.legend(lines, texts, loc="outside lower center", ncols=columns, frameon=False, prop=font)


def fonts() -> list[str]:
    """The font families for users' names. Naming one that is not installed would log a warning."""
    from matplotlib import font_manager

    installed = font_manager.get_font_names()
    return ["sans-serif", *(name for name in _CJK_FONTS if name in installed)]


def line_count(texts: Sequence[str]) -> int:
    """The number of lines in the tallest label."""
    return max(text.count("\n") for text in texts) + 1


def width_inches(texts: Sequence[str]) -> float:
    """About how wide the widest label is."""
    return _CHARACTER_INCHES * max(_columns(line) for text in texts for line in text.split("\n"))


def _columns(text: str) -> int:
    """A text's width in Latin letters. A Chinese, Japanese or Korean character takes two."""
    return sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in text)


def literal(text: str) -> str:
    """Text that matplotlib will not read as a formula."""
    return text.replace("$", r"\$")
