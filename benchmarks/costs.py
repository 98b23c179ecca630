"""The tables of test cost: python benchmarks/costs.py {multiclass,per-row,strong,lin} FOLDER"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import peers
from datasets import geometric_mean, numeric, proportional_split, read, table_head, table_row
from sklearn.model_selection import train_test_split

import csframe
from csframe.metrics import mean_cost, savings

SPLITS = {
    "glass": 10,
    "vehicle": 10,
    "vowel": 10,
    "yeast": 10,
    "segment": 10,
    "dna": 5,
    "satimage": 4,
    "letter": 2,
    "usps": 2,
}
PEERS = {"peer": peers.all_pairs, "tempered": peers.tempered_bayes, "vw": peers.vowpal_wabbit}
STRONG_SETS = ["vehicle", "segment", "dna", "satimage", "hpc-jobs", "nsl-kdd"]
NSL_KDD_TRAINING_ROWS = 25_192
HERE = Path(__file__).parent

# Lin (2014), PMLR 39: mean test cost and standard error of CSOVO, OVO and WAP over 20 splits.
PUBLISHED = {
    "zoo": [(36.79, 9.09), (105.56, 33.45), (49.09, 16.67)],
    "glass": [(210.06, 15.88), (492.99, 40.77), (220.29, 18.56)],
    "vehicle": [(155.14, 20.63), (185.38, 17.23), (148.63, 19.74)],
    "vowel": [(20.05, 1.95), (11.90, 1.96), (19.36, 1.81)],
    "yeast": [(52.45, 2.97), (5823.21, 1290.65), (52.71, 3.58)],
    "segment": [(25.27, 2.25), (25.15, 2.11), (24.40, 1.96)],
    "dna": [(53.18, 4.25), (48.15, 3.33), (51.13, 4.37)],
    "satimage": [(66.57, 4.77), (94.07, 5.49), (72.05, 5.13)],
    "usps": [(20.51, 1.17), (23.62, 0.66), (21.04, 1.19)],
}


def trial(folder, name, seed, contender, **settings):
    """The test cost on one split."""
    X, X_test, y, y_test, costs = proportional_split(*numeric(folder, name), seed)
    if contender in PEERS:
        predict = PEERS[contender](X, y, costs)
    else:
        model = csframe.build(contender, cost_matrix=costs, random_state=seed, **settings)
        predict = model.fit(X, y).predict
    return costs[y_test, predict(X_test)].mean()


def over_splits(options, name, contender, **settings):
    run = joblib.Memory(options.cache, verbose=0).cache(trial)
    seeds = range(options.splits or SPLITS.get(name, 10))
    return np.array([run(options.folder, name, seed, contender, **settings) for seed in seeds])


def multiclass(options):
    contenders = ["csovo", "auto", "tempered", "vw"]
    table_head("set", "splits", "peer's cost", *contenders)
    ratios = []
    for name in options.sets or SPLITS:
        peer, *others = (over_splits(options, name, one) for one in ["peer", *contenders])
        ratios.append([costs.mean() / peer.mean() for costs in others])
        table_row(name, len(peer), f"{peer.mean():.1f}", *(f"{r:.2f}" for r in ratios[-1]))
    means = (f"{geometric_mean(column):.3f}" for column in np.transpose(ratios))
    table_row("geometric mean", "", "", *means)


def lin(options):
    table_head(
        "set", "splits", "CSOVO", "published", "OVO", "published", "WAP", "published", "auto"
    )

    def summary(costs):
        return costs.mean(), costs.std(ddof=1) / len(costs) ** 0.5

    for name in options.sets or PUBLISHED:
        cells = []
        for method, theirs in zip(("csovo", "ovo", "wap"), PUBLISHED[name], strict=True):
            ours = summary(over_splits(options, name, method, backend="svm", sample=False))
            apart = abs(ours[0] - theirs[0]) > 2 * np.hypot(ours[1], theirs[1])
            cells += [
                "{:.1f} ± {:.1f}".format(*ours) + " †" * int(apart),
                "{:.1f} ± {:.1f}".format(*theirs),
            ]
        auto = over_splits(options, name, "auto")
        table_row(name, len(auto), *cells, "{:.1f} ± {:.1f}".format(*summary(auto)))


def per_row(options):
    cells = [["cost_tn", "cost_fp"], ["cost_fn", "cost_tp"]]
    columns = np.ravel(cells).tolist()
    matrix = csframe.CostMatrix(cells, known=columns)
    table_head(
        "set", "splits", "auto, cost columns known", "auto, (n, K) costs", "CSBoostClassifier"
    )
    for name in options.sets or ("bank-marketing", "churn-tv"):
        frame, labels = read(options.folder, name)
        y, shares = np.isin(labels, ["yes", "1"]).astype(int), []
        matrices = frame[columns].to_numpy().reshape(-1, 2, 2)
        costs = matrices[np.arange(len(y)), y]
        # Every contender has the cost columns among its features.
        numbers = pd.get_dummies(frame).to_numpy(float)
        for seed in range(options.splits or 5):
            train, test = train_test_split(
                np.arange(len(y)), test_size=0.25, stratify=y, random_state=seed
            )
            X, X_test = frame.iloc[train], frame.iloc[test]
            by_columns = csframe.build("auto", cost_matrix=matrix, random_state=seed)
            by_rows = csframe.build("auto", random_state=seed)
            predictions = [
                by_columns.fit(X, y[train]).predict(X_test),
                by_rows.fit(X, y[train], costs=costs[train]).predict(X_test),
                peers.cs_boost(numbers[train], y[train], matrices[train])(numbers[test]),
            ]
            saved = np.array([savings(y[test], made, costs=costs[test]) for made in predictions])
            shares.append(saved / costs[test].mean(axis=0).min())
        table_row(name, len(shares), *(f"{share:.1%}" for share in np.mean(shares, axis=0)))


def autogluon(train, test, kept):
    """Its probabilities, from the environment of `make .venv/autogluon`, or as they were `kept`."""
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        files = [kept.with_name("train.csv"), kept.with_name("test.csv")]
        for frame, path in zip((train, test), files, strict=True):
            frame.to_csv(path, index=False)
        python = HERE.parent / ".venv" / "autogluon" / "bin" / "python"
        subprocess.run([python, HERE / "autogluon_peer.py", *files, kept], check=True)
    return pd.read_csv(kept)


def strong(options):
    table_head("set", "costs", "AutoGluon", "auto", "ratio")
    cache, ratios = Path(options.cache or tempfile.mkdtemp(), "autogluon"), []
    for name in options.sets or STRONG_SETS:
        frame, y = read(options.folder, name)
        rows = np.arange(len(y))
        train, test = train_test_split(rows, test_size=0.4, stratify=y, random_state=0)
        if name == "nsl-kdd":
            train, test = np.split(rows, [NSL_KDD_TRAINING_ROWS])
        X, X_test, published = (
            frame.iloc[train],
            frame.iloc[test],
            Path(options.folder, f"{name}.costs.csv"),
        )
        if published.exists():
            matrices = [csframe.CostMatrix(pd.read_csv(published))]
        else:
            matrices = [
                csframe.CostMatrix.random("proportional", y, random_state=n) for n in range(200)
            ]
        model = csframe.build("auto", cost_matrix=matrices[0], random_state=0).fit(X, y[train])
        peer = autogluon(X.assign(label=y[train]), X_test, cache / f"{name}.csv")

        paid = []
        for matrix in matrices:
            ours = model.predict(X_test, None if published.exists() else matrix)
            both = csframe.decide(peer, matrix), ours
            paid.append([mean_cost(y[test], made, cost_matrix=matrix) for made in both])
        theirs, ours = np.mean(paid, axis=0)
        ratios.append(ours / theirs)
        kind = "published" if published.exists() else "200 proportional"
        table_row(name, kind, f"{theirs:.4g}", f"{ours:.4g}", f"{ratios[-1]:.2f}")
    table_row("geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    tables = {"multiclass": multiclass, "per-row": per_row, "strong": strong, "lin": lin}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder")
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--splits", type=int, help="this many for every set")
    parser.add_argument("--cache", help="keep each trial in this folder, to resume or share it")
    arguments = parser.parse_args()
    tables[arguments.table](arguments)
