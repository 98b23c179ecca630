"""`csframe label run`: label one row at a time at the terminal."""

import math
import sys

from csframe.active.ledger import Labeler
from csframe.cli import console
from csframe.cli.console import say
from csframe.data.columns.spelling import clean, match
from csframe.projects.accounts import budget_left, total
from csframe.projects.advice import stop_message
from csframe.projects.learner import ProjectLearner
from csframe.projects.project import Answer, Project
from csframe.studies.reports.words import figure, money
from csframe.utils.errors import listing, unknown, visible

_COMMANDS = ("skip", "undo", "quit")


def interview(project: Project, labeler: Labeler, auditing: bool) -> None:
    """Ask for labels until the user quits, or no label is worth its price.

    Each answer is saved before it is acknowledged.
    """
    learner, answered = ProjectLearner(project), list[int]()
    row: int | None = None
    say(f"Type a class ({listing(project.classes)}), or :skip, :undo or :quit.")
    try:
        while True:
            if row is None:
                query = learner.ask(1, labeler, auditing=auditing)
                if not query:
                    say(stop_message(query.stop_reason, query.horizon, project.pool_horizon))
                    break
                row, gain = int(query.rows[0]), float(query.gains[0])
            _present(project, row, gain, query.horizon)
            label, command = _answer(project)
            if command == "quit":
                break
            if command != "undo":
                counts = project.record_answers([Answer(row, label, labeler)])
                say("Skipped." if label is None else f"Saved: {label}")
                if not counts["unchanged"]:
                    answered.append(row)
                row = None
                learner.update_history(measure=False)
            elif answered:
                with project.writing():
                    project.release([row], labeler)
                    row, gain = answered.pop(), math.nan
                    project.record(project.ledger.undo(row, labeler, project.price(row, labeler)))
                say("Undone.")
            else:
                say("There is nothing to undo.")
    finally:
        if row is not None:
            with project.writing():
                project.release([row], labeler)
    learner.update_history()


def _present(project: Project, row: int, gain: float, horizon: float) -> None:
    """Print a row with its price, its expected gain and the budget left."""
    say("")
    console.show(zip(project.header, project.cells(row), strict=True), err=True)
    ledger, budget = project.ledger, project.settings["budget"]
    price = hold.money if (hold := ledger.holder(row)) else 0.0
    worth = f"{figure(gain * horizon)} over {horizon:,.0f} decisions"
    if not math.isfinite(gain * horizon):
        worth = "not estimated" if math.isnan(gain) else f"{figure(gain)} a decision"
    left = (
        "no limit" if budget is None else money.exact(total([budget_left(ledger, budget), price]))
    )
    say(f"Price {money.exact(price)}. Expected gain: {worth}. Budget left: {left}.")


def _answer(project: Project) -> tuple[str | None, str | None]:
    """Read a class or a command, as (class, None) or (None, command).

    A class named like a command wins, so a command may also be written with a colon.
    """
    while True:
        print(visible(f"{project.settings['target']}> "), end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            return None, "quit"
        text = clean(line)
        if (label := match(text, project.classes)) is not None:
            return label, None
        for command in _COMMANDS:
            if text.lower().removeprefix(":") in (command, command[0]):
                return None, command
        say(unknown("class", text, project.classes, "Classes") + ". Or :skip, :undo, :quit.")
