"""The owner's page, and its downloads."""

import io
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from flask import Blueprint, abort, render_template, request, send_file
from werkzeug import Response

from csframe.active.ledger import Label, Labeler
from csframe.projects import accounts, flags, links, rulings
from csframe.projects.project import Project
from csframe.projects.store import ProjectUnavailable
from csframe.projects.web import changes, charts
from csframe.projects.web.access import is_loopback
from csframe.projects.web.forms import NeedsConfirmation
from csframe.projects.web.rows import Row
from csframe.projects.web.status import StatusCache
from csframe.projects.web.worker import Worker
from csframe.utils.errors import InputError

_CASES_PER_LIST = 10
_DOWNLOADS = {
    "labels.csv": "export_labels",
    "labels.xlsx": "export_labels",
    "all.csv": "export_table",
    "answers.csv": "export_answers",
    "model": "export_model",
}


class Case(NamedTuple):
    """A row for the owner to look at. `ruling` is the index in the log of their ruling on it."""

    position: int
    row: Row
    answers: dict[Labeler, Label]
    ruling: int | None
    flags: list[flags.Flag]


def pages(project: Project, worker: Worker) -> Blueprint:
    blueprint, cache = Blueprint("owner", __name__), StatusCache(worker)
    tokens: dict[str, str] = {}  # those made since the server started; the file has only digests
    changes.add_limits(blueprint, project)
    changes.add_team(blueprint, project, tokens)
    changes.add_audit(blueprint, project, worker)
    changes.add_review(blueprint, project)

    @blueprint.get("/")
    def page(error: str | None = None) -> str:
        with project.writing():  # which also releases the expired leases
            version = project.settings["revision"], len(project.timings)
            view = _totals(project, tokens) | _cases(project)
        latest = cache.get(version, polling="poll" in request.args)
        view["charts"] = charts.charts(latest.status["history"]) if latest.status else []
        view |= {"fresh": latest.version == version, "error": error}
        return render_template("owner.html", **latest._asdict(), **view)

    @blueprint.get("/instructions")
    def instructions(error: str | None = None) -> str:
        with project.writing():
            settings = project.settings
        return render_template("instructions.html", settings=settings, error=error)

    @blueprint.errorhandler(InputError)
    def refused(error: InputError) -> tuple[str, int]:
        """Show the form again, with what was typed into it."""
        if isinstance(error, ProjectUnavailable):
            return render_template("refusal.html", message=error), 503
        return (instructions if request.path == "/instructions" else page)(str(error)), 400

    @blueprint.errorhandler(NeedsConfirmation)
    def ask_first(asked: NeedsConfirmation) -> str:
        return render_template("confirm.html", asked=asked)

    @blueprint.get("/download")
    def download() -> Response:
        if (name := request.args.get("file", "")) not in _DOWNLOADS:
            abort(404)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{project.store.path.stem}.{name}")
            worker.submit(_DOWNLOADS[name], path).result()
            content = io.BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=path.name)

    return blueprint


def _totals(project: Project, tokens: dict[str, str]) -> dict[str, Any]:
    """Return the money and the counts. They need no model, and so are always current."""
    ledger = project.ledger
    return {
        "settings": project.settings,
        "spent": ledger.spent,
        "reserved": ledger.reserved,
        "accounts": accounts.accounts(project),
        "drawn": len(ledger.draws()),
        "audit_waiting": len(ledger.cancel_audit(project.settings["trusted"])),
        "invited": links.invited(project),
        "local": is_loopback(urlsplit(request.host_url).hostname or ""),
        "tokens": {
            name: token
            for name, token in tokens.items()
            if links.labeler_for(project, token) == name
        },
    }


def _cases(project: Project) -> dict[str, Any]:
    """Return the first flagged, disputed and ruled rows. The address may ask for more of each."""
    ledger, shown = project.ledger, max(request.args.get("shown", _CASES_PER_LIST, type=int), 1)
    flagged = defaultdict(list)
    for flag in flags.unresolved(project):
        flagged[flag.row].append(flag)
    disputed = ledger.disputed(project.settings["trusted"])
    ruled = [ledger.entries[index].row for index in rulings.latest_first(project)]

    def case(row: int) -> Case:
        ruling, own_flags = rulings.current(project, row), flagged.get(row, [])
        return Case(row, Row.of(project, row), ledger.answers(row), ruling, own_flags)

    lists = {"flags": list(flagged), "disputes": disputed, "rulings": ruled}
    return {
        "shown": shown,
        "counts": {name: len(rows) for name, rows in lists.items()},
        "cases": {name: [*map(case, rows[:shown])] for name, rows in lists.items()},
    }
