"""Objects to JSON and named blobs, and back, without pickle.

A value that JSON cannot hold as it is becomes {tag: content}. Only the types named here can come
out of a file.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from csframe.backends.models import PluginModel
from csframe.checks.errors import InputError, listing
from csframe.costs.matrix import CostMatrix, arguments_of
from csframe.registry import registry
from csframe.registry.registry import Deferred
from csframe.storage.records import RECORDS, RETIRED
from csframe.trees.flat import Trees

_TAGS = {target: tag for tag, target in RECORDS.items()}
_DTYPE = re.compile(r"[<>|][biuf][1248]")


def _type_name(value: object, joint: str = ".") -> str:
    return f"{type(value).__module__}{joint}{type(value).__qualname__}"


class Writer:
    """`blobs` collects what JSON does not hold, and `foreign` the types saved through skops."""

    def __init__(self) -> None:
        self.blobs: dict[str, Any] = {}
        self.foreign: set[str] = set()
        self._arrays: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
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
        if sparse.issparse(value):
            csr = sparse.csr_matrix(value)
            return {"csr": self.encode([csr.data, csr.indices, csr.indptr, list(csr.shape)])}
        if isinstance(value, CostMatrix):
            return {"cost-matrix": self.encode(arguments_of(value))}
        if isinstance(value, PluginModel):
            return {"plugged": self._plugged(value)}
        if tag := _TAGS.get(_type_name(value, ":")):
            return {tag: {f.name: self.encode(getattr(value, f.name)) for f in fields(value)}}
        if settings := _splitter_settings(value):
            return {"splitter": self.encode([type(value).__name__, settings])}
        return {"skops": self._foreign(value)}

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
        if _type_name(plugged.model, ":") in _TAGS:
            return entry | {"model": self.encode(plugged.model)}
        if not hasattr(plugged.model, "state"):
            raise InputError(
                f"the {plugged.kind} {plugged.name!r} cannot be saved: its models have no state()."
                " Its author can add that and restore(); until then, use pickle"
            )
        return entry | {"state": self.encode(plugged.model.state())}

    def _foreign(self, value: Any) -> dict[str, str]:
        import skops.io

        try:
            content = skops.io.dumps(value)
        except Exception as error:
            raise InputError(f"a {_type_name(value)} cannot be saved: {error}") from None
        self.foreign |= {_type_name(value), *skops.io.get_untrusted_types(data=content)}
        return {"blob": self._blob(content), "type": _type_name(value)}


def _splitter_settings(value: Any) -> dict[str, Any] | None:
    """The arguments that remake one of scikit-learn's own cross-validators."""
    if not _type_name(value).startswith("sklearn.model_selection.") or not hasattr(value, "split"):
        return None
    held = getattr(value, "cvargs", {}) | vars(value)
    return {name: held[name] for name in inspect.signature(type(value)).parameters} or None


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
            case "skops", {"blob": name, "type": own_type}:
                return self._foreign(bytes(self._blob(name)), own_type)
        raise ValueError(f"unreadable entry {tag!r}")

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

    def _foreign(self, content: bytes, own_type: str) -> Any:
        import skops.io

        needed = skops.io.get_untrusted_types(data=content)
        if self._trusted is None or not set(needed) <= set(self._trusted):
            raise Unavailable(
                "it holds an object that is not csframe's own, and loading one can run its code."
                " If you trust the file, call"
                f" load(path, trusted=[{listing(sorted({own_type, *needed}), most=100)}])"
            )
        return skops.io.loads(content, trusted=self._trusted)


class Unavailable(InputError):
    """The file is sound, but needs a plugin or the caller's trust."""


def _trusted_name(item: Any) -> str:
    return item if isinstance(item, str) else f"{item.__module__}.{item.__qualname__}"
