"""The paths whose speed is guarded: `make bench` times them, and `make bench-compare` races them.

A workload takes the `Inputs`, does its setting up, and gives the call to time and a check of what
that call returns. It imports csframe's inner modules itself, since a baseline may lack one.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import polars as pl

import csframe

BACKENDS = ["lightgbm", "xgboost", "sklearn", "extra-trees", "logistic", "svm"]
LOAN_COSTS = {"bad": {"good": 5}, "good": {"bad": 1}}


@dataclass
class Inputs:
    """`folder` holds satimage.csv, or is None for generated data. `small` cuts every size."""

    folder: str | None = None
    small: bool = False
    fitted: dict = field(default_factory=dict)
    scratch: tempfile.TemporaryDirectory = field(default_factory=tempfile.TemporaryDirectory)

    def rows(self, count):
        return count // 10 if self.small else count

    @cached_property
    def split(self):
        """Training rows, test rows, their labels, and a cost matrix."""
        from datasets import numeric, proportional_split  # slow, and most workloads do without

        X, y = numeric(self.folder, "satimage")
        step = 10 if self.small else 1
        return proportional_split(X[::step], y[::step], 0)

    @cached_property
    def lender(self):
        """A model on numbers and categories."""
        return model("lightgbm", LOAN_COSTS).fit(*loans(1000))


def loans(count):
    """Rows in the shape of german-credit, 7 numbers and 13 categories, and their classes."""
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=(7, count)).round(2), rng.integers(4, size=(13, count))
    X = pl.DataFrame(
        {f"number{at}": column for at, column in enumerate(numbers)}
        | {f"category{at}": np.array([*"abcd"])[column] for at, column in enumerate(levels)}
    )
    risk = numbers[:4].sum(axis=0) + (levels[:6] == 0).sum(axis=0) + rng.logistic(size=count)
    return X, np.where(risk > 3, "bad", "good")


def tickets(count):
    """Texts of twelve made-up words, five of which tell the class."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice([*"aeioukmnprst"], (2000, 6))])
    y = rng.integers(5, size=count)
    telling = 20 * y[:, None] + rng.integers(20, size=(count, 5))
    chosen = rng.permuted(np.hstack([telling, rng.integers(2000, size=(count, 7))]), axis=1)
    return pl.DataFrame({"body": [" ".join(row) for row in words[chosen]]}), y


def model(backend, costs, method="csovo"):
    return csframe.build(method, backend=backend, cost_matrix=costs, tune=False, random_state=0)


def kernel(name, inputs):
    rng, count = np.random.default_rng(0), inputs.rows(50_000)
    costs, probabilities = rng.random((count, 10)), rng.dirichlet(np.ones(10), count)
    module, *arguments = {
        "shift": ("transform", costs),
        "decompose": ("transform", costs),
        "wap_values": ("pairs", costs),
        "pair_weights": ("pairs", costs, 2, 7),
        "votes": ("votes", rng.normal(size=(count, 45)), 10),
        "expected_cost": ("decisions", probabilities, costs[None, :10]),
        "cheapest": ("decisions", costs, probabilities),
        "coverage_gain": ("selection", rng.random((1000, 1000)), *rng.random((2, 1000))),
    }[name]
    return (
        partial(resolve_name(f"csframe.core.{module}:{name}"), *arguments),
        lambda result: np.shape(result)[name == "pair_weights"] == len(arguments[0]),
    )


def fit(backend, inputs):
    X, _, y, _, costs = inputs.split
    return partial(model(backend, costs).fit, X, y), lambda f: -f.score(X, y) < costs[y].mean()


def predict(backend, rows, inputs):
    X, X_test, y, _, costs = inputs.split
    if backend not in inputs.fitted:
        inputs.fitted[backend] = model(backend, costs).fit(X[:1500], y[:1500])
    fitted = inputs.fitted[backend]
    expected = fitted.decision_function(X_test[:rows]).argmax(axis=1)
    return partial(fitted.predict, X_test[:rows]), partial(np.array_equal, expected)


