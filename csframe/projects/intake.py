"""Create a project from a data file, add rows to it, or change its costs."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Event, LabelEvent
from csframe.active.run import LabelingRun
from csframe.core.jit import Floats
from csframe.costs.matrix import CostMatrix
from csframe.data.columns.spelling import folded
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.io.files.training import TrainingFile
from csframe.projects import answer_columns, encoded, terms
from csframe.projects.learner import ProjectLearner
from csframe.projects.project import Project
from csframe.projects.store import ProjectSettings, Store, default_settings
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
    horizon: float | str | None = None,
    seed: int = 0,
    answers: Mapping[str, str | None] | None = None,
    trusted: Sequence[str] = (),
    guide: str = "",
    descriptions: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Create a project with a copy of the data, and return the kind of each feature column.

    `price` is a number or a column's name. The columns in `show` are shown to labelers, and are not
    features. `answers` maps each column of a labeler's answers to the column of their confidence.
    """
    file, matrix, answers = data.file, data.matrix, answers or {}
    if matrix.outcomes:
        raise InputError(
            f"an unlabeled row has no outcome, and the costs use {listing(matrix.outcomes)};"
            " if that is there when the decision is made, name it with --known"
        )
    id_column = id_column and file.find(id_column, "--id")
    shown = [own for own in dict.fromkeys(file.find(n, "--show") for n in show) if own != id_column]
    if data.target in shown:
        raise InputError(f"--show cannot name the target column, {data.target!r}")
    if data.target in answers:
        raise InputError(f"--answers cannot name the target column, {data.target!r}")
    if guesses := {*answers, *answers.values()}.intersection(shown):
        raise InputError(
            f"--show cannot name {listing(guesses)} of --answers: a check is only worth its price"
            " if the labeler has not seen the answer"
        )
    if id_column is None and "row" in map(folded, [*data.X.keys, *shown]):
        raise InputError(
            "a column is called 'row', as the project's ids are; name it with --id or --drop"
        )
    priced = file.find(price, "--price") if isinstance(price, str) else amount("--price", price)
    settings = default_settings() | {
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
        "answer_columns": answers,
        "guide": guide,
        "descriptions": {name: text for name, text in (descriptions or {}).items() if text},
    }

    ids = _ids(settings, file, data.rows, [])
    prices = _prices(settings, file, data.rows, data.y)
    given = _given(settings, file, data.rows, data.y, list(matrix.labels or ()))
    options = encoded.learner_settings(settings, matrix, prices)
    options.columns, options.verbose = data.columns, True
    pool = LabelingRun.start(data.X, options).pool
    with Store.creating(path) as store:
        project = Project(store)
        with project.writing():
            encoded.save(store, pool, matrix)
            project.change(**settings)
            _append(project, ids, _cells(settings, file, data.rows), prices, given)
            terms.set_trust(project, trusted, True)
        ProjectLearner(project).update_history()
    return pool.schema.kinds


def add(project: Project, file: DataFile) -> int:
    """Add a file's rows to the pool, and count them. Their labels and answers are free."""
    learner, settings = ProjectLearner(project), project.settings
    features = {name: file.find(name, "a column is missing") for name in settings["kinds"]}
    run, rows = learner.run(), file.read()
    version, y = project.settings["pool"], np.full(len(rows), None)
    if target := file.lookup(settings["target"]):
        y = rows.labels(target, project.classes, partial=True)
    ids, cells = _ids(settings, file, rows, project.ids()), _cells(settings, file, rows)
    prices = _prices(settings, file, rows, y)
    given = _given(settings, file, rows, y, project.classes)
    run.add(rows.table(features), prices)
    with project.writing():
        _replace_pool(project, run, version)
        _append(project, ids, cells, prices, given)
    learner.update_history()
    return len(rows)


def set_costs(project: Project, matrix: CostMatrix) -> None:
    """Replace the cost matrix. The new one may add classes."""
    learner = ProjectLearner(project)
    run = learner.run()
    version, pool = project.settings["pool"], run.pool
    numbers = {name: at.start for name, column, at in pool.schema.inputs if column.kind == "number"}
    for name in matrix.columns:
        if name not in numbers:
            problem = unknown("column", name, numbers, "The project's columns of numbers are")
            raise InputError(f"the costs use an {problem}")
    amounts = {name: pool.data.narrow.X[:, numbers[name]] for name in matrix.columns}
    with project.writing():
        run.replay(project.ledger.entries[len(run.ledger.entries) :])
        run.set_costs(CostMatrix(matrix, known=matrix.columns), amounts or None)
        _replace_pool(project, run, version)
    learner.update_history()


def _replace_pool(project: Project, run: LabelingRun, version: int) -> None:
    """Save the run's pool, unless another command has replaced that `version` of it."""
    if project.settings["pool"] != version:
        raise InputError("another command changed the rows or the costs meanwhile; run this again")
    encoded.save(project.store, run.pool, run.settings.cost_matrix)


def _append(
    project: Project, ids: list[str], cells: list[str], prices: Floats, given: list[LabelEvent]
) -> None:
    """Insert new rows, and record the answers that were `given` with them."""
    first = project.store.one("SELECT count(*) FROM rows")
    positions = range(first, first + len(ids))
    lines = zip(positions, ids, cells, prices.tolist(), strict=True)
    project.store.run_each("INSERT INTO rows VALUES (?, ?, ?, ?)", lines)
    project.record(entry._replace(row=first + entry.row) for entry in given)


def _given(
    settings: ProjectSettings,
    file: DataFile,
    rows: Rows,
    y: NDArray[np.object_],
    classes: Sequence[str],
) -> list[LabelEvent]:
    """Return a file's true labels `y` and its labelers' answers, as free events on its rows."""
    labels = [LabelEvent(row, Event.ANSWERED, own) for row, own in enumerate(y) if own is not None]
    return labels + answer_columns.events(file, rows, settings["answer_columns"], classes)


def _ids(settings: ProjectSettings, file: DataFile, rows: Rows, old: Collection[str]) -> list[str]:
    """Return the new rows' ids, checked to be filled in and unique."""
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


def _cells(settings: ProjectSettings, file: DataFile, rows: Rows) -> list[str]:
    """Return each row's cells as the file spelled them, as a JSON list."""
    columns = (file.find(name, "a column is missing") for name in settings["columns"])
    texts = zip(*(rows.texts(own).to_list() for own in columns), strict=True)
    return [json.dumps(row, ensure_ascii=False) for row in texts]


def _prices(
    settings: ProjectSettings, file: DataFile, rows: Rows, y: NDArray[np.object_]
) -> Floats:
    """Return the price of labeling each row. A row that has a label needs none."""
    if not isinstance(settings["price"], str):
        return np.full(len(rows), settings["price"], float)
    column = file.find(settings["price"], "the price")
    prices = rows.amounts(column, gaps=True)
    for row in np.flatnonzero(np.isnan(prices)).tolist():
        if y[row] is None:
            raise rows.fault(row, column, "the price is missing")
    return np.nan_to_num(prices)
