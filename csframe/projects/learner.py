"""The active learner of a project, which chooses rows and measures the cost."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from csframe.active import audit
from csframe.active.buyer import Buyer
from csframe.active.ledger import Entry, Labeler
from csframe.active.query import Query
from csframe.projects import encoded, exports
from csframe.projects.plan import Plan
from csframe.projects.project import Project
from csframe.projects.store import ProjectUnavailable
from csframe.utils.errors import InputError

_STEP_FIELDS = ("labeled", "spent", "risk")
_COST_FIELDS = ("estimate", "low", "high")


class ProjectLearner:
    """Keeps a labeling run in step with a project's file.

    Models are always fitted outside the write lock, so that labelers never wait for one. An
    instance must stay on one thread.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self._version: int | None = None
        self._buyer: Buyer
        self._recorded: int | None = None

    def buyer(self) -> Buyer:
        """The learner, as the file now stands."""
        project = self.project
        if project.overdue():
            with suppress(ProjectUnavailable), project.writing():
                pass
        project.refresh()
        while self._version != project.settings["pool"]:
            pool, matrix, self._version = encoded.load(project.store)
            project.refresh()
            settings = encoded.learner_settings(project.settings, matrix, pool.prices)
            self._buyer = Buyer.on(pool, settings)
        buyer, old = self._buyer, self._buyer.settings
        buyer.settings = encoded.learner_settings(
            project.settings, old.cost_matrix, old.labeling_cost
        )
        buyer.replay(project.ledger.entries[len(buyer.ledger.entries) :])
        return buyer

    def plan(self, size: int, labeler: Labeler) -> Plan:
        """Choose up to `size` rows for a labeler, without reserving them."""
        buyer = self.buyer()
        revision, seen = self.project.settings["revision"], len(buyer.ledger.entries)
        query = buyer.query(size, labeler)
        if self._recorded != buyer.ledger.revision:
            self._add_step(buyer.learn())
        second = frozenset(map(int, query.second))
        return Plan(revision, seen, query.rows.tolist(), second, query.stop_reason)

    def ask(self, n: int, labeler: Labeler = None, *, auditing: bool = False) -> Query:
        """Choose and reserve up to `n` rows. Any that others take meanwhile are replaced."""
        project, handed = self.project, list[tuple[int, float, float]]()
        while True:
            buyer, wanted = self.buyer(), n - len(handed)
            revision, seen = project.settings["revision"], len(buyer.ledger.entries)
            drawn: list[Entry] = []
            if auditing:
                drawn, query = buyer.audit(wanted, labeler)
            else:
                query = buyer.query(wanted, labeler)
            with project.writing():
                ledger, budget = project.ledger, project.settings["budget"]
                outdated = (project.settings["revision"], len(ledger.entries)) != (revision, seen)
                second = [row for row in query.second if not project.answered_since(row, seen)]
                project.record(drawn)
                project.record(
                    asked := ledger.ask(query.rows, query.prices, labeler, budget, second)
                )
            gains = dict(zip(query.rows.tolist(), query.gains.tolist(), strict=True))
            handed += [(entry.row, gains[entry.row], entry.money) for entry in asked]
            if not outdated or len(asked) == len(query):
                break
        if not handed:
            return Query(query.horizon, stop_reason=query.stop_reason or "budget")
        rows, gain, prices = map(np.array, zip(*handed, strict=True))
        return replace(query, rows=rows, gains=gain, prices=prices, stop_reason=None)

    def start_audit(self, size: int, drawn: int | None) -> None:
        """Draw `size` more rows for the audit.

        `drawn` is the audit's size as the caller last saw it. If it has grown since, as after a
        double click, nothing is drawn.
        """
        buyer = self.buyer()
        if drawn is not None and len(buyer.ledger.draws()) > drawn:
            return
        if not (entries := buyer.draw(size)):
            raise InputError("no unlabeled row is left to draw")
        with self.project.writing():
            self.project.record(entries)

    def update_history(self, *, measure: bool = True) -> None:
        """Refit and add a step to the history, with the audited cost if `measure` is true."""
        buyer = self.buyer()
        measurable = measure and not audit.progress(buyer.campaign)["needed"]
        self._add_step(buyer.learn(), asdict(buyer.estimate()) if measurable else None)

    def status(self) -> dict[str, Any]:
        """Return what `label status --json` prints."""
        status = self.buyer().status()
        times = _answer_seconds(self.project)
        for name, work in status["labelers"].items():
            work["price"] = self.project.settings["prices"].get(name)
            work["seconds"] = median(times[name]) if times[name] else None
        return status | {"history": self._history()}

    def measured_status(self) -> dict[str, Any]:
        """Return the status, and save its audited cost in the history."""
        status = self.status()
        if status["cost"]:
            self._add_step(status, status["cost"])
        return status | {"history": self._history()}

    def export_labels(self, path: Path | None) -> None:
        exports.labels(self.project, self.buyer().labels(), path)

    def export_answers(self, path: Path | None) -> None:
        exports.answers(self.project, path)

    def export_model(self, path: Path) -> None:
        buyer = self.buyer()
        buyer.campaign.history = [
            {name: step[name] for name in _STEP_FIELDS} for step in self._history()
        ]
        exports.model(self.project, buyer, path)

    def _add_step(self, step: dict[str, Any], cost: dict[str, float] | None = None) -> None:
        """Append a step to the history. One that equals the last step only adds its cost."""
        store, values = self.project.store, tuple(step[name] for name in _STEP_FIELDS)
        measured = tuple(cost and cost[name] for name in _COST_FIELDS)
        latest = "SELECT rowid, labeled, spent, risk FROM history ORDER BY rowid DESC LIMIT 1"
        with store.transaction():
            same = [number for number, *last in store.run(latest) if tuple(last) == values]
            if cost or not same:
                store.run(
                    "REPLACE INTO history (rowid, labeled, spent, risk, cost, low, high)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?)",
                    *(same or [None]),
                    *values,
                    *measured,
                )
        self._recorded = self._buyer.ledger.revision

    def _history(self) -> list[dict[str, Any]]:
        return [
            dict(zip(_STEP_FIELDS, line[:3], strict=True))
            | ({} if line[3] is None else {"cost": dict(zip(_COST_FIELDS, line[3:], strict=True))})
            for line in self.project.store.run("SELECT * FROM history ORDER BY rowid")
        ]


def _answer_seconds(project: Project) -> dict[Labeler, list[float]]:
    """Return the seconds that each labeler's answers took, where that is known."""
    times = defaultdict(list)
    for index in project.ledger.standing():
        if (seconds := project.timings[index].seconds) is not None:
            times[project.ledger.entries[index].labeler].append(seconds)
    return times
