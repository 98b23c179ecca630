"""Small data, the lists that many tests run over, and a runner of a manual's examples."""

import io
import re
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import csframe

M = np.array([[0, 1, 4], [1, 0, 1], [20, 2, 0]])
METHODS = ["csovo", "wap", "ovo", "csova", "filter-tree", "mixture", "regression", "bayes", "auto"]
BOOSTERS = ["lightgbm", "xgboost", "sklearn"]
BACKENDS = [*BOOSTERS, "extra-trees", "logistic", "svm"]
TIGHT = 1e-9


def quick(method, backend="lightgbm", **settings):
    """A small model, untuned unless the test says otherwise."""
    if backend in [*BOOSTERS, "extra-trees"]:
        settings.setdefault("backend_params", {"n_estimators": 20})
    if method == "auto":
        settings.setdefault("cv", 2)
    if method == "bayes" and "estimator" not in settings:
        settings["estimator_params"] = {"cv": 2}
    return csframe.build(method, backend=backend, **{"tune": False, "random_state": 0} | settings)


def blobs(n_rows=150, n_classes=3, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centers = np.random.default_rng(1).normal(size=(n_classes, 4)) * 1.5
    return centers[y] + spread * rng.normal(size=(n_rows, 4)), y


def loans(n_rows=120, seed=0):
    """A frame with a category, text, missing values and awkward names; and labels."""
    rng = np.random.default_rng(seed)
    city = rng.choice(["Köln", "Lyon", "Oslo", "Porto"], n_rows)
    income = rng.normal(size=n_rows).round(2)
    risk = 2.5 * np.isin(city, ["Köln", "Oslo"]) - income + 0.5 * rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "city": pd.Categorical(city),
            "income[0]": np.where(rng.random(n_rows) < 0.1, np.nan, income),
            "job:type": np.where(rng.random(n_rows) < 0.1, None, rng.choice(["x", "y"], n_rows)),
            "amount": rng.integers(10, 5000, n_rows) + 0.25,
        }
    )
    return frame, np.where(risk > 1.5, "bad", "good")


def seeded(y, count=6):
    """y with all but its first labels hidden."""
    return [label if at < count else None for at, label in enumerate(np.asarray(y).tolist())]


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def pages_with(language, pages):
    pages = [page for page in pages if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_python(page):
    """Run a page's examples as one program, and give its names."""
    module = sys.modules["example"] = ModuleType("example")  # so that its classes can be pickled
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), vars(module))
    return vars(module)


def run_commands(page, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("repaid\n:skip\ndefault\n"))
    lines = re.findall(r"^csframe (?!demo|label serve)([^#\n]*)", "".join(blocks(page, "sh")), re.M)
    return [cli(line) for line in lines]
