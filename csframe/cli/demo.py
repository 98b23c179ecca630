"""`csframe demo`: cost-sensitive classification and active learning, each on a small data set."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

import csframe
from csframe.cli import serving


def demo(
    label: Annotated[
        bool, typer.Option("--label", help="Open the labeling page on a small text project.")
    ] = False,
) -> None:
    """Show what csframe saves, on data that scikit-learn ships.

    \b
    Example:
      csframe demo
      csframe demo --label
    """
    if label:
        serving.demo()
        return
    for paragraph in chain(_decisions(), _labels()):
        print(paragraph, end="\n\n", flush=True)


def _decisions() -> Iterator[str]:
    """The paragraphs of the first part, each as soon as its figures are computed."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    X = X.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
    yield (
        f"1. Decide at the lowest cost\n\n{len(y):,} handwritten digits on cheques, scanned badly"
        " (4 x 4 pixels). Reading a digit\ntoo high overpays, and costs 10 for each step. Reading"
        " it too low costs 1 to put right."
    )
    costs = [
        [10 * (read - true) if read >= true else 1 for read in range(10)] for true in range(10)
    ]
    result = csframe.compare(
        X, y, ["ovo", "csovo"], cost_matrix=costs, cv=3, tune=False, random_state=0
    )
    cost = {row["method"]: row["mean_cost"] for row in result.rows}
    plain, by_cost = cost["ovo"], cost["csovo"]
    yield (
        f"   no costs (ovo)    {plain:.3f} a digit, on digits that it had not seen\n"
        f"   CSOVO             {by_cost:.3f}, which saves {1 - by_cost / plain:.0%}"
    )


def _labels() -> Iterator[str]:
    """The paragraphs of the second part."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    budget, horizon = 600, 2_000
    yield (
        f"2. Buy only the labels worth their price\n\n{len(data.target)} breast tumours, of which 6"
        " are diagnosed. Another diagnosis costs 10, a missed cancer\n50 and a false alarm 10. The"
        f" model will be used {horizon:,} times."
    )
    result = csframe.simulate(
        data.data,
        data.target_names[data.target],
        ["value"],
        cost_matrix={"malignant": {"benign": 50}, "benign": {"malignant": 10}},
        labeling_cost=10,
        budget=budget,
        horizon=horizon,
        n_repeats=10,
        batch_size=3,
        random_state=0,
    )
    loss = {row["rule"]: row["final_loss"] for row in result.rows}
    at_random, chosen = loss["random"], loss["value"]
    yield (
        f"   random labels     {at_random:.3f} a decision, after spending {budget}"
        " (mean of 10 runs)\n"
        f"   ACTIVE-CSL        {chosen:.3f}, which saves {1 - chosen / at_random:.0%},"
        f" or {(at_random - chosen) * horizon:,.0f} in all"
    )
