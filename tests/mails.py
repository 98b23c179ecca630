"""Made-up mails with the answers of a cheap and an expensive LLM, and a cascade over them."""

from functools import cache

import numpy as np
import pandas as pd
from support import quick

import csframe

COSTS = {"spam": {"spam": 0, "ham": 5, "person": 1}, "ham": {"spam": 8, "ham": 0, "person": 1}}
CELLS = np.asarray(csframe.CostMatrix(COSTS))
SOURCES = {
    "large": {"price": 0.3, "columns": ["large"]},
    "small": {"price": 0.05, "columns": ["small", "confidence"]},
}
FREE = ["links", "size"]


def mails(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    spam, confidence = rng.random(n_rows) < 0.4, rng.uniform(0.6, 1, n_rows)

    def answer(accuracy):
        return np.where(spam == (rng.random(n_rows) < accuracy), "spam", "ham")

    free = {"links": rng.normal(2.0 * spam), "size": rng.uniform(0.2, 3, n_rows)}
    bought = {"small": answer(confidence), "confidence": confidence, "large": answer(0.95)}
    return pd.DataFrame(free | bought), answer(1)


X, y = mails(1200)
NEW, TRUTH = mails(2000, seed=1)


def fitted(X=X, y=y, fit=None, backend="logistic", **settings):
    settings = {"cost_matrix": COSTS, "sources": SOURCES, "cv": 2} | settings
    return quick("cascade", backend, **settings).fit(X, y, **fit or {})


@cache
def usual_cascade():
    return fitted()


@cache
def promised_cascade():
    return fitted(*mails(3000), max_rate={"spam": {"ham": 0.02}})
