"""Objects to JSON and named blobs, and back, without pickle.

A value that JSON cannot hold as it is becomes {tag: content}. Only the types named here can come
out of a file.
"""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from csframe.core.trees import Trees
from csframe.costs.forms import as_matrix
from csframe.costs.matrix import CostMatrix, arguments_of
from csframe.data.labels import plain
from csframe.data.table import is_sparse
from csframe.io.storage import foreign
from csframe.io.storage.foreign import type_name
from csframe.io.storage.records import RECORDS, RETIRED
from csframe.protocols.plugin_model import PluginModel
from csframe.registry import registry
from csframe.registry.registry import Deferred
from csframe.utils.errors import InputError, listing

_TAGS = {target: tag for tag, target in RECORDS.items()}
_DTYPE = re.compile(r"[<>|][biuf][1248]")


class Writer:
    """`blobs` collects what JSON does not hold, and `foreign` the types saved through skops."""

    def __init__(self) -> None:
        self.blobs: dict[str, Any] = {}
        self.foreign: set[str] = set()
        self._arrays: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        value = os.fspath(value) if isinstance(value, os.PathLike) else plain(value)
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if isinstance(value, bytes):
            return {"bytes": self._blob(value)}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if is_sparse(value):
            csr = value.tocsr()
            return {"csr": self.encode([csr.data, csr.indices, csr.indptr, list(csr.shape)])}
        if isinstance(value, CostMatrix):
            return {"cost-matrix": self.encode(arguments_of(value))}
        if isinstance(value, PluginModel):
            return {"plugged": self._plugged(value)}
        if tag := _TAGS.get(type_name(value, ":")):
            names = [f.name for f in fields(value) if f.metadata.get("saved", True)]
            return {tag: {name: self.encode(getattr(value, name)) for name in names}}
        if is_estimator(value):
            return {"estimator": self.estimator(value)}
        if (settings := _splitter_settings(value)) is not None:
            return {"splitter": self.encode([type(value).__name__, settings])}
        return {"skops": self._foreign(value)}

    def estimator(self, model: Any) -> dict[str, Any]:
        """One of csframe's own, fitted or not."""
        settings = model._saved_settings()
        settings["cost_matrix"] = as_matrix(settings["cost_matrix"], None, settings.get("actions"))
        settings["random_state"] = _seed(settings["random_state"])
        state = self.encode(vars(model).get("_state"))
        return {"method": model._name, "settings": self.encode(settings), "state": state}

    def _blob(self, content: Any) -> str:
        name = f"blobs/{len(self.blobs)}"
        self.blobs[name] = content
        return name

    def _array(self, array: Any) -> Any:
        if not _DTYPE.fullmatch(array.dtype.str):
            text = array.dtype.kind == "U"
            return {"objects": [self.encode(array.ravel().tolist()), list(array.shape), text]}
        if id(array) not in self._arrays:  # holding the array keeps its id its own
            blob = self._blob(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self._arrays[id(array)] = array, {"array": [blob, array.dtype.str, list(array.shape)]}
        return self._arrays[id(array)][1]

    def _plugged(self, plugged: PluginModel) -> dict[str, Any]:
        entry = {"kind": plugged.kind, "name": plugged.name}
        if type_name(plugged.model, ":") in _TAGS:
            return entry | {"model": self.encode(plugged.model)}
        if not hasattr(plugged.model, "state"):
            raise InputError(
                f"the {plugged.kind} {plugged.name!r} cannot be saved: its models have no state()."
                " Its author can add that and restore(); until then, use pickle"
            )
        return entry | {"state": self.encode(plugged.model.state())}

    def _foreign(self, value: Any) -> dict[str, Any]:
        content, parts, untrusted = foreign.dumps(value, _is_ours)
        self.foreign |= untrusted
        return {"blob": self._blob(content), "type": type_name(value), "parts": self.encode(parts)}


def is_estimator(value: Any) -> bool:
    return hasattr(type(value), "_saved_settings")


def _is_ours(value: Any) -> bool:
    return isinstance(value, CostMatrix) or is_estimator(value)


def _seed(random_state: Any) -> Any:
    return random_state if isinstance(random_state, int | np.integer) else None


def _splitter_settings(value: Any) -> dict[str, Any] | None:
    """The arguments that remake one of scikit-learn's own cross-validators."""
    if not type_name(value).startswith("sklearn.model_selection.") or not hasattr(value, "split"):
        return None
    held = getattr(value, "cvargs", {}) | vars(value)
    held["random_state"] = _seed(held.get("random_state"))
    return {name: held[name] for name in inspect.signature(type(value)).parameters}


class Reader:
    """`blob` gives a blob's bytes by name. `trusted` is None, or the foreign types to allow."""

    def __init__(self, blob: Callable[[str], bytearray], trusted: Iterable[Any] | None) -> None:
        self._blob = blob
        self._trusted = None if trusted is None else list(map(_trusted_name, trusted))
        self._arrays: dict[str, Any] = {}
        self._plugins: dict[tuple[str, str], Any] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if maker := RECORDS.get(tag) or RETIRED.get(tag):
            record = Deferred(maker)(**{k: self.decode(v) for k, v in content.items()})
            if isinstance(record, Trees):
                record._check()
            return record
        match tag, content:
            case "float", str(text):
                return float(text)
            case "tuple", list(items):
                return tuple(self.decode(items))
            case "dict", list(pairs):
                return dict(self.decode(pairs))
            case "bytes", str(name):
                return bytes(self._blob(name))
            case "array", [name, dtype, shape] if _DTYPE.fullmatch(dtype):
                if name not in self._arrays:
                    stored = np.frombuffer(self._blob(name), dtype).reshape(shape)
                    self._arrays[name] = stored.astype(dtype[1:], copy=False)
                return self._arrays[name]
            case "objects", [items, shape, text]:
                return np.array(self.decode(items), dtype=str if text else object).reshape(shape)
            case "csr", [_, _, _, shape]:
                from scipy import sparse

                matrix = sparse.csr_matrix(tuple(self.decode(content[:3])), shape=tuple(shape))
                matrix.check_format()
                return matrix
            case "cost-matrix", dict(arguments):
                return CostMatrix(**self.decode(arguments))
            case "cost-matrix", [cells, known]:  # as version 1 wrote it
                return CostMatrix(self.decode(cells), known=known)
            case "plugged", {"kind": kind, "name": name, "model": model}:
                return PluginModel(kind, name, self.decode(model))
            case "plugged", {"kind": kind, "name": name, "state": state}:
                return PluginModel(kind, name, self._plugin(kind, name).restore(self.decode(state)))
            case "splitter", [name, settings]:
                from sklearn import model_selection

                if hasattr(splitter := getattr(model_selection, name), "split"):
                    return splitter(**self.decode(settings))
            case "estimator", dict(description):
                return self.estimator(description)
            case "skops", {"blob": name, "type": own_type, "parts": parts}:
                return self._foreign(bytes(self._blob(name)), own_type, parts)
            case "skops", {"blob": name, "type": own_type}:  # as version 1 wrote it
                from csframe.io.storage.moved import redirected

                return self._foreign(redirected(bytes(self._blob(name))), own_type, [])
        raise ValueError(f"unreadable entry {tag!r}")

    def estimator(self, description: dict[str, Any]) -> Any:
        from csframe.classifiers.building import build

        name, settings = description["method"], self.decode(description["settings"])
        try:
            registry.installed().factory("method", name)
        except InputError as error:
            raise Unavailable(f"it needs the method {name!r}: {error}") from None
        model = build(name, **settings)
        if description["state"] is not None:
            model._state = self.state(description)
        return model

    def state(self, description: dict[str, Any]) -> Any:
        state = self.decode(description["state"])
        state.check()
        return state

    def _plugin(self, kind: str, name: str) -> Any:
        if (kind, name) not in self._plugins:
            try:
                takes_backend = "backend" in registry.parameters(
                    registry.installed().factory(kind, name)
                )
                settings = {"backend": None} if takes_backend else {}
                self._plugins[kind, name] = registry.create(kind, name, settings)
            except InputError as error:
                raise Unavailable(f"it needs the {kind} {name!r}: {error}") from None
        return self._plugins[kind, name]

    def _foreign(self, content: bytes, own_type: str, parts: Any) -> Any:
        types = foreign.needing_trust(content, own_type)
        needed = {name for name in types if not name.startswith("csframe.io.storage.moved.")}
        # Any list of trusted types will do for one that skops itself vouches for.
        vouched = {own_type} - foreign.untrusted(content) if self._trusted is not None else set()
        if not needed <= vouched | set(self._trusted or ()):
            raise Unavailable(
                "it holds an object that is not csframe's own, and loading one can run its code."
                f" If you trust the file, call load(path, trusted=[{listing(sorted(needed), 100)}])"
            )
        return foreign.loads(content, self.decode(parts))


class Unavailable(InputError):
    """The file is sound, but needs a plugin or the caller's trust."""


def _trusted_name(item: Any) -> str:
    return item if isinstance(item, str) else f"{item.__module__}.{item.__qualname__}"
