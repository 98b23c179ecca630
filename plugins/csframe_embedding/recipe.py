"""How a sentence model turns a text into one vector, as its sentence-transformers files say."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from csframe import InputError
from csframe_embedding import files

_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
# fastembed's name for each pooling that it has. The two means are equal once normalised.
_POOLINGS = {
    "cls": "CLS",
    "mean": "MEAN",
    "mean_sqrt_len_tokens": "MEAN",
    "lasttoken": "LAST_TOKEN",
}
# The flags `pooling_mode_<key>` that older pooling files have in place of `pooling_mode`.
_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)|^e5$", re.IGNORECASE)
_E5_CARD = b'Use "query: " prefix'
_E5_PROMPT = "query: "


@dataclass(frozen=True)
class Recipe:
    """The steps from a text to its vector, other than the network itself.

    `pooling` is fastembed's name for the pooling of the network's `output`, which is by default its
    first. `max_tokens` is the most that it reads at once, and `dimensions` truncates the vector.
    """

    pooling: str
    output: str | None = None
    lower_case: bool = False
    max_tokens: int | None = None
    dimensions: int | None = None

    @classmethod
    def read(cls, folder: Path, graph: files.Graph) -> Self:
        """Raise `InputError` for a setting that changes the vector and cannot be honoured."""
        transformer = files.settings(folder, files.TRANSFORMER)
        overall = files.settings(folder, files.PROMPTS)
        for settings, key, usual in (
            (overall, "model_type", "SentenceTransformer"),
            (transformer, "transformer_task", "feature-extraction"),
            (transformer, "processing_kwargs", None),
        ):
            if (settings.get(key) or usual) != usual:
                raise _unsupported(folder, f"the setting {key}={settings[key]!r}")
        if _POOLED_OUTPUT in graph.outputs:  # the network has the pooling and later layers in it
            pooling, output = "DISABLED", _POOLED_OUTPUT
        else:
            pooling, output = _pooling(folder), _token_output(folder, graph)
        return cls(
            pooling,
            output,
            bool(transformer.get("do_lower_case")),
            _count(folder, transformer, "max_seq_length"),
            _count(folder, overall, "truncate_dim"),
        )

    @classmethod
    def of_format_2(cls, folder: Path) -> Self:
        """The recipe of a model saved in format 2, which was fitted by these two flags alone."""
        settings = files.settings(folder, files.USUAL_POOLING)
        if settings.get("pooling_mode_lasttoken"):
            return cls("LAST_TOKEN")
        return cls("CLS" if settings.get("pooling_mode_cls_token") else "MEAN")


def prompt(folder: Path, model: str) -> str:
    """The prefix of each text: the default prompt, or else the one meant for classification."""
    overall = files.settings(folder, files.PROMPTS)
    prompts = overall.get("prompts") or {}
    for_classes = (name for name in prompts if name.lower() == "classification")
    if name := overall.get("default_prompt_name") or next(for_classes, None):
        if name not in prompts:
            raise InputError(f"{folder / files.PROMPTS} has no text for its prompt {name!r}")
        prefix = prompts[name] or ""
    else:
        prefix = _E5_PROMPT if prompts.get("query") == _E5_PROMPT or _is_e5(folder, model) else ""
    if prefix and not _pooling_settings(folder).get("include_prompt", True):
        raise _unsupported(folder, "a prompt with the setting include_prompt=False")
    return prefix


def _is_e5(folder: Path, model: str) -> bool:
    """E5 models were trained with a prefix that no settings file has, only their model card."""
    source = files.settings(folder, "config.json").get("_name_or_path") or ""
    if any(_E5_NAME.search(Path(name).name) for name in (model, source)):
        return True
    card = Path(model) / "README.md"
    return card.is_file() and _E5_CARD in card.read_bytes()


def _pooling(folder: Path) -> str:
    """fastembed's name for the model's pooling. Layers that it cannot apply are refused."""
    for kind, name in files.modules(folder):
        if kind not in ("Transformer", "Pooling", "Normalize", "Dropout"):
            raise _unsupported(folder, f"a {kind} layer ({Path(name).parent})", exportable=True)
    settings = _pooling_settings(folder)
    flags = [key.removeprefix("pooling_mode_") for key in settings if settings[key] is True]
    flagged = [_FLAGS.get(flag, flag) for flag in flags if f"pooling_mode_{flag}" in settings]
    modes = settings.get("pooling_mode") or flagged or "mean"
    mode = " and ".join(map(str, modes)) if isinstance(modes, list) else str(modes)
    if mode not in _POOLINGS:
        raise _unsupported(folder, f"{mode} pooling", exportable=True)
    return _POOLINGS[mode]


def _pooling_settings(folder: Path) -> dict[str, Any]:
    name = dict(files.modules(folder)).get("Pooling")
    if name is not None and not (folder / name).is_file():
        raise InputError(f"the embedding model in {folder} lacks {name}, which says how it pools")
    return dict(files.settings(folder, name or files.USUAL_POOLING))


def _token_output(folder: Path, graph: files.Graph) -> str:
    """The output with a vector for each token. A rank of 0 is one that the file does not state."""
    for name in (*_TOKEN_OUTPUTS, *graph.outputs):
        if graph.outputs.get(name) in (0, 3):
            return name
    raise InputError(
        f"{folder / graph.file} is not a sentence model: its outputs {list(graph.outputs)} have"
        f" neither a vector for each token nor one named {_POOLED_OUTPUT!r}"
    )


def _count(folder: Path, settings: dict[str, Any], key: str) -> int | None:
    """The setting `key`, which must be absent or a positive integer."""
    value = settings.get(key)
    if value is None or (type(value) is int and 0 < value < 2**31):
        return value
    raise _unsupported(folder, f"the setting {key}={value!r}")


def _unsupported(folder: Path, what: str, exportable: bool = False) -> InputError:
    other_way = f", or export it to ONNX whole, with the output {_POOLED_OUTPUT!r}"
    return InputError(
        f"the embedding model in {folder} has {what}, which csframe cannot apply; choose another"
        f" model{other_way if exportable else ''}"
    )
