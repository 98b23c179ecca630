"""On a real cluster of worker processes."""

import os
import signal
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

    with joblib.parallel_config(backend="dask"), Workers(Cargo()) as workers:
        used = {pid for _ in range(3) for pid in workers.map(lambda *_: os.getpid(), range(40))}
    arrivals = Counter(map(int, (tmp_path / "arrivals").read_text().split()))
    assert [arrivals[pid] for pid in used] == [1, 1]
    left = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "csframe" in n])
    assert list(left.values()) == [[], []]


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_cluster_of_one_thread_or_of_no_workers_yet(adaptive):
    X, y = blobs()
    options = {"threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(n_workers=int(not adaptive), **options) as cluster, Client(cluster) as own:
        if adaptive:
            cluster.adapt(minimum=0, maximum=1, interval="100ms")
        with joblib.parallel_config(backend="dask", wait_for_workers_timeout=0):
            remote = quick("csovo").fit(X, y)
            assert adaptive or tasks_run(own) >= 3
    assert_array_equal(remote.decision_function(X), quick("csovo").fit(X, y).decision_function(X))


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
