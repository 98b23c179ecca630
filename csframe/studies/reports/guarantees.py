"""The section of `evaluate`'s page on guaranteed rates, and the warning of one that is broken."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from csframe.studies.diagnostics.guarantees import GuaranteeCheck
from csframe.studies.evidence import Evidence
from csframe.studies.reports.page import Grid, Section
from csframe.studies.reports.words import Money, counted, percent, quoted, sentences, with_interval

_OUTCOMES = {
    "held": "held",
    "within chance": "was exceeded, but within chance",
    "broken": "was broken",
}


def verdict(checks: Sequence[GuaranteeCheck]) -> str:
    """The sentence for the first screen."""
    held = sum(one.verdict == "held" for one in checks)
    if len(checks) == 1:
        return f"The guarantee {_OUTCOMES.get(checks[0].verdict, 'has no rows here')}."
    return f"Of the {len(checks)} guarantees, {held} held." if checks else ""


def broken(checks: Sequence[GuaranteeCheck]) -> Iterator[str]:
    """A warning for each rate that is over its limit beyond chance."""
    for one in checks:
        if one.verdict == "broken":
            yield (
                f"the guarantee that {one.guarantee.description} is broken here, at"
                f" {percent(one.rate.estimate)}. These rows may be unlike the training rows; fit"
                " again on newer ones"
            )


def section(evidence: Evidence, money: Money) -> Section | None:
    if not (checks := evidence.guarantees):
        return None
    lines = [
        (
            *(_name(one), percent(one.guarantee.limit), _rate(one), one.rows, one.verdict),
            with_interval(one.extra_cost.estimate, one.extra_cost.low, one.extra_cost.high),
        )
        for one in checks
    ]
    header = ("rate", "limit", "here", "rows", "verdict", money.heading("extra cost"))
    return Section(
        "Did the guarantees hold?" if len(checks) > 1 else "Did the guarantee hold?",
        " ".join(_answer(one, money) for one in checks),
        grids=[Grid(header, lines)],
        note=sentences(
            f"At a confidence of {percent(checks[0].guarantee.confidence)}, each true rate is"
            " within its limit on rows like the training rows. The extra cost is over the same"
            " model without that guarantee.",
            "These decisions were fitted into the capacity as one batch, which was not certified."
            if evidence.unlimited is not None
            else "",
            "" if evidence.everyone.complete else "Only the rows with a known outcome are counted.",
        ),
    )


def with_surcharges(thresholds: Section, checks: Sequence[GuaranteeCheck], money: Money) -> Section:
    """The section on thresholds, which says how the guarantees have moved them."""
    moved = [
        f"To keep its guarantee, {quoted(_name(one))} counts as costing"
        f" {money(one.guarantee.surcharge)} more."
        for one in checks
        if one.guarantee.surcharge
    ]
    return replace(thresholds, answer=sentences(thresholds.answer, *moved))


def _answer(check: GuaranteeCheck, money: Money) -> str:
    promise, extra = f"The guarantee that {check.guarantee.description}", check.extra_cost
    if not check.rows:
        return f"{promise} cannot be checked, since there are no such rows here."
    cost = f"It adds {money(extra.estimate)} to the cost of a decision."
    if extra.estimate <= 0:
        cost = "It added nothing to the cost of these rows."
    return (
        f"{promise} {_OUTCOMES[check.verdict]}: the rate was {percent(check.rate.estimate)} of"
        f" {counted(check.rows, 'row')}. {cost}"
    )


def _name(check: GuaranteeCheck) -> str:
    own = check.guarantee
    return "wrong class" if own.limits_errors else f"{own.actual} \u2192 {own.action}"


def _rate(check: GuaranteeCheck) -> str:
    rate = check.rate
    spread = f"({percent(rate.low)} to {percent(rate.high)})"
    return f"{percent(rate.estimate)}\n{spread}" if check.rows else ""
