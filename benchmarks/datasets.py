"""The data of the benchmarks: a folder of CSV files, or stand-ins that need no download."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from csframe import CostMatrix

SHAPES = {"letter": (20_000, 16, 26), "satimage": (6_435, 36, 6)}


def read(folder, name):
    """The features and labels in NAME.csv or NAME.csv.gz, whose class is in the column `label`."""
    found = sorted(Path(folder).glob(f"{name}.csv*"))
    if not found:
        raise SystemExit(f"{folder} has no {name}.csv; docs/benchmarks.md lists the data sets")
    frame = pd.read_csv(found[0], dtype={"label": str})
    return frame, frame.pop("label").to_numpy(object)


def generated(n_rows, n_features, n_classes):
    informative = min(n_features, 12)
    return make_classification(
        n_rows,
        n_features,
        n_informative=informative,
        n_redundant=0,
        n_classes=n_classes,
        class_sep=2,
        random_state=0,
    )


def numeric(folder, name):
    """Arrays with classes numbered from 0. Without a folder, generated ones of the same shape."""
    if folder is None:
        return generated(*SHAPES[name])
    frame, labels = read(folder, name)
    return frame.to_numpy(float), np.unique(labels, return_inverse=True)[1]


def proportional_split(X, y, seed):
    """Lin's protocol: a 75/25 split, and proportional costs drawn anew for it."""
    costs = np.asarray(CostMatrix.random("proportional", y, random_state=seed))
    return *train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed), costs


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def table_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table_head(*cells):
    print()
    table_row(*cells)
    print("|---" * len(cells) + "|")
