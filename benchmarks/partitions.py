"""Fit more Parquet data than a cluster has memory: python benchmarks/partitions.py

Memory is read from /proc, so it needs Linux.
"""

import argparse
import re
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from datasets import table_head, table_row
from distributed import Client, LocalCluster
from speed import in_new_process, spelt, timed

import csframe

WORKERS, COLUMNS, PARTITION_ROWS = 2, 100, 25_000
COSTS = [[0, 1], [5, 0]]


def rows(count, seed):
    """Ten of the columns decide the class, with noise. Random doubles do not compress."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, COLUMNS))
    odds = (
        X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.abs(X[:, 8]) - X[:, 9] ** 2 / 2
    )
    return pd.DataFrame(X).add_prefix("x").assign(label=odds - 2 > rng.logistic(size=count))


def fitted(frame):
    model = csframe.build("csovo", cost_matrix=COSTS, random_state=0)
    labels = frame["label"]
    return model.fit(frame.drop(columns="label"), labels)


def peak():
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measured(read, folder, others=list):
    """The seconds, the highest peak of any process, and the cost on new rows."""
    seconds, model = timed(lambda: fitted(read(folder)))
    highest, test = max([peak(), *others()]), rows(200_000, 10**6)
    return seconds, highest, -model.score(test, test["label"])


def on_cluster(folder, limit):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=WORKERS, memory_limit=limit, **options) as cluster:
        client = Client(cluster)
        return measured(dd.read_parquet, folder, lambda: client.run(peak).values())


def in_memory(folder, _):
    return measured(pd.read_parquet, folder)


def main(limit):
    table_head("Parquet data", "fit", "time", "largest process", "test cost")
    whole = -(-2 * WORKERS * limit // (8 * COLUMNS * PARTITION_ROWS))
    with tempfile.TemporaryDirectory() as folder:
        written = 0
        for count in (-(-whole // 10), whole):
            for at in range(written, count):
                rows(PARTITION_ROWS, at).to_parquet(
                    f"{folder}/{at:04}.parquet", use_dictionary=False
                )
            written, size = count, sum(path.stat().st_size for path in Path(folder).iterdir())
            for name, fit in (("on the cluster", on_cluster), ("in memory", in_memory)):
                seconds, highest, cost = in_new_process(fit, folder, limit)
                data = f"{count * PARTITION_ROWS:,} rows, {size / 1e9:.2f} GB"
                table_row(data, name, spelt(seconds), f"{highest / 1e6:,.0f} MB", f"{cost:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=800, help="of each worker's memory, in MB")
    main(parser.parse_args().limit * 10**6)
