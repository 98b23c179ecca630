"""The labeler's page. It has no access to the model, so it cannot reveal a prediction."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from flask import Blueprint, abort, g, render_template, request
from markupsafe import Markup
from werkzeug.datastructures import MultiDict

from csframe.active.ledger import Event
from csframe.projects.project import Project
from csframe.projects.session import LabelerSession, Outcome
from csframe.projects.web.queue import Assignment, Queue

KEYS = "1234567890abcdefghijklmnopqrtvwxyz"
"""A key for each class, leaving S to skip and U to undo. More classes than this go by number."""

_RECENT_ANSWERS = 8
_SUMMARY_CHARACTERS = 90


class Row(NamedTuple):
    """A row for display: its free `texts` in large type, and its other columns as `details`."""

    id: str
    texts: list[tuple[str, str]]
    details: list[tuple[str, str]]

    @classmethod
    def of(cls, project: Project, row: int) -> "Row":
        row_id, *cells = project.cells(row)
        kinds, shown = project.settings["kinds"], project.settings["show"]
        named = list(zip(project.settings["columns"], cells, strict=True))
        texts = [(name, cell) for name, cell in named if kinds.get(name) == "text"]
        details = [
            (name, cell) for name, cell in named if kinds.get(name) not in ("text", "vector")
        ]
        return cls(row_id, texts, sorted(details, key=lambda pair: pair[0] not in shown))

    @property
    def summary(self) -> str:
        text = " \u00b7 ".join(
            cell[:_SUMMARY_CHARACTERS] for _, cell in self.texts or self.details if cell
        )
        return text if len(text) < _SUMMARY_CHARACTERS else text[:_SUMMARY_CHARACTERS] + "\u2026"


def pages(project: Project, queue: Queue) -> Blueprint:
    blueprint = Blueprint("labeler", __name__)

    @blueprint.route("/label", methods=["GET", "POST"])
    def page() -> str:
        """An answer and the lease of the next row are one commit, made before the reply."""
        form = request.form  # read before the lock is taken
        with project.writing():
            session = LabelerSession(project, g.labeler)
            outcome = _act(session, form) if request.method == "POST" else None
            view = _view(session, _revisited(session) or queue.turn(session))
        return render_template("labeler.html", outcome=outcome, said=form.get("label"), **view)

    return blueprint


def _act(session: LabelerSession, form: MultiDict[str, str]) -> Outcome:
    if (undone := form.get("undo", type=int)) is not None:
        return session.undo(undone)
    index = form.get("entry", type=int)
    if index is None or ("label" in form) == ("skip" in form):
        abort(400, "An answer names its entry, and gives either a label or a skip.")
    return session.answer(index, form.get("label"))


def _revisited(session: LabelerSession) -> Assignment | None:
    """Return the earlier reply that the labeler has opened to correct, if any."""
    index = request.args.get("correct", type=int)
    reply = None if index is None else session.reply(session.entry(index).row)
    return None if reply is None else Assignment(reply)


def _view(session: LabelerSession, turn: Assignment) -> dict[str, Any]:
    project, entries = session.project, session.project.ledger.entries
    entry = None if turn.event is None else entries[turn.event]
    recent = [
        (index, Row.of(project, entries[index].row).summary, entries[index].label)
        for index in islice(session.replies(), _RECENT_ANSWERS)
    ]
    return {
        "target": project.settings["target"],
        "turn": turn,
        "row": entry and Row.of(project, entry.row),
        "correcting": entry if entry and entry.event != Event.ASKED else None,
        "recent": recent,
    } | _picker(tuple(project.classes))


def keys_for(classes: Sequence[str]) -> dict[str, str]:
    """Map each class to its key or number, in display order. A class "2" or "b" gets that key."""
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
    """Render the class buttons. Cached, since with many classes it is most of a request's time."""
    buttons = Markup(render_template("classes.html", keys=keys_for(classes)))
    return {"classes": classes, "keyed": len(classes) <= len(KEYS), "buttons": buttons}
