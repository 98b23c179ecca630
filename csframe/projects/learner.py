"""The active learner of a project, which chooses rows and measures the cost."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from csframe.active import audit, query, status, table
from csframe.active.ledger import Labeler, LabelEvent, is_trusted
from csframe.active.query import Query
from csframe.active.run import LabelingRun, Step
from csframe.projects import accounts, encoded, exports, flags
from csframe.projects.plan import AuditQuote, Plan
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
        self._run: LabelingRun
        self._recorded: int | None = None

    def run(self) -> LabelingRun:
        """Return the labeling run, brought up to date with the file."""
        project = self.project
        if project.overdue():
            with suppress(ProjectUnavailable), project.writing():
                pass  # taking the write lock releases the expired leases
        project.refresh()
        while self._version != project.settings["pool"]:
            pool, matrix, self._version = encoded.load(project.store)
            project.refresh()
            settings = encoded.learner_settings(project.settings, matrix, pool.prices)
            self._run = LabelingRun.on(pool, settings)
        run, old = self._run, self._run.settings
        run.settings = encoded.learner_settings(
            project.settings, old.cost_matrix, old.labeling_cost
        )
        run.replay(project.ledger.entries[len(run.ledger.entries) :])
        return run

    def plan(self, size: int, labeler: Labeler) -> Plan:
        """Choose up to `size` rows for a labeler, without reserving them."""
        run = self.run()
        revision, seen = self.project.settings["revision"], len(run.ledger.entries)
        chosen = query.plan(run, size, labeler)
        if self._recorded != run.ledger.revision:
            self._add_step(run.learn())
        second = frozenset(map(int, chosen.second))
        return Plan(revision, seen, chosen.rows.tolist(), second, chosen.stop_reason)

    def ask(self, n: int, labeler: Labeler = None, *, auditing: bool = False) -> Query:
        """Choose and reserve up to `n` rows. Any that others take meanwhile are replaced."""
        project, handed = self.project, list[tuple[int, float, float]]()
        while True:
            run, wanted = self.run(), n - len(handed)
            revision, seen = project.settings["revision"], len(run.ledger.entries)
            drawn: list[LabelEvent] = []
            if auditing:
                drawn, chosen = audit.plan(run, wanted, labeler)
            else:
                chosen = query.plan(run, wanted, labeler)
            with project.writing():
                ledger, budget = project.ledger, project.settings["budget"]
                outdated = (project.settings["revision"], len(ledger.entries)) != (revision, seen)
                second = [row for row in chosen.second if not project.answered_since(row, seen)]
                project.record(drawn)
                project.record(
                    asked := ledger.ask(chosen.rows, chosen.prices, labeler, budget, second)
                )
            gains = dict(zip(chosen.rows.tolist(), chosen.gains.tolist(), strict=True))
            handed += [(entry.row, gains[entry.row], entry.money) for entry in asked]
            if not outdated or len(asked) == len(chosen):
                break
        if not handed:
            return Query(chosen.horizon, stop_reason=chosen.stop_reason or "budget")
        rows, gain, prices = map(np.array, zip(*handed, strict=True))
        return replace(chosen, rows=rows, gains=gain, prices=prices, stop_reason=None)

    def quote_audit(self, size: int) -> AuditQuote:
        """Price the rows that `start_audit` would draw now."""
        run = self.run()
        rows = [entry.row for entry in self._draw(run, size)]
        prices = [accounts.total(run.prices(name)[rows].tolist()) for name in self._auditors()]
        funds = accounts.budget_left(run.ledger, run.limits()[0])
        return AuditQuote(len(rows), min(prices), max(prices), max(funds, 0.0))

    def start_audit(self, size: int, drawn: int | None) -> None:
        """Draw `size` more rows for the audit.

        `drawn` is the audit's size as the caller last saw it. If it has grown since, as after a
        double click, nothing is drawn.
        """
        run = self.run()
        if drawn is not None and len(run.ledger.draws()) > drawn:
            return
        entries = self._draw(run, size)
        with self.project.writing():
            self.project.record(entries)

    def update_history(self, *, measure: bool = True) -> None:
        """Refit and add a step to the history, with the audited cost if `measure` is true."""
        run = self.run()
        measurable = measure and not audit.progress(run)["needed"]
        self._add_step(run.learn(), asdict(audit.estimate(run)) if measurable else None)

    def status(self) -> dict[str, Any]:
        """Return what `label status --json` prints: the run's status, with the accounts."""
        project, run = self.project, self.run()
        state = status.status(run, accounts.labeling_now(project))
        found = {name: own._asdict() for name, own in accounts.accounts(project).items()}
        unmeasured = {"accuracy": None, "confusion": None, "compared": 0}
        ledger, budget = project.ledger, project.settings["budget"]
        left = None if budget is None else accounts.budget_left(ledger, budget)
        return state | {
            "labelers": {
                name: unmeasured | state["labelers"].get(name, {}) | own
                for name, own in found.items()
                if name is not None and (own["answers"] or own["pending"] or own["spent"])
            },
            "unnamed": found.get(None),
            "prices": project.settings["prices"],
            "trusted": project.settings["trusted"],
            "reserved": ledger.reserved,
            "left": left,
            "pool_horizon": project.pool_horizon,
            "flags": [
                {
                    "id": project.cells(flag.row)[0],
                    "labeler": flag.labeler,
                    "kind": flag.kind,
                    "comment": flag.comment,
                }
                for flag in flags.unresolved(project)
            ],
            "history": self._history(),
        }

    def measured_status(self) -> dict[str, Any]:
        """Return the status, and save its audited cost in the history."""
        state = self.status()
        if state["cost"]:
            self._add_step(state, state["cost"])
        return state | {"history": self._history()}

    def export_labels(self, path: Path | None) -> None:
        exports.labels(self.project, self.run().labels(), path)

    def export_table(self, path: Path | None) -> None:
        exports.table(self.project, table.table(self.run()), path)

    def export_answers(self, path: Path | None) -> None:
        exports.answers(self.project, path)

    def export_model(self, path: Path) -> None:
        run = self.run()
        run.history = [
            Step(labeled=step["labeled"], spent=step["spent"], risk=step["risk"])
            for step in self._history()
        ]
        exports.model(self.project, run, path)

    def _auditors(self) -> list[Labeler]:
        """Return those who may answer an audit's rows: the trusted, or anyone if nobody is."""
        names, trusted = accounts.labeling_now(self.project), self.project.settings["trusted"]
        return [name for name in names if not trusted or is_trusted(name, trusted)] or [None]

    def _draw(self, run: LabelingRun, size: int) -> list[LabelEvent]:
        if not (entries := audit.draw(run, size, self._auditors()[0])):
            raise InputError("no row is left to draw for the audit")
        return entries

    def _add_step(self, step: Mapping[str, Any], cost: dict[str, float] | None = None) -> None:
        """Append a step to the history. One that equals the last step only adds its cost."""
        store, values = self.project.store, tuple(step[name] for name in _STEP_FIELDS)
        measured = tuple(cost[name] if cost else None for name in _COST_FIELDS)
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
        self._recorded = self._run.ledger.revision

    def _history(self) -> list[dict[str, Any]]:
        return [
            dict(zip(_STEP_FIELDS, line[:3], strict=True))
            | ({} if line[3] is None else {"cost": dict(zip(_COST_FIELDS, line[3:], strict=True))})
            for line in self.project.store.run("SELECT * FROM history ORDER BY rowid")
        ]
