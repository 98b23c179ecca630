"""The first screen of `evaluate`'s page, and its section on the saving."""

import numpy as np

from csframe.decisions.priors import shares_of
from csframe.studies.evidence import Evidence
from csframe.studies.reports import asking, costs, guarantees, rivals
from csframe.studies.reports.page import MAX_LINES, Grid, Highlight, Plot, Section
from csframe.studies.reports.words import Money, counted, percent, quoted, sentences, series


def verdict(evidence: Evidence, money: Money) -> str:
    """The page's opening sentences: the cost, beside each rival's and the constant baseline's.

    With rivals, the baseline is left out if the model clearly beats it, or some outcomes are
    unknown.
    """
    rows, complete = evidence.decided, evidence.everyone.complete
    cost = f"decision costs {money(rows.cost.estimate)} on average."
    with_baseline = not evidence.rivals or (complete and not rows.saving.low > 0)
    subject = "The model's cost" if evidence.rivals else "That"
    return sentences(
        f"A {cost}" if complete else f"Where the outcome is known, a {cost}",
        *(rivals.verdict(rival, evidence, money) for rival in evidence.rivals),
        costs.saving_verdict(rows, money, subject) if with_baseline else "",
        _kept_to_the_limit(evidence),
        asking.verdict(evidence.asking, money),
        guarantees.verdict(evidence.guarantees),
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
        if volume and complete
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


def _kept_to_the_limit(evidence: Evidence) -> str:
    if not (over := _overruns(evidence)):
        return ""
    limits = series(f"{quoted(action)} held to {percent(limit)}" for action, _, limit in over)
    return f"This is with {limits} of the rows, as predict holds it when given that capacity."


def _without_the_limit(evidence: Evidence, money: Money) -> str:
    """What the decisions that broke the capacity would have seemed to cost."""
    rows, over = evidence.decided, _overruns(evidence)
    if (alone := evidence.run.unlimited) is None or not over:
        return ""
    shares = series(f"{quoted(action)} to {percent(share)}" for action, share, _ in over)
    cost = rows.mean(alone.with_purchases(rows.paid(alone.actions)))
    return (
        f"Deciding each row alone, the model would give {shares} of the rows, which is over the"
        f" limit, and a decision would cost {money(cost)}."
    )


def _overruns(evidence: Evidence) -> list[tuple[object, float, float]]:
    """Each action that the surcharges alone let exceed its limit, with its share and that limit."""
    rows = evidence.decided
    if evidence.unlimited is None or rows.capacity is None:
        return []
    shares = shares_of(evidence.unlimited, evidence.everyone.weights, len(rows.actions))
    lines = zip(rows.actions.tolist(), shares, rows.capacity.share, strict=True)
    return [(action, share, limit) for action, share, limit in lines if share > limit]
