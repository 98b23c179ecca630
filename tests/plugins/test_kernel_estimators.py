"""The estimators `kernel` and `blend`, and the space in which they see rows."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize
from support import blobs
from texts import tickets

import csframe
from csframe.active.training import default_estimator
from csframe.core.distances import squared_distances
from csframe.data.columns.schema import Schema
from csframe.data.table import Table
from csframe.protocols import Data, Space, Task
from csframe.testing import check_estimator
from csframe.testing.shared import reloaded
from csframe_kernels import estimator
from csframe_kernels.blend import Blender
from csframe_kernels.estimator import KernelEstimator
from csframe_kernels.extra_trees import extra_trees, grow
from csframe_kernels.hinge import LinearModel, descend
from csframe_kernels.mixture import PRIOR_WEIGHTS, mixture_weights
from csframe_kernels.ridge import FactoredRidge
from csframe_kernels.tuning import fit_temperature, tune


def data_of(X):
    table = Table(X)
    schema = Schema.fit(table)
    return schema.data(schema.transform(table, "the test"))


def task_of(data, y, rows):
    return Task("multiclass", data, np.array(rows), y[rows], np.ones(len(rows)), y.max() + 1)


def accuracy(model, data, y):
    return np.mean(model.predict_proba(data.X).argmax(axis=1) == y)


@pytest.fixture(scope="module")
def text():
    texts, y = tickets(400)
    return data_of({"body": texts}), y


@pytest.mark.parametrize("name", ["kernel", "blend"])
def test_it_keeps_the_contract(name):
    check_estimator(name)


def test_the_linear_model_keeps_the_contract(monkeypatch):
    monkeypatch.setattr(estimator, "MAX_KERNEL_ROWS", 50)
    check_estimator("kernel")


@settings(max_examples=15)
@given(st.integers(0, 2**16), st.integers(1, 60), st.sampled_from([0.02, 0.5]))
def test_distances_are_euclidean_whether_sparse_or_dense(seed, n_rows, density):
    rng = np.random.default_rng(seed)
    A, B = (rng.normal(size=(n, 30)) * (rng.random((n, 30)) < density) for n in (7, n_rows))
    for form in (np.array, sparse.csr_matrix):
        assert_allclose(squared_distances(form(A), form(B)), cdist(A, B) ** 2, atol=1e-12)


def test_more_rows_and_one_row_less_are_those_of_solving_anew():
    rng = np.random.default_rng(0)
    points, targets, penalties = rng.normal(size=(9, 3)), rng.normal(size=(9, 2)), rng.random(9)
    kernel = np.exp(-(cdist(points, points) ** 2))
    ridge = FactoredRidge.solve(kernel[:6, :6], penalties[:6], targets[:6])
    ridge = ridge.extended(kernel[:, 6:], penalties[6:], targets[6:])
    matrix = kernel + np.diag(penalties)
    assert_allclose(ridge.dual, np.linalg.solve(matrix, targets))
    for row in range(9):
        rest = np.arange(9) != row
        without = np.linalg.solve(matrix[rest][:, rest], targets[rest])
        assert_allclose(ridge.leave_one_out()[row], kernel[row, rest] @ without)


@pytest.mark.parametrize("most_rows", [4_000, 70])
def test_a_model_depends_on_its_labels_and_not_on_the_way_there(text, most_rows, monkeypatch):
    monkeypatch.setattr(estimator, "MAX_KERNEL_ROWS", most_rows)
    (data, y), kernel, model = text, KernelEstimator(), None
    order = np.random.default_rng(0).permutation(len(y))
    for count in [1, 2, *range(60, 78)]:
        model = kernel.update(model, task_of(data, y, order[:count]))
    task = task_of(data, y, order[:77])
    corrected = replace(task, y=np.append(task.y[:-1], (task.y[-1] + 1) % 4))
    stale = [
        None,
        kernel.update(model, corrected),
        kernel.update(model, task_of(data, y, order[:79])),
        kernel.fit(task_of(data, y, order[:75])),
        pickle.loads(pickle.dumps(model)),
    ]
    for previous in stale:
        again = kernel.update(previous, task)
        assert_array_equal(again.predict_proba(data.X), model.predict_proba(data.X))
    assert isinstance(model.model, LinearModel) == (most_rows == 70)
    assert accuracy(model, data, y) > 0.9


def test_most_labels_are_taken_without_solving_anew(text, monkeypatch):
    (data, y), kernel, model, solved = text, KernelEstimator(), None, []
    monkeypatch.setattr(estimator, "tune", lambda *given: solved.append(1) or tune(*given))
    for count in range(130, 165):
        model = kernel.update(model, task_of(data, y, np.arange(count)))
    assert len(solved) == 3  # on 128, 144 and 160 labels


@pytest.mark.parametrize("truth", [4.0, 20.0])
def test_the_temperature_is_that_of_the_held_out_scores(truth):
    rng = np.random.default_rng(0)
    scores = 0.1 * rng.normal(size=(4_000, 5))
    y = (truth * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores, np.eye(5)[y], np.ones(len(y)))[0] == pytest.approx(
        truth, rel=0.1
    )


def test_tuning_finds_the_part_that_matters_and_smooths_noisy_labels():
    rng = np.random.default_rng(0)
    parts = [normalize(rng.normal(size=(200, 6))) for _ in range(3)]
    y, rows = (parts[1][:, 0] > 0).astype(int), np.arange(200)
    data, one = (
        data_of(dict(zip("abc", map(list, own), strict=False))) for own in (parts, parts[1:2])
    )
    assert tune(task_of(data, y, rows), None)[0][1] > 0.75
    noisy, intricate = np.where(rng.random(200) < 0.25, 1 - y, y), parts[1][:, :3].prod(axis=1) > 0
    penalties = [tune(task_of(one, own * 1, rows), None)[1] for own in (intricate, noisy)]
    assert penalties[0] < 0.1 < penalties[1]


def test_extra_trees_give_the_weighted_shares_of_rows_that_cannot_be_parted():
    X, y = np.array([[0.0, 5], [0, 5], [1, 5], [2, 5]]), np.array([0, 1, 2, 0])
    trees = extra_trees(X, np.eye(3)[y], np.array([3.0, 1, 1, 1]), 10, seed=0)
    assert_allclose(trees.predict(X), [[0.75, 0.25, 0], [0.75, 0.25, 0], [0, 0, 1], [1, 0, 0]])


def test_the_mixture_finds_the_weights_that_the_labels_were_drawn_with():
    rng, truth = np.random.default_rng(0), np.array([0.1, 0.0, 0.6, 0.3])
    estimates = rng.dirichlet(np.full(6, 0.2), (4, 3_000))
    counts = rng.multinomial(1, np.tensordot(truth, estimates, 1))
    assert_allclose(mixture_weights(estimates, counts), truth, atol=0.04)
    assert_allclose(mixture_weights(estimates[:, :0], counts[:0]), PRIOR_WEIGHTS)


def test_the_blend_is_sure_only_where_the_classes_can_be_told_apart():
    rng = np.random.default_rng(0)
    data, rows = Data(rng.normal(size=(1_200, 4))), np.arange(200)
    noise, rule = (rng.random(1_200) < 0.15) * 1, (data.X[:, 0] * data.X[:, 1] > 0) * 1
    unsure, sure = (Blender().fit(task_of(data, y, rows)) for y in (noise, rule))
    flexible = unsure.table.estimates(data.X[200:])[0, :, 1]
    assert np.std(unsure.predict_proba(data.X[200:])[:, 1]) < 0.6 * np.std(flexible)
    assert sure.table.mixture[0] > 0.9
    assert np.mean(sure.held_out.argmax(axis=1) == rule[rows]) > 0.85
    assert np.mean(unsure.held_out[noise[rows] == 1, 1]) < 0.25  # it has not seen them


def test_the_blend_depends_on_its_labels_and_not_on_the_way_there():
    (X, y), blender, model = blobs(60), Blender(10), None
    data, order = Data(X), np.random.default_rng(0).permutation(60)
    for count in (20, 33, 37):
        model = blender.update(model, task_of(data, y, order[:count]))
    task = task_of(data, y, order[:37])
    for previous in (None, blender.update(model, replace(task, y=task.y[::-1]))):
        assert_array_equal(blender.update(previous, task).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("learner", [KernelEstimator(), Blender()], ids=["kernel", "blend"])
def test_soft_labels_are_learned_with_their_doubt(learner):
    X, y = np.repeat([[0.0], [1]], 150, axis=0), np.repeat([0, 1], 150)
    targets = np.array([[0.95, 0.05], [0.25, 0.75]])[y]
    model = learner.fit(replace(task_of(Data(X), y, np.arange(300)), targets=targets))
    assert_allclose(model.predict_proba(X), targets, atol=0.07)
    assert_allclose(model.held_out, targets, atol=0.07)


def test_a_pools_distances_are_computed_once_and_change_no_probability(monkeypatch):
    (texts, y), computed, kernel, model = tickets(120), [], KernelEstimator(), None
    data, rows = data_of({"body": texts}), np.arange(120)

    def counted(A, B):
        computed.append(B.shape[0])
        return squared_distances(A, B)

    monkeypatch.setattr("csframe.protocols.space.squared_distances", counted)
    for count in (20, 41, 60):
        model = kernel.update(model, task_of(data, y, rows[:count]))
        assert_array_equal(model.predict_rows(data, rows), model.predict_proba(data.X))
    assert sum(computed) == 60
    other = Data(data.X[::-1], spans=data.spans)
    assert_array_equal(model.predict_rows(other, rows), model.predict_proba(other.X))


def plain_extra_tree(X, y, weights, n_classes, max_features, order, rng):
    """One tree as a list of (feature, threshold) or of class shares, breadth first."""

    def entropy(rows):
        counts = np.bincount(y[rows], weights[rows], n_classes)
        return counts.sum() * stats.entropy(counts)

    nodes, queue = [], [np.arange(len(y))]
    for rows in queue:
        splits = []
        for place in range(len(order) if len(set(y[rows])) > 1 else 0):
            pick = place + int(rng.random() * (len(order) - place))
            order[place], order[pick] = order[pick], order[place]
            column = X[rows, order[place]]
            cut = column.min() + rng.random() * np.ptp(column)
            if np.ptp(column) > 0:
                sides = rows[column <= cut], rows[column > cut]
                splits.append((round(sum(map(entropy, sides)), 8), order[place], cut, sides))
            if len(splits) == max_features:
                break
        if splits:
            _, feature, cut, sides = min(splits, key=lambda split: split[0])
            nodes.append((feature, cut))
            queue.extend(sides)
        else:
            nodes.append(np.bincount(y[rows], weights[rows], n_classes) / weights[rows].sum())
    return nodes


@pytest.mark.parametrize("seed", range(3))
def test_the_extra_trees_are_those_of_a_plain_implementation(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(3, size=(30, 4)) * 1.0, rng.integers(3, size=30), rng.random(30)
    rng, order = np.random.default_rng(seed), list(range(4))
    trees = [plain_extra_tree(X, y, weights, 3, 2, order, rng) for _ in range(2)]
    sizes, features, lefts, thresholds, shares = grow(
        X.T.copy(), y, weights, 3, 2, 2, 2, np.random.default_rng(seed)
    )
    nodes = trees[0] + trees[1]
    assert sizes.tolist() == list(map(len, trees))
    splits = np.column_stack([features, thresholds])[lefts >= 0]
    assert_allclose(splits, [node for node in nodes if isinstance(node, tuple)])
    assert_allclose(shares, [node for node in nodes if not isinstance(node, tuple)])


def plain_descend(X, one_hot, penalties, order):
    dual = np.zeros_like(one_hot)
    for row in order:
        residual = one_hot[row] - X[row] @ X.T @ dual - penalties[row] * dual[row]
        free = dual[row] + residual / (X[row] @ X[row] + penalties[row])
        dual[row] = np.where(free * one_hot[row] > 0, free, 0)
    return dual


def test_coordinate_descent_takes_the_plain_steps_to_the_least_squared_hinge_loss():
    rng = np.random.default_rng(0)
    points = sparse.random(20, 30, 0.4, "csr", np.float32, rng=rng)
    X, penalties = points.toarray(), rng.uniform(0.2, 1, 20)
    one_hot = np.eye(3, dtype=np.float32)[rng.integers(3, size=20)] - np.float32(1 / 3)
    for order in (rng.permutation(20), np.tile(np.arange(20), 60)):
        dual, coefficients = np.zeros_like(one_hot), np.zeros((30, 3), np.float32)
        arrays = points.indptr, points.indices, points.data
        descend(arrays, one_hot, penalties, order, dual, coefficients)
        assert_allclose(dual, plain_descend(X, one_hot, penalties, order), atol=1e-5)
    residuals = one_hot - X @ coefficients
    gradient = coefficients - X.T @ (residuals * (residuals * one_hot > 0) / penalties[:, None])
    assert_allclose(gradient, 0, atol=1e-4)


def test_the_default_suits_the_data(text):
    rng = np.random.default_rng(0)
    wide, vectors = sparse.random(50, 900, 0.02, "csr", rng=rng), rng.normal(size=(50, 70))
    kernels = [text[0], Data(wide), Data(normalize(vectors)), data_of({"v": list(vectors)})]
    mixed = data_of({"body": tickets(50)[0], "amount": rng.random(50)})
    blends = [mixed, Data(wide[:, :20]), Data(vectors)]
    assert [default_estimator(data) for data in kernels + blends] == ["kernel"] * 4 + ["blend"] * 3


def test_a_columns_unit_origin_and_outliers_hardly_move_the_other_rows():
    X, _ = blobs(200)
    moved = X * [1e-9, 1e9, 1, 1] + [0, 0, 1e6, 0]
    moved[X[:, 3].argmax(), 3] = 1e30
    plain, other = (Space.of(Data(own)).table(own) for own in (X, moved))
    assert np.sum(~np.isclose(plain, other, atol=1e-6)) == 1


@pytest.mark.parametrize("telling", ["body", "amount", "shop"])
def test_the_blend_learns_from_whichever_column_tells(telling):
    rng = np.random.default_rng(0)
    texts, topic = tickets(900)
    amount, shop = rng.random(900), rng.permutation(900) // 3
    y = {"body": topic % 2, "amount": (amount > 0.5) * 1, "shop": shop % 2}[telling]
    X = pl.DataFrame({"body": texts, "amount": amount, "shop": shop, "noise": rng.random(900)})
    table = Table(X)
    schema = Schema.fit(table, columns={"shop": "category"})
    data = schema.data(schema.transform(table, "the test"))
    taught = np.sort(np.unique(shop, return_index=True)[1]) if telling != "shop" else np.arange(700)
    model = Blender().fit(task_of(data, y, taught))
    right = model.predict_proba(data.X).argmax(axis=1) == y
    assert np.delete(right, taught).mean() > 0.9


@pytest.mark.parametrize("beside", [{}, {"amount": np.arange(200.0) % 7}], ids=["text", "mixed"])
def test_a_saved_learner_on_text_resumes_exactly(beside):
    texts, y = tickets(200)
    X = {"body": [None, "", *texts[2:]]} | beside
    learner = csframe.build("active-csl", horizon=1e9, budget=35, random_state=0).fit(X)
    learner.run(y.__getitem__, batch_size=7)
    learners = [learner, reloaded(learner)]
    for own in learners:
        own.set_params(budget=42).run(y.__getitem__)
    assert_array_equal(*(own.labels_ for own in learners))
    assert_array_equal(*(own.predict_proba(X) for own in learners))
    assert np.mean(learner.predict(X) == y) > 0.85


@pytest.mark.parametrize("name", ["kernel", "blend"])
@pytest.mark.parametrize(
    "X",
    [np.zeros((6, 2)), np.full((6, 1), np.nan), np.array([[1e300, -1e300, 0, 1e-300, 1, 2]]).T],
    ids=["constant", "missing", "huge"],
)
@pytest.mark.parametrize("y", [[0], [1, 1], [0, 2, 1, 0]])
@pytest.mark.filterwarnings("error")
def test_hardly_any_data_still_gives_probabilities(name, X, y):
    task = Task("multiclass", Data(X), np.arange(len(y)), np.array(y), np.ones(len(y)), 3)
    model = {"kernel": KernelEstimator, "blend": Blender}[name]().update(None, task)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.predict_proba(X[:0]).shape == (0, 3)


@pytest.mark.parametrize("name", ["pooled", "linear"])
def test_a_model_saved_in_format_2_predicts_as_it_did(name):
    folder = Path(__file__).parents[1] / "fixtures" / "v2-kernels"
    expected = json.loads((folder / "expected.json").read_text())
    learner = csframe.load(folder / f"{name}.model")
    assert_allclose(learner.predict_proba(expected["X"]), expected[name], atol=1e-5)
