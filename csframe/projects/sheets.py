"""Write rows to a spreadsheet for labeling, and read the filled-in sheet back."""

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
from csframe.projects import answer_columns
from csframe.projects.matching import KEY, Line, Mismatch, RowMatcher, key_of
from csframe.projects.project import Answer, Project
from csframe.projects.store import ProjectUnavailable
from csframe.utils.errors import InputError, listing

SKIP = "skip"


def write(project: Project, rows: Iterable[int], labeler: Labeler, path: Path | None) -> None:
    """Write each row with its labeler, if any, its key, and last an empty cell for the label."""
    named = {} if labeler is None else {_heading(project, "labeler"): labeler}
    header = [*project.header, *named, _heading(project, "key"), project.settings["target"]]
    shown = ((row, project.cells(row)) for row in rows)
    lines = ([*cells, *named.values(), key_of(row, cells), ""] for row, cells in shown)
    write_rows(path, header, lines)


def read(
    project: Project, file: DataFile, labeler: Labeler = None, confidence: str | None = None
) -> list[Answer]:
    """Return a filled-in sheet's answers.

    `labeler` overrides the names on the sheet, and `confidence` names a column with a number for
    each answer.
    """
    key = file.lookup(_heading(project, "key"))
    own_id = file.lookup(project.header[0]) if key else file.find(project.header[0], "it needs ids")
    target, rows = file.find(project.settings["target"], "it needs the labels"), file.read()
    skippable = match(SKIP, project.classes) is None
    allowed = [*project.classes, SKIP] if skippable else project.classes
    labels = rows.labels(target, allowed, partial=True)
    paid = _payments(project, file, rows)
    stated = answer_columns.confidences(rows, confidence and file.find(confidence, "--confidence"))

    def texts(column: str | None) -> list[str]:
        return rows.texts(column).to_list() if column else [""] * len(rows)

    keys, ids, names = texts(key), texts(own_id), texts(file.lookup(_heading(project, "labeler")))
    spelled = project.known_names(filter(None, names if labeler is None else ()))
    kept = {at: own for at, name in enumerate(project.header) if at and (own := file.lookup(name))}
    columns = {at: texts(own) for at, own in kept.items()}
    lines = [
        Line(keys[n], ids[n], {at: cells[n] for at, cells in columns.items()})
        for n in range(len(rows))
    ]
    matcher, answers = RowMatcher(project, lines), dict[tuple[int, Labeler], Answer]()
    for n, label in enumerate(labels):
        if label is None:
            continue
        try:
            row = matcher.row(lines[n])
        except Mismatch as error:
            raise rows.fault(n, own_id or key or target, str(error)) from None
        who = labeler or spelled.get(names[n])
        answer = Answer(
            row, None if skippable and label == SKIP else label, who, paid[n], stated[n]
        )
        if answers.setdefault((row, who), answer) != answer:
            problem = f"{project.cells(row)[0]!r} has a different answer on an earlier line"
            raise rows.fault(n, target, problem)
    return list(answers.values())


def record(project: Project, path: Path, answers: list[Answer]) -> dict[str, int]:
    """Record all of a sheet's answers or none, and count them by what they changed.

    A file that was imported before, and not saved since, changes nothing. So an old sheet cannot
    undo a later correction, nor be paid for again under another name.
    """
    counts = dict.fromkeys(("new", "corrected", "skipped", "unchanged"), 0)
    named = _fingerprint(path, answers)
    anonymous = _fingerprint(path, [one._replace(labeler="") for one in answers])
    with project.writing():
        if _is_known(project, named):
            return counts | {"unchanged": len(answers)}
        if author := _other_author(project, answers):
            if _is_known(project, anonymous):
                raise InputError(
                    f"{path} was imported already, as the answers {author}. Under another name it"
                    " would be paid for twice, and count as agreement. If a second labeler really"
                    " gave these answers, save their sheet as a file of its own"
                )
            warnings.warn(
                f"every answer in {path} is the same as those {author}. They are paid for again"
                " and count as agreement, which is wrong if this is a copy of that sheet",
                stacklevel=1,
            )
        for answer in answers:
            counts[project.record_answer(answer)] += 1
        if counts["unchanged"] < len(answers):
            _remember(project, named, anonymous)
    return counts


def remember_export(project: Project, path: Path | None) -> None:
    """Note that the project wrote this file, so that it may be overwritten while it is unedited."""
    if path is not None and path.is_file():
        with suppress(ProjectUnavailable), project.writing():
            _remember(project, _content_digest(path))


def refuse_unimported(project: Project, path: Path | None) -> None:
    """Refuse to overwrite a sheet whose labels have not been imported."""
    if path is None or not path.is_file() or _is_known(project, _content_digest(path)):
        return
    with warnings.catch_warnings(action="ignore"):
        if _is_filled_sheet(project, path) and not _was_imported(project, path):
            raise InputError(
                f"{path} holds labels that {project.store.path} has not imported. Import them"
                " with `csframe label tell`, or write to another file"
            )


def _fingerprint(path: Path, answers: list[Answer]) -> str | None:
    """Return a digest of a sheet's answers and modification time.

    Projects of earlier releases hold these digests, so the text that is hashed must not change.
    """
    if not path.is_file():
        return None
    text = repr((path.stat().st_mtime_ns, answers)).replace(", confidence=None)", ")")
    return hashlib.sha256(text.encode()).hexdigest()


def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_known(project: Project, digest: str | None) -> bool:
    return bool(project.store.one("SELECT 1 FROM sheets WHERE digest = ?", digest))


def _remember(project: Project, *digests: str | None) -> None:
    lines = [(digest,) for digest in digests if digest]
    project.store.run_each("INSERT OR IGNORE INTO sheets VALUES (?)", lines)


def _other_author(project: Project, answers: list[Answer]) -> str | None:
    """If someone else has given all these answers, say who: "of 'ann'" or "with no name"."""
    authors: set[Labeler] | None = None
    any_new = False
    for answer in (one for one in answers if one.label is not None):
        events = (entry for _, entry in project.row_events(answer.row))
        same = {e.labeler for e in events if e.event == Event.ANSWERED and e.label == answer.label}
        any_new |= answer.labeler not in same
        authors = (same if authors is None else authors & same) - {answer.labeler}
        if not authors:
            return None
    if not (authors and any_new):
        return None
    return "with no name" if authors == {None} else f"of {listing(sorted(filter(None, authors)))}"


def _heading(project: Project, name: str) -> str:
    """Return the heading of a column that the sheet adds, prefixed if the data has that name."""
    taken = set(map(folded, [*project.header, project.settings["target"]]))
    while name in taken:
        name = f"sheet {name}"
    return name


def _payments(project: Project, file: DataFile, rows: Rows) -> list[float | None]:
    """Return the optional column `paid`, with None where it is empty."""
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
        matches = target and (key or file.lookup(project.header[0]))
        if matches or key:
            rows = file.read()
            sheet = matches or any(map(KEY.fullmatch, rows.texts(key or "")))
            return bool(sheet) and any(rows.texts(target or file.columns[-1]))
    return False


def _was_imported(project: Project, path: Path) -> bool:
    """Whether the event log has every answer on the sheet."""
    try:
        answers = read(project, DataFile(path))
    except InputError:
        return False
    return all(
        any(
            entry.event in (Event.ANSWERED, Event.SKIPPED) and entry.label == answer.label
            for _, entry in project.row_events(answer.row)
            if answer.labeler in (None, entry.labeler)
        )
        or (answer.label is None and project.ledger.answers(answer.row))
        for answer in answers
    )
