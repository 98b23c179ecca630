"""The check of text encoders."""

import pickle
from typing import Any

import numpy as np

import csframe
from csframe.core.jit import Floats, Ints
from csframe.core.trees import dense
from csframe.protocols import TextModel
from csframe.protocols.adapters import EncoderAdapter, ModelAdapter
from csframe.registry import registry
from csframe.testing.shared import Offer, registered, reloaded, require, warn_of_misspelt

_TOPICS = (
    ("card", "payment", "refund", "invoice", "charge"),
    ("parcel", "delivery", "courier", "shipping", "package"),
)
_ODD_TEXTS = ["", "?!", "zqxjv", "日本語の文", "naïve café 🙂", "line\nbreak", "word " * 5_000]
_TOLERANCE = 1e-4


def check_encoder(encoder: Offer, /, **settings: object) -> None:
    """Check the features' shape, odd texts, the seed, saving, and that a model can learn."""
    texts, y = _tickets()
    with registered("encoder", encoder) as name:
        plugin = registry.create("encoder", name, settings)
        model = plugin.fit(texts[:80], 1)
        warn_of_misspelt(plugin, EncoderAdapter)
        warn_of_misspelt(model, ModelAdapter)
        X = _features(model, texts)
        require(
            _features(model, _ODD_TEXTS).shape[1] == X.shape[1],
            "every text must get the same number of features",
        )
        require(
            _same(_features(model, texts[:1]), X[:1])
            and _same(_features(model, texts[::-1]), X[::-1]),
            "a text's features depend on the other texts that come with it",
        )
        plugin.fit(_ODD_TEXTS, 2)
        for other in (model, plugin.fit(texts[:80], 1)):
            require(
                _same(_features(other, texts), X),
                "two fits differ: draw all randomness from the seed, and keep no state in fit",
            )
        require(
            _same(_features(pickle.loads(pickle.dumps(model)), texts), X),
            "the model changes when pickled",
        )
        centers = np.array([X[:80][y[:80] == topic].mean(axis=0) for topic in (0, 1)])
        nearest = ((X[80:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
        require(np.mean(nearest == y[80:]) > 0.8, "the features do not tell clear topics apart")
        _check_saving(name, settings, texts, y)


def _tickets() -> tuple[list[str], Ints]:
    """Short texts on two topics, and each one's topic."""
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    words = (rng.choice(_TOPICS[topic], 3) for topic in y)
    return [f"please check the {a} and the {b} of my {c}" for a, b, c in words], y


def _features(model: TextModel, texts: list[str]) -> Floats:
    X = model.transform(texts)
    X = dense(X if hasattr(X, "toarray") else np.asarray(X))
    require(
        X.ndim == 2 and len(X) == len(texts) and X.shape[1] > 0,
        f"transform must give a row of features for each text, not shape {X.shape}",
    )
    require(np.isfinite(X).all(), "the features must be finite, for an empty or unseen text too")
    return X


def _same(A: Floats, B: Floats) -> bool:
    return bool(A.shape == B.shape and np.allclose(A, B, rtol=0, atol=_TOLERANCE))


def _check_saving(name: str, settings: dict[str, Any], texts: list[str], y: Ints) -> None:
    rows = {"body": texts}
    classifier = csframe.build(
        "csovo",
        backend="logistic",
        tune=False,
        columns={"body": "text"},
        encoder=name,
        encoder_params=settings,
    ).fit(rows, y)
    try:
        loaded = reloaded(classifier)
    except csframe.InputError as error:
        raise AssertionError(str(error)) from None
    require(
        _same(loaded.decision_function(rows), classifier.decision_function(rows)),
        "the model changes when saved",
    )