def query(rule, pool, inputs):
    X, _, y, _, costs = inputs.split
    start = np.where(np.arange(len(y)) < 100, y, np.nan)
    learner = csframe.build("active-csl", cost_matrix=costs, rule=rule, random_state=0)
    learner.fit(X[:pool], start[:pool])
    return lambda: learner.release().teach(0, y[0]).query(), bool


def dict_row(inputs):
    X, _ = loans(1)
    expected = inputs.lender.predict(X)
    return partial(inputs.lender.predict, X.row(0, named=True)), partial(np.array_equal, expected)


def explain(inputs):
    X, _ = loans(inputs.rows(30))
    expected = inputs.lender.predict(X).tolist()
    return partial(inputs.lender.explain, X), lambda why: why["decision"].to_list() == expected


def capacity(inputs):
    count = inputs.rows(200_000)
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), count)
    limits = dict.fromkeys(range(3), count // 20)
    return (
        partial(csframe.decide, probabilities, 1 - np.eye(5), capacity=limits),
        lambda made: np.bincount(made)[:3].tolist() == [*limits.values()],
    )


def text_fit(inputs):
    X, y = tickets(inputs.rows(2000))
    return partial(model(None, None, "bayes").fit, X, y), lambda fitted: fitted.score(X, y) > -0.1


def text_predict(inputs):
    X, y = tickets(inputs.rows(2000))
    fitted = model(None, None, "bayes").fit(X, y)
    return partial(fitted.predict, X), lambda made: np.mean(made == y) > 0.9


def text_query(inputs):
    """One label taught to the kernel estimator, and the next query."""
    X, y = tickets(inputs.rows(5000))
    learner = csframe.build("active-csl", estimator="kernel", horizon=1e9, random_state=0)
    learner.fit(X, np.where(np.arange(len(y)) < 100, y, np.nan))
    return lambda: learner.release().teach(0, y[0]).query(), bool


def onnx_export(inputs):
    path = Path(inputs.scratch.name, "model.onnx")
    return partial(csframe.export, inputs.lender, path), lambda _: path.stat().st_size > 0


def onnx_predict(inputs):
    import onnxruntime

    onnx_export(inputs)[0]()
    session = onnxruntime.InferenceSession(Path(inputs.scratch.name, "model.onnx"))
    X, _ = loans(inputs.rows(10_000))
    feed = {column.name: X[column.name].to_numpy() for column in session.get_inputs()}
    return (
        partial(session.run, ["prediction"], feed),
        lambda outputs: outputs[0].tolist() == inputs.lender.predict(X).tolist(),
    )


def start(module, inputs):
    command = [sys.executable, "-P", "-c", f"import {module}"]
    return partial(subprocess.call, command), lambda status: status == 0


def file_predict(inputs):
    from csframe.cli import app

    X, _ = loans(inputs.rows(100_000))
    saved, data, output = (Path(inputs.scratch.name, name) for name in ("m", "in.csv", "out.csv"))
    csframe.save(inputs.lender, saved)
    X.write_csv(data)
    return (
        partial(app, ["predict", str(saved), str(data), "-o", str(output)], standalone_mode=False),
        lambda _: pl.read_csv(output)["prediction"].to_list() == inputs.lender.predict(X).tolist(),
    )


KERNELS = "shift decompose wap_values pair_weights votes expected_cost cheapest coverage_gain"
WORKLOADS = {
    **{f"kernel-{name}": partial(kernel, name) for name in KERNELS.split()},
    **{f"fit-{name}": partial(fit, name) for name in BACKENDS},
    **{f"predict-{name}": partial(predict, name, None) for name in BACKENDS},
    **{f"one-row-{name}": partial(predict, name, 1) for name in BACKENDS},
    "query-value": partial(query, "value", None),
    "query-margin": partial(query, "margin", None),
    "query-retrain": partial(query, "retrain", 110),
    "query-text": text_query,
    "dict-row": dict_row,
    "explain": explain,
    "capacity": capacity,
    "text-fit": text_fit,
    "text-predict": text_predict,
    "file-predict": file_predict,
    "onnx-export": onnx_export,
    "onnx-predict": onnx_predict,
    "import-csframe": partial(start, "csframe"),
    "import-core": partial(start, "csframe.core"),
    "import-cli": partial(start, "csframe.cli"),
}
