"""Find a sentence model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from csframe import InputError

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def fetch(model: str, revision: str | None) -> tuple[Path, str | None]:
    """The model's folder, and its revision on the hub. A download is kept in the hub's cache."""
    if Path(model).is_dir():
        return Path(model), None
    from huggingface_hub import snapshot_download

    wanted = [*_WEIGHTS, *(f"{name}_data" for name in _WEIGHTS), _POOLING, *_SETTINGS]
    with suppress(OSError, ValueError):  # it is not in the cache, or not whole
        folder = Path(
            snapshot_download(
                model, revision=revision, allow_patterns=wanted, local_files_only=True
            )
        )
        weights(folder)
        return folder, folder.name
    try:
        folder = Path(snapshot_download(model, revision=revision, allow_patterns=wanted))
    except Exception as error:  # the hub's client lets those of its HTTP library through
        raise InputError(
            f"the embedding model {model!r} is not a folder, and could not be had from the Hugging"
            f" Face hub ({str(error).splitlines()[0]}); offline, name a folder that holds it with"
            " encoder_params={'model': ...}, or use the encoder 'ngrams'"
        ) from None
    return folder, folder.name


def weights(folder: Path) -> str:
    for name in _WEIGHTS:
        if (folder / name).is_file() and (folder / "tokenizer.json").is_file():
            return name
    raise InputError(
        f"{folder} is not a sentence model in ONNX form: it needs tokenizer.json, and model.onnx"
        " or onnx/model.onnx"
    )


def pooling(folder: Path) -> str:
    """How the tokens' vectors become one: as sentence-transformers recorded, or by their mean."""
    told = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
    if told.get("pooling_mode_lasttoken"):
        return "LAST_TOKEN"
    return "CLS" if told.get("pooling_mode_cls_token") else "MEAN"


def digest(folder: Path) -> str:
    """The SHA-256 of the weights and then the tokenizer."""
    total = hashlib.sha256()
    for name in (weights(folder), "tokenizer.json"):
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()
