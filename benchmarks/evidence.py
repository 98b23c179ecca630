"""The intervals of `evaluate` and the alarms of `monitor`.

python benchmarks/evidence.py {coverage,segments,alarms,drift,speed} [FOLDER] [--small]
"""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
from datasets import read, table_head, table_row
from scipy import stats
from scipy.special import expit
from speed import spelt, timed

import csframe
from csframe.metrics.means import paired_interval

PERIOD_ROWS = 500
# Each set's costly class and the cost of missing it, and a column that its model depends on.
MONITORED = {
    "drift-employment": ("1", 1, "AGEP"),
    "drift-weather": ("1", 3, "feat_2"),
    "groups-compas": ("1", 2, "priors_count"),
    "hpc-jobs": ("L", 10, "Compounds"),
}
UNIT_FACTORS = (100, 12, 2.2, 1 / 12, 1 / 1000)


def paired_costs(rng, shape, shift, miss, sigma, rival):
    """A model's cost less a rival's, on generated rows whose costs scale with an amount."""
    x = rng.normal(size=shape)
    positive, amount = rng.random(shape) < expit(2 * x + shift), rng.lognormal(0, sigma, shape)
    noise, threshold = {"close": (0.3, 1 / (1 + miss)), "poor": (1.0, 0.5)}[rival]

    def paid(noise, threshold):
        flagged = expit(2 * (x + noise * rng.normal(size=shape)) + shift) > threshold
        return amount * np.where(positive, miss * ~flagged, flagged)

    return paid(0.1, 1 / (1 + miss)) - paid(noise, threshold)


