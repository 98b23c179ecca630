"""`save` and `load`: a zip file that holds a JSON manifest and its blobs."""

import json
import os
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from csframe.io.storage.codec import Reader, Unavailable, Writer, is_estimator
from csframe.utils import limits
from csframe.utils.atomic import is_project, replacing
from csframe.utils.errors import InputError, listing

FORMAT_VERSION = 3
_MANIFEST = "manifest.json"


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, or an active learner in mid-run, to one file, atomically.

    A function given as `labeling_cost` is saved as the prices that it gave. A scikit-learn object
    of your own is saved through skops, with a warning: it needs `load(path, trusted=[...])`, and
    may not open under another version of scikit-learn.
    """
    write(model, path, {})


def load(path: str | os.PathLike[str], trusted: Iterable[str | type] | None = None) -> Any:
    """Read what `save` wrote. `trusted` lists the types of your own that the file may hold."""
    return read(path, trusted)[0]


def write(model: object, path: str | os.PathLike[str], about: dict[str, Any]) -> None:
    """Do what `save` does, and add `about`: the command line's metadata, such as the target."""
    if isinstance(model, str | os.PathLike) or not hasattr(model, "predict"):
        raise InputError(f"save takes a model and then a path, not {model!r}")
    writer = Writer()
    manifest = {
        "format": "csframe-model",
        "version": FORMAT_VERSION,
        "about": about,
        "model": _describe(model, writer),
    }
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED)
        for name, blob in writer.blobs.items():
            archive.writestr(zipfile.ZipInfo(name), blob)
    if writer.foreign:
        warnings.warn(
            f"{path} holds your own scikit-learn object. Open it with load(path,"
            f" trusted=[{listing(sorted(writer.foreign), most=100)}]); unlike the named backends,"
            " it may not open under another version of scikit-learn",
            stacklevel=3,
        )


def read(
    path: str | os.PathLike[str], trusted: Iterable[str | type] | None = None
) -> tuple[Any, dict[str, Any]]:
    """The saved model, and the metadata that `write` stored with it."""
    return _read(path, trusted, _estimator)


def read_fitted(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """Like `read`, but give the bare `FittedModel`, which does not import scikit-learn.

    A pipeline, or a plugin's whole classifier, has no `FittedModel` and is returned as it is.
    """
    return _read(path, None, _fitted)


def _read(
    path: str | os.PathLike[str],
    trusted: Iterable[str | type] | None,
    build: Callable[[dict[str, Any], Reader], Any],
) -> tuple[Any, dict[str, Any]]:
    """Open the file and call `build` on its model entry. Any failure becomes an InputError."""
    if is_project(Path(path)):
        raise InputError(
            f"{path} is a labeling project, not a model; save its model with"
            f" `csframe label export {path} --model FILE`"
        )
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = _manifest(archive)
                reader = Reader(lambda name: bytearray(archive.read(name)), trusted)
                return build(manifest["model"], reader), dict(manifest["about"])
        except Unavailable as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except Exception as error:
            raise InputError(
                f"cannot load {path}: it is damaged, or not a csframe model ({error})"
            ) from None


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Read the manifest, after checking the unpacked size, and check its format version."""
    unpacked = sum(member.file_size for member in archive.infolist())
    for size, limit in (
        (unpacked, limits.UNPACKED_BYTES),
        (archive.getinfo(_MANIFEST).file_size, limits.MANIFEST_BYTES),
    ):
        if size > limit:
            raise Unavailable(f"it unpacks to {size:,} bytes, and the limit is {limit:,}")
    manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != "csframe-model" or manifest["version"] < 1:
        raise ValueError("its manifest is of another kind")
    if manifest["version"] > FORMAT_VERSION:
        raise Unavailable(
            f"its format version is {manifest['version']}, newer than the {FORMAT_VERSION} that"
            " this csframe reads; upgrade csframe"
        )
    return manifest


def _describe(model: object, writer: Writer) -> dict[str, Any]:
    """The manifest's entry for the model."""
    if not is_estimator(model):  # a pipeline, or a plugin's whole classifier
        return {"object": writer.encode(model)}
    if not model.__sklearn_is_fitted__():
        raise InputError("the model is not fitted yet, so there is nothing to save; call fit first")
    return writer.estimator(model)


def _estimator(description: dict[str, Any], reader: Reader) -> Any:
    if "object" in description:
        return reader.decode(description["object"])
    if description["state"] is None:
        raise ValueError("it has no fitted state")
    return reader.estimator(description)


def _fitted(description: dict[str, Any], reader: Reader) -> Any:
    if "object" in description:
        return reader.decode(description["object"])
    state = reader.state(description)
    return state.fitted_model() if hasattr(state, "fitted_model") else state
