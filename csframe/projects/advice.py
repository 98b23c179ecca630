"""Whether to go on labeling, and with whom, in the same words at the terminal and on the pages."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from csframe.studies.reports.words import (
    Money,
    counted,
    figure,
    quoted,
    sentences,
    series,
    three_digits,
)

Status = Mapping[str, Any]
"""What `ProjectLearner.status` returns."""

_REMEDIES = {
    "not-worth-it": "If the model will make more decisions than that, say so with"
    " `csframe label set --horizon`.",
    "budget": "Raise it with `csframe label set --budget`, or take pending rows back with"
    " `csframe label release`.",
}
_HEADLINES = {
    "not-worth-it": "No: stop here",
    "budget": "Out of budget",
    "exhausted": "No rows left",
}
_LABELER_STOPS = {
    "not-worth-it": "stop, since an answer would cost more than it saves",
    "budget": "the budget cannot pay for another answer",
    "exhausted": "no row is left to ask about",
}
_MAX_NAMES_IN_HEADLINE = 3


def headline(status: Status) -> str:
    """Answer "Go on labeling?" in a few words, with names if only some labelers should."""
    if status["stop_reason"]:
        return _HEADLINES[status["stop_reason"]]
    going = [_who(own) for own in status["advice"] if not own["stop_reason"]]
    if len(going) == len(status["advice"]):
        return "Yes"
    few = len(going) <= _MAX_NAMES_IN_HEADLINE
    return f"Only with {series(going) if few else counted(len(going), 'labeler')}"


def paragraphs(status: Status, currency: str | None = None) -> list[str]:
    """Return the overall verdict, and then advice for each labeler. Equal advice is given once."""
    money, advice = Money(currency), status["advice"]
    overall = verdict(status["stop_reason"], status["horizon"], status["pool_horizon"])
    if [own["labeler"] for own in advice] == [None]:
        return [sentences(overall, _outlook(advice[0], money))]
    if not status["stop_reason"] and any(own["stop_reason"] for own in advice):
        assumed = _assumption(status["horizon"], status["pool_horizon"])
        overall = f"More labels are worth their price only from some labelers, for {assumed}."
    groups = defaultdict(list)
    for own in sorted(advice, key=lambda own: bool(own["stop_reason"])):
        has_price = own["labeler"] in status["prices"]
        price = money.exact(own["price"]) if has_price else money(own["price"])
        action = _LABELER_STOPS.get(own["stop_reason"], "go on")
        groups[sentences(f"at {price} an answer: {action}.", _outlook(own, money))].append(
            _who(own)
        )
    return [overall, *(f"{series(names)}, {text}" for text, names in groups.items())]


def stop_message(reason: str | None, horizon: float, pool: bool) -> str:
    """Say why there are no rows to label, and which command would change that."""
    return sentences(verdict(reason, horizon, pool), remedy(reason, pool))


def remedy(reason: str | None, pool: bool) -> str:
    """Say which command would lift this reason to stop, if any would."""
    return "" if pool and reason == "not-worth-it" else _REMEDIES.get(reason or "", "")


def verdict(reason: str | None, horizon: float, pool: bool) -> str:
    """Say whether to go on. `pool` is true if the decisions are those of the pool's own rows."""
    assumed = _assumption(horizon, pool)
    return {
        None: f"More labels are worth their price, for {assumed}.",
        "not-worth-it": f"More labels are not worth their price, for {assumed}.",
        "budget": f"The budget is spent or reserved (assuming {assumed}).",
        "exhausted": f"Every row is labeled, skipped or handed out (assuming {assumed}).",
    }[reason]


def _assumption(horizon: float, pool: bool) -> str:
    if pool:
        return "the job of deciding the pool's own rows"
    if horizon == math.inf:
        return "a model that is used without end"
    return f"a horizon of {counted(horizon, 'decision')}"


def _outlook(own: Mapping[str, Any], money: Money) -> str:
    """Say why a labeler should stop, or else what to buy from them, and roughly how much of it."""
    if own["stop_reason"] == "not-worth-it":
        return _why_stop(own["evidence"], money)
    return sentences(_what_to_buy(own, money), "" if own["stop_reason"] else _rare(own["evidence"]))


def _why_stop(evidence: Mapping[str, Any] | None, money: Money) -> str:
    if evidence is None:
        return ""
    labels, saving, price = evidence["labels"], money(evidence["saving"]), money(evidence["price"])
    return sentences(
        f"The last {counted(labels, 'label')} saved about {money(evidence['saved'])} each."
        if labels
        else "",
        f"The best next one would save about {saving}, and cost {price}.",
        _rare(evidence),
    )


def _rare(evidence: Mapping[str, Any] | None) -> str:
    """Warn of a costly class that the model cannot know yet."""
    if not evidence or not evidence["rare"]:
        return ""
    [(name, count)] = evidence["rare"].items()
    seen = f"Only {counted(count, 'label')} so far" if count else "No label so far"
    return (
        f"{seen} {'are' if count > 1 else 'is'} {quoted(name)}, so this allows for more of them"
        " than the model expects."
    )


def _what_to_buy(own: Mapping[str, Any], money: Money) -> str:
    if own["buy"] and own.get("too_few_compared"):
        return "Too few of their answers have been compared with another's to judge them yet."
    if own["buy"] == "checks":
        return "The best buy is to check doubtful labels."
    forecast = own["forecast"]
    if own["stop_reason"] or not forecast or not forecast["labels"]:
        return ""
    count = three_digits(forecast["labels"])
    cost = money.exact(round(count * forecast["price"] / forecast["labels"], 10))
    return (
        f"Roughly {figure(count)} more look worth buying. They would cost {cost}, and by the"
        f" model's own forecast save about {money(forecast['saving'])} in mistakes."
    )


def _who(own: Mapping[str, Any]) -> str:
    return str(own["labeler"] or "labeling without a name")
