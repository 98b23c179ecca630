"""Fitted estimators go through skops whole, which is how MLflow saves them."""

import numpy as np
import pandas as pd
import pytest
import skops.io

import csframe

COSTS = csframe.CostMatrix({"a": {"b": "2 * amount"}, "b": {"a": 3}}, known=["amount"])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b"], 80)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=80) + 3 * (y == "a"),
            "amount": rng.uniform(1, 9, 80),
            "member": rng.random(80) < 0.5,
            "city": rng.choice(["Köln", "Lyon"], 80),
            "size": pd.Categorical(rng.choice(["s", "l"], 80), ["s", "l"], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=80), "D"),
            "wait": pd.to_timedelta(rng.integers(99, size=80), "min"),
            "body": [f"ticket {n} is about {label * 4} again today" for n, label in enumerate(y)],
        }
    )
    return X, y


def through_skops(model, X):
    """After it has been used, so that whatever it caches is there."""
    decided = model.predict(X).tolist()
    model.predict(X.iloc[0].to_dict())
    content = skops.io.dumps(model)
    loaded = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    assert set(decided) == {"a", "b"}
    assert loaded.predict(X).tolist() == decided
    return loaded


@pytest.mark.parametrize(("method", "backend"), [("csovo", "lightgbm"), ("bayes", "logistic")])
def test_a_classifier(table, method, backend):
    X, y = table
    model = csframe.build(method, backend=backend, cost_matrix=COSTS, tune=False).fit(X, y)
    assert through_skops(model, X).score(X, y) == model.score(X, y)


def test_a_cascade(table):
    X, y = table
    sources = {"lab": {"price": 0.1, "columns": ["x"]}}
    settings = {"backend": "logistic", "tune": False, "sources": sources}
    model = csframe.build("cascade", cost_matrix=COSTS, **settings).fit(X, y)
    assert through_skops(model, X).score(X, y) == model.score(X, y)


def test_a_learner_goes_on_where_it_was(table):
    X, y = table
    learner = csframe.build("active-csl", cost_matrix=COSTS, horizon=1e6, random_state=0)
    learner.fit(X, [*y[:30], *[None] * 50]).teach([30, 31], y[30:32], 0.1, "ann").skip(32)
    learner.teach(30, y[30], labeler="bob").audit(3)
    loaded = through_skops(learner, X)
    for name in ("labels_", "pending_", "spent_", "labelers_", "history_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(learner, name))
    rows = [own.teach(33, y[33]).query(3).rows.tolist() for own in (loaded, learner)]
    assert rows[0] == rows[1] != []
