"""A Series is read by position, so one whose index is in another order gets a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest
from applicants import COSTS, applicants, plain_lender
from support import quick

import csframe

X, labels = applicants(200, 1)
X = X.set_axis(np.arange(200) * 3)
y = pd.Series(labels, X.index)
numbers = pd.Series(1.0 + np.arange(200) % 10, X.index)


def fresh():
    return quick("bayes", "logistic", cost_matrix=COSTS)


CALLS = {
    "fit": ("y", lambda order: fresh().fit(X, order(y))),
    "weights": ("sample_weight", lambda order: fresh().fit(X, y, sample_weight=order(numbers))),
    "groups": ("groups", lambda order: fresh().fit(X, y, groups=order(numbers))),
    "score": ("y", lambda order: plain_lender().score(X, order(y))),
    "learner": ("y", lambda order: csframe.build("active-csl").fit(X, order(y))),
    "by": ("by", lambda order: csframe.evaluate(plain_lender(), X, y, by=order(numbers))),
    "against": (
        "the rival 'today'",
        lambda order: csframe.evaluate(plain_lender(), X, y, against={"today": order(y)}),
    ),
    "monitor": ("y", lambda order: csframe.monitor(plain_lender(), X, X, order(y))),
    "compare": ("y", lambda order: csframe.compare(X, order(y), {"own": fresh()}, cv=2)),
}


def told_of(call, order):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(order)
    told = [str(one.message) for one in caught if "another order" in str(one.message)]
    return [message.partition(" has the same index")[0] for message in told]


@pytest.mark.parametrize(("name", "call"), CALLS.values(), ids=CALLS)
def test_a_series_in_another_order_is_named(name, call):
    assert told_of(call, pd.Series.sort_values) == [name]


@pytest.mark.parametrize("index", [X.index, range(200), [0] * 200], ids=["same", "new", "repeated"])
def test_an_index_that_says_nothing_against_the_order_gets_no_warning(index):
    assert told_of(CALLS["fit"][1], lambda series: series.set_axis(index)) == []
