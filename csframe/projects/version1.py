"""Upgrade a project of format 1.

That format kept only each row's last state, with no labeler and no time, and its features as JSON.
"""

import json

import polars as pl

from csframe.active.ledger import Event, LabelEvent
from csframe.active.run import LabelingRun
from csframe.costs.matrix import CostMatrix
from csframe.projects import encoded
from csframe.projects.project import Timing
from csframe.projects.store import Store, default_settings
from csframe.utils.errors import InputError

_TABLES = ("settings", "rows", "answers", "history")
_EVENTS = {"pending": Event.ASKED, "labeled": Event.ANSWERED, "skipped": Event.SKIPPED}


def upgrade(store: Store) -> None:
    """Rewrite the file in the current format, inside a transaction."""
    try:
        _rewrite_tables(store)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{store.path} is damaged, and was left as it is ({error})") from None


def _rewrite_tables(store: Store) -> None:
    settings = store.settings()
    for table in _TABLES:
        store.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    store.create_tables()
    store.run("INSERT INTO rows SELECT position, id, cells, price FROM old_rows")
    store.run("INSERT INTO history SELECT *, NULL, NULL, NULL FROM old_history ORDER BY rowid")
    answers = store.run("SELECT * FROM old_answers ORDER BY position")
    store.log(
        (number, *LabelEvent(row, _EVENTS[status], label, money=money), *Timing(None))
        for number, (row, status, label, money) in enumerate(answers)
    )

    kinds, matrix = (
        settings["kinds"],
        CostMatrix(settings.pop("costs"), known=settings.pop("known")),
    )
    settings |= {"columns": list(kinds), "show": [], "prices": {}, "encoder": "ngrams"}
    settings |= default_settings()
    store.set(settings)
    rows = store.run("SELECT features, price FROM old_rows ORDER BY position")
    features, prices = zip(*rows, strict=True)
    options = encoded.learner_settings(settings, matrix, prices)
    options.columns = kinds
    encoded.save(store, LabelingRun.start(_frame(features, kinds), options).pool, matrix)
    for table in reversed(_TABLES):
        store.run(f"DROP TABLE old_{table}")


def _frame(features: tuple[str, ...], kinds: dict[str, str]) -> pl.DataFrame:
    """Rebuild the table of features with typed columns, so that no value is parsed again."""

    def column(name: str, values: tuple[str | float | None, ...]) -> pl.Series:
        if kinds[name] == "category":
            return pl.Series(name, values, pl.String).cast(pl.Categorical)
        numbers = pl.Series(name, values, pl.Float64)
        if kinds[name] == "date":  # seconds since 1970
            return (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return numbers

    columns = zip(*map(json.loads, features), strict=True)
    return pl.DataFrame([column(name, own) for name, own in zip(kinds, columns, strict=True)])
