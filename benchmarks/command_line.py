"""`csframe predict` against bare libraries: python benchmarks/command_line.py [FOLDER]

With --tables it times only `auto` on a large CSV file, for each of five tables. Each time is the
best of a few runs. The peak of memory is read from wait4, in Linux's unit.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

METHODS = ("csovo", "auto")
TABLES = ("german-credit", "bank-marketing", "churn-tv", "hpc-jobs", "satimage")


def loans(folder):
    """german-credit, or else 1,000 generated rows of its shape: 13 categories and 7 numbers."""
    import numpy as np
    import polars as pl

    if folder is not None:
        return pl.read_csv(next(Path(folder).glob("german-credit.csv*")))
    rng = np.random.default_rng(0)
    codes, numbers = rng.integers(4, size=(13, 1000)), rng.integers(1, 100, size=(7, 1000))
    risk = codes[:4].sum(axis=0) + numbers[:2].sum(axis=0) / 25 + rng.normal(0, 3, 1000)
    words = np.array(["none", "real estate", "0<=X<200", "existing paid"])
    columns = {f"category {at}": words[column] for at, column in enumerate(codes)}
    columns |= {f"number {at}": column for at, column in enumerate(numbers)}
    return pl.DataFrame(columns | {"label": np.where(risk > 12, "bad", "good")})


def prepare(folder, scratch, n_rows):
    """Write the loans' files, and give the seconds that polars and a default booster take."""
    frame = loans(folder)
    (scratch / "costs.csv").write_text("actual,good,bad\ngood,0,1\nbad,5,0\n")
    rows = frame.drop("label").sample(n_rows, with_replacement=True, seed=0)
    for name, count in (("five", 5), ("quarter", n_rows // 4), ("all", n_rows)):
        rows[:count].write_csv(scratch / f"{name}.csv")
        rows[:count].write_parquet(scratch / f"{name}.parquet")
    return bare_seconds(frame, rows, scratch, repeats=2)


def prepare_table(folder, name, scratch, n_rows, repeats):
    """The same for a table, with its published costs or else the 0/1 cost."""
    import polars as pl

    frame = pl.read_csv(next(Path(folder).glob(f"{name}.csv*")), infer_schema_length=None)
    published, classes = Path(folder, f"{name}.costs.csv"), frame["label"].unique().sort()
    errors = {str(k): (classes != k).cast(int) for k in classes}
    zero_one = pl.DataFrame({"actual": classes} | errors)
    (pl.read_csv(published) if published.exists() else zero_one).write_csv(scratch / "costs.csv")
    rows = frame.drop("label").sample(n_rows, with_replacement=True, seed=0)
    rows.write_csv(scratch / "all.csv")
    return bare_seconds(frame, rows, scratch, repeats)


def bare_seconds(frame, rows, scratch, repeats):
    """Write `frame` for training, and time polars and a default booster on the file of `rows`."""
    import lightgbm
    import polars as pl

    frame.write_csv(scratch / "train.csv")
    words = [column for column in rows if column.dtype == pl.String]
    codes = [
        pl.col(one.name).cast(pl.Enum(frame[one.name].unique())).to_physical() for one in words
    ]
    X, X_all = (one.with_columns(codes).to_numpy(order="c") for one in (frame.drop("label"), rows))
    categorical = [rows.columns.index(column.name) for column in words]
    model = lightgbm.LGBMClassifier(verbose=-1)
    booster = model.fit(X, frame["label"].to_numpy(), categorical_feature=categorical).booster_
    X_all = X_all.astype(float)

    def bare():
        started = time.perf_counter()
        pl.read_csv(scratch / "all.csv")
        booster.predict(X_all)
        return time.perf_counter() - started

    return min(bare() for _ in range(repeats))


def python(*arguments, **variables):
    """The seconds and the peak bytes of a new process."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, env=environment | variables, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def best(repeats, *arguments):
    return min(python(*arguments) for _ in range(repeats))


def row(what, reference, ours, spell=lambda seconds: f"{seconds:.2f} s"):
    print(f"| {what} | {spell(reference)} | {spell(ours)} | {ours / reference:.2f} |", flush=True)


def fitted(scratch, method):
    """Fit on the prepared files, and give the arguments that predict with that model."""
    model, inputs = scratch / method, ["--target", "label", "--costs", scratch / "costs.csv"]
    for column in re.findall(r"cost_\w+", (scratch / "costs.csv").read_text()):
        inputs += ["--known", column]
    python("-m", "csframe", "fit", scratch / "train.csv", *inputs, "--method", method, "-o", model)
    return "-m", "csframe", "predict", "-o", scratch / "decisions.csv", model


def measure_tables(folder, scratch, n_rows, names, repeats):
    print("| table | polars and a booster | `auto` | ratio |\n|---|---|---|---|")
    ratios = []
    for name in names:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            bare = pool.submit(prepare_table, folder, name, scratch, n_rows, repeats).result()
        seconds = best(repeats, *fitted(scratch, "auto"), scratch / "all.csv")[0]
        row(name, bare, seconds)
        ratios.append(seconds / bare)
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


def measure(folder, scratch, n_rows):
    # A child's peak of memory starts from its parent's, so this process loads no library.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        bare = pool.submit(prepare, folder, scratch, n_rows).result()
    print("| command | reference | csframe | ratio |\n|---|---|---|---|")
    numpy, usage = (best(5, *run)[0] for run in (["-c", "import numpy"], ["-m", "csframe", "-h"]))
    row("`--help`, against `import numpy`", numpy, usage)
    imports = best(5, "-c", "import polars, numba")[0]
    for method in METHODS:
        predict = fitted(scratch, method)
        if method != "auto":  # which --tables measures
            seconds = best(3, *predict, scratch / "all.csv")[0]
            row(f"`{method}`: {n_rows:,} rows of CSV, against polars and a booster", bare, seconds)
        warm = best(5, *predict, scratch / "five.csv")[0]
        row(f"`{method}`: five rows, against `import polars, numba`", imports, warm)
        caches = (tempfile.mkdtemp(dir=scratch) for _ in range(3))
        cold = min(python(*predict, scratch / "five.csv", NUMBA_CACHE_DIR=one) for one in caches)
        row(f"`{method}`: five rows with an empty numba cache, against a warm one", warm, cold[0])
    for kind in ("csv", "parquet"):
        peaks = [python(*predict, scratch / f"{name}.{kind}")[1] for name in ("quarter", "all")]
        what = f"peak memory on {n_rows:,} rows of {kind}, against a quarter of them"
        row(what, *peaks, spell=lambda size: f"{size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", help="holds german-credit; without it, it is generated"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--tables", nargs="*", metavar="NAME", help="these tables, or else the five"
    )
    parser.add_argument("--repeats", type=int, default=2, help="of each timing under --tables")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.tables is None:
            measure(options.folder, Path(scratch), options.rows)
        else:
            names = options.tables or TABLES
            measure_tables(options.folder, Path(scratch), options.rows, names, options.repeats)
