"""The owner's rulings on disputed and flagged rows.

A ruling is a free answer with no labeler's name, which overrules the labelers' answers.
"""

from collections.abc import Iterator

from csframe.active.ledger import Event
from csframe.projects import flags
from csframe.projects.project import Project
from csframe.utils.errors import InputError, unknown


def latest_first(project: Project) -> Iterator[int]:
    """Yield the index in the log of each ruling that is in force."""
    flagged = flags.flagged_rows(project)
    for index in reversed(project.labeler_events(None)):
        row = project.ledger.entries[index].row
        if _ruling(project, row, row in flagged) == index:
            yield index


def current(project: Project, row: int) -> int | None:
    """Return the index in the log of a row's ruling, if it has one."""
    return _ruling(project, row, row in flags.flagged_rows(project))


def rule(project: Project, row: int, label: str | None, replaces: int | None) -> None:
    """Give a row its final label, or with None withdraw the ruling. Call it inside `writing`.

    `replaces` is the ruling that the owner was looking at. If the row has another by now, as from a
    second tab, the request is refused unless it asks for what is in force already.
    """
    if label is not None and label not in project.classes:
        raise InputError(unknown("class", label, project.classes, "Classes"))
    ledger, index = project.ledger, current(project, row)
    in_force = None if index is None else ledger.entries[index].label
    if in_force == label:
        return
    if index != replaces:
        change = "withdrawn" if index is None else f"set to {in_force!r}"
        raise InputError(
            f"the ruling on row {project.cells(row)[0]} was {change} meanwhile, in another tab"
        )
    if index is not None:
        project.record(ledger.undo(row, None)[:1])
    if label is not None:
        if ledger.holder(row):  # or the ruling would be charged the price that is reserved
            project.release([row])
        project.record(ledger.answer(row, label))


def _ruling(project: Project, row: int, flagged: bool) -> int | None:
    index = project.ledger.reply(row, None)
    if index is None or not (flagged or project.ledger.is_settled(row)):
        return None
    entry = project.ledger.entries[index]
    return index if entry.event == Event.ANSWERED and not entry.money else None
