"""`csframe label run`: one row at a time, each answer on the disk before it is acknowledged."""

import math
import sys

from csframe.checks.errors import listing, unknown, visible
from csframe.cli.options import say, show
from csframe.files.sheet import clean
from csframe.files.values import match
from csframe.projects.project import Project
from csframe.reports.pages import stop_message
from csframe.studies.result import figure

_COMMANDS = ("skip", "undo", "quit")


def interview(project: Project) -> None:
    answered: list[int] = []
    row: int | None = None
    say(f"Type a class ({listing(project.classes)}), or :skip, :undo or :quit.")
    try:
        while True:
            if row is None:
                with project.asking(1) as query:
                    if not query:
                        say(stop_message(query.stop_reason, query.horizon))
                        return
                    row, price = int(query.rows[0]), float(query.prices[0])
                    gain = float(query.gains[0])
            _present(project, row, price, gain, query.horizon)
            label, command = _answer(project)
            if command == "quit":
                return
            if command != "undo":
                project.tell({row: (label, None)})
                say("Skipped." if label is None else f"Saved: {label}")
                answered.append(row)
                row = None
            elif answered:
                project.release([row])
                row, gain = answered.pop(), math.nan
                price = project.take_back(row)
                say("Undone.")
            else:
                say("There is nothing to undo.")
    finally:
        if row is not None:
            project.release([row])


def _present(project: Project, row: int, price: float, gain: float, horizon: float) -> None:
    say("")
    show(zip(project.header, project.shown(row), strict=True), err=True)
    budget = project.settings["budget"]
    committed = sum(answer.money for answer in project.answers().values()) - price
    worth = f"{figure(gain * horizon)} over {horizon:,.0f} decisions"
    if not math.isfinite(gain * horizon):
        worth = "not estimated" if math.isnan(gain) else f"{figure(gain)} a decision"
    left = "no limit" if budget is None else figure(float(budget - committed))
    say(f"Price {figure(price)}. Expected gain: {worth}. Budget left: {left}.")


def _answer(project: Project) -> tuple[str | None, str | None]:
    """A class or a command. A class wins a clash, so a command can also be written with a colon."""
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
