"""On a real cluster of worker processes."""

import os
import signal
from collections import Counter

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import M, blobs, quick

import csframe
from csframe.registry import registry
from csframe.utils.workers import Workers

pytestmark = pytest.mark.usefixtures("in_shards")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_pairs_folds_candidates_and_repeats_match_a_local_run(client):
    X, y = blobs(200, spread=1)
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
    options = {
        "threads_per_worker": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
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


def table(n_rows, seed=0):
    X, y = blobs(n_rows, spread=1.5, seed=seed)
    shop = np.random.default_rng(seed).choice(["north", "south"], n_rows)
    X[:, 0] *= np.where(shop == "north", 1, -1)
    return pd.DataFrame(X, columns=list("abcd")).assign(shop=shop, label=np.array(list("xyz"))[y])


def fitted(model, frame):
    return model.fit(frame.drop(columns="label"), frame["label"])


@pytest.mark.parametrize(
    ("method", "order"),
    [("csovo", None), ("bayes", "label"), ("regression", "shop"), ("auto", None)],
)
def test_a_dask_frame_costs_what_its_rows_in_memory_do(client, method, order, tmp_path):
    rows, test = table(24_000), table(30_000, seed=1)
    ordered = rows.sort_values(order, ignore_index=True) if order else rows
    frame = dd.from_pandas(ordered, npartitions=2 if order else 8)
    pooled, whole = (fitted(quick(method, cost_matrix=M), one) for one in (frame, rows))
    assert pooled.score(test, test["label"]) > 1.03 * whole.score(test, test["label"])
    csframe.save(pooled, tmp_path / "model")
    assert_array_equal(
        csframe.load(tmp_path / "model").predict(test[:99]), pooled.predict(test[:99])
    )


def test_every_row_is_used_and_no_process_has_them_all_though_a_worker_dies(client, tmp_path):
    class Counting:
        """LightGBM, which notes its rows, and kills the first worker that calls it."""

        @csframe.hookimpl
        def register_backends(self, register):
            register("counting", Counting)

        def fit(self, task):
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            np.save(tmp_path / str(task.seed), task.data.X[:, 1])
            return registry.create("backend", "lightgbm", {"n_estimators": 20}).fit(task)

    csframe.register_plugin(Counting())
    rows = table(12_000).query("label != 'z'")
    fitted(quick("csovo", "counting"), dd.from_pandas(rows, npartitions=6))
    seen = [np.load(path) for path in tmp_path.glob("*.npy")]
    assert max(map(len, seen)) <= 0.6 * len(rows)
    assert_array_equal(np.sort(np.concatenate(seen)), np.sort(rows["b"]))


def test_predict_is_lazy(client):
    rows = table(300)
    model = fitted(quick("bayes", "logistic", cost_matrix=M), dd.from_pandas(rows, npartitions=3))
    frame, before = dd.from_pandas(rows, npartitions=3), tasks_run(client)
    decided = model.predict(frame[frame["a"] > -99].query("index < 150"))
    assert tasks_run(client) == before
    assert_array_equal(decided.compute(), model.predict(rows[:150]))
    with pytest.raises(csframe.InputError, match="all the rows at once"):
        model.predict(frame, capacity={"x": 3})
    with pytest.raises(csframe.InputError, match="must be a Dask series"):
        model.fit(frame, rows["label"])
