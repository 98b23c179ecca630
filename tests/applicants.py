"""Generated loan applicants and a model of them, for the tests of the studies."""

from functools import cache

import numpy as np
import pandas as pd
from support import quick

from csframe.studies.reports.words import Money

COSTS = {"good": {"bad": 1}, "bad": {"good": 4}}
REVIEW = {
    "good": {"approve": 0, "refuse": 2, "review": 0.4},
    "bad": {"approve": 8, "refuse": 0, "review": 0.4},
}


def applicants(count, seed, slope=2.0, shift=-1.0):
    """Rows whose true probabilities are a logistic model's."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 3)), columns=["noise", "strong", "weak"])
    risk = slope * X["strong"] + 0.8 * X["weak"] + shift + rng.logistic(size=count)
    return X, np.where(risk > 0, "bad", "good")


def lender(method="bayes", costs=COSTS, **settings):
    return quick(method, "logistic", cost_matrix=costs, **settings).fit(*applicants(3000, 0))


@cache
def plain_lender():
    """One fitted model that many tests share, and must not change."""
    return lender()


def paid(y, decisions, costs=COSTS):
    """Each row's cost, looked up one by one."""
    pairs = zip(y, decisions, strict=True)
    return np.array([costs[actual].get(action, 0) for actual, action in pairs], float)


def page_of(result, currency=None):
    return result._page(None, Money(currency))


def section(result, words, currency=None):
    """The one section of the result's page whose title has those words."""
    [found] = [one for one in page_of(result, currency).sections if words in one.title]
    return found


def said(amount):
    """An amount as a sentence gives it, to three digits."""
    rounded = float(f"{amount:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 1000 else f"{rounded:g}"
