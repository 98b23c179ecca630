"""Serialise objects as JSON and named binary blobs, without pickle.

A value that JSON cannot hold is written as {tag: content}. Only the types named here and in
`records` can be loaded, so a file cannot run code unless the caller trusts its skops objects.
"""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from csframe.core.trees import Trees
from csframe.costs.forms import as_matrix
from csframe.costs.matrix import CostMatrix, arguments_of
from csframe.data.labels import plain
from csframe.data.table import is_sparse
from csframe.io.storage import foreign, moved
from csframe.io.storage.foreign import type_name
from csframe.io.storage.records import RECORDS, RETIRED
from csframe.protocols.plugin_model import PluginModel
from csframe.registry import registry
from csframe.registry.registry import Deferred
from csframe.utils.errors import InputError, listing

_TAGS = {target: tag for tag, target in RECORDS.items()}
_DTYPE = re.compile(r"[<>|][biuf][1248]")


class Estimator(Protocol):
    """What saving needs from one of csframe's own estimators."""

    @property
    def _name(self) -> str: ...

    def _saved_settings(self) -> dict[str, Any]: ...

    def __sklearn_is_fitted__(self) -> bool: ...


class Writer:
    """Encodes objects as JSON values.

    `blobs` collects the binary content by name. `foreign` collects the names of the types that were
    saved through skops, which the user must trust in order to load them.
    """

    def __init__(self) -> None:
        self.blobs: dict[str, bytes | memoryview] = {}
        self.foreign: set[str] = set()
        self._arrays: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        """The JSON value that stands for `value`."""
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
            return {"plugged": self._plugin_model(value)}
        if tag := _TAGS.get(type_name(value, ":")):
            names = [f.name for f in fields(value) if f.metadata.get("saved", True)]
            return {tag: {name: self.encode(getattr(value, name)) for name in names}}
        if is_estimator(value):
            return {"estimator": self.estimator(value)}
        if (settings := _splitter_settings(value)) is not None:
            return {"splitter": self.encode([type(value).__name__, settings])}
        return {"skops": self._foreign(value)}

    def estimator(self, model: Estimator) -> dict[str, Any]:
        """Describe one of csframe's own estimators, fitted or not."""
        settings = model._saved_settings()
        settings["cost_matrix"] = as_matrix(settings["cost_matrix"], None, settings.get("actions"))
        settings["random_state"] = _seed(settings["random_state"])
        state = self.encode(vars(model).get("_state"))
        return {"method": model._name, "settings": self.encode(settings), "state": state}

    def _blob(self, content: bytes | memoryview) -> str:
        name = f"blobs/{len(self.blobs)}"
        self.blobs[name] = content
        return name

    def _array(self, array: NDArray[Any]) -> Any:
        """A numeric array goes into a blob, once however often it occurs. Others go into JSON."""
        if not _DTYPE.fullmatch(array.dtype.str):
            text = array.dtype.kind == "U"
            return {"objects": [self.encode(array.ravel().tolist()), list(array.shape), text]}
        if id(array) not in self._arrays:  # keeping the array alive stops its id being reused
            blob = self._blob(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self._arrays[id(array)] = array, {"array": [blob, array.dtype.str, list(array.shape)]}
        return self._arrays[id(array)][1]

    def _plugin_model(self, plugged: PluginModel) -> dict[str, Any]:
        """Describe a plugin's model: as a record if it is one, and otherwise by its `state()`."""
        entry = {"kind": plugged.kind, "name": plugged.name}
        if type_name(plugged.model, ":") in _TAGS:
            return entry | {"model": self.encode(plugged.model)}
        if not hasattr(plugged.model, "state"):
            raise InputError(
                f"the {plugged.kind} {plugged.name!r} cannot be saved: its models have no state()."
                " Its author can add that and restore(); until then, use pickle"
            )
        return entry | {"state": self.encode(plugged.model.state())}

    def _foreign(self, value: object) -> dict[str, Any]:
        content, parts, untrusted = foreign.dumps(value, _is_csframe_object)
        self.foreign |= untrusted
        return {"blob": self._blob(content), "type": type_name(value), "parts": self.encode(parts)}


def is_estimator(value: object) -> TypeGuard[Estimator]:
    """Whether the value is one of csframe's own estimators. It imports none of them."""
    return hasattr(type(value), "_saved_settings")


def _is_csframe_object(value: object) -> bool:
    return isinstance(value, CostMatrix) or is_estimator(value)


def _seed(random_state: object) -> int | np.integer[Any] | None:
    """The seed if it is an integer. A generator's state is not saved."""
    return random_state if isinstance(random_state, int | np.integer) else None


def _splitter_settings(value: object) -> dict[str, Any] | None:
    """The arguments that rebuild a scikit-learn cross-validator; None for any other value."""
    if not type_name(value).startswith("sklearn.model_selection.") or not hasattr(value, "split"):
        return None
    held = getattr(value, "cvargs", {}) | vars(value)
    held["random_state"] = _seed(held.get("random_state"))
    return {name: held[name] for name in inspect.signature(type(value)).parameters}


class Reader:
    """Decodes what `Writer` encoded.

    `blob` returns a blob's bytes by name. `trusted` lists the third-party types that may be loaded;
    with None, no skops object is.
    """

    def __init__(
        self, blob: Callable[[str], bytearray], trusted: Iterable[str | type] | None
    ) -> None:
        self._blob = blob
        self._trusted = None if trusted is None else list(map(_trusted_name, trusted))
        self._arrays: dict[str, Any] = {}
        self._plugins: dict[tuple[str, str], Any] = {}

    def decode(self, value: object) -> Any:
        """The object that a JSON value stands for. An unknown tag raises ValueError."""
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
                content = moved.redirected(bytes(self._blob(name)), format_1=False)
                return self._foreign(content, moved.current_name(own_type), parts)
            case "skops", {"blob": name, "type": own_type}:  # as version 1 wrote it
                content = moved.redirected(bytes(self._blob(name)), format_1=True)
                return self._foreign(content, moved.current_name(own_type), [])
        raise ValueError(f"unreadable entry {tag!r}")

    def estimator(self, description: dict[str, Any]) -> Any:
        """Rebuild one of csframe's estimators, with its fitted state if it has one."""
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
        """An estimator's fitted state, checked for consistency."""
        state = self.decode(description["state"])
        state.check()
        return state

    def _plugin(self, kind: str, name: str) -> Any:
        """An instance of the plugin with default settings, to call its `restore` on."""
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

    def _foreign(self, content: bytes, own_type: str, parts: list[object]) -> Any:
        """Load a skops object, if the caller trusts every type in it that needs trust."""
        types = foreign.needing_trust(content, own_type)
        needed = {name for name in types if not name.startswith(f"{moved.__name__}.")}
        # If skops trusts the outer type by default, any `trusted` list is enough, even [].
        vouched = {own_type} - foreign.untrusted(content) if self._trusted is not None else set()
        if not needed <= vouched | set(self._trusted or ()):
            raise Unavailable(
                "it holds an object that is not csframe's own, and loading one can run its code."
                f" If you trust the file, call load(path, trusted=[{listing(sorted(needed), 100)}])"
            )
        return foreign.loads(content, self.decode(parts))


class Unavailable(InputError):
    """The file is intact but cannot be loaded here: it needs a plugin, trust or an upgrade."""


def _trusted_name(item: str | type) -> str:
    """The type's dotted path. The path that an older release printed for it still counts."""
    if isinstance(item, str):
        return moved.current_name(item)
    return f"{item.__module__}.{item.__qualname__}"
