"""The first screen of `evaluate`'s page, and its section on the saving."""

import numpy as np

from csframe.decisions.priors import shares_of
from csframe.studies.evidence import Evidence
from csframe.studies.reports import costs, rivals
from csframe.studies.reports.page import MAX_LINES, Grid, Highlight, Plot, Section
from csframe.studies.reports.words import Money, counted, percent, quoted, sentences, series


def verdict(evidence: Evidence, money: Money) -> str:
    """The cost, beside each rival's. The constant baseline is left out only if it is beaten."""
    rows, complete = evidence.decided, evidence.everyone.complete
    cost = f"decision costs {money(rows.cost.estimate)} on average."
    with_baseline = not evidence.rivals or (complete and not rows.saving.low > 0)
    return sentences(
        f"A {cost}" if complete else f"Where the outcome is known, a {cost}",
        *(rivals.verdict(rival, evidence, money) for rival in evidence.rivals),
        costs.saving_verdict(rows, money) if with_baseline else "",
    )


def highlights(evidence: Evidence, money: Money) -> list[Highlight]:
    """The saving over the first rival, or else the constant baseline, and the two costs."""
    rows, volume = evidence.decided, evidence.volume
    shown, scope = costs.highlights(rows, money), f"on {counted(volume or 0, 'decision')}"
    if not evidence.rivals:
        total = [costs.saving_highlight(rows.saving, scope, money, volume)] if volume else []
        return [*total, *shown]
    first = evidence.rivals[0]
    total = [rivals.highlight(first, scope, money, volume)] if volume else []
    saving = rivals.highlight(first, "on a decision", money)
    if not evidence.everyone.complete:
        return [*total, saving]
    theirs = first.decided.mean(first.decided.row_cost)
    return [*total, saving, shown[1], Highlight(money(theirs), f"with {quoted(first.name)}")]


def saving(evidence: Evidence, plot: Plot, money: Money) -> Section:
    """The total saving over the constant baseline, and how often each action is taken."""
    rows, volume, complete = evidence.decided, evidence.volume, evidence.everyone.complete
    these = f"these {counted(rows.n_rows, 'row')}{'' if complete else ' with a known outcome'}"
    answer = sentences(
        f"Beside {costs.without_a_model(rows)}, over {these}"
        f" {costs.total_saving(rows.saving, rows.n_rows, money)}.",
        f"{counted(volume, 'decision')} like them would cost"
        f" {money(volume * rows.cost.estimate)}, and"
        f" {costs.total_saving(rows.saving, volume, money)}."
        if volume
        else "",
        _without_the_limit(evidence, money),
    )
    counts, shares, spent = rows.counts.sum(axis=0), rows.action_shares, rows.money.sum(axis=0)
    lines = [
        (rows.actions.tolist()[at], round(counts[at]), percent(shares[at]), float(spent[at]))
        for at in rows.action_order
    ]
    header = ("decision", "rows", "share", money.heading("total cost"))
    return Section(
        "What does it save over having no model?",
        answer,
        [plot],
        [Grid(header, lines)] if len(lines) <= MAX_LINES else [],
        "Costs and shares are weighted, and rows are not." if np.ptp(rows.weights) else "",
    )


def _without_the_limit(evidence: Evidence, money: Money) -> str:
    """What the decisions that broke the capacity would have seemed to cost."""
    rows, unlimited, everyone = evidence.decided, evidence.unlimited, evidence.everyone
    if unlimited is None or rows.capacity is None:
        return ""
    shares = shares_of(unlimited, everyone.weights, len(rows.actions))
    over = [
        f"{quoted(rows.actions[at])} to {percent(shares[at])} of the rows"
        for at in np.flatnonzero(shares > rows.capacity.share)
    ]
    cost = rows.mean(rows.paid(everyone.of_labeled(unlimited)))
    return (
        f"These figures keep to the capacity. Deciding each row alone, the model would give"
        f" {series(over)}, which is over the limit, and a decision would cost {money(cost)}."
    )
