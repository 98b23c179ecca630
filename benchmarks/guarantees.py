"""Guaranteed rates beside MAPIE: python benchmarks/guarantees.py [--draws 200] [--only NAME]

Each draw is a new training set with 1,000 frauds among 4,000 rows. Its rates are then measured on
one large test set. Both libraries use logistic regression, so only the certification differs.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from datasets import table_head, table_row
from mapie.risk_control import BinaryClassificationController
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import csframe

CONFIDENCE = 0.95
FIRST_SEED = 2_000  # the share of rows to hold out was chosen on lower ones
COSTS = {"fraud": {"fraud": 0, "ok": 3, "review": 0.9}, "ok": {"fraud": 2, "ok": 0, "review": 0.9}}
BINARY = {actual: {name: row[name] for name in COSTS} for actual, row in COSTS.items()}
FREE, CHECK = ["a", "b", "c"], {"check": {"price": 0.1, "columns": ["check"]}}
MISSES = {"fraud": {"ok": 0.05}}
CASES = {
    "misses": ("bayes", {"cost_matrix": BINARY, "max_rate": MISSES}),
    "rare-misses": ("bayes", {"cost_matrix": BINARY, "max_rate": {"fraud": {"ok": 0.01}}}),
    "errors": ("bayes", {"cost_matrix": COSTS, "max_error": 0.04}),
    "both": ("bayes", {"cost_matrix": COSTS, "max_rate": MISSES, "max_error": 0.04}),
    "cascade": ("cascade", {"cost_matrix": BINARY, "max_rate": MISSES, "sources": CHECK}),
}
PEER_PROCEDURES = "fixed_sequence", "bonferroni_holm"
PEER_THRESHOLDS = np.geomspace(1e-3, 0.99, 200)  # finer near 0 than its default, which helps it


def draw(n_rows, seed):
    """A quarter of the rows are frauds. Their wider spread makes logistic regression a poor fit."""
    rng, fraud = np.random.default_rng(seed), np.arange(n_rows) % 4 == 0
    cells = rng.normal(np.outer(fraud, [2, 1, 0, 2]), 1 + 0.3 * fraud[:, None])
    return pd.DataFrame(cells, columns=[*FREE, "check"]), np.where(fraud, "fraud", "ok")


def ours(method, settings, X, y, seed, test):
    """The decisions on the test rows, and what was spent on each."""
    quick = {"backend": "logistic", "tune": False, "cv": 3, "random_state": seed}
    if method == "bayes":
        quick |= {"cv": None, "estimator_params": {"cv": 3}}
    model = csframe.build(method, confidence=CONFIDENCE, **quick, **settings)
    if method == "bayes":
        return model.fit(X[FREE], y).predict(test[FREE]), 0.0
    decided = model.fit(X, y).predict(test[FREE])
    asked = decided == "ask check"
    decided[asked] = model.predict(test[asked])
    return decided, CHECK["check"]["price"] * asked.mean()


def mapie(procedure, limit, X, y, seed, test):
    """Half of the rows train, and the rest certify a recall. It then maximises the precision."""
    X, held, y, truth = train_test_split(X[FREE], y == "fraud", test_size=0.5, random_state=seed)
    controller = BinaryClassificationController(
        LogisticRegression().fit(X, y).predict_proba,
        risk="recall",
        target_level=1 - limit,
        confidence_level=CONFIDENCE,
        list_predict_params=PEER_THRESHOLDS,
        fwer_method=procedure,
    )
    with warnings.catch_warnings(action="ignore"):  # of the refusals, which are counted
        controller.calibrate(held, truth.astype(int))
    if controller.best_predict_param is None:
        raise csframe.InputError("no threshold could be certified")
    return np.where(controller.predict(test[FREE]), "fraud", "ok"), 0.0


def shares_used(settings, decided, truth):
    """Each true rate over its limit."""
    used = []
    if "max_rate" in settings:
        missed = np.mean(decided[truth == "fraud"] == "ok")
        used.append(missed / settings["max_rate"]["fraud"]["ok"])
    if "max_error" in settings:
        used.append(np.mean((decided != truth)[decided != "review"]) / settings["max_error"])
    return used


def measure(name, draws=200, test_rows=60_000):
    """Print a line for csframe and for each peer. Return csframe's share held and share used."""
    (method, settings), (test, truth) = CASES[name], draw(test_rows, 10**6)
    deciders = {"csframe": (ours, method, settings)}
    if method == "bayes" and "max_error" not in settings:
        limit = settings["max_rate"]["fraud"]["ok"]
        deciders |= {f"MAPIE, {one}": (mapie, one, limit) for one in PEER_PROCEDURES}
    results = {}
    for library, (decide, *terms) in deciders.items():
        used, costs = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + draws):
            try:
                decided, spent = decide(*terms, *draw(4_000, seed), seed, test)
            except csframe.InputError:
                continue
            used.append(shares_used(settings, decided, truth))
            cells = ((truth == k) & (decided == a) for k in COSTS for a in COSTS[k])
            prices = (price for row in COSTS.values() for price in row.values())
            costs.append(spent + sum(c.mean() * p for c, p in zip(cells, prices, strict=True)))
        cells = ["", "", ""]
        if used:
            results[library] = held, share = np.mean(np.max(used, 1) <= 1), np.mean(used, 0)
            cells = f"{held:.1%}", ", ".join(f"{s:.2f}" for s in share), f"{np.mean(costs):.3f}"
        table_row(name, library, draws - len(used), *cells)
    return results["csframe"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    table_head("case", "library", "refused", "held", "share of the limit used", "mean cost")
    for case in arguments.only:
        measure(case, arguments.draws)
