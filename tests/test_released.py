"""What was written against a release still works. Nothing in released/f7c8612 is ever changed."""

import hashlib
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released.f7c8612 import plugins as released_plugins
from support import M, blobs, pages_with, run_commands, run_python, seeded

import csframe
from csframe import testing

HERE = Path(__file__).parent
RELEASE = HERE / "released" / "f7c8612"
MANUAL = sorted((RELEASE / "manual").iterdir())


@pytest.fixture
def examples(tmp_path, monkeypatch):
    shutil.copytree(RELEASE / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plugins():
    csframe.register_plugin(released_plugins)


@pages_with("python", MANUAL)
@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_its_python_examples_run(page, examples):
    assert "csframe" in run_python(page)


@pages_with("sh", MANUAL)
def test_its_commands_run(page, cli, examples, monkeypatch):
    assert run_commands(page, cli, monkeypatch)


def test_its_names_arguments_and_flags_are_all_there():
    now = runpy.run_path(HERE / "released" / "surface.py")["surface"]()
    for name, then in json.loads((RELEASE / "surface.json").read_text()).items():
        assert set(then.get("all", ())) <= set(now[name].get("all", ())), name
        positional = then.get("positional", [])
        assert now[name].get("positional", [])[: len(positional)] == positional, name


def test_its_saved_files_are_never_rewritten():
    for name, digest in json.loads((RELEASE / "checksums.json").read_text()).items():
        assert hashlib.sha256((HERE / "fixtures" / "v1" / name).read_bytes()).hexdigest() == digest


@pytest.mark.parametrize(
    ("check", "name"),
    [
        (testing.check_backend, "old-ridge"),
        (testing.check_estimator, "old-softmax"),
        (testing.check_labeling_cost, "old-by-size"),
        (testing.check_rule, "old-doubt"),
        (testing.check_method, "old-threshold"),
    ],
)
def test_its_plugins_conform(plugins, check, name):
    check(name)


def test_its_plugins_serve_the_classifiers(plugins):
    X, y = blobs(spread=0.3)
    methods = {
        "plugin": "old-threshold",
        "csovo": csframe.build("csovo", backend="old-ridge"),
        "auto": csframe.build("auto", backend="old-ridge"),
        "bayes": csframe.build("bayes", estimator="old-softmax"),
    }
    result = csframe.compare(X, y, methods, cost_matrix=M, cv=2, random_state=0)
    assert min(row["savings"] for row in result.rows) > 0.3


def test_its_plugins_serve_the_active_learner(plugins):
    X, y = blobs(spread=0.3)
    parts = {"estimator": "old-softmax", "labeling_cost": "old-by-size", "rule": "old-doubt"}
    learner = csframe.build("active-csl", cost_matrix=M, budget=20, **parts).fit(X, seeded(y))
    assert learner.run(y.__getitem__).stop_reason == "budget"
    assert np.mean(learner.predict(X) == y) > 0.9


@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_its_method_plugin_fits_at_the_command_line(plugins, cli):
    data = pd.read_csv("data.csv")
    data[["amount", "label"]].to_csv("data.csv", index=False)
    line = "fit data.csv --target label --costs costs.csv --method old-threshold -o model"
    assert "Saved model" in cli(line).err
