"""The sheets that a project hands out, and takes back with labels in them."""

import hashlib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from csframe.active.ledger import Event, Labeler
from csframe.data.columns.spelling import folded, match
from csframe.io.files.output import write_rows
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.projects.matching import KEY, Line, Matcher, Mismatch, key_of
from csframe.projects.project import Answer, Project, labeler_name
from csframe.utils.errors import InputError

SKIP = "skip"


def write(project: Project, rows: Iterable[int], labeler: Labeler, path: Path | None) -> None:
    """Each row with its key, its labeler if it has one, and last an empty cell for the label."""
    named = {} if labeler is None else {_heading(project, "labeler"): labeler}
    header = [*project.header, *named, _heading(project, "key"), project.settings["target"]]
    shown = ((row, project.shown(row)) for row in rows)
    lines = ([*cells, *named.values(), key_of(row, cells), ""] for row, cells in shown)
    write_rows(path, header, lines)


def read(project: Project, file: DataFile, labeler: Labeler = None) -> list[Answer]:
    """The answers on a filled-in sheet. They are `labeler`'s, or else whoever's the sheet says."""
    key = file.lookup(_heading(project, "key"))
    own_id = file.lookup(project.header[0]) if key else file.find(project.header[0], "it needs ids")
    target, rows = file.find(project.settings["target"], "it needs the labels"), file.read()
    skippable = match(SKIP, project.classes) is None
    labels = rows.labels(target, [*project.classes, *[SKIP] * skippable], partial=True)
    paid = _payments(project, file, rows)

    def texts(column: str | None) -> list[str]:
        return rows.texts(column).to_list() if column else [""] * len(rows)

    keys, ids, names = texts(key), texts(own_id), texts(file.lookup(_heading(project, "labeler")))
    kept = {at: own for at, name in enumerate(project.header) if at and (own := file.lookup(name))}
    columns = {at: texts(own) for at, own in kept.items()}
    lines = [
        Line(keys[n], ids[n], {at: cells[n] for at, cells in columns.items()})
        for n in range(len(rows))
    ]
    matcher, answers = Matcher(project, lines), dict[tuple[int, Labeler], Answer]()
    for n, label in enumerate(labels):
        if label is None:
            continue
        try:
            row = matcher.row(lines[n])
        except Mismatch as error:
            raise rows.fault(n, own_id or key or target, str(error)) from None
        who = labeler or (labeler_name(names[n]) if names[n] else None)
        answer = Answer(row, None if skippable and label == SKIP else label, who, paid[n])
        if answers.setdefault((row, who), answer) != answer:
            problem = f"{project.shown(row)[0]!r} has a different answer on an earlier line"
            raise rows.fault(n, target, problem)
    return list(answers.values())


def fingerprint(path: Path, answers: list[Answer]) -> str | None:
    """Tells a sheet from all others, and from itself once it is saved again."""
    if not path.is_file():
        return None
    return hashlib.sha256(repr((path.stat().st_mtime_ns, answers)).encode()).hexdigest()


def refuse_untold(project: Project, path: Path | None) -> None:
    """Refuse to write over a sheet with labels that the project does not have."""
    if path is None or not path.is_file():
        return
    with warnings.catch_warnings(action="ignore"):
        if _is_filled_sheet(project, path) and not _was_told(project, path):
            raise InputError(
                f"{path} holds labels that {project.store.path} has not been told. Take them in"
                " with `csframe label tell`, or write to another file"
            )


def _heading(project: Project, name: str) -> str:
    """The name of a column that the sheet adds, clear of the data's own."""
    taken = set(map(folded, [*project.header, project.settings["target"]]))
    while name in taken:
        name = f"sheet {name}"
    return name


def _payments(project: Project, file: DataFile, rows: Rows) -> list[float | None]:
    heading = _heading(project, "paid")
    if heading != "paid" and file.lookup("paid") and not file.lookup(heading):
        message = f"'paid' is a column of the data, so payments are read from {heading!r}"
        warnings.warn(message, stacklevel=1)
    column = file.lookup(heading)
    paid = rows.amounts(column, gaps=True) if column else np.full(len(rows), np.nan)
    return [None if np.isnan(one) else one for one in paid.tolist()]


def _is_filled_sheet(project: Project, path: Path) -> bool:
    """Whether a file is a sheet, of any project, with something in its column of labels."""
    with suppress(InputError):  # it is no table, or has no rows
        file = DataFile(path)
        key, target = file.lookup(_heading(project, "key")), file.lookup(project.settings["target"])
        ours = target and (key or file.lookup(project.header[0]))
        if ours or key:
            rows = file.read()
            sheet = ours or any(map(KEY.fullmatch, rows.texts(key or "")))
            return bool(sheet) and any(rows.texts(target or file.columns[-1]))
    return False


def _was_told(project: Project, path: Path) -> bool:
    try:
        answers = read(project, DataFile(path))
    except InputError:
        return False
    return all(
        any(
            entry.event in (Event.ANSWERED, Event.SKIPPED) and entry.label == answer.label
            for _, entry in project.trail(answer.row)
            if answer.labeler in (None, entry.labeler)
        )
        or (answer.label is None and project.ledger.answers(answer.row))
        for answer in answers
    )
