"""A loaded sentence model, which embeds each text once."""

import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from csframe import InputError
from csframe_embedding import files

_REMEMBERED = 100_000  # texts, so that the folds of a comparison share their vectors
_BATCH = 32
_WORTH_A_BAR = 500


class Network:
    def __init__(self, model: str, revision: str | None) -> None:
        try:
            import fastembed  # noqa: F401
        except ImportError:
            raise InputError(
                "the encoder 'embedding' needs its extra: run pip install \".[embedding]\" at the"
                " top of your clone of csframe"
            ) from None
        folder, self.revision = files.fetch(model, revision)
        self.digest = files.digest(folder)
        self._model = _open(folder, self.digest)
        self._lock = threading.Lock()
        self._empty = np.zeros_like(next(iter(self._model.embed("a"))), np.float32)
        self._known: dict[str, Any] = {"": self._empty}

    def embed(self, texts: list[str]) -> Any:
        with self._lock:
            # Texts of like length share a batch, which then needs little padding.
            new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
            vectors = self._model.embed(new, batch_size=_BATCH) if new else ()
            if len(new) >= _WORTH_A_BAR and sys.stderr.isatty():
                console = Console(stderr=True)
                vectors = track(vectors, "Embedding", len(new), console=console, transient=True)
            self._known.update(zip(new, vectors, strict=True))
            X = np.array([self._known[text] for text in texts], np.float32)
            if len(self._known) > _REMEMBERED:
                self._known = {"": self._empty}
            return X.reshape(len(texts), len(self._empty))


_LOADING = threading.Lock()
_LOADED: dict[tuple[str, str | None], Network] = {}


def load(model: str, revision: str | None) -> Network:
    """That revision, or the latest. A process loads each once."""
    with _LOADING:
        if (model, revision) not in _LOADED:
            loaded = Network(model, revision)
            _LOADED[model, revision] = _LOADED.setdefault((model, loaded.revision), loaded)
        return _LOADED[model, revision]


def _open(folder: Path, digest: str) -> Any:
    """fastembed runs only the models in its list, so this one joins the list first."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    pooling, weights = files.pooling(folder), files.weights(folder)
    name = f"csframe/{digest}-{pooling}-{weights}"
    if all(listed["model"] != name for listed in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            name, PoolingType[pooling], True, ModelSource(hf=name), dim=0, model_file=weights
        )
    try:
        return TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder))
    except Exception as error:  # ONNX Runtime and the tokenizer raise types of their own
        raise InputError(f"the embedding model in {folder} cannot be loaded: {error}") from None
