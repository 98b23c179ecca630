"""The active learner of a project, which chooses rows and measures the cost."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from csframe.active import audit, query, status
from csframe.active.ledger import Labeler, LabelEvent
from csframe.active.query import Query
from csframe.active.run import LabelingRun, Step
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
        self._run: LabelingRun
        self._recorded: int | None = None

    def run(self) -> LabelingRun:
        """Return the labeling run, brought up to date with the file."""
        project = self.project
        if project.overdue():
            with suppress(ProjectUnavailable), project.writing():
                pass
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

    def start_audit(self, size: int, drawn: int | None) -> None:
        """Draw `size` more rows for the audit.

        `drawn` is the audit's size as the caller last saw it. If it has grown since, as after a
        double click, nothing is drawn.
        """
        run = self.run()
        if drawn is not None and len(run.ledger.draws()) > drawn:
            return
        if not (entries := audit.draw(run, size, run.prices())):
            raise InputError("no unlabeled row is left to draw")
        with self.project.writing():
            self.project.record(entries)

    def update_history(self, *, measure: bool = True) -> None:
        """Refit and add a step to the history, with the audited cost if `measure` is true."""
        run = self.run()
        measurable = measure and not audit.progress(run)["needed"]
        self._add_step(run.learn(), asdict(audit.estimate(run)) if measurable else None)

    def status(self) -> dict[str, Any]:
        """Return what `label status --json` prints."""
        state = status.status(self.run())
        times = _answer_seconds(self.project)
        for name, work in state["labelers"].items():
            work["price"] = self.project.settings["prices"].get(name)
            work["seconds"] = median(times[name]) if times[name] else None
        return state | {"history": self._history()}

    def measured_status(self) -> dict[str, Any]:
        """Return the status, and save its audited cost in the history."""
        state = self.status()
        if state["cost"]:
            self._add_step(state, state["cost"])
        return state | {"history": self._history()}

    def export_labels(self, path: Path | None) -> None:
        exports.labels(self.project, self.run().labels(), path)

    def export_answers(self, path: Path | None) -> None:
        exports.answers(self.project, path)

    def export_model(self, path: Path) -> None:
        run = self.run()
        run.history = [
            Step(labeled=step["labeled"], spent=step["spent"], risk=step["risk"])
            for step in self._history()
        ]
        exports.model(self.project, run, path)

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


def _answer_seconds(project: Project) -> dict[Labeler, list[float]]:
    """Return the seconds that each labeler's answers took, where that is known."""
    times = defaultdict(list)
    for index in project.ledger.standing():
        if (seconds := project.timings[index].seconds) is not None:
            times[project.ledger.entries[index].labeler].append(seconds)
    return times
