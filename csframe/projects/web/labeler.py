"""The labeler's pages. They have no access to the model, so they cannot reveal a prediction."""

import json
from datetime import date, datetime, time
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from flask import Blueprint, g, render_template, request
from markdown_it import MarkdownIt
from markupsafe import Markup
from werkzeug.datastructures import MultiDict

from csframe.active.ledger import Event
from csframe.data.columns.spelling import folded
from csframe.projects import accounts, flags, keys
from csframe.projects.project import Project
from csframe.projects.session import LabelerSession, Outcome
from csframe.projects.web.queue import Assignment, Queue
from csframe.projects.web.rows import Row
from csframe.utils.errors import InputError

_RECENT_REPLIES = 8
_REPLIES_PER_PAGE = 50

# Raw HTML is escaped, and images are off since the pages load nothing from the network.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


class Reply(NamedTuple):
    """A labeler's answer as a list shows it. `event` is its index, and a skip has no `label`."""

    event: int
    row: Row
    label: str | None

    @classmethod
    def at(cls, project: Project, index: int) -> "Reply":
        entry = project.ledger.entries[index]
        return cls(index, Row.of(project, entry.row), entry.label)


def pages(project: Project, queue: Queue) -> Blueprint:
    blueprint = Blueprint("labeler", __name__)

    @blueprint.route("/label", methods=["GET", "POST"])
    def page() -> str:
        """Save an answer, if one is posted, and lease the next row in the same commit."""
        form = request.form  # read before the lock is taken
        with project.writing():
            session = LabelerSession(project, g.labeler)
            outcome = _act(session, form) if request.method == "POST" else None
            reopened = request.args.get("correct", type=int)
            if outcome and outcome.kind == "flagged":  # the flagged row stays on the screen
                reopened = form.get("entry", type=int)
            assignment = _correction(session, reopened) or queue.assign(session)
            view = _view(session, assignment) | _outcome_view(session, outcome)
            view |= _progress(session) | {"buttons": class_buttons(project.settings["revision"])}
        return render_template("labeler.html", **view)

    @blueprint.post("/renew")
    def renew() -> str:
        """Extend the lease of the row on an open page, and return the labeler's totals."""
        index = request.form.get("entry", type=int)
        with project.writing():
            session = LabelerSession(project, g.labeler)
            if index is not None:
                session.renew(index)
            view = _progress(session)
        return render_template("renewed.html", **view)

    @blueprint.get("/history")
    def history() -> str:
        search, start = request.args.get("q", ""), max(request.args.get("start", 0, type=int), 0)
        with project.writing():
            session = LabelerSession(project, g.labeler)
            entries, view = project.ledger.entries, _progress(session)
            indices = list(session.replies())
        if words := folded(search).split():
            cells = project.cells_of([entries[index].row for index in indices])
            texts = (
                folded(" ".join([entries[index].label or "skipped", *own]))
                for index, own in zip(indices, cells, strict=True)
            )
            pairs = zip(indices, texts, strict=True)
            indices = [index for index, text in pairs if all(word in text for word in words)]
        with project.writing():
            replies = [Reply.at(project, at) for at in indices[start : start + _REPLIES_PER_PAGE]]
        view |= {"search": search, "start": start, "step": _REPLIES_PER_PAGE, "found": len(indices)}
        return render_template("history.html", replies=replies, **view)

    @blueprint.get("/guide")
    def guide() -> str:
        with project.writing():
            settings = project.settings
        text = Markup(_MARKDOWN.render(settings["guide"]))
        shortcuts = _shortcuts(settings["keys"])
        return render_template("guide.html", text=text, settings=settings, **shortcuts)

    @lru_cache(1)
    def class_buttons(_revision: int) -> Markup:
        """Render the buttons once for each revision: many classes take most of a request's time."""
        return Markup(render_template("classes.html", settings=project.settings))

    return blueprint


def _act(session: LabelerSession, form: MultiDict[str, str]) -> Outcome:
    """Carry out a posted undo, answer, skip or flag. A flag may come with a skip."""
    if (undone := form.get("undo", type=int)) is not None:
        return session.undo(undone)
    index, replies = form.get("entry", type=int), ("label" in form) + ("skip" in form)
    if index is None or replies > 1 or not (replies or "flag" in form):
        raise InputError("an answer names its entry, and gives either a label or a skip")
    row = session.entry(index).row
    if "row" in form and form.get("row", type=int) != row:
        raise InputError("the project's file was replaced since that row was shown")
    if "flag" in form:
        flags.add(session.project, row, session.labeler, form["flag"], form.get("comment", ""))
    return session.answer(index, form.get("label")) if replies else Outcome("flagged", row)


def _correction(session: LabelerSession, index: int | None) -> Assignment | None:
    """Return the labeler's current reply to the row of that event, for them to correct."""
    reply = None if index is None else session.reply(session.entry(index).row)
    return None if reply is None else Assignment(reply)


def _view(session: LabelerSession, assignment: Assignment) -> dict[str, Any]:
    """Return what the page shows of the assigned row, the classes and the recent replies."""
    project, settings = session.project, session.project.settings
    entry = None if assignment.event is None else project.ledger.entries[assignment.event]
    recent = [Reply.at(project, at) for at in islice(session.replies(), _RECENT_REPLIES)]
    recent_classes = dict.fromkeys(one.label for one in recent if one.label is not None)
    return _shortcuts(settings["keys"]) | {
        "settings": settings,
        "assignment": assignment,
        "position": entry and entry.row,
        "row": entry and Row.of(project, entry.row),
        "correcting": entry if entry and entry.event != Event.ASKED else None,
        "recent": recent,
        "recent_classes": json.dumps(list(recent_classes)),
    }


def _outcome_view(session: LabelerSession, outcome: Outcome | None) -> dict[str, Any]:
    """Return what a message about the outcome names: the row's id, and the reply now in force."""
    if outcome is None:
        return {"outcome": None}
    project, reply = session.project, session.reply(outcome.row)
    return {
        "outcome": outcome,
        "outcome_id": project.cells(outcome.row)[0],
        "in_force": None if reply is None else Reply.at(project, reply),
    }


def _progress(session: LabelerSession) -> dict[str, Any]:
    """Return the labeler's totals. The browser says when its day began, as time zones differ."""
    project, labeler = session.project, session.labeler
    midnight = datetime.combine(date.today(), time()).timestamp()
    midnight = request.args.get("midnight", midnight, type=float)
    return {
        "today": accounts.answers_since(project, labeler, midnight),
        "in_all": len(project.first_answers(labeler)),
        "earned": project.ledger.paid_to(labeler),
    }


def _shortcuts(class_keys: dict[str, str]) -> dict[str, Any]:
    """Return whether each class has a single key, and the keys that undo and skip."""
    keyed = len(class_keys) <= len(keys.KEYS)
    letters = keyed and not {"s", "u"} & set(class_keys.values())
    undo_key, skip_key = ("u", "s") if letters else ("\u2190", "\u2192")
    return {"keyed": keyed, "undo_key": undo_key, "skip_key": skip_key}
