"""The files that go into a project: its data, more data, and filled-in labels."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from csframe.checks.errors import InputError, amount, listing, unknown
from csframe.files import values
from csframe.files.dataset import Columns, Dataset
from csframe.files.sheet import Chunk, Sheet, folded
from csframe.files.values import Values
from csframe.projects.project import Project
from csframe.projects.store import Store

SKIP = "skip"


def create(
    path: Path,
    data: Dataset,
    id_column: str | None,
    price: str | float,
    decimal: str | None,
    **settings: Any,
) -> None:
    """Start a project on a copy of the data. `price` is a number or a column's name."""
    if data.matrix.outcomes:
        raise InputError(
            f"an unlabeled row has no outcome, and the costs use {listing(data.matrix.outcomes)};"
            " if that is there when the decision is made, name it with --known"
        )
    if id_column is None and "row" in map(folded, data.kinds):
        raise InputError(
            "a column is called 'row', as the project's ids are; name it with --id or --drop"
        )
    priced = (
        data.sheet.find(price, "--price") if isinstance(price, str) else amount("--price", price)
    )
    settings |= {
        "target": data.target,
        "id": id_column and data.sheet.find(id_column, "--id"),
        "price": priced,
        "kinds": data.kinds,
        "costs": data.matrix._cells(),
        "known": data.matrix.known,
    }
    with Store.creating(path) as store, store.transaction():
        store.set(settings)
        _append(Project(store), data.sheet, data.chunk, data.X, data.y, decimal)


def add(project: Project, path: Path, decimal: str | None) -> int:
    """Grow the pool, and count the new rows."""
    sheet = Sheet(path)
    columns, chunk = Columns(sheet, project.settings["kinds"], decimal), sheet.read()
    y = [None] * len(chunk.cells)
    if target := sheet.lookup(project.settings["target"]):
        y = values.labels(chunk, target, project.classes, partial=True)
    with project.store.transaction():
        _append(project, sheet, chunk, columns.frame(chunk), y, decimal)
    return len(y)


def _append(
    project: Project, sheet: Sheet, chunk: Chunk, X: pl.DataFrame, y: Any, decimal: str | None
) -> None:
    id_column, price = project.settings["id"], project.settings["price"]
    ids = _new_ids(chunk, sheet.find(id_column, "the id"), project.ids()) if id_column else []
    prices = [price] * len(X)
    if isinstance(price, str):
        column = sheet.find(price, "the price")
        prices = _money(sheet, chunk, column, decimal)
        for row, label in enumerate(y):
            if prices[row] is None and label is None:
                raise chunk.fault(row, column, "the price is missing")
    cells = chunk.cells[[sheet.find(name, "a feature") for name in X.columns]]
    project.append(ids, cells, X, [price or 0.0 for price in prices], y)


def _new_ids(chunk: Chunk, column: str, old: Collection[str]) -> list[str]:
    ids, seen = chunk.cells[column].to_list(), set(old)
    for row, row_id in enumerate(ids):
        if not row_id or row_id in seen:
            raise chunk.fault(
                row, column, f"the id {row_id!r} is {'taken already' if row_id else 'empty'}"
            )
        seen.add(row_id)
    return ids


def _money(sheet: Sheet, chunk: Chunk, column: str, decimal: str | None) -> list[Any]:
    reader = Values(sheet.delimiter, decimal)
    reader.survey(chunk, sheet.columns)
    amounts = reader.numbers(chunk, column)
    if (amounts < 0).any():
        raise chunk.fault((amounts < 0).arg_true()[0], column, "a price cannot be negative")
    return amounts.to_list()


def read_answers(
    project: Project, path: Path, decimal: str | None
) -> dict[int, tuple[str | None, float | None]]:
    """(label, paid) for each position that a filled-in sheet answers. `skip` gives no label."""
    sheet = Sheet(path)
    id_column = sheet.find(project.header[0], "it needs the ids")
    target, chunk = sheet.find(project.settings["target"], "it needs the labels"), sheet.read()
    paid_column = sheet.lookup("paid")
    if paid_column and "paid" in map(folded, [*project.header, target]):
        warnings.warn(
            "'paid' is a column of the data, so it is not read as a payment", stacklevel=1
        )
        paid_column = None
    paid = _money(sheet, chunk, paid_column, decimal) if paid_column else [None] * len(chunk.cells)
    skippable = values.match(SKIP, project.classes) is None
    labels = values.labels(chunk, target, [*project.classes, *[SKIP] * skippable], partial=True)

    locate = _Locator(project.ids())
    present = [
        (at, own) for at, name in enumerate(project.header) if at and (own := sheet.lookup(name))
    ]
    told: dict[int, tuple[str | None, float | None]] = {}
    for row, label in enumerate(labels):
        if label is None:
            continue
        row_id = chunk.cells[id_column][row]
        position = locate(row_id)
        if position is None:
            raise chunk.fault(
                row, id_column, unknown("id", row_id, locate.ids[:1000], "The project has")
            )
        shown = project.shown(position)
        if not _same_row([(shown[at], chunk.cells[own][row]) for at, own in present]):
            raise chunk.fault(
                row,
                id_column,
                f"the other cells are not those of {row_id!r}; was one column sorted alone, or is"
                " the sheet another project's?",
            )
        answer = None if skippable and label == SKIP else label, paid[row]
        if told.setdefault(position, answer) != answer:
            raise chunk.fault(row, target, f"{row_id!r} has a different answer on an earlier line")
    return told


class _Locator:
    """Finds an id's position, though a spreadsheet has turned 007 into 7."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self._exact = {row_id: at for at, row_id in enumerate(ids)}
        self._loose = defaultdict(list)
        for at, row_id in enumerate(ids):
            self._loose[values.loose(row_id)].append(at)

    def __call__(self, text: str) -> int | None:
        alike = self._loose[values.loose(text)]
        unguarded = self._exact.get(text.removeprefix("'"), alike[0] if len(alike) == 1 else None)
        return self._exact.get(text, unguarded)


def _same_row(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether most cells are as handed out, allowing for a spreadsheet's rounding and formats."""

    def alike(sent: str, returned: str) -> bool:
        try:
            a, b = (float(text.replace(",", ".")) for text in (sent, returned))
        except ValueError:
            # A spreadsheet rewrites dates and money as it pleases.
            rewritable = all(any(map(str.isdigit, text)) for text in (sent, returned))
            return rewritable or values.loose(sent) == values.loose(returned)
        return abs(a - b) <= 0.005 * max(abs(a), abs(b), 1)

    compared = [alike(sent, returned) for sent, returned in pairs if sent and returned]
    return sum(compared) >= 0.75 * len(compared) - 0.5
