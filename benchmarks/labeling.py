"""The tables of active learning: python benchmarks/labeling.py TABLE --data FOLDER

With --small in place of the data, a table runs on a few generated rows, only to show that it works.
"""

import argparse
import math
from collections import Counter

import labeling_prices
import labeling_scale
import labeling_screening
import labeling_stops
import labeling_text
import numpy as np
from datasets import geometric_mean, table_head, table_row
from labeling_cases import Case, at_random, by_margin, over_seeds

from csframe.metrics import cost_difference

SETS = [
    *("breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "sonar", "vehicle", "segment"),
    *("vowel", "satimage", "dna"),
]
FRESH_SETS = ["liver", "letter", "usps", "hpc-jobs", "bank-marketing"]
PAPER_SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "liver", "sonar"]
OVERLAPPING_SETS = [
    *("bank-marketing", "churn-tv", "german-credit", "hpc-jobs", "liver", "horse-colic")
]
COUNTS, BATCH = (10, 20, 40, 60, 90, 120), 5
OVERLAP_COUNTS = (40, 80, 160, 320, 640)


def beside_forests(case, counts, batch):
    """The mean loss of a forest on random labels, of one with margin sampling, and of csframe."""
    choosers = at_random(case.seed), by_margin(case.seed)
    forests = [case.peer_losses(counts, batch, *case.forest(), choose) for choose in choosers]
    return np.mean([*forests, case.losses(counts, batch)], axis=1)


def table_losses(folder, name, seed):
    return beside_forests(Case.table(folder, name, seed), COUNTS, BATCH)


def overlap_losses(folder, name, seed):
    return beside_forests(Case.imbalanced(folder, name, seed), OVERLAP_COUNTS, None)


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


def overlap(options):
    table_head("set", "forest, random", "forest, margin", "csframe", "over the better forest")
    ratios = []
    for name in OVERLAPPING_SETS:
        *forests, ours = np.mean(over_seeds(options, overlap_losses, name), axis=0)
        ratios.append(ours / min(forests))
        table_row(name, *(f"{loss:.3f}" for loss in (*forests, ours)), f"{ratios[-1]:.2f}")
    table_row("geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}")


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
    return verdicts(Case.table(folder, name, seed, pool=120, tested=None).with_boundary_prices())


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


TABLES = {
    "text": labeling_text.table,
    "long-texts": labeling_text.long_texts,
    "tables": tables,
    "overlap": overlap,
    "screening": labeling_screening.table,
    "stopping": labeling_stops.tables,
    "rare": labeling_stops.rare,
    "prices": labeling_prices.table,
    "paper": paper,
    "scale": labeling_scale.table,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", dest="folder", help="the folder of the data sets")
    source.add_argument("--small", action="store_true", help="one seed, on a few generated rows")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--text-seeds", type=int, default=3, help="for banking77 and trec")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--groups", nargs="+", choices=labeling_stops.GROUPS, help="of `stopping`")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--pool", type=int, default=100_000, help="the texts in `scale`")
    options = parser.parse_args(arguments)
    if options.small:
        vars(options).update(seeds=1, text_seeds=1, jobs=1, pool=100)
    TABLES[options.table](options)


if __name__ == "__main__":
    main()
