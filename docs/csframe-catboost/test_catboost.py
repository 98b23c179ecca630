import subprocess
import sys

import numpy as np
from sklearn.datasets import load_wine

import csframe
import csframe.testing


def test_it_conforms():
    csframe.testing.check_backend("catboost", n_estimators=40)


def test_csovo_saves_and_loads(tmp_path):
    X, y = load_wine(return_X_y=True)
    costs = [[0, 1, 4], [1, 0, 1], [20, 2, 0]]
    model = csframe.build("csovo", backend="catboost", cost_matrix=costs).fit(X[::2], y[::2])
    csframe.save(model, tmp_path / "model")
    assert model.score(X[1::2], y[1::2]) > -0.3
    loaded = csframe.load(tmp_path / "model")
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))


def test_the_command_line_takes_it(tmp_path):
    def run(line):
        command = [sys.executable, "-m", "csframe", *line.split()]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    labels = ["low"] * 15 + ["high"] * 15
    rows = "".join(f"{x / 2},{label}\n" for x, label in enumerate(labels))
    (tmp_path / "data.csv").write_text(f"x,label\n{rows}")
    (tmp_path / "costs.csv").write_text("actual,low,high\nlow,0,1\nhigh,2,0\n")
    run("fit data.csv --target label --costs costs.csv --method csovo --backend catboost -o model")
    assert run("predict model data.csv").split() == ["prediction", *labels]
    assert "csframe-catboost 0.1.0" in run("plugins")
