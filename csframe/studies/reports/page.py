"""A report, and its HTML."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from csframe.studies.reports.words import figure
from csframe.utils.atomic import replacing
from csframe.utils.errors import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORT_NAME = 24  # characters
_NARROW_TABLE = 4  # columns


@dataclass(frozen=True)
class Highlight:
    """A figure in large type, with what it is and how sure it is."""

    value: Any
    label: str
    detail: str = ""


@dataclass(frozen=True)
class Plot:
    """`draw` is called only for a page, so that the terminal never waits for matplotlib."""

    caption: str
    draw: Callable[[], "Figure"]

    def png(self) -> str:
        image = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the tables show what the font lacks
            self.draw().savefig(image, format="png", dpi=170, metadata={"Software": None})
        return base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Grid:
    """A table. Its first `names` columns hold text, and the column `bar` is drawn as bars too."""

    header: Sequence[str]
    lines: Sequence[Sequence[Any]]
    bar: int | None = None
    names: int = 1

    @property
    def shape(self) -> str:
        """For the style sheet: whether it has `long` names, or is `wide`, and so needs room."""
        names = [*self.header, *(cell for line in self.lines for cell in line[: self.names])]
        if self.header and any(len(str(name)) > _SHORT_NAME for name in names):
            return "wide long"
        return "wide" if len(self.header) > _NARROW_TABLE else ""

    def bar_width(self, value: float) -> int:
        """A bar's length, in percent of the longest."""
        longest = max(abs(line[self.bar or 0]) for line in self.lines)
        return round(100 * abs(value) / longest) if longest else 0

    def html(self) -> str:
        return _render("grid.html", grid=self)


@dataclass(frozen=True)
class Section:
    """A question, its answer in words, and the evidence."""

    title: str
    answer: str = ""
    plots: Sequence[Plot] = ()
    grids: Sequence[Grid] = ()
    note: str = ""


@dataclass(frozen=True)
class Page:
    """A verdict, and below it the sections. A `doubtful` verdict is not shown as good news."""

    title: str
    verdict: str
    highlights: Sequence[Highlight] = ()
    sections: Sequence[Section] = ()
    footer: str = ""
    warnings: Sequence[str] = ()
    doubtful: bool = False

    def write(self, path: str | os.PathLike[str]) -> None:
        html = _render("page.html", page=self)
        with replacing(path) as temporary:
            temporary.write_text(html, encoding="utf-8")


def _render(template: str, **names: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("csframe.studies.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(figure(value)),
    )
    return environment.get_template(template).render(names)
