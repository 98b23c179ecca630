"""Free text and categories of many values, through every method and backend."""

import json
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from released.f7c8612 import plugins as released_plugins
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from support import BACKENDS, METHODS, quick
from tables import postcodes, tickets

import csframe
from csframe import InputError, testing
from csframe.data.columns.schema import Schema
from csframe.data.table import Table
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import Task, Trees
from csframe_embedding import hub, loading
from csframe_ngrams.tfidf import NGrams
from csframe_sklearn import dual
from csframe_sklearn.design import Design

OTHERS = [name for name in BACKENDS if name != "logistic"]
MINI_LM = "Xenova/all-MiniLM-L6-v2"


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def text_frame(n_rows, seed):
    texts, y = tickets(n_rows, seed)
    texts[5] = None
    noise = np.random.default_rng(seed).choice([0, 1.5, np.nan], n_rows)
    return pd.DataFrame({"n": noise, "body": texts, "c": np.where(noise > 0, "a", "b")}), y


@pytest.mark.parametrize(
    ("method", "backend"),
    [*((method, "logistic") for method in METHODS), *(("csovo", name) for name in OTHERS)],
)
def test_text_is_learned_from_and_saved(method, backend, tmp_path):
    model = quick(method, backend).fit(*text_frame(300, 0))
    X, y = text_frame(90, 1)
    assert model.columns_ == {"n": "number", "body": "text", "c": "category"}
    assert accuracy(model, X, y) > 0.8
    csframe.save(model, tmp_path / "model")
    assert_array_equal(csframe.load(tmp_path / "model").predict(X), model.predict(X))
    assert model.predict(X.iloc[0].to_dict()) == model.predict(X)[:1]


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_bare_texts_are_one_column(form):
    (texts, y), (new, truth) = tickets(), tickets(seed=1)
    assert accuracy(quick("csovo", "logistic").fit(form(texts), y), form(new), truth) > 0.9


@pytest.mark.parametrize("backend", ["logistic", "lightgbm"])
def test_text_and_a_number_decide_together(backend):
    def made(seed):
        texts, topics = tickets(600, seed)
        amount = np.random.default_rng(seed + 9).normal(size=600) * 1000
        return {"body": texts, "amount": amount}, amount + 1500 * (topics == "billing") > 500

    assert accuracy(quick("csovo", backend).fit(*made(0)), *made(1)) > 0.88


@pytest.mark.parametrize("alphabet", [0x4E00, 0x0430, 0x0627, 0x0E01])
def test_any_script_with_spaces_or_without(alphabet):
    letters = {ord("a") + k: alphabet + k for k in range(26)}
    letters[ord(" ")] = None if alphabet in (0x4E00, 0x0E01) else " "

    def made(seed):
        texts, y = tickets(150, seed)
        return {"body": [text.translate(letters) for text in texts]}, y

    assert accuracy(quick("csovo", "logistic").fit(*made(0)), *made(1)) > 0.9


def test_the_pieces_of_words_are_those_of_scikit_learn():
    texts = tickets(40)[0]
    model = NGrams(10_000).fit(texts, 0)
    expected = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True).fit(texts)
    assert model.pieces.terms.split("\n") == expected.get_feature_names_out().tolist()
    actual = model.transform(texts)[:, len(model.grams.idf) :].toarray()
    assert_allclose(actual * 2**0.5, expected.transform(texts).toarray(), atol=1e-6)


def test_the_limits_on_a_text_and_a_vocabulary():
    table = Table({"body": tickets()[0]})
    schema = Schema.fit(table, encoder_params={"max_features": 50})
    [terms] = schema.data(schema.transform(table)).spans_of("terms")
    assert terms.stop - terms.start == 50
    start = tickets()[0][0].ljust(100_000, ".")
    with pytest.warns(UserWarning, match="column 'body' .* over 100,000 characters in row 1"):
        features = schema.transform(Table({"body": [start, f"{start} {tickets()[0][1]}"]}))
    assert_allclose(features[0].toarray(), features[1].toarray())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [0.01, 1.0])
def test_dual_ascent_finds_scikit_learns_logistic_regression(n_classes, C, monkeypatch):
    monkeypatch.setattr(dual, "_GAP_TOLERANCE", 1e-7)
    (X, topics), rng = text_frame(120, 0), np.random.default_rng(0)
    y = np.where(rng.random(120) < 0.2, 0, np.unique(topics, return_inverse=True)[1] % n_classes)
    schema, weights = Schema.fit(Table(X)), rng.uniform(0.1, 3, 120)
    data, weights = schema.data(schema.transform(Table(X))), weights / weights.mean()
    task = Task("multiclass", data, np.arange(120), y, weights, n_classes)
    actual = GuardedBackend.of("logistic", {"C": C}).fit(task).predict(data.X)
    design = Design.of(data, "standard")(data.X).astype(float)
    expected = LogisticRegression(tol=1e-8, max_iter=5000).fit(design, y, C * weights)
    actual = np.exp(actual) / np.exp(actual).sum(axis=1, keepdims=True)
    assert_allclose(actual, expected.predict_proba(design), atol=2e-3)


