"""Each labeler's work and pay, and who is labeling now. It all comes from the event log."""

from collections.abc import Iterable
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from csframe.active.ledger import Event, Labeler, Ledger
from csframe.projects import links
from csframe.projects.project import Project


class Account(NamedTuple):
    """One labeler's totals. They hold `pending` rows, whose price in all is `reserved`.

    `price` is None where each row's own price applies. `seconds` is an answer's median time.
    """

    answers: int
    spent: float
    pending: int
    reserved: float
    price: float | None
    seconds: float | None
    trusted: bool


def accounts(project: Project) -> dict[Labeler, Account]:
    """Return an account for every name, and last one under None if any work has no name.

    The accounts add up to the project's spending and to its reserved money.
    """
    found: dict[Labeler, Account] = {name: account(project, name) for name in project.names()}
    unnamed = account(project, None)
    if unnamed.answers or unnamed.pending or unnamed.spent:
        found[None] = unnamed
    return found


def account(project: Project, labeler: Labeler) -> Account:
    ledger, answers = project.ledger, project.first_answers(labeler)
    holds = [hold for row in ledger.pending(labeler) if (hold := ledger.holder(row))]
    times = [s for index in answers.values() if (s := project.timings[index].seconds) is not None]
    return Account(
        answers=len(answers),
        spent=ledger.paid_to(labeler),
        pending=len(holds),
        reserved=total(hold.money for hold in holds),
        price=project.settings["prices"].get(labeler),
        seconds=median(times) if times else None,
        trusted=labeler is None or labeler in project.settings["trusted"],
    )


def answers_since(project: Project, labeler: Labeler, start: float) -> int:
    """Count the rows that a labeler first answered at or after the time `start`."""
    count = 0
    for index in reversed(project.first_answers(labeler).values()):
        if (project.timings[index].time or 0) < start:
            break
        count += 1
    return count


def labeling_now(project: Project) -> list[Labeler]:
    """Return the labelers from whom more labels could be bought. Advice is given for each.

    That leaves out those who were removed, and a column of answers that has no price. None stands
    for labeling without a name, at each row's price.
    """
    settings = project.settings
    only_columns = (
        settings["answer_columns"].keys() - settings["prices"] - {*links.invited(project)}
    )
    gone = {*settings["removed"], *only_columns}
    names: list[Labeler] = [name for name in project.names() if name not in gone]
    unnamed = (project.ledger.entries[index] for index in project.labeler_events(None))
    if not names or any(entry.event == Event.ASKED for entry in unnamed):
        names.append(None)
    return names


def budget_left(ledger: Ledger, budget: float) -> float:
    """Return the budget less what is spent and reserved. It is negative after an overrun."""
    return total([budget, -ledger.spent, -ledger.reserved])


def total(amounts: Iterable[float]) -> float:
    """Add money as it is written in decimals, so that 0.1 and 0.2 make 0.3."""
    return float(sum(Decimal(str(amount)) for amount in amounts))
