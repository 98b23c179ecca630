"""A Dask frame is learned whatever the order of its rows. These run on Dask's own scheduler."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import quick

from csframe import CostMatrix
from csframe.classifiers import partitions
from csframe.classifiers.strata import evenly_dealt

N = 5_002
pytestmark = pytest.mark.usefixtures("in_shards")


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def rows(rare, kind="class"):
    """Two classes, told apart by `a`. The `rare` rows have their own class, category or range."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), columns=["a", "b"])
    frame = frame.assign(shop=np.tile(["x", "y"], N // 2), label=np.where(frame["a"] > 0, "p", "n"))
    if kind == "category":
        frame.loc[rare, ["shop", "label"]] = "new", "p"
    else:
        frame.loc[rare, "b"] += 12
        frame.loc[rare, "label"] = "rare" if kind == "class" else "p"
    return frame


def in_parts(frame, cuts):
    bounds = [0, *cuts, len(frame)]
    return dd.from_map(lambda a, b: frame.iloc[a:b], bounds[:-1], bounds[1:], meta=frame.iloc[:0])


def fitted(model, frame, **more):
    return model.fit(frame[["a", "b", "shop"]], frame["label"], **more)


@pytest.mark.parametrize(
    ("method", "kind", "rare", "cuts", "dealt"),
    [
        ("bayes", "class", range(60), [N // 2], False),
        ("bayes", "class", range(60), [N // 2], True),
        ("csovo", "class", range(N - 60, N), [0, 100, 100, N - 60], True),
        ("bayes", "category", range(N - 100, N), [N // 2, N], True),
        ("bayes", "range", range(150), [N // 2], True),
    ],
)
def test_rare_rows_are_learned_wherever_they_lie(method, kind, rare, cuts, dealt, monkeypatch):
    if dealt:
        monkeypatch.setattr(partitions, "_MAX_ALWAYS_SHUFFLED_ROWS", 0)
    frame = rows(rare, kind)
    model = quick(method, backend_params={"n_estimators": 40})
    right = fitted(model, in_parts(frame, cuts)).predict(frame) == frame["label"]
    assert right[rare].mean() > 0.9
    assert right.mean() > 0.95


def test_a_frame_of_few_cells_gives_the_model_of_its_rows_in_memory(monkeypatch):
    frame = rows(range(60))
    whole = fitted(quick("bayes"), frame).predict_proba(frame)
    for cells, same in ((3 * N, True), (3 * N - 1, False)):
        monkeypatch.setattr(partitions, "_MAX_COLLECTED_CELLS", cells)
        parted = fitted(quick("bayes"), in_parts(frame, [N // 2])).predict_proba(frame)
        assert np.array_equal(parted, whole) == same


def test_a_class_of_fewer_rows_than_there_are_shards_is_learned(monkeypatch):
    monkeypatch.setattr(partitions, "_thread_memory", lambda: 1e5)  # which makes 11 shards
    frame = rows(range(8))
    model = fitted(quick("csovo", "logistic"), in_parts(frame, [N // 2]))
    assert set(model.predict(frame[:8])) == {"rare"}


def test_a_small_sample_has_every_category(monkeypatch):
    monkeypatch.setattr(partitions, "_SAMPLE_ROWS", 100)
    frame = in_parts(rows(range(3), "category"), [N // 2])
    X, row_costs, _ = partitions.Partitions.of(
        frame[["a", "shop"]], frame["label"], None, None, 0
    ).sample()
    assert row_costs.weights[X["shop"] == "new"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_need_no_second_shuffle(seed):
    rng = np.random.default_rng(seed)
    X, y, shards = rng.normal(size=(N, 5)), rng.integers(3, size=N), np.arange(N) % 4
    assert evenly_dealt(X, y, shards, 4)
    X[np.flatnonzero(shards == 0)[:50], 3] += 12
    assert not evenly_dealt(X, y, shards, 4)


def test_idle_rows_a_dominated_action_and_the_weights_unit_change_nothing():
    frame = rows([]).assign(weight=1.0)
    idle = frame[:500].assign(a=1e9, shop="idle", weight=0.0)
    more = in_parts(pd.concat([idle, frame.assign(weight=1e-3)], ignore_index=True), [3_000])
    plain = quick("bayes", "logistic", cost_matrix=[[0, 1], [5, 0]])
    never = CostMatrix([[0, 1, 1e12], [5, 0, 1e12]], actions=["n", "p", "never"])
    other = fitted(
        quick("bayes", "logistic", cost_matrix=never), more, sample_weight=more["weight"]
    )
    expected = fitted(plain, in_parts(frame, [2_500])).predict_proba(frame)
    assert_array_equal(other.predict_proba(frame), expected)


@pytest.mark.parametrize("n_rows", [300, N])
def test_a_series_of_texts(n_rows):
    y = pd.Series(np.arange(n_rows) % 2)
    texts = pd.Series([f"order {at} was {['late', 'fine'][k]} for us" for at, k in enumerate(y)])
    X, labels = (dd.from_pandas(series, npartitions=2) for series in (texts, y))
    model = quick("csovo", "logistic").fit(X, labels)
    assert_array_equal(model.predict(X).compute(), y)
    assert_array_equal(model.predict(list(texts[:9])), y[:9])


def test_shards_fit_the_smallest_of_seven_workers(monkeypatch):
    info = Client.scheduler_info  # distributed 2025.5 gives five workers unless asked for more
    monkeypatch.setattr(Client, "scheduler_info", lambda self, n_workers=5: info(self, n_workers))
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=7, threads_per_worker=1, memory_limit=4e9, **options) as cluster,
        Client(cluster),
    ):
        list(cluster.scheduler.workers.values())[-1].memory_limit = 1e9
        assert partitions._thread_memory() == 1e9 - partitions._LIBRARY_BYTES