def coverage(_, rng, cut=1):
    """The interval that `evaluate(against=...)` gives, beside Student's."""
    table_head("rows", "a miss costs", "amounts", "close rival", "poor rival", "Student's t: both")
    for n_rows, (shift, miss), sigma in product((500, 2_000), ((-1, 5), (-5, 50)), (0, 1, 1.5)):
        covered, by_student, weights = [], [], np.ones(n_rows)
        for rival in ("close", "poor"):
            draw = partial(paired_costs, rng, shift=shift, miss=miss, rival=rival)
            truth = draw(4_000_000 // cut, sigma=0).mean() * np.exp(sigma**2 / 2)
            samples = draw((4_000 // cut, n_rows), sigma=sigma)
            found = [paired_interval(sample, weights) for sample in samples]
            covered.append(f"{np.mean([one.low <= truth <= one.high for one in found]):.1%}")
            low, high = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()
            by_student.append(f"{np.mean((low <= truth) & (truth <= high)):.1%}")
        amounts = f"lognormal, sigma {sigma}" if sigma else "equal"
        table_row(f"{n_rows:,}", miss, amounts, *covered, ", ".join(by_student))


def applicants(n_rows, rng, n_columns=4):
    """Generated rows with an amount, and their labels."""
    features = rng.normal(size=(n_rows, n_columns))
    risk = features[:, :4] @ [1.5, -1, 0.5, 0.25] - 1.5 + rng.logistic(size=n_rows)
    X = pl.from_numpy(features).with_columns(amount=rng.lognormal(0, 1, n_rows))
    return X, pl.Series(["good", "bad"]).gather((risk > 0).astype(int))


def lending_costs():
    cells = {"good": {"bad": "amount"}, "bad": {"good": "5 * amount"}}
    return csframe.CostMatrix(cells, known=["amount"])


def segments(_, rng, cut=1):
    """How often any of 20 random segments is pointed out, beside a 95% interval for each."""
    model = csframe.build("bayes", backend="logistic", cost_matrix=lending_costs(), random_state=0)
    model.fit(*applicants(3_000, rng))
    table_head("rows", "reports that point one out", "by each segment's own interval")
    for n_rows in (1_000, 10_000):
        pointed, naive = [], []
        for _ in range(200 // cut):
            X, y = applicants(n_rows, rng)
            result = csframe.evaluate(model, X, y, by=rng.integers(20, size=n_rows))
            pointed.append(result.segment_details["stands_out"].is_not_null().any())
            found, cost = result.segments, result.rows[0]["mean_cost"]
            naive.append(((found["low"] > cost) | (found["high"] < cost)).any())
        table_row(f"{n_rows:,}", f"{np.mean(pointed):.1%}", f"{np.mean(naive):.1%}")


def monitored(folder, name):
    """A set's unfitted model, rows and labels. Without a folder, generated rows stand in."""
    positive, miss, column = MONITORED[name]
    if folder is None:
        X, labels = applicants(9_000, np.random.default_rng(0))
        X, labels, positive = X.rename({"column_0": column}).to_pandas(), labels.to_numpy(), "bad"
    else:
        X, labels = read(folder, name)
    X = X.drop(columns=["prediction", "predicted_probability", "decile_score"], errors="ignore")
    model = csframe.build("bayes", cost_matrix=[[0, 1], [miss, 0]], tune=False, random_state=0)
    return model, X, (labels == positive).astype(int)


def column_tests(reference, period):
    """The columns that fail a Kolmogorov-Smirnov or chi-squared test at 5%, with Bonferroni's
    correction: the usual drift check. The smallest p-value comes first.
    """

    def p_value(name):
        old, new = reference[name], period[name]
        if pd.api.types.is_numeric_dtype(old):
            return stats.ks_2samp(old, new, method="asymp").pvalue
        counts = pd.concat([old.value_counts(), new.value_counts()], axis=1).fillna(0)
        return stats.chi2_contingency(counts).pvalue

    found = {name: p_value(name) for name in reference}
    return [name for name in sorted(found, key=found.get) if found[name] < 0.05 / len(found)]


def alarms(folder, rng, cut=1):
    """False alarms on shuffled rows, and a change of unit planted in periods of 500 rows."""
    table_head("set", "periods", "false alarms", "a test on each column", "unit change named first")
    for name, (_, _, column) in MONITORED.items():
        model, X, y = monitored(folder, name)
        X, order = X.drop(columns="year", errors="ignore"), rng.permutation(len(y))
        train, rest = order[: len(y) // 3][:5_000], order[len(y) // 3 :]
        model.fit(X.iloc[train], y[train])
        false, usual, named = [], [], []
        while len(false) < 200 // cut:  # each round has its own reference, and periods apart
            old, new = np.split(rng.permutation(rest), [min(len(rest) // 2, 5_000)])
            count = min(len(new) // PERIOD_ROWS, 10)
            new, period = new[: count * PERIOD_ROWS], np.repeat(np.arange(count), PERIOD_ROWS)
            reference, rows = X.iloc[old], X.iloc[new]
            false += [*csframe.monitor(model, reference, rows, y[new], period).table()["alarm"]]
            usual += [bool(column_tests(reference, rows[period == at])) for at in range(count)]
            planted = rows.assign(
                **{column: rows[column] * rng.choice(UNIT_FACTORS, count)[period]}
            )
            found = csframe.monitor(model, reference, planted, by=period)
            named += [row["drifted"][:1] == [column] for row in found.rows]
        table_row(name, len(false), *(f"{np.mean(own):.1%}" for own in (false, usual, named)))


def drift(folder, rng, cut=1):
    """The two sets in their own order: training rows, then the reference, then the periods."""
    table_head("set", "periods", "alarms", "columns named", "a test on each column", "its columns")
    for name, n_train, n_reference, sizes in (
        ("drift-employment", 10_000, 10_000, (20_000, 2_000)),
        ("drift-weather", 3_650, 3_650, (365, 91)),
    ):
        model, X, y = monitored(folder, name)
        if "year" in X:  # within a year the survey's rows are sorted, and not by time
            order = np.lexsort([rng.random(len(y)), X.pop("year")])
            X, y = X.iloc[order], y[order]
        if cut > 1:
            n_train, n_reference, sizes = 1_000, 2_000, (2_000,)
        start = n_train + n_reference
        model.fit(X[:n_train], y[:n_train])
        reference = X[n_train:start]
        for size in sizes:
            count = (len(y) - start) // size
            new, period = slice(start, start + count * size), np.repeat(np.arange(count), size)
            found = csframe.monitor(
                model, reference, X[new], y[new], period, reference_y=y[n_train:start]
            ).table()
            usual = [len(column_tests(reference, X[new][period == at])) for at in range(count)]
            table_row(
                *(name, f"{count} of {size:,} rows", found["alarm"].sum()),
                *(found["drifted"].list.len().sum(), np.count_nonzero(usual), sum(usual)),
            )


def speed(_, rng, cut=1):
    """Each study's time over that of `predict`, with two rivals and 20 segments or periods."""
    table_head("backend", "rows", "predict", "evaluate", "ratio", "monitor", "ratio")
    X, y = applicants(1_000_000 // cut, rng, 20)
    (train, labels), (reference, _) = (applicants(20_000 // cut, rng, 20) for _ in range(2))
    rule = y.gather(rng.permutation(len(y)))
    part = pl.Series([f"part {at}" for at in range(20)]).gather(rng.integers(20, size=len(y)))
    for backend in ("lightgbm", "logistic"):
        terms = {"backend": backend, "cost_matrix": lending_costs(), "tune": False}
        model = csframe.build("bayes", **terms, random_state=0).fit(train, labels)
        older = csframe.build("bayes", **terms, random_state=0).fit(train[:5_000], labels[:5_000])
        for n in (2_000, len(y) // 4, len(y)):  # the first loads what is loaded once
            rivals = {"rule": rule[:n], "older": older}
            base, *times = (
                timed(call, repeats=2)[0]
                for call in (
                    partial(model.predict, X[:n]),
                    partial(csframe.evaluate, model, X[:n], y[:n], against=rivals, by=part[:n]),
                    partial(csframe.monitor, model, reference, X[:n], y[:n], part[:n]),
                )
            )
            cells = [text for own in times for text in (spelt(own), f"{own / base:.1f}")]
            if n > 2_000:
                table_row(backend, f"{n:,}", spelt(base), *cells)


STUDIES = {own.__name__: own for own in (coverage, segments, alarms, drift, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small", action="store_true", help="a hundredth of the trials or rows")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    cut = 100 if arguments.small else 1
    STUDIES[arguments.study](arguments.folder, np.random.default_rng(arguments.seed), cut)
