"""The cost of a fit on a Dask frame of real rows: python benchmarks/dask_costs.py FOLDER

The training rows keep the order of their file, so the partitions differ from one another. Sets
of this size are collected, so each is also fitted in shards, as a larger one would be.
"""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
from datasets import read, table_head, table_row

import csframe

PARTITIONS = 8
TRAINING_ROWS = {"nsl-kdd": 25_192, "drift-employment": 60_000}
EMPLOYMENT_COSTS = {"0": {"1": 1}, "1": {"0": 3}}
RARE_SHARE = 0.01


def split(folder, name):
    """The first rows, the rest, and the costs."""
    X, y = read(folder, name)
    frame = X.drop(columns=["prediction", "predicted_probability"], errors="ignore").assign(label=y)
    published, cut = Path(folder, f"{name}.costs.csv"), TRAINING_ROWS[name]
    costs = pd.read_csv(published) if published.exists() else EMPLOYMENT_COSTS
    return frame[:cut], frame[cut:], csframe.CostMatrix(costs)


def paid(method, train, tests, costs, seeds):
    """The mean cost of each of the `tests`, over the seeds."""
    X, y = train.drop(columns="label"), train["label"]
    models = (csframe.build(method, cost_matrix=costs, random_state=s).fit(X, y) for s in seeds)
    return np.mean([[-one.score(rows, rows["label"]) for rows in tests] for one in models], axis=0)


def main(options):
    table_head("set", "method", "test rows", "in memory", "Dask", "Dask, in shards")
    for name in options.sets:
        train, test, costs = split(options.folder, name)
        rare = test["label"].map(train["label"].value_counts(normalize=True)) < RARE_SHARE
        tests = {"all": test} | ({"rare classes": test[rare]} if rare.any() else {})
        frame, terms = dd.from_pandas(train, PARTITIONS), (tests.values(), costs, options.seeds)
        for method in options.methods:
            whole, collected = (paid(method, rows, *terms) for rows in (train, frame))
            with patch("csframe.classifiers.partitions._MAX_COLLECTED_CELLS", 0):
                sharded = paid(method, frame, *terms)
            for which, own, *others in zip(tests, whole, collected, sharded, strict=True):
                ratios = (f"{other / own:.3f}" for other in others)
                table_row(name, f"`{method}`", which, f"{own:.4g}", *ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--sets", nargs="+", choices=TRAINING_ROWS, default=TRAINING_ROWS)
    parser.add_argument("--methods", nargs="+", default=["auto", "csovo"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    warnings.filterwarnings("ignore", "column .* has values that the model never saw")
    main(parser.parse_args())
