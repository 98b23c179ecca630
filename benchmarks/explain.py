"""`explain` on 100 rows beside `predict` on 500,000: python benchmarks/explain.py [FOLDER]

FOLDER holds german-credit.csv; without it, rows of the same shape are generated.
"""

import argparse

import numpy as np
from datasets import read, table_head, table_row
from speed import spelt, timed
from workloads import LOAN_COSTS, loans

import csframe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--small", action="store_true", help="a tenth of the rows on both sides")
    options = parser.parse_args()
    X, y = read(options.folder, "german-credit") if options.folder else loans(1000)
    X, share = X if options.folder else X.to_pandas(), 10 if options.small else 1
    few, many = X[900:][: 100 // share], X.iloc[np.arange(500_000 // share) % len(X)]

    table_head("method", f"`predict`, {len(many):,} rows", f"`explain`, {len(few)} rows", "ratio")
    for method in ("csovo", "bayes", "auto"):
        model = csframe.build(method, cost_matrix=LOAN_COSTS, random_state=0).fit(X[:900], y[:900])
        model.explain(few[:2])
        predicting = timed(model.predict, many, repeats=2)[0]
        explaining = timed(model.explain, few, repeats=2)[0]
        table_row(method, spelt(predicting), spelt(explaining), f"{explaining / predicting:.2f}")


if __name__ == "__main__":
    main()
