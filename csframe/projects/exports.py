"""What comes out of a project: its labels, every answer, and its model."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csframe.io.files.modelfile import save_model
from csframe.io.files.output import write_rows
from csframe.projects.project import Project

if TYPE_CHECKING:
    from csframe.active.buyer import Buyer


def labels(project: Project, consensus: Iterable[Any], path: Path | None) -> None:
    """The labeled rows as they were written, each with its label."""
    rows = ([*project.shown(row), own] for row, own in enumerate(consensus) if own is not None)
    write_rows(path, [*project.header, project.settings["target"]], rows)


def answers(project: Project, path: Path | None) -> None:
    """Every answer not undone, corrected ones too, so that the prices add up to the spending."""
    project.refresh()
    ledger, ids, lines = project.ledger, project.ids(), []
    audited = {ledger.entries[place].row for place in ledger.draws()}
    for place in ledger.standing():
        entry, (time, seconds, _) = ledger.entries[place], project.stamps[place]
        when = time and datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
        took = seconds and round(seconds, 3)
        facts = entry.labeler, when, took, entry.money, entry.row in audited
        lines.append([ids[entry.row], entry.label, *facts])
    header = [project.header[0], project.settings["target"]]
    write_rows(path, [*header, "labeler", "time", "seconds", "price", "audit"], lines)


def model(project: Project, buyer: "Buyer", path: Path) -> None:
    from csframe.active.learner import learner_of

    save_model(learner_of(buyer), path, project.settings["target"])
