"""What a set of decisions cost and saved: the part that `evaluate` and `compare` both report."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.studies.reports.page import Grid, Highlight, Plot, Section
from csframe.studies.reports.words import figure, money, percent, quoted, series, span

if TYPE_CHECKING:
    from csframe.studies.decided import DecidedRows

MOST_LINES = 10
_MOST_DRAWN = 5  # classes or actions in a confusion matrix that a phone can show


def without_a_model(rows: "DecidedRows") -> str:
    """The baseline in words."""
    used = np.argsort(rows.blind, kind="stable")[-np.count_nonzero(rows.blind) :]
    *few, most = (quoted(rows.actions[at]) for at in used)
    if not few:
        return f"always deciding {most}"
    shares = [
        f"{name} for a random {percent(rows.blind[at])}"
        for name, at in zip(few, used, strict=False)
    ]
    return f"deciding {series([*shares, f'{most} for the rest'])}"


def saving_verdict(rows: "DecidedRows") -> str:
    saving = rows.saving
    baseline = f"{without_a_model(rows)}, the best choice without a model"
    if saving.low == saving.high == 0:
        return f"That is the same as {baseline}."
    if saving.low > 0:
        return f"That is {money(saving.estimate)} less than {baseline}."
    if saving.high < 0:
        return f"That is {money(-saving.estimate)} more than {baseline}."
    return (
        f"That is within chance of {baseline}: on these {rows.n_rows:,} rows, the saving on a"
        f" decision could be anything from {span(saving.low, saving.high)}."
    )


def highlights(rows: "DecidedRows") -> list[Highlight]:
    """A saving that could be chance is shown as its interval, never as one figure."""
    cost, saving = rows.cost, rows.saving
    first = Highlight(span(saving.low, saving.high), "saved on a decision", "within chance")
    if saving.low > 0 or saving.high < 0:
        low, high = sorted([abs(saving.low), abs(saving.high)])
        label = f"{'saved' if saving.low > 0 else 'lost'} on a decision"
        first = Highlight(money(abs(saving.estimate)), label, f"95% interval {span(low, high)}")
    return [
        first,
        Highlight(money(cost.estimate), "with the model", span(cost.low, cost.high)),
        Highlight(money(cost.estimate + saving.estimate), "without a model"),
    ]


def where_it_falls(title: str, rows: "DecidedRows", draw: Callable[[], Any]) -> Section:
    """With many classes a table alone, since it shows each name whole."""
    spent, counts = rows.money, rows.counts
    classes, actions = rows.classes.tolist(), rows.actions.tolist()
    cells = sorted(map(tuple, np.argwhere(spent)), key=lambda cell: -abs(spent[cell]))
    if not cells:
        return Section(title, "No decision cost anything.")
    lines = [
        (classes[k], actions[a], round(counts[k, a]), float(spent[k, a]))
        for k, a in cells[:MOST_LINES]
    ]
    actual, action, count, total = lines[0]
    return Section(
        title,
        f"The largest {'cost' if total > 0 else 'profit'}, {figure(abs(total))}, is from deciding"
        f" {quoted(action)} for {count:,} {'row' if count == 1 else 'rows'} of {quoted(actual)}.",
        [Plot("Total cost by class and decision", draw)] * (max(spent.shape) <= _MOST_DRAWN),
        [Grid(("actual", "decision", "rows", "total cost"), lines, bar=3, names=2)],
        f"These are the largest {MOST_LINES} of {len(cells):,}." * (len(cells) > MOST_LINES),
    )
