"""Compare this source tree's test costs with a baseline's, and fail if they have risen.

Both trees fit their defaults on the same splits and costs. The generated tables have one kind of
column each, since a fault in one kind hides among the others. `--data` adds the public multiclass
tables, for `csovo`.
"""

import sys
import warnings

import numpy as np
from source_trees import baseline, parser_for, runners

MOST_FOR_ONE_SET = 1.2  # times the baseline's cost
MOST_OVERALL = 1.05
NEGLIGIBLE = 0.02  # of the best constant decision's cost; added to both sides of a ratio
GENERATED_SPLITS = 5
TABLES = {  # and the number of splits of each
    **dict.fromkeys(["zoo", "glass", "vehicle", "vowel", "yeast", "segment"], 10),
    "hpc-jobs": 5,
    "music-genre": 5,
    "dna": 5,
    "satimage": 4,
    "nsl-kdd": 2,
    "letter": 2,
    "usps": 2,
}
KINDS = {  # columns made from six of standard normal numbers
    "yes-no": lambda Z: (Z > 0).astype(int),
    "one-hot": lambda Z: np.eye(3)[np.digitize(Z, [-0.4, 0.4])].reshape(len(Z), -1),
    "levels": lambda Z: 1 + np.digitize(Z, [-0.7, 0, 0.7]),
    "counts": lambda Z: np.exp(Z).astype(int),
    "categories": lambda Z: np.array([*"dbca"])[np.digitize(Z, [-0.7, 0, 0.7])],
    "skewed": lambda Z: np.exp(3 * Z),
}


def generated(kind, seed):
    """A table of 1,600 rows, whose five classes follow from its columns but for some noise."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(1600, 6))
    signs = np.where(Z > 0, 1, -1)
    scores = signs @ rng.normal(size=(6, 5)) + np.outer(signs[:, 0] * signs[:, 1], range(-2, 3))
    y = (scores - scores.mean(axis=0) + 0.3 * rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(KINDS[kind](Z)).add_prefix("x"), y


def split_cost(method, name, data, seed):
    """The method's test cost on one split, and the best constant decision's."""
    from datasets import proportional_split, read

    import csframe

    X, y = generated(name, seed) if name in KINDS else read(data, name)
    y = np.unique(y, return_inverse=True)[1]
    X, X_test, y, y_test, costs = proportional_split(X, y, seed)
    with warnings.catch_warnings(action="ignore"):
        model = csframe.build(method, cost_matrix=costs, random_state=seed).fit(X, y)
        return costs[y_test, model.predict(X_test)].mean(), costs[y_test].mean(axis=0).min()


def cases(data, keyword):
    every = [(m, kind, GENERATED_SPLITS) for m in ("csovo", "bayes", "auto") for kind in KINDS]
    if data:
        every += [("csovo", name, splits) for name, splits in TABLES.items()]
    return [case for case in every if keyword in f"{case[0]}-{case[1]}"]


def main():
    options, ratios = parser_for(__doc__).parse_args(), {}
    print(f"Mean test cost of {options.base}, that of this tree, and their ratio:")
    with baseline(options.base) as base, runners([base, options.tree.resolve()]) as both:
        for method, name, splits in cases(options.data, options.k):
            runs = [
                [
                    tree.submit(split_cost, method, name, options.data, seed)
                    for seed in range(splits)
                ]
                for tree in both
            ]
            (old, constant), (new, _) = np.mean([[f.result() for f in run] for run in runs], axis=1)
            case, slack = f"{method}-{name}", NEGLIGIBLE * constant
            ratios[case] = (new + slack) / (old + slack)
            print(f"{case:24}{old:10.2f}{new:10.2f}{ratios[case]:8.2f}x", flush=True)
    if not ratios:
        print(f"No case has {options.k!r} in its name.")
        return
    overall = np.exp(np.mean(np.log(list(ratios.values()))))
    print(f"{'geometric mean':44}{overall:8.3f}x")
    risen = [case for case, ratio in ratios.items() if ratio > MOST_FOR_ONE_SET]
    if risen or overall > MOST_OVERALL:
        sys.exit(f"More expensive: {', '.join(risen) or 'the geometric mean'}")


if __name__ == "__main__":
    main()
