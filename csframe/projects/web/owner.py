"""The owner's page, and what it can change."""

import io
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from werkzeug import Response

from csframe.projects import links, terms
from csframe.projects.project import Project, labeler_name
from csframe.projects.store import ProjectUnavailable
from csframe.projects.web import charts
from csframe.projects.web.access import OWNER, is_loopback
from csframe.projects.web.labeler import Row
from csframe.projects.web.status import StatusCache
from csframe.projects.web.worker import Worker
from csframe.utils.errors import InputError, whole_number

_DISPUTES_SHOWN = 20
_DOWNLOADS = {
    "labels.csv": "export_labels",
    "labels.xlsx": "export_labels",
    "answers.csv": "export_answers",
    "model": "export_model",
}


def pages(project: Project, worker: Worker) -> Blueprint:
    blueprint, cache = Blueprint("owner", __name__), StatusCache(worker)
    tokens: dict[str, str] = {}  # those made since the server started; the file has only digests

    @blueprint.get("/")
    def page(error: str | None = None) -> str:
        with project.writing():  # which ends the leases that are overdue
            version = project.settings["revision"], len(project.timings)
            totals = _from_log(project, tokens)
        latest = cache.get(version, polling="poll" in request.args)
        drawn = charts.charts(latest.status["history"]) if latest.status else []
        view = {"fresh": latest.version == version, "charts": drawn, "error": error}
        return render_template("owner.html", **latest._asdict(), **view, **totals)

    @blueprint.errorhandler(InputError)
    def refused(error: InputError) -> tuple[str, int]:
        if isinstance(error, ProjectUnavailable):
            return render_template("refusal.html", message=error), 503
        return page(str(error)), 400

    @blueprint.post("/<any(budget, horizon):limit>")
    def set_limit(limit: str) -> Response:
        changed = {limit: None} | terms.limits(**{limit: _number(limit)})
        with project.writing():
            project.change(**changed)
        return _back()

    @blueprint.post("/invite")
    def invite() -> Response:
        if (name := _name()).casefold() == OWNER:
            raise InputError(f"{OWNER!r} is the name of your own answers; choose another")
        prices = terms.price(name, _number("price"))
        with project.writing():
            if prices[name] is not None:
                terms.set_prices(project, prices)
            if "renew" in request.form or name not in links.invited(project):
                tokens[name] = links.invite(project, name)
        return _back("team")

    @blueprint.post("/remove")
    def remove() -> Response:
        name = _name()
        with project.writing():
            links.revoke(project, name)
        return _back("team")

    @blueprint.post("/price")
    def set_price() -> Response:
        prices = terms.price(_name(), _number("price"))
        with project.writing():
            terms.set_prices(project, prices)
        return _back("team")

    @blueprint.post("/audit")
    def start_audit() -> Response:
        size = whole_number("the audit's size", request.form.get("size", type=int))
        worker.submit("start_audit", size, request.form.get("drawn", type=int)).result()
        return _back()

    @blueprint.post("/settle")
    def settle() -> Response:
        row, label = request.args.get("row", type=int), request.form["label"]
        with project.writing():
            if label not in project.classes:
                abort(400, "That is not one of the classes.")
            if row is not None and row in project.ledger.disputed():
                project.record(project.ledger.answer(row, label))
        return _back("disputes")

    @blueprint.get("/download/<name>")
    def download(name: str) -> Response:
        if name not in _DOWNLOADS:
            abort(404)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{project.store.path.stem}.{name}")
            worker.submit(_DOWNLOADS[name], path).result()
            content = io.BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=path.name)

    return blueprint


def _from_log(project: Project, tokens: dict[str, str]) -> dict[str, Any]:
    """Return the figures that need no model, and so are always current."""
    ledger, invited = project.ledger, links.invited(project)
    disputed = ledger.disputed()
    valid = {
        name: token for name, token in tokens.items() if links.labeler_for(project, token) == name
    }
    return {
        "settings": project.settings,
        "spent": ledger.spent,
        "reserved": ledger.reserved,
        "drawn": len(ledger.draws()),
        "invited": invited,
        "local": is_loopback(urlsplit(request.host_url).hostname or ""),
        "links": {name: url_for("labeler.page", token=token) for name, token in valid.items()},
        "disputed": len(disputed),
        "disputes": [
            (row, Row.of(project, row), ledger.answers(row)) for row in disputed[:_DISPUTES_SHOWN]
        ],
    }


def _name() -> str:
    return labeler_name(request.form["name"])


def _number(field: str) -> float | None:
    """Return the number in a form's field, or None if it was left empty."""
    text = request.form.get(field, "").strip()
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError(f"the {field} must be a number, not {text[:40]!r}") from None


def _back(section: str | None = None) -> Response:
    """Redirect to the owner's page, so that a reload does not repeat the change."""
    return redirect(url_for("owner.page", _anchor=section), 303)
