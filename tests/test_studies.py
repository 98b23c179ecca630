import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, cross_val_predict
from support import M, blobs, quick

import csframe
from csframe.metrics import mean_cost


def test_compare_is_cross_validation_on_shared_folds():
    X, y = blobs(300, spread=1.5)
    methods = {
        "csovo": quick("csovo", "logistic"),
        "twin": quick("csovo", "logistic"),
        "dummy": DummyClassifier(strategy="constant", constant=0),
    }
    result = csframe.compare(X, y, methods, cost_matrix=M, cv=KFold(3))
    predicted = cross_val_predict(quick("csovo", "logistic", cost_matrix=M), X, y, cv=KFold(3))
    assert result.rows[0]["mean_cost"] == mean_cost(y, predicted, cost_matrix=M)
    assert result.table()["verdict"].to_list() == ["best", "tied", "worse"]
    detail = json.loads(result.to_json())["best_in_detail"]
    assert detail["cost_by_cell"] == (np.array(detail["confusion"]) * M).tolist()
    assert detail["confusion"][2][0] == np.sum((y == 2) & (predicted == 0))
    assert len(result.plot().axes[0].patches) == 3
    assert result.plot_confusion("dummy").axes[0].images[0].get_array().sum() == 100 * 21
    assert "dummy" in repr(result)


@pytest.mark.parametrize("full", [False, True])
def test_compare_takes_per_row_costs_and_leaves_out_what_cannot_run(full):
    X, y = blobs(60)
    costs = np.tile(M, (60, 1, 1)) if full else M[y]
    result = csframe.compare(X, y, costs=costs, backend="logistic", tune=False, cv=2)
    assert ("bayes" in result.table()["method"]) == full


def test_simulate_gives_the_same_curves_on_any_number_of_cores():
    X, y = blobs(90, spread=1.5)
    settings = {"cost_matrix": M, "budget": 30, "horizon": 50, "n_repeats": 2, "random_state": 0}
    one, two = (
        csframe.simulate(
            X, y, ["value", "cheapest"], labeling_cost="boundary", n_jobs=n, **settings
        )
        for n in (1, 2)
    )
    assert one.to_json() == two.to_json()
    curves = one.curves["value"]
    assert (curves["labeling_cost"] <= one.spending).all()
    assert_allclose(curves["total"], curves["labeling_cost"] + 50 * curves["decision_loss"])
    assert_allclose(curves["decision_loss"][:, 0], one.curves["random"]["decision_loss"][:, 0])
    rows = {row["rule"]: row for row in one.rows}
    assert rows["value"]["gain"] == pytest.approx(
        rows["random"]["mean_loss"] - rows["value"]["mean_loss"]
    )
    assert [len(axes.lines) for axes in one.plot().axes] == [3, 3, 3]
