"""Run a sentence model with fastembed, and cache each text's vector."""

import copy
import hashlib
import sys
import threading
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from csframe import InputError
from csframe_embedding import files
from csframe_embedding.recipe import Recipe

_MAX_CACHED_TEXTS = 100_000  # cached so that the folds of a comparison share their vectors
_TEXTS_PER_BATCH = 32
_MIN_TEXTS_FOR_PROGRESS_BAR = 500


class Network:
    """The model in a folder. It is opened when it first embeds, so its files can be checked before.

    With `format_2` its settings are read as they were for a model that was saved in that format.
    """

    def __init__(self, folder: Path, graph: files.Graph, format_2: bool = False) -> None:
        if absent := files.missing(folder, graph):
            raise InputError(
                f"{folder} is not a sentence model in ONNX form: it lacks {', '.join(absent)}"
            )
        self.folder, self._graph, self._format_2 = folder, graph, format_2
        self._names = files.names(folder, graph)
        self._stamps = self._current_stamps()
        self._lock = threading.Lock()
        self._cache: dict[str, NDArray[np.float32]] = {}

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each file that is read."""
        return files.digests(self.folder, self._names)

    @cached_property
    def format_2_digest(self) -> str:
        return files.digest(self.folder, [self._graph.file, "tokenizer.json"])

    def is_stale(self) -> bool:
        """Whether a file has changed since it was found. A removed folder does no harm."""
        return self._current_stamps() != self._stamps and self.folder.is_dir()

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """A row of unit length for each text, and of zeros for an empty one."""
        with self._lock:
            empty = self._cache[""] = np.zeros(self._width, np.float32)
            # Texts of like length share a batch, which then needs little padding.
            new = sorted(set(texts) - self._cache.keys(), key=lambda text: (len(text), text))
            given = list(map(str.lower, new)) if self._recipe.lower_case else new
            vectors = self._model.embed(given, batch_size=_TEXTS_PER_BATCH) if new else ()
            if len(new) >= _MIN_TEXTS_FOR_PROGRESS_BAR and sys.stderr.isatty():
                console = Console(stderr=True)
                vectors = track(vectors, "Embedding", len(new), console=console, transient=True)
            self._cache.update(zip(new, map(self._truncated, vectors), strict=True))
            X = np.array([self._cache[text] for text in texts], np.float32)
            if len(self._cache) > _MAX_CACHED_TEXTS:
                self._cache = {}
            return X.reshape(len(texts), len(empty))

    def windows(self, text: str, prompt: str) -> list[str]:
        """The text in the fewest equal pieces that the model takes whole, each after the prompt."""
        with self._lock:
            tokenizer, limit = self._counting_tokenizer, self._model.model.tokenizer.truncation
        room = max(1, limit["max_length"] - len(tokenizer.encode(prompt)))
        if len(text.encode(errors="replace")) < room:  # no token is shorter than a byte
            return [text]
        offsets = tokenizer.encode(text, add_special_tokens=False).offsets
        count = -(-len(offsets) // room)
        cuts = [offsets[len(offsets) * k // count][0] for k in range(1, count)]
        return [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]

    @cached_property
    def _counting_tokenizer(self) -> Any:
        tokenizer = copy.deepcopy(self._model.model.tokenizer)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def _truncated(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._recipe.dimensions is None:
            return vector
        kept = vector[: self._recipe.dimensions].astype(np.float32)
        return kept / np.float32(np.linalg.norm(kept) or 1)

    def _current_stamps(self) -> dict[str, tuple[int, int, int]]:
        paths = {name: self.folder / name for name in self._names}
        found = {name: path.stat() for name, path in paths.items() if path.is_file()}
        return {name: (own.st_size, own.st_mtime_ns, own.st_ino) for name, own in found.items()}

    @cached_property
    def _recipe(self) -> Recipe:
        if self._format_2:
            return Recipe.of_format_2(self.folder)
        return Recipe.read(self.folder, self._graph)

    @cached_property
    def _width(self) -> int:
        return len(self._truncated(next(iter(self._model.embed("a")))))

    @cached_property
    def _model(self) -> Any:
        recipe = self._recipe
        try:
            model = _open(self.folder, self._graph, recipe)
            next(iter(model.embed("a")))
        except Exception as error:  # ONNX Runtime and the tokenizer raise types of their own
            raise InputError(
                f"the embedding model in {self.folder} cannot be loaded: {error}"
            ) from None
        return model


_LISTING = threading.Lock()


def _open(folder: Path, graph: files.Graph, recipe: Recipe) -> Any:
    """Open the model in fastembed, which runs only models that are registered with it first."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = f"csframe/{hashlib.sha256(repr((graph, recipe)).encode()).hexdigest()}"
    with _LISTING:
        if all(listed["model"] != name for listed in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                name,
                PoolingType[recipe.pooling],
                normalization=True,
                sources=ModelSource(hf=name),
                dim=0,
                model_file=graph.file,
                # The hub's cache is made of links, which onnxruntime will not follow to external
                # weights. fastembed gathers the files that are named here in one real folder.
                additional_files=graph.external,
                output_name=recipe.output,
            )
    model = TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder))
    if recipe.max_tokens is not None:
        tokenizer = model.model.tokenizer
        tokenizer.enable_truncation(recipe.max_tokens, direction=tokenizer.truncation["direction"])
    return model
