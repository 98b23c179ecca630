"""Sentences and curves that explain a project's status, shared by the terminal and the pages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from csframe.studies.reports.words import figure, money, percent, span
from csframe.utils.errors import listing

_REMEDIES = {
    "not-worth-it": " If the model will make more decisions than that, say so with"
    " `csframe label set --horizon`.",
    "budget": " Raise it with `csframe label set --budget`, or take pending rows back with"
    " `csframe label release`.",
}


class Curve(NamedTuple):
    """A learning curve: `y` against the spending `x`, with an optional interval."""

    title: str
    note: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    unit: str = ""


def stop_message(reason: str | None, horizon: float) -> str:
    """Say whether to go on labeling, and which command would change a stop."""
    return _verdict(reason, horizon) + remedy(reason)


def remedy(reason: str | None) -> str:
    """Say which command would lift this reason to stop, if any would."""
    return _REMEDIES.get(reason or "", "")


def advice(status: dict[str, Any]) -> str:
    """Say whether to go on labeling, and roughly how far."""
    verdict, forecast = _verdict(status["stop_reason"], status["horizon"]), status["forecast"]
    if status["stop_reason"] or not forecast or not forecast["labels"]:
        return verdict
    return (
        f"{verdict} Roughly {money(float(forecast['labels']))} more look worth buying. They"
        f" would cost {money(forecast['price'])}, and by the model's own forecast save about"
        f" {money(forecast['saving'])} in mistakes."
    )


def cost(status: dict[str, Any]) -> str:
    """State the audited cost of a decision, or how to get one."""
    measured, audit = status["cost"], status["audit"]
    if measured is None:
        return (
            f"There is no measured cost yet. {audit_needs(audit)} Get them with"
            " `csframe label ask --audit -n 100` or `csframe label run --audit`."
        )
    return (
        f"A decision costs {money(measured['estimate'])} (95% interval"
        f" {span(measured['low'], measured['high'])}), measured on {audit['answered']:,} audit"
        " labels."
    )


def audit_needs(audit: dict[str, int]) -> str:
    """Say how many more labels the audit needs before it gives a cost."""
    if audit["answered"]:
        return f"The audit has {audit['answered']:,} labels, and needs {audit['needed']:,} more."
    return f"It takes an audit: at least {audit['needed']:,} labels on rows drawn at random."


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


def _verdict(reason: str | None, horizon: float) -> str:
    assumed = f"a horizon of {horizon:,.0f} decisions"
    return {
        None: f"More labels are worth their price, for {assumed}.",
        "not-worth-it": f"More labels are not worth their price, for {assumed}.",
        "budget": f"The budget is spent or reserved (assuming {assumed}).",
        "exhausted": f"Every row is labeled, skipped or handed out (assuming {assumed}).",
    }[reason]
