"""Find the sentence model to fit with, or the very one that a saved model was fitted with."""

import os
import threading
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from csframe import InputError
from csframe_embedding import files, hub
from csframe_embedding.network import Network

SEARCH_PATH = "CSFRAME_EMBEDDING_PATH"
"""The environment variable that lists more folders in which to look for a saved model's files."""

Digest = str | dict[str, str]

_LOADING = threading.Lock()
_LOADED: dict[tuple[str, str | None, str], Network] = {}


def named(model: str) -> tuple[Network, str | None]:
    """The model in that folder or of that name on the hub, and its revision there."""
    is_folder = Path(model).is_dir()
    with _LOADING:
        network = _LOADED.get(key := _key(model, None, None))
        if network is None or network.is_stale() or not network.folder.is_dir():
            _require_extra()
            try:
                found = _in_folder(Path(model)) if is_folder else hub.fetch(model, None)
            except hub.Unreachable as error:
                raise InputError(
                    f"the embedding model {model!r} is not a folder, and could not be had from the"
                    f" Hugging Face hub ({error}); use the encoder 'ngrams', or in Python name a"
                    " folder that holds the model with encoder_params={'model': ...}"
                ) from None
            network = _LOADED[key] = Network(*found)
        revision = None if is_folder else network.folder.name
        _LOADED[_key(model, revision, network.digests)] = network
        return network, revision


def saved(model: str, revision: str | None, digest: Digest) -> Network:
    """The model whose files have that digest. A process loads it once, unless they change."""
    with _LOADING:
        network = _LOADED.get(key := _key(model, revision, digest))
        if network is None or network.is_stale():
            _require_extra()
            network = _LOADED[key] = _search(model, revision, digest)
        return network


def _search(model: str, revision: str | None, digest: Digest) -> Network:
    """Find a folder whose files have the `digest`, or say what is wrong with each one tried."""
    format_2, faults = isinstance(digest, str), []
    for folder in _places(model, revision, format_2):
        try:
            found = _in_folder(folder) if folder else hub.fetch(model, revision, not format_2)
            network = Network(*found, format_2)
        except InputError as error:
            faults.append(str(error))
            continue
        if not (changed := _changed(network, digest)):
            return network
        faults.append(
            f"{network.folder} is not the one that was fitted with, as it differs in {changed}"
        )
    raise InputError(
        f"the embedding model {model!r} cannot be used: {'; '.join(dict.fromkeys(faults))}. Put its"
        f" files back, or set the environment variable {SEARCH_PATH} to the folder that holds them"
        " now, or fit again"
    )


def _places(model: str, revision: str | None, format_2: bool) -> Iterator[Path | None]:
    """The folders to try, in order. None is the hub, which is asked last."""
    if revision is None or Path(model).is_dir():
        yield Path(model)
    for entry in filter(None, os.environ.get(SEARCH_PATH, "").split(os.pathsep)):
        yield Path(entry).expanduser()
    if revision is not None:
        # The digest of format 2 covers too few files to show that the cache has them all.
        if not format_2 and (folder := hub.cached(model, revision)):
            yield folder
        yield None


def _in_folder(folder: Path) -> tuple[Path, files.Graph]:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    return folder.resolve(), files.Graph.read(folder)


def _changed(network: Network, wanted: Digest) -> str:
    """The names of the files that are not as they were, or "" if all are."""
    if isinstance(wanted, str):
        return "" if network.format_2_digest == wanted else "the ONNX file or tokenizer.json"
    found = network.digests
    return ", ".join(name for name in sorted(found | wanted) if found.get(name) != wanted.get(name))


def _key(model: str, revision: str | None, digest: Digest | None) -> tuple[str, str | None, str]:
    return model, revision, repr(digest)


def _require_extra() -> None:
    if not all(map(find_spec, ("fastembed", "huggingface_hub", "onnx"))):
        raise InputError(
            "the encoder 'embedding' needs its extra: run pip install \".[embedding]\" at the"
            " top of your clone of csframe"
        )