@pytest.mark.parametrize(
    ("method", "backend", "n_classes"),
    [
        *(("csovo", backend, 2) for backend in BACKENDS),
        *((method, "lightgbm", 3) for method in ("bayes", "regression")),
        ("bayes", "logistic", 3),
    ],
)
def test_500_postcodes_are_all_learned_from(method, backend, n_classes, tmp_path):
    model = quick(method, backend).fit(*postcodes(2500, n_classes))
    csframe.save(model, tmp_path / "model")
    assert accuracy(csframe.load(tmp_path / "model"), *postcodes(1000, n_classes, seed=1)) > 0.95


def test_a_target_encoding_leaks_no_target():
    seen = []

    def spy(task):
        seen.append(task)
        return Trees.constant(0.0)

    (X, _), y = postcodes(1000), np.random.default_rng(5).integers(2, size=1000)
    schema = Schema.fit(Table(X))
    data, twice = schema.data(schema.transform(Table(X))), np.repeat(np.arange(1000), 2)
    backend = GuardedBackend("spy", lambda: SimpleNamespace(fit=spy), {})
    task = Task("binary", data, np.arange(1000), y, np.ones(1000))
    for own in (task, replace(task, rows=twice, y=y[twice], weights=np.ones(2000))):
        backend.fit(own)
        assert abs(np.corrcoef(seen[-1].X[:, 0], own.y)[0, 1]) < 0.12
        assert not seen[-1].data.spans


def test_released_plugins_learn_from_both():
    csframe.register_plugin(released_plugins)
    for settings in (
        {"method": "csovo", "backend": "old-ridge"},
        {"method": "bayes", "estimator": "old-softmax"},
    ):
        model = csframe.build(tune=False, **settings)
        assert accuracy(model.fit(*text_frame(300, 0)), *text_frame(90, 1)) > 0.8
        assert accuracy(model.fit(*postcodes(2500)), *postcodes(500, seed=1)) > 0.95


class Letters:
    """The smallest encoder: the share of each letter."""

    def fit(self, texts, seed):
        return self

    def transform(self, texts):
        counts = [[text.count(chr(97 + k)) for k in range(26)] for text in texts]
        return np.array(counts) / (1 + np.array(list(map(len, texts))))[:, None]

    def state(self):
        return {}

    def restore(self, state):
        return self


class Centred(Letters):
    def transform(self, texts):
        return super().transform(texts) - super().transform(texts).mean(axis=0)


class Constant(Letters):
    def transform(self, texts):
        return np.ones((len(texts), 2))


class Forgetful(Letters):
    def restore(self, state):
        return Centred()


def test_encoders_are_checked():
    testing.check_encoder("ngrams")
    testing.check_encoder(Letters)
    for faulty, complaint in ((Centred, "other texts"), (Constant, "apart"), (Forgetful, "saved")):
        with pytest.raises(AssertionError, match=complaint):
            testing.check_encoder(faulty)


@pytest.fixture(scope="module")
def mini_lm():
    pytest.importorskip("fastembed", reason="the extra 'embedding' is not installed")
    try:
        return hub.fetch(MINI_LM, None)[0]
    except InputError as error:
        pytest.skip(str(error))


def test_an_embedding_knows_words_that_training_lacked(mini_lm):
    testing.check_encoder("embedding")
    model = quick("csovo", "logistic", encoder="embedding").fit(
        {"body": tickets()[0]}, tickets()[1]
    )
    new = ["you took money from my bank twice", "my order was never shipped", "I cannot sign in"]
    assert model.predict({"body": new}).tolist() == ["billing", "shipping", "account"]


def test_a_saved_model_names_its_exact_embedding(mini_lm, tmp_path, monkeypatch):
    folder, (texts, y) = shutil.copytree(mini_lm, tmp_path / "mini"), tickets(30)
    settings = {"encoder": "embedding", "encoder_params": {"model": folder, "ngrams": False}}
    csframe.save(quick("csovo", "svm", **settings).fit({"body": texts}, y), tmp_path / "model")
    assert accuracy(csframe.load(tmp_path / "model"), {"body": texts}, y) > 0.9

    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(json.dumps(json.loads(tokenizer.read_bytes())))
    monkeypatch.setattr(loading, "_LOADED", {})
    with pytest.raises(InputError, match="not the one that was fitted with"):
        csframe.load(tmp_path / "model").predict({"body": texts})
    tokenizer.unlink()
    monkeypatch.setattr(loading, "_LOADED", {})
    with pytest.raises(InputError, match="not a sentence model"):
        quick("csovo", **settings).fit({"body": texts}, y)


def test_without_its_extra_an_embedding_says_which(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    monkeypatch.setattr(loading, "_LOADED", {})
    with pytest.raises(InputError, match=r"\.\[embedding\]"):
        quick("csovo", encoder="embedding").fit({"body": tickets()[0]}, tickets()[1])
