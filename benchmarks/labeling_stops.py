"""Where `value` stops, beside the best stop in hindsight and that of stabilising predictions."""

import math
from argparse import Namespace

import numpy as np
from datasets import geometric_mean, table_head, table_row
from labeling_cases import TEXT_SETS, Case, over_seeds
from sklearn.metrics import cohen_kappa_score

SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "sonar", "vehicle", "segment"]
SKEWED = [
    (name, {"skew": skew, "thin": thin})
    for name in ("breast-cancer-wisconsin", "kr-vs-kp")
    for skew in (100, 1000)
    for thin in (False, True)
]
GROUPS = {
    "tables": ([(name, {}) for name in SETS], (50, 200, 1000)),
    "fresh tables": ([(name, {}) for name in ("liver", "dna", "hpc-jobs")], (50, 200, 1000)),
    "text": ([(name, {}) for name in TEXT_SETS], (200, 1000, 5000)),
    "skewed costs": (SKEWED, (50, 200, 1000)),
}
KAPPA, WINDOW = 0.99, 3
RARE_SEEDS, RARE_HORIZON = 20, 10_000  # a label costs 10, and there are 100,000 decisions


def curve(case, budget):
    """Before each query: labels bought, test loss, gain on offer, and kappa with the last model."""
    learner, steps, last = case.learner(horizon=math.inf, budget=budget), [], None
    watched = case.X[:500]
    while True:
        bought = int(learner.spent_)
        query = learner.query(max(1, bought // 6))
        decisions = learner.predict(watched)
        if last is None:
            kappa = 0.0
        else:
            kappa = 1.0 if np.array_equal(last, decisions) else cohen_kappa_score(last, decisions)
        offer = np.nan_to_num(query.gains[0], nan=math.inf) if query else 0.0
        steps.append((bought, case.loss(learner.predict_proba(case.X_test)), offer, kappa))
        if not query:
            return np.transpose(steps)
        learner.teach(query.rows, case.y[query.rows])
        last = decisions


def usual_curve(folder, name, seed, **variant):
    if name in TEXT_SETS:
        return curve(Case.text(folder, name, seed), 2_500)
    return curve(Case.table(folder, name, seed, **variant), 300)


def rare_curve(folder, name, seed):
    """Odd seeds start with 200 labels, one of them positive, and even seeds with none."""
    return curve(Case.rare(folder, name, seed, given=200 * (seed % 2)), 1_700)


def stable_stops(kappa):
    """The first step whose last few kappas average over the bar, or else the last step."""
    recent = np.lib.stride_tricks.sliding_window_view(kappa, WINDOW, axis=1).mean(axis=2)
    stable = recent > KAPPA
    stable[:, -1] = True
    return stable.argmax(axis=1) + WINDOW - 1


def tables(options):
    for title in options.groups or GROUPS:
        cases, horizons = GROUPS[title]
        table_head(title, *(f"horizon {horizon:,}" for horizon in horizons), "stabilising")
        ours, theirs = [], []
        for name, variant in cases:
            bought, loss, offer, kappa = np.moveaxis(
                over_seeds(options, usual_curve, name, **variant), 1, 0
            )
            runs, cells = np.arange(len(loss)), []
            for horizon in horizons:
                total, stop = bought + horizon * loss, (offer < 1 / horizon).argmax(axis=1)
                best = total.mean(axis=0).argmin()
                ours.append(total[runs, stop].mean() / total[:, best].mean())
                theirs.append(total[runs, stable_stops(kappa)].mean() / total[:, best].mean())
                cells.append(
                    f"{ours[-1]:.2f} ({bought[0, stop].mean():.0f} / {bought[0, best]:.0f})"
                )
            label = f", {variant['skew']}:1{', 5%' * variant['thin']}" if variant else ""
            table_row(name + label, *cells, f"{geometric_mean(theirs[-len(horizons) :]):.2f}")
        means = (f"{geometric_mean(own):.3f}" for own in (ours, theirs))
        table_row("geometric mean", next(means), "", "", next(means))


def rare(options):
    options = Namespace(**vars(options) | {"seeds": 2 if options.small else RARE_SEEDS})
    curves = over_seeds(options, rare_curve, "letter")
    ratios = {"`value`": [], "stabilising": []}
    for runs in curves[::2], curves[1::2]:
        bought, loss, offer, kappa = np.moveaxis(runs, 1, 0)
        total, at = bought + RARE_HORIZON * loss, np.arange(len(runs))
        bests = np.column_stack([total[:, total.mean(axis=0).argmin()], total.min(axis=1)])
        stops = (offer < 1 / RARE_HORIZON).argmax(axis=1), stable_stops(kappa)
        for own, stop in zip(ratios.values(), stops, strict=True):
            own.extend(total[at, stop, None] / bests)
    table_head("stop", "over", "geometric mean", "worst", "seeds over 1.5")
    for stop, own in ratios.items():
        bests = "the best fixed number", "the seed's own best"
        for best, each in zip(bests, np.transpose(own), strict=True):
            table_row(
                stop, best, f"{geometric_mean(each):.2f}", f"{each.max():.2f}", np.sum(each > 1.5)
            )
