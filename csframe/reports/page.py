"""A report, and its HTML."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from csframe.checks.errors import visible
from csframe.storage.atomic import replacing
from csframe.studies.result import figure


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Page:
    """`plots` maps a caption to what draws it, so that the terminal never waits for matplotlib."""

    title: str
    verdict: str
    highlights: dict[str, Any]
    plots: dict[str, Callable[[], Any]]
    tables: list[Grid]
    method: str

    def write(self, path: Path) -> None:
        import jinja2

        environment = jinja2.Environment(
            autoescape=True, finalize=lambda value: visible(figure(value))
        )
        template = files("csframe.reports").joinpath("page.html").read_text(encoding="utf-8")
        images = {caption: _png(draw) for caption, draw in self.plots.items()}
        html = environment.from_string(template).render(page=self, images=images)
        with replacing(path) as temporary:
            temporary.write_text(html, encoding="utf-8")


def _png(draw: Callable[[], Any]) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show what the font lacks
        draw().savefig(image, format="png", dpi=150, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()
