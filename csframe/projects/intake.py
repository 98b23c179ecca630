"""What goes into a project's pool: its data, more data, and other costs."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from csframe.active.buyer import Buyer
from csframe.active.ledger import Entry, Event
from csframe.core.jit import Floats
from csframe.costs.matrix import CostMatrix
from csframe.data.columns.spelling import folded
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.io.files.training import TrainingFile
from csframe.projects import encoded
from csframe.projects.planner import Planner
from csframe.projects.project import Project
from csframe.projects.store import Store
from csframe.utils.errors import InputError, amount, listing, unknown


def create(
    path: Path,
    data: TrainingFile,
    *,
    id_column: str | None = None,
    price: str | float = 1.0,
    show: Sequence[str] = (),
    encoder: str = "ngrams",
    budget: float | None = None,
    horizon: float | None = None,
    seed: int = 0,
) -> dict[str, str]:
    """Start a project on a copy of the data, and give its columns' kinds.

    `price` is a number or a column's name, and the columns in `show` are for people only.
    """
    file, matrix = data.file, data.matrix
    if matrix.outcomes:
        raise InputError(
            f"an unlabeled row has no outcome, and the costs use {listing(matrix.outcomes)};"
            " if that is there when the decision is made, name it with --known"
        )
    id_column = id_column and file.find(id_column, "--id")
    shown = [own for own in dict.fromkeys(file.find(n, "--show") for n in show) if own != id_column]
    if data.target in shown:
        raise InputError(f"--show cannot name the target column, {data.target!r}")
    if id_column is None and "row" in map(folded, [*data.X.keys, *shown]):
        raise InputError(
            "a column is called 'row', as the project's ids are; name it with --id or --drop"
        )
    priced = file.find(price, "--price") if isinstance(price, str) else amount("--price", price)
    settings: dict[str, Any] = {
        "target": data.target,
        "id": id_column,
        "columns": [*data.X.keys, *shown],
        "show": shown,
        "encoder": encoder,
        "price": priced,
        "prices": {},
        "budget": budget,
        "horizon": horizon,
        "seed": seed,
    }

    ids = _ids(settings, file, data.rows, [])
    prices = _prices(settings, file, data.rows, data.y)
    options = encoded.learner_settings(settings, matrix, prices)
    options.columns, options.verbose = data.columns, True
    pool = Buyer.start(data.X, options).campaign.pool
    with Store.creating(path) as store:
        project = Project(store)
        with project.writing():
            encoded.save(store, pool, matrix)
            project.change(**settings)
            _append(project, ids, _cells(settings, file, data.rows), prices, data.y)
        Planner(project).record()
    return pool.schema.kinds


def add(project: Project, file: DataFile) -> int:
    """Grow the pool, and count the new rows. Their labels, if they have any, are free."""
    planner, settings = Planner(project), project.settings
    features = {name: file.find(name, "a column is missing") for name in settings["kinds"]}
    buyer, rows = planner.buyer(), file.read()
    version, y = project.settings["pool"], np.full(len(rows), None)
    if target := file.lookup(settings["target"]):
        y = rows.labels(target, project.classes, partial=True)
    ids, cells = _ids(settings, file, rows, project.ids()), _cells(settings, file, rows)
    prices = _prices(settings, file, rows, y)
    buyer.add(rows.table(features), prices)
    with project.writing():
        _replace_pool(project, buyer, version)
        _append(project, ids, cells, prices, y)
    planner.record()
    return len(rows)


def set_costs(project: Project, matrix: CostMatrix) -> None:
    """Go on under other costs, which may add classes."""
    planner = Planner(project)
    buyer = planner.buyer()
    version, pool = project.settings["pool"], buyer.campaign.pool
    numbers = {name: at.start for name, column, at in pool.schema.inputs if column.kind == "number"}
    for name in matrix.columns:
        if name not in numbers:
            problem = unknown("column", name, numbers, "The project's columns of numbers are")
            raise InputError(f"the costs use an {problem}")
    amounts = {name: pool.data.narrow.X[:, numbers[name]] for name in matrix.columns}
    with project.writing():
        buyer.replay(project.ledger.entries[len(buyer.ledger.entries) :])
        buyer.set_costs(CostMatrix(matrix, known=matrix.columns), amounts or None)
        _replace_pool(project, buyer, version)
    planner.record()


def _replace_pool(project: Project, buyer: Buyer, version: int) -> None:
    if project.settings["pool"] != version:
        raise InputError("another command changed the rows or the costs meanwhile; run this again")
    encoded.save(project.store, buyer.campaign.pool, buyer.settings.cost_matrix)


def _append(project: Project, ids: list[str], cells: list[str], prices: Floats, y: Any) -> None:
    first = project.store.one("SELECT count(*) FROM rows")
    positions = range(first, first + len(ids))
    lines = zip(positions, ids, cells, prices.tolist(), strict=True)
    project.store.run_each("INSERT INTO rows VALUES (?, ?, ?, ?)", lines)
    given = zip(positions, y, strict=True)
    project.book(Entry(row, Event.ANSWERED, label) for row, label in given if label is not None)


def _ids(settings: dict[str, Any], file: DataFile, rows: Rows, old: Collection[str]) -> list[str]:
    if settings["id"] is None:
        return [str(len(old) + row) for row in range(len(rows))]
    column = file.find(settings["id"], "the id")
    ids, seen = rows.texts(column).to_list(), set(old)
    for row, row_id in enumerate(ids):
        if not row_id or row_id in seen:
            problem = f"the id {row_id!r} is {'taken already' if row_id else 'empty'}"
            raise rows.fault(row, column, problem)
        seen.add(row_id)
    return ids


def _cells(settings: dict[str, Any], file: DataFile, rows: Rows) -> list[str]:
    """Each row as it was written, in JSON."""
    columns = (file.find(name, "a column is missing") for name in settings["columns"])
    texts = zip(*(rows.texts(own).to_list() for own in columns), strict=True)
    return [json.dumps(row, ensure_ascii=False) for row in texts]


def _prices(settings: dict[str, Any], file: DataFile, rows: Rows, y: Any) -> Floats:
    if not isinstance(settings["price"], str):
        return np.full(len(rows), settings["price"], float)
    column = file.find(settings["price"], "the price")
    prices = rows.amounts(column, gaps=True)
    for row in np.flatnonzero(np.isnan(prices)).tolist():
        if y[row] is None:
            raise rows.fault(row, column, "the price is missing")
    return np.nan_to_num(prices)
