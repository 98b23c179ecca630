"""The section of `evaluate`'s page on a cascade's purchases."""

from collections.abc import Sequence

from csframe.studies.diagnostics.asking import AskingCost
from csframe.studies.reports.costs import compared
from csframe.studies.reports.page import Grid, Section
from csframe.studies.reports.words import Money, percent, quoted, sentences, series, three_digits


def verdict(found: Sequence[AskingCost], money: Money) -> str:
    """The sentence for the first screen."""
    if not found:
        return ""
    return f"The cost includes {money(found[0].purchases)} a decision for the answers bought."


def section(found: Sequence[AskingCost], n_rows: int, money: Money) -> Section | None:
    if not found:
        return None
    own, *others = found
    asked = series(f"{quoted(name)} about {percent(share)}" for name, share in own.shares.items())
    lines = [
        (one.name, *map(three_digits, (one.purchases, one.mistakes, one.mean_cost)))
        for one in found
    ]
    return Section(
        "Do the purchases pay?",
        sentences(
            f"The cascade asks {asked} of the rows. A decision costs {money(own.purchases)} in"
            f" purchases and {money(own.mistakes)} in mistakes.",
            *(compared(one.saving, f"{one.name}ing", n_rows, money, "The sum") for one in others),
        ),
        grids=[Grid(("", *map(money.heading, ("purchases", "mistakes", "cost"))), lines, bar=3)],
        note=sentences(
            "Mistakes are all that the cost table charges, a flat fee such as a review's too.",
            "Always asking buys every source for every row, whatever its capacity."
            if len(others) > 1
            else "Always asking cannot be measured, since many of these rows lack an answer.",
            "Below, the totals by class and decision leave the purchases out, and the figures for"
            " other costs and capacities keep them as they are.",
        ),
    )
