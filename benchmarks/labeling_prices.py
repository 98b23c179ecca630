"""Rows with unequal prices: what each rule's model costs for the same money."""

from dataclasses import replace

import numpy as np
from datasets import geometric_mean, table_head, table_row
from labeling_cases import Case, at_random, over_seeds

SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "sonar", "vehicle", "segment"]
BUDGETS, BATCH = (10, 20, 40, 60, 90, 120), 5
RULES = {"random": "random", "cheapest": "cheapest first", "margin": "margin per price"}


def with_lognormal_prices(case):
    """Prices that have nothing to do with the rows, as the length of a document may not."""
    prices = np.random.default_rng(case.seed).lognormal(size=len(case.y))
    return replace(case, prices=prices / prices.mean())


PRICES = {"bell-shaped": Case.with_boundary_prices, "log-normal": with_lognormal_prices}


def rule_loss(case, rule):
    learner, losses = case.learner(rule=rule, horizon=np.inf), []
    for learner.budget in BUDGETS:
        while query := learner.query(max(BATCH, int(learner.history_[-1]["labeled"]) // 8)):
            learner.teach(query.rows, case.y[query.rows])
        losses.append(case.loss(learner.predict_proba(case.X_test)))
    return np.mean(losses)


def forest_loss(case):
    """A random forest on random labels, as many as each budget pays for."""
    (forest, (pool, test)), given = case.forest(), np.flatnonzero(~np.isnan(case.start))
    order = at_random(case.seed)(given, np.flatnonzero(np.isnan(case.start)), None)
    bought = (np.append(given, order[case.prices[order].cumsum() <= own]) for own in BUDGETS)
    fitted = (forest.fit(pool[rows], case.y[rows]) for rows in bought)
    return np.mean([case.loss(model.predict_proba(test)) for model in fitted])


def losses(folder, name, seed, prices):
    case = PRICES[prices](Case.table(folder, name, seed))
    return [forest_loss(case), *(rule_loss(case, rule) for rule in (*RULES, "value"))]


def table(options):
    for prices in PRICES:
        table_head(f"{prices} prices", "`value`'s loss", "forest, random", *RULES.values())
        ratios = []
        for name in SETS:
            *others, ours = np.mean(over_seeds(options, losses, name, prices=prices), axis=0)
            ratios.append(ours / np.array(others))
            table_row(name, f"{ours:.3f}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
        means = map(geometric_mean, np.transpose(ratios))
        table_row("geometric mean", "", *(f"{mean:.3f}" for mean in means))
