"""Which files of a folder make up a sentence model, and their digests."""

import hashlib
import json
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from csframe import InputError

WEIGHTS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json")
"""The files that fastembed builds the tokenizer from. It needs the first two."""

MODULES = "modules.json"
TRANSFORMER = "sentence_bert_config.json"
PROMPTS = "config_sentence_transformers.json"
USUAL_POOLING = "1_Pooling/config.json"
MODULE_SETTINGS = "[0-9]*_*/config.json"


@dataclass(frozen=True)
class Graph:
    """A model's ONNX file, the files that hold its external weights, and its outputs' ranks."""

    file: str
    external: list[str]
    outputs: dict[str, int]

    @classmethod
    def read(cls, folder: Path) -> Self:
        import onnx

        if (file := weights(folder)) is None:
            raise InputError(
                f"{folder} is not a sentence model in ONNX form: it has neither model.onnx nor"
                " onnx/model.onnx"
            )
        try:
            model = onnx.load(folder / file, load_external_data=False)
        except Exception as error:  # protobuf raises a type of its own
            raise InputError(f"{folder / file} cannot be read as ONNX: {error}") from None
        beside = posixpath.dirname(file)
        external = {posixpath.normpath(posixpath.join(beside, own)) for own in _locations(model)}
        if outside := sorted(own for own in external if own.startswith(("/", "../"))):
            raise InputError(f"{folder / file} keeps weights outside its folder, in {outside[0]}")
        ranks = {own.name: len(own.type.tensor_type.shape.dim) for own in model.graph.output}
        return cls(file, sorted(external), ranks)


def weights(folder: Path) -> str | None:
    """The path of the ONNX file within the folder, if there is one."""
    return next((name for name in WEIGHTS if (folder / name).is_file()), None)


def missing(folder: Path, graph: Graph) -> list[str]:
    """The files that the network cannot run without, and that the folder lacks."""
    return [name for name in (*TOKENIZER[:2], *graph.external) if not (folder / name).is_file()]


def settings(folder: Path, name: str, form: type = dict) -> Any:
    """Read a JSON file that must hold a dict or a list, as `form` says. No file gives it empty."""
    if not (folder / name).is_file():
        return form()
    try:
        content = json.loads((folder / name).read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / name} is not valid JSON: {error}") from None
    if not isinstance(content, form):
        raise InputError(f"{folder / name} must hold a {form.__name__}, as JSON")
    return content


def modules(folder: Path) -> list[tuple[str, str]]:
    """The class and the settings file of each sentence-transformers module, in order.

    Without a modules.json, they are the subfolders with names such as 1_Pooling and 2_Dense.
    """
    try:
        listed = [(own["type"], own["path"]) for own in settings(folder, MODULES, list)]
        found = [(kind.split(".")[-1], posixpath.join(at, "config.json")) for kind, at in listed]
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{folder / MODULES} must give each module's type and path") from None
    subfolders = sorted(own.name for own in folder.glob("[0-9]*_[A-Z]*") if own.is_dir())
    return found or [(name.partition("_")[2], f"{name}/config.json") for name in subfolders]


def names(folder: Path, graph: Graph) -> list[str]:
    """Every file that the vectors depend on, whether the folder has it or not."""
    of_modules = [name for _, name in modules(folder)]
    of_settings = [*TOKENIZER, MODULES, TRANSFORMER, PROMPTS, USUAL_POOLING, *of_modules]
    return sorted({graph.file, *graph.external, *of_settings})


def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each of those files that is there."""
    return {name: digest(folder, [name]) for name in names if (folder / name).is_file()}


def digest(folder: Path, names: Iterable[str]) -> str:
    """One SHA-256 of the files, concatenated in order."""
    total = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()


def _locations(message: Any) -> Iterator[str]:
    """The file of each external tensor, in an initializer, an attribute or a subgraph alike."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type is not None and field.message_type.name != "ValueInfoProto":
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)
