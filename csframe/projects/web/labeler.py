"""The labeler's page. It knows nothing of the model, so it cannot give away its guess."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from flask import Blueprint, abort, g, render_template, request
from markupsafe import Markup

from csframe.active.ledger import Event
from csframe.projects.desk import Desk, Outcome
from csframe.projects.project import Project
from csframe.projects.web.queue import Queue, Turn

KEYS = "1234567890abcdefghijklmnopqrtvwxyz"
"""A key for each class, leaving S to skip and U to undo. More classes than this go by number."""

_RECENT = 8
_GIST = 90  # characters of a row in the list of recent answers


class Row(NamedTuple):
    """`texts` are set to be read, and `details` beside them."""

    id: str
    texts: list[tuple[str, str]]
    details: list[tuple[str, str]]

    @classmethod
    def of(cls, project: Project, row: int) -> "Row":
        row_id, *cells = project.shown(row)
        kinds, shown = project.settings["kinds"], project.settings["show"]
        named = list(zip(project.settings["columns"], cells, strict=True))
        texts = [(name, cell) for name, cell in named if kinds.get(name) == "text"]
        details = [
            (name, cell) for name, cell in named if kinds.get(name) not in ("text", "vector")
        ]
        return cls(row_id, texts, sorted(details, key=lambda pair: pair[0] not in shown))

    @property
    def gist(self) -> str:
        text = " \u00b7 ".join(cell[:_GIST] for _, cell in self.texts or self.details if cell)
        return text if len(text) < _GIST else text[:_GIST] + "\u2026"


def pages(project: Project, queue: Queue) -> Blueprint:
    blueprint = Blueprint("labeler", __name__)

    @blueprint.route("/label", methods=["GET", "POST"])
    def page() -> str:
        """An answer and the lease of the next row are one commit, made before the reply."""
        form = request.form  # read before the lock is taken
        with project.writing():
            desk = Desk(project, g.labeler)
            outcome = _act(desk, form) if request.method == "POST" else None
            view = _view(desk, _revisited(desk) or queue.turn(desk))
        return render_template("labeler.html", outcome=outcome, said=form.get("label"), **view)

    return blueprint


def _act(desk: Desk, form: Any) -> Outcome:
    if (undone := form.get("undo", type=int)) is not None:
        return desk.undo(undone)
    place = form.get("entry", type=int)
    if place is None or ("label" in form) == ("skip" in form):
        abort(400, "An answer names its entry, and gives either a label or a skip.")
    return desk.answer(place, form.get("label"))


def _revisited(desk: Desk) -> Turn | None:
    """The reply that the labeler has opened to correct."""
    place = request.args.get("correct", type=int)
    standing = None if place is None else desk.standing(desk.entry(place).row)
    return None if standing is None else Turn(standing)


def _view(desk: Desk, turn: Turn) -> dict[str, Any]:
    project, entries = desk.project, desk.project.ledger.entries
    entry = None if turn.place is None else entries[turn.place]
    recent = [
        (place, Row.of(project, entries[place].row).gist, entries[place].label)
        for place in islice(desk.replies(), _RECENT)
    ]
    return {
        "target": project.settings["target"],
        "turn": turn,
        "row": entry and Row.of(project, entry.row),
        "correcting": entry if entry and entry.event != Event.ASKED else None,
        "recent": recent,
    } | _picker(tuple(project.classes))


def keys_for(classes: Sequence[str]) -> dict[str, str]:
    """Each class's key or number, in the order shown. A class called "2" or "b" has that key."""
    numbers = [str(number) for number in range(1, len(classes) + 1)]
    keyed = len(classes) <= len(KEYS)
    own = {name for name in classes if (name in list(KEYS) if keyed else name.isdecimal())}
    free = (key for key in (KEYS if keyed else numbers) if key not in own)
    shown = sorted(
        classes, key=lambda name: name.zfill(20) if name.isdecimal() else name.casefold()
    )
    return {name: name if name in own else next(free) for name in shown}


@lru_cache(4)
def _picker(classes: tuple[str, ...]) -> dict[str, Any]:
    """Made once, since many classes would take most of an answer's time."""
    buttons = Markup(render_template("classes.html", keys=keys_for(classes)))
    return {"classes": classes, "keyed": len(classes) <= len(KEYS), "buttons": buttons}
