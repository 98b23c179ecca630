"""Export a project's labels, its answers or its model."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from csframe.io.files.cells import typed
from csframe.io.files.modelfile import save_model
from csframe.io.files.output import side_by_side, write_rows, writing
from csframe.projects.project import Project

if TYPE_CHECKING:
    import polars as pl

    from csframe.active.run import LabelingRun


def labels(project: Project, y: Iterable[str | None], path: Path | None) -> None:
    """Write the labeled rows as the data file spelled them, each with its aggregated label."""
    rows = ([*project.cells(row), own] for row, own in enumerate(y) if own is not None)
    write_rows(path, [*project.header, project.settings["target"]], rows)


def table(project: Project, decisions: "pl.DataFrame", path: Path | None) -> None:
    """Write every row: its id, the columns of `ActiveLearner.table`, and then its own cells."""
    cells = project.cells_of(range(len(decisions)))
    ids, *own = (
        typed([row[at] for row in cells]).alias(name) for at, name in enumerate(project.header)
    )
    decided = [column for column in decisions if (column.name, ids.name) != ("row", "row")]
    with writing(path) as write:
        write(side_by_side([ids, *decided, *own]))


def answers(project: Project, path: Path | None) -> None:
    """Write every answer not undone. Corrected ones stay, so the prices add up to the spending."""
    project.refresh()
    ledger, ids, lines = project.ledger, project.ids(), []
    audited = {ledger.entries[index].row for index in ledger.draws()}
    for index in ledger.standing():
        entry, (time, seconds, _) = ledger.entries[index], project.timings[index]
        when = time and datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
        took = seconds and round(seconds, 3)
        facts = entry.labeler, when, took, entry.money, entry.row in audited
        lines.append([ids[entry.row], entry.label, *facts, entry.confidence])
    header = [project.header[0], project.settings["target"]]
    header += ["labeler", "time", "seconds", "price", "audit"]
    if any(line[-1] is not None for line in lines):
        header.append("confidence")
    write_rows(path, header, (line[: len(header)] for line in lines))


def model(project: Project, run: "LabelingRun", path: Path) -> None:
    """Save the run as an `ActiveLearner`, for `csframe predict` and `csframe.load`."""
    from csframe.active.learner import learner_of

    save_model(learner_of(run), path, project.settings["target"])
