"""On a real cluster of worker processes."""

import gc
import os
import signal
import time
from collections import Counter

import dask.dataframe as dd
import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import M, blobs, quick

import csframe
from csframe.parallel.workers import Workers
from csframe.registry import registry


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_pairs_folds_candidates_and_repeats_match_a_local_run(client):
    X, y = blobs(200, spread=2)
    jobs = [
        lambda: quick("csovo", cost_matrix=M, tune=True).fit(X, y).decision_function(X),
        lambda: quick("auto", cost_matrix=M).fit(X, y).decision_function(X),
        lambda: csframe.compare(X, y, ["csovo"], tune=False, cv=3, random_state=0).rows[0][
            "mean_cost"
        ],
        lambda: csframe.simulate(X, y, budget=4, n_repeats=2, random_state=0).curves["value"][
            "total"
        ],
    ]
    for job in jobs:
        before = tasks_run(client)
        with joblib.parallel_config(backend="dask"):
            remote = job()
        assert tasks_run(client) > before + 1
        assert_array_equal(remote, job())


def test_each_worker_gets_the_data_once(client, tmp_path):
    def arrive():
        with (tmp_path / "arrivals").open("a") as log:
            print(os.getpid(), file=log)
        return Cargo()

    class Cargo:
        def __reduce__(self):
            return arrive, ()

    with joblib.parallel_config(backend="dask"):
        workers, used = Workers(Cargo()), set()
        for _ in range(3):
            used.update(workers.map(lambda *_: os.getpid(), range(40)))
            client.amm.run_once()  # as Dask does every few seconds, to drop spare copies
    arrivals = Counter(map(int, (tmp_path / "arrivals").read_text().split()))
    assert [arrivals[pid] for pid in used] == [1, 1]

    del workers
    gc.collect()
    deadline = time.monotonic() + 30
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline, "tasks were left on the cluster"
        time.sleep(0.05)


def test_a_worker_killed_part_way_changes_nothing(client, tmp_path):
    class Fatal:
        """LightGBM, until the fifth pair kills the process that has it."""

        @csframe.hookimpl
        def register_backends(self, register):
            register("fatal", Fatal)

        def fit(self, task):
            with (tmp_path / "pairs").open("ab") as log:
                log.write(b".")
                log.flush()
                if log.tell() == 5:
                    os.kill(os.getpid(), signal.SIGKILL)
            return registry.create("backend", "lightgbm", {"n_estimators": 20}).fit(task)

    csframe.register_plugin(Fatal())
    X, y = blobs(300, 6)
    with joblib.parallel_config(backend="dask"):
        remote = quick("csovo", "fatal").fit(X, y)
    assert (tmp_path / "pairs").stat().st_size > 15
    assert_array_equal(remote.decision_function(X), quick("csovo").fit(X, y).decision_function(X))


def test_predicting_over_partitions(client):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = quick("csovo").fit(frame, y)
    parts = dd.from_pandas(frame, npartitions=3).map_partitions(
        lambda part: pd.Series(model.predict(part), part.index), meta=(None, model.classes_.dtype)
    )
    assert_array_equal(parts.compute(), model.predict(frame))
