"""The tables of active learning: python benchmarks/labeling.py TABLE FOLDER

TABLE is text, tables, stopping, paper or scale.
"""

import argparse
import math
from collections import Counter

import labeling_scale
import labeling_stops
import labeling_text
import numpy as np
import pandas as pd
from datasets import geometric_mean, table_head, table_row
from labeling_cases import Case, at_random, by_margin, over_seeds
from sklearn.ensemble import RandomForestClassifier

from csframe.metrics import cost_difference

SETS = [
    *("breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "sonar", "vehicle", "segment"),
    *("vowel", "satimage", "dna"),
]
FRESH_SETS = ["liver", "letter", "usps", "hpc-jobs", "bank-marketing"]
PAPER_SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "liver", "sonar"]
COUNTS, BATCH = (10, 20, 40, 60, 90, 120), 5


def table_losses(folder, name, seed):
    case = Case.table(folder, name, seed)
    both = pd.get_dummies(pd.concat([case.X, case.X_test])).to_numpy(float)
    features, forest = np.split(both, [len(case.y)]), RandomForestClassifier(50, random_state=seed)
    return [
        np.mean(case.peer_losses(COUNTS, BATCH, forest, features, at_random(seed))),
        np.mean(case.peer_losses(COUNTS, BATCH, forest, features, by_margin(seed))),
        np.mean(case.losses(COUNTS, BATCH)),
    ]


def tables(options):
    table_head("set", "baseline's loss", "forest with margin", "csframe", "csframe over margin")
    ratios = {}
    for names, title in ((SETS, "these nine"), (FRESH_SETS, "all")):
        for name in names:
            baseline, margin, ours = np.mean(over_seeds(options, table_losses, name), axis=0)
            ratios[name] = margin / baseline, ours / baseline, ours / margin
            table_row(name, f"{baseline:.3f}", *(f"{ratio:.2f}" for ratio in ratios[name]))
        means = map(geometric_mean, np.transpose(list(ratios.values())))
        table_row(f"geometric mean of {title}", "", *(f"{mean:.3f}" for mean in means))


def verdicts(case):
    """BDELTACOST's verdict on each of the paper's comparisons, after spending 40."""

    def labels(rule, estimator):
        learner = case.learner(
            rule=rule,
            budget=40,
            horizon=None if rule == "retrain" else math.inf,
            **trees(estimator),
        )
        learner.run(case.y.__getitem__)
        return learner.labels_

    def trees(estimator):
        return {"estimator": estimator, "estimator_params": {"n_estimators": 25, "smoothing": 1.0}}

    def decisions(bought, estimator):
        return case.learner(bought, **trees(estimator)).predict(case.X_test).astype(int)

    bought = labels("retrain", "bagged-pet")
    retrain = decisions(bought, "bagged-pet")
    random = decisions(labels("random", "bagged-pet"), "bagged-pet")
    pairs = {
        "retrain against random": (retrain, random),
        # Both estimators have the same probabilities, and so would buy the same labels.
        "confidence against averaged": (decisions(bought, "confidence"), retrain),
        "forest against bagged PETs": (
            decisions(labels("retrain", "random-forest"), "random-forest"),
            retrain,
        ),
    }
    return {
        name: (
            cost_difference(case.y_test, a, b, cost_matrix=case.costs),
            case.costs[case.y_test, b].mean(),
        )
        for name, (a, b) in pairs.items()
    }


def paper_verdicts(folder, name, seed):
    return verdicts(Case.table(folder, name, seed, bell=True, pool=120, tested=None))


def paper(options):
    for name in PAPER_SETS:
        runs = over_seeds(options, paper_verdicts, name)
        if name == PAPER_SETS[0]:
            table_head("set", *runs[0])
        cells = []
        for comparison in runs[0]:
            gaps, bases = zip(*(run[comparison] for run in runs), strict=True)
            tally = Counter(
                "win" if gap.high < 0 else "loss" if gap.low > 0 else "tie" for gap in gaps
            )
            ratio = 1 + sum(gap.estimate for gap in gaps) / sum(bases)
            cells.append(f"{ratio:.2f} ({tally['win']}-{tally['tie']}-{tally['loss']})")
        table_row(name, *cells)


if __name__ == "__main__":
    by_name = {
        "text": labeling_text.table,
        "tables": tables,
        "stopping": labeling_stops.tables,
        "paper": paper,
        "scale": labeling_scale.table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=by_name)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=6, help="for sets that are not text")
    parser.add_argument("--text-seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--pool", type=int, default=100_000, help="the texts in `scale`")
    arguments = parser.parse_args()
    by_name[arguments.table](arguments)
