"""Sentences and curves that explain a project's status, shared by the terminal and the pages."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from csframe.active.ledger import Labeler, Ledger
from csframe.projects.accounts import total
from csframe.projects.advice import Status
from csframe.projects.plan import AuditQuote
from csframe.studies.reports.words import Money, counted, figure, money, percent, quoted
from csframe.utils.errors import listing

NO_NAME = "(no name)"
FOUND_HEADER = ("class", "found", "probably left")

_MAX_CONFUSIONS = 3
_MIN_CONFUSION_SHARE = 0.05


class Curve(NamedTuple):
    """A learning curve: `y` against the spending `x`, with an optional interval."""

    title: str
    note: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    unit: str = ""


def cost(status: Status, money: Money) -> str:
    """State the audited cost of a decision, or how to get one."""
    measured, audit = status["cost"], status["audit"]
    if measured is None:
        by = " --labeler NAME" if status["trusted"] else ""
        return (
            f"There is no measured cost yet. {audit_needs(audit)} Get them with"
            f" `csframe label ask --audit -n 100{by}` or `csframe label run --audit{by}`."
        )
    return (
        f"A decision costs {money(measured['estimate'])} (95% interval"
        f" {money.span(measured['low'], measured['high'])}), measured on {audit['answered']:,}"
        " audit labels."
    )


def audit_needs(audit: dict[str, int]) -> str:
    """Say how many more labels the audit needs before it gives a cost."""
    if audit["answered"]:
        return f"The audit has {audit['answered']:,} labels, and needs {audit['needed']:,} more."
    return f"It takes an audit: at least {audit['needed']:,} labels on rows drawn at random."


def audit_quote(quote: AuditQuote, asked: int) -> str:
    """Say what an audit would cost, before any row is drawn. `asked` is the size requested."""
    low, high = money.exact(quote.lowest_price), money.exact(quote.highest_price)
    text = (
        f"It would cost {low}."
        if low == high
        else f"It would cost {low} to {high}, by who answers."
    )
    if quote.rows < asked:
        text = f"You asked for {asked:,}, and these are all the rows that are left to draw. {text}"
    if quote.highest_price > quote.funds:
        text += f" The budget has only {money.exact(quote.funds)} left, so it may not be finished."
    return f"{text} Rows are paid for as they are answered, and you can cancel the rest."


def overrun(ledger: Ledger, budget: float | None) -> str:
    """Warn if the rows that are out would take the spending past `budget`. Otherwise return ""."""
    committed = total([ledger.spent, ledger.reserved])
    if budget is None or not ledger.reserved or committed <= budget:
        return ""
    return (
        f"{money.exact(ledger.spent)} is spent, and {money.exact(ledger.reserved)} is reserved for"
        f" {counted(len(ledger.pending()), 'row')} handed out. With their answers the spending"
        f" would be {money.exact(committed)}, over the budget of {money.exact(budget)}."
    )


def confusions(status: Status, labeler: Labeler) -> str:
    """Name the mistakes that a labeler makes most often, or return "" if none are known."""
    report = status["labelers"].get(labeler)
    if not report or report["trusted"] or not report["confusion"]:
        return ""
    mistakes = [
        (rate * status["by_class"].get(true, 0), true, given, rate)
        for true, rates in report["confusion"].items()
        for given, rate in rates.items()
        if given != true and rate >= _MIN_CONFUSION_SHARE
    ]
    named = [
        f"{quoted(given)} for {share(rate)} of {quoted(true)}"
        for rows, true, given, rate in sorted(mistakes, reverse=True)[:_MAX_CONFUSIONS]
        if rows
    ]
    return f"Answers {'; '.join(named)}." if named else ""


def found(status: Status) -> list[tuple[str, int, str]]:
    """Return the lines of FOUND_HEADER's table. It is empty unless the pool is the horizon."""

    def left(interval: dict[str, float] | None) -> str:
        if interval is None:
            return "unknown until an audit"
        low, high = math.floor(interval["low"]), math.ceil(interval["high"])
        return f"{interval['estimate']:,.0f} (95% interval {low:,} to {high:,})"

    counts = status.get("found") or {}
    return [(name, own["found"], left(own["left"])) for name, own in counts.items()]


def plain_number(value: float) -> str:
    """Write a setting as it would be typed into a form, with every digit."""
    return "unlimited" if value == math.inf else money.exact(value)


def missing_classes(by_class: dict[str, int]) -> str:
    """Warn of classes that have no labeled row. Returns "" if there are none."""
    lacking = [name for name, count in by_class.items() if count == 0]
    if len(lacking) == len(by_class):
        return "No row is labeled yet, so the model gives every row the same decision."
    if lacking:
        return f"No row is labeled {listing(lacking)} yet, so the model cannot recognise one."
    return ""


def duration(seconds: float | None) -> str:
    """Write a time to two digits, in the largest unit that it has at least two of."""
    if seconds is None:
        return ""
    units = ("days", 86_400), ("h", 3600), ("min", 60)
    unit, size = next((one for one in units if seconds >= 2 * one[1]), ("s", 1))
    return f"{figure(float(f'{seconds / size:.2g}'))} {unit}"


def share(value: float | None) -> str:
    """Write a fraction as a whole percentage, or "" for None."""
    return "" if value is None else percent(round(value, 2))


def curves(history: Sequence[dict[str, Any]]) -> list[Curve]:
    """Return the curves of the audited cost and of the model's uncertainty.

    The uncertainty is given as a percentage of its peak, since as money it could be far out.
    """
    found, history = [], sorted(history, key=lambda step: step["spent"])
    if measured := [step for step in history if "cost" in step]:
        y, low, high = ([s["cost"][name] for s in measured] for name in ("estimate", "low", "high"))
        note = "As the audit measured it at each time, with its 95% interval."
        found.append(
            Curve("Cost of a decision", note, [s["spent"] for s in measured], y, low, high)
        )
    risks = [step["risk"] for step in history]
    if risks and (scale := max(risks) - (floor := min(0, *risks))) > 0:
        note = (
            "How unsure the model is, where 100% is the most so far. It swings on few labels, and"
            " is no measure of cost."
        )
        uncertainty = [100 * (risk - floor) / scale for risk in risks]
        found.append(
            Curve(
                "The model's uncertainty",
                note,
                [s["spent"] for s in history],
                uncertainty,
                unit="%",
            )
        )
    return found
