"""The parts that a report is made of, and their rendering as one self-contained HTML page."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from csframe.studies.reports.words import Money, figure
from csframe.utils.atomic import replacing
from csframe.utils.errors import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LINES = 10
"""How many lines a table shows of a list that may be long."""

_MAX_SHORT_NAME_CHARACTERS, _MAX_NAME_CHARACTERS_IN_A_LINE = 24, 32
_MAX_NARROW_TABLE_COLUMNS = 4


@dataclass(frozen=True)
class Highlight:
    """A figure in large type, with a `label` that says what it is and a `detail` beneath."""

    value: object
    label: str
    detail: str = ""


@dataclass(frozen=True)
class Plot:
    """A chart. `draw` is called only for HTML, so that the terminal never waits for matplotlib."""

    caption: str
    draw: Callable[[], "Figure"]

    def svg(self) -> str:
        """The chart in base64. Its text stays text, so the reader's fonts draw any script."""
        import matplotlib

        image = io.BytesIO()
        settings = {"svg.fonttype": "none", "svg.hashsalt": "csframe"}
        with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            self.draw().savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        return base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Grid:
    """A table. Its first `names` columns hold text, and the column `bar` is drawn as bars too."""

    header: Sequence[str]
    lines: Sequence[Sequence[Any]]
    bar: int | None = None
    names: int = 1
    caption: str = ""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, object]]) -> "Grid":
        """The table with a line for each dict."""
        return cls(list(rows[0]), [list(row.values()) for row in rows])

    @property
    def shape(self) -> str:
        """Its CSS classes: "wide" if it has many columns, and "long" too if it has long names."""
        lines = [[len(str(cell)) for cell in line[: self.names]] for line in self.lines]
        longest = max([*map(len, self.header), *map(max, lines)], default=0)
        crowded = any(sum(own) > _MAX_NAME_CHARACTERS_IN_A_LINE for own in lines)
        if self.header and (longest > _MAX_SHORT_NAME_CHARACTERS or crowded):
            return "wide long"
        return "wide" if len(self.header) > _MAX_NARROW_TABLE_COLUMNS else ""

    def bar_width(self, value: float) -> int:
        """A bar's length, in percent of the longest."""
        longest = max(abs(line[self.bar or 0]) for line in self.lines)
        return round(100 * abs(value) / longest) if longest else 0

    def html(self) -> str:
        return _render("grid.html", grid=self)


@dataclass(frozen=True)
class Section:
    """A question as a title, its answer in words, the charts and tables behind it, and a note."""

    title: str
    answer: str = ""
    plots: Sequence[Plot] = ()
    grids: Sequence[Grid] = ()
    note: str = ""


@dataclass(frozen=True)
class Page:
    """A report: warnings, a verdict and figures in large type, and below them the sections.

    A `doubtful` verdict is shown in grey, so that it does not look like good news, and an
    `alarming` one in red. `provenance` says what the report was made from, under keys
    such as "data", "rows", "model" and "costs".
    """

    title: str
    verdict: str
    highlights: Sequence[Highlight] = ()
    sections: Sequence[Section] = ()
    footer: str = ""
    warnings: Sequence[str] = ()
    doubtful: bool = False
    provenance: Mapping[str, str] = field(default_factory=dict)
    money: Money = field(default_factory=Money)
    alarming: bool = False

    @property
    def record(self) -> dict[str, str]:
        """The provenance, with the unit of money, the version and today's date."""
        return {name: fact for name, fact in self.provenance.items() if fact} | {
            "money": f"in {self.money.currency or 'the unit of the cost table'}",
            "version": f"csframe {version('csframe')}",
            "date": date.today().isoformat(),
        }

    def write(self, path: str | os.PathLike[str]) -> None:
        html = _render("page.html", page=self, record=self.record)
        with replacing(path) as temporary:
            temporary.write_text(html, encoding="utf-8")


def _render(template: str, **names: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("csframe.studies.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(figure(value)),
    )
    return environment.get_template(template).render(names)
