"""Other libraries, behind one shape: a function of the training rows that gives a predictor."""

import os
import warnings

import numpy as np
from lightgbm import LGBMClassifier
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.model_selection import cross_val_predict

CORES = os.cpu_count()
warnings.filterwarnings("ignore", "X does not have valid feature names|The least populated class")


def all_pairs(X, y, costs, threads=1):
    """costsensitive's CSOVO over default LightGBM, with the cores split between pairs and trees."""
    from costsensitive import WeightedAllPairs

    booster = LGBMClassifier(n_jobs=threads, verbose=-1)
    model = WeightedAllPairs(booster, njobs=CORES // threads).fit(X, costs[y])
    for pair in model.classifiers:
        pair.set_params(n_jobs=CORES)  # it asks the pairs one after another
    return model.predict


def tempered_bayes(X, y, costs):
    """Default LightGBM, a temperature fitted out of fold, and the Bayes rule."""

    def booster():
        return LGBMClassifier(n_jobs=CORES, verbose=-1)

    logs = np.log(cross_val_predict(booster(), X, y, cv=3, method="predict_proba") + 1e-12)
    heat = minimize_scalar(
        lambda t: -log_softmax(logs / t, axis=1)[np.arange(len(y)), y].mean(), bounds=(0.1, 20)
    ).x
    model = booster().fit(X, y)
    return lambda X: (
        softmax(np.log(model.predict_proba(X) + 1e-12) / heat, axis=1) @ costs
    ).argmin(axis=1)


def vowpal_wabbit(X, y, costs, passes=10):
    """--csoaa with its defaults, on standardised features and costs of mean 1."""
    from vowpalwabbit import Workspace

    center, scale = X.mean(axis=0), X.std(axis=0) + 1e-12
    labels = [
        " ".join(f"{k + 1}:{c:.6g}" for k, c in enumerate(row)) for row in costs / costs[y].mean()
    ]

    def lines(X):
        return [
            "| " + " ".join(f"f{at}:{v:.5g}" for at, v in enumerate(x))
            for x in (X - center) / scale
        ]

    learner, rows, rng = Workspace(csoaa=len(costs), quiet=True), lines(X), np.random.default_rng(0)
    for _ in range(passes):
        for at in rng.permutation(len(y)):
            learner.learn(f"{labels[y[at]]} {rows[at]}")
    return lambda X: np.array([learner.predict(line) - 1 for line in lines(X)])


def cs_boost(X, y, matrices):
    """empulse's CSBoostClassifier, on (n, 2, 2) costs whose rows are the true class."""
    from empulse.models import CSBoostClassifier

    def cells(m):
        return {
            "tn_cost": m[:, 0, 0],
            "fp_cost": m[:, 0, 1],
            "fn_cost": m[:, 1, 0],
            "tp_cost": m[:, 1, 1],
        }

    return CSBoostClassifier().fit(X, y, **cells(matrices)).predict


def expected_error_query(X, y, costs, candidates):
    """One query of scikit-activeml's `retrain`, with a 50-tree forest; NaN in y is unlabeled."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import ValueOfInformationEER
    from sklearn.ensemble import RandomForestClassifier

    rule = ValueOfInformationEER(
        costs, consider_unlabeled=False, consider_labeled=True, candidate_to_labeled=False
    )
    forest = SklearnClassifier(RandomForestClassifier(50, random_state=0), classes=[0, 1])
    return rule.query(X, y, forest, candidates=candidates)
