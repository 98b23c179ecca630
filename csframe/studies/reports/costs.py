"""What a set of decisions cost and saved: the part that `evaluate` and `compare` both report."""

from functools import partial

import numpy as np

from csframe.metrics.interval import Interval
from csframe.studies.decided import DecidedRows, verdict_of
from csframe.studies.reports import plots
from csframe.studies.reports.page import MAX_LINES, Grid, Highlight, Plot, Section
from csframe.studies.reports.words import (
    Money,
    counted,
    first_of,
    percent,
    quoted,
    sentences,
    series,
)

_MAX_DRAWN_CLASSES = 5  # or actions, in a confusion matrix that a phone can show


def without_a_model(rows: DecidedRows) -> str:
    """The constant baseline in words, such as: always deciding "refuse"."""
    shares = rows.constant_shares
    *limited, main = np.argsort(shares, kind="stable")[-np.count_nonzero(shares) :]
    if not limited:
        return f"always deciding {quoted(rows.actions[main])}"
    parts = [f"{quoted(rows.actions[at])} for a random {percent(shares[at])}" for at in limited]
    return f"deciding {series([*parts, f'{quoted(rows.actions[main])} for the rest'])}"


def compared(saving: Interval, other: str, n_rows: int, money: Money, subject: str) -> str:
    """The sentence that sets a cost beside an `other` one, given what it saves over that."""
    if saving.low == saving.high == 0:
        return f"{subject} is the same as {other}."
    if saving.low > 0:
        return f"{subject} is {money(saving.estimate)} less than {other}."
    if saving.high < 0:
        return f"{subject} is {money(-saving.estimate)} more than {other}."
    return (
        f"{subject} is within chance of {other}: on these {counted(n_rows, 'row')}, the saving on a"
        f" decision could be anything from {money.span(saving.low, saving.high)}."
    )


def saving_verdict(rows: DecidedRows, money: Money, subject: str = "That") -> str:
    """The sentence that sets the cost beside the constant baseline's."""
    baseline = f"{without_a_model(rows)}, the best choice without a model"
    return compared(rows.saving, baseline, rows.n_rows, money, subject)


def saving_highlight(saving: Interval, scope: str, money: Money, scale: float = 1) -> Highlight:
    """A saving times `scale`. One that could be chance is shown as its interval."""
    estimate, low, high = (scale * value for value in (saving.estimate, saving.low, saving.high))
    if low > 0:
        return Highlight(money(estimate), f"saved {scope}", f"95% interval {money.span(low, high)}")
    if high < 0:
        interval = money.span(-high, -low)
        return Highlight(money(-estimate), f"lost {scope}", f"95% interval {interval}")
    return Highlight(money.span(low, high), f"saved {scope}", "within chance")


def total_saving(saving: Interval, scale: float, money: Money) -> str:
    """A saving times `scale`, as the end of a sentence: "it saves 500 (95% interval ...)"."""
    estimate, low, high = (scale * value for value in (saving.estimate, saving.low, saving.high))
    return {
        "saves": f"it saves {money(estimate)} (95% interval {money.span(low, high)})",
        "loses": f"it loses {money(-estimate)} (95% interval {money.span(-high, -low)})",
        "within chance": f"the saving is within chance, from {money.span(low, high)}"
        if low < high
        else "it saves nothing",
    }[verdict_of(saving)]


def highlights(rows: DecidedRows, money: Money) -> list[Highlight]:
    """The saving, the model's cost and the constant baseline's."""
    cost = rows.cost
    return [
        saving_highlight(rows.saving, "on a decision", money),
        Highlight(money(cost.estimate), "with the model", money.span(cost.low, cost.high)),
        Highlight(money(cost.estimate + rows.saving.estimate), "without a model"),
    ]


def where_it_falls(title: str, rows: DecidedRows, money: Money) -> Section:
    """The costliest cells of the confusion matrix, and the matrix itself if it is small."""
    spent, counts = rows.money, rows.counts
    classes, actions = rows.classes.tolist(), rows.actions.tolist()
    cells = sorted(map(tuple, np.argwhere(spent)), key=lambda cell: -abs(spent[cell]))
    if not cells:
        return Section(title, "No decision cost anything.")
    lines = [
        (classes[k], actions[a], round(counts[k, a]), float(spent[k, a]))
        for k, a in cells[:MAX_LINES]
    ]
    actual, action, count, total = lines[0]
    answer = (
        f"The largest {'cost' if total > 0 else 'profit'}, {money.total(abs(total))}, is from"
        f" deciding {quoted(action)} for {counted(count, 'row')} of {quoted(actual)}."
    )
    if np.ptp(rows.weights):
        answer = sentences(answer, "The costs are weighted, and the counts of rows are not.")
    note = first_of(len(lines), len(cells), "largest")
    if note and spent.min() >= 0:
        share = sum(line[3] for line in lines) / spent.sum()
        note = sentences(note, f"They make up {percent(share)} of the cost.")
    header = ("actual", "decision", "rows", money.heading("total cost"))
    drawn = max(len(classes), len(np.unique(rows.decisions))) <= _MAX_DRAWN_CLASSES
    chart = Plot("Total cost by class and decision", partial(plots.confusion, rows, money))
    return Section(
        title, answer, [chart] if drawn else [], [Grid(header, lines, bar=3, names=2)], note
    )


def by_class(rows: DecidedRows, money: Money) -> Section | None:
    """The cost of each true class, where the classes are too many for a confusion matrix."""
    spent, counts = rows.money.sum(axis=1), rows.counts.sum(axis=1)
    if len(rows.classes) <= _MAX_DRAWN_CLASSES or not spent.any():
        return None
    classes, actions = rows.classes.tolist(), rows.actions.tolist()
    wrong, lost = rows.counts * rows.mistakes, np.where(rows.mistakes, rows.money, -np.inf)
    present = [k for k in rows.class_order if counts[k]]
    ranking = sorted(present, key=lambda k: -spent[k])
    shown = present if len(present) <= MAX_LINES else ranking[:MAX_LINES]
    lines = [
        (
            *(classes[k], actions[lost[k].argmax()] if wrong[k].any() else None),
            *(round(counts[k]), percent(wrong[k].sum() / counts[k]), float(spent[k])),
        )
        for k in shown
    ]
    top, header = ranking[0], ("actual", "costliest wrong decision", "rows", "decided wrongly")
    return Section(
        "Which classes cost the most?",
        f"On these rows {quoted(classes[top])} does, with {money.total(spent[top])} of the total"
        f" of {money.total(spent.sum())}.",
        grids=[Grid((*header, money.heading("total cost")), lines, bar=4, names=2)],
        note=first_of(len(shown), len(present), "costliest"),
    )
