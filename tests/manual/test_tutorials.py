"""A plugin's method gets all that csframe's own do."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support import M, blobs, loans

import csframe
from csframe import CostMatrix, InputError, testing

TUTORIALS = Path(__file__).parents[2] / "docs" / "tutorials"


@pytest.fixture(autouse=True)
def _tutorials():
    for path in TUTORIALS.glob("*.py"):
        csframe.register_plugin(SimpleNamespace(**runpy.run_path(path)), path.stem)


def metacost(**settings):
    usual = {"backend": "logistic", "n_estimators": 4, "random_state": 0}
    return csframe.build("metacost", **usual | settings)


def test_they_conform_and_are_short():
    testing.check_method("metacost", backend="logistic", tune=False)
    testing.check_rule("entropy")
    assert len((TUTORIALS / "metacost.py").read_text().splitlines()) < 60


def test_it_is_tuned_and_lowers_the_cost():
    train, test = blobs(600, spread=2), blobs(2000, spread=2, seed=1)
    model = clone(metacost(cost_matrix=M)).fit(*train)
    assert "C" in model.best_params_
    plain = csframe.build("ovo", backend="logistic", cost_matrix=M).fit(*train)
    assert model.score(*test) > 0.8 * plain.score(*test)


def test_it_takes_columns_and_every_form_of_costs():
    X, y = loans(200)
    cells = {"bad": {"lend": "amount", "refuse": 0}, "good": {"lend": 0, "refuse": 900}}
    cubes = np.array([[[amount, 0], [0, 900]] for amount in X["amount"]])
    rows = cubes[np.arange(200), (y == "good").astype(int)]
    for settings, costs in (
        ({"cost_matrix": CostMatrix(cells, known=["amount"])}, None),
        ({"cost_matrix": cells}, None),
        ({"actions": ["lend", "refuse"]}, cubes),
        ({"actions": ["lend", "refuse"]}, rows),
    ):
        model = metacost(tune=False, **settings).fit(X, y, costs=costs)
        assert -model.score(X, y, costs=costs) < 0.6 * rows.mean(axis=0).min()


def test_it_saves_without_trust_and_serves_the_command_line(cli):
    X, y = loans()
    model = metacost().fit(X, y)
    csframe.save(model, "model")
    assert_array_equal(csframe.load("model").predict(X), model.predict(X))
    assert csframe.load("model").get_params() == model.get_params()
    inputs = "data.csv --target label --costs costs.csv --drop id"
    cli(f"fit {inputs} --method metacost --backend logistic -o made")
    assert np.mean(cli("predict made data.csv").out.split()[1:] == y) > 0.7


def test_it_has_a_place_in_auto():
    model = csframe.build("auto", backend="logistic", cost_matrix=M, cv=2).fit(*blobs())
    costs = {line["method"]: line["cost"] for line in model.leaderboard_}
    assert 0 < costs["metacost"] < 1


def test_a_misspelt_argument_of_its_own_is_named():
    with pytest.raises(InputError, match="did you mean 'n_estimators'"):
        csframe.build("metacost", n_estimaters=3)
