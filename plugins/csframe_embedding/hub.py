"""Get a sentence model's files from the Hugging Face hub, through the hub's own cache."""

import glob
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from csframe import InputError
from csframe_embedding import files

_NETWORK = [*files.WEIGHTS, *files.TOKENIZER, files.USUAL_POOLING]
_SETTINGS = [files.MODULES, files.TRANSFORMER, files.PROMPTS, files.MODULE_SETTINGS]


class Unreachable(InputError):
    """The hub did not give the files, and the cache lacks them. The caller adds the remedy."""


def cached(model: str, revision: str | None) -> Path | None:
    """The cache's folder for the revision, whole or not, if it has the ONNX file."""
    from huggingface_hub import try_to_load_from_cache

    for name in files.WEIGHTS:
        try:
            found = try_to_load_from_cache(model, name, revision=revision)
        except ValueError:  # it is not a name that the hub allows
            return None
        if isinstance(found, str):
            return Path(found).parents[name.count("/")]
    return None


def fetch(model: str, revision: str | None, settings: bool = True) -> tuple[Path, files.Graph]:
    """The model's folder in the cache, which is named for its revision, with nothing missing.

    Without a `revision`, the one in the cache is preferred to the latest. `settings` is whether
    the files of sentence-transformers are wanted too.
    """
    if (folder := cached(model, revision)) is not None:
        revision = folder.name
    wanted = [*_NETWORK, *_SETTINGS] if settings else _NETWORK
    folder = _snapshot(model, revision, wanted)
    graph = files.Graph.read(folder)
    named = [*graph.external, *(name for kind, name in files.modules(folder) if kind == "Pooling")]
    if absent := [name for name in named if not (folder / name).is_file()]:
        _snapshot(model, folder.name, list(map(glob.escape, absent)))
    if absent := files.missing(folder, graph):
        raise Unreachable(f"neither the hub nor its cache gave {', '.join(absent)}")
    return folder, graph


def _snapshot(model: str, revision: str | None, patterns: list[str]) -> Path:
    """Download the files that match, unless the cache is known to have them all."""
    from huggingface_hub import snapshot_download

    lacking = _lacking(model, revision, patterns)
    try:
        # Without a connection, this gives what the cache has, unless it is known to be partial.
        folder = snapshot_download(
            model, revision=revision, allow_patterns=patterns, local_files_only=lacking == []
        )
    except Exception as error:  # the client lets the errors of its HTTP library through
        cache = f"its cache lacks {', '.join(lacking)}: " if lacking else ""
        raise Unreachable(cache + str(error).partition("\n")[0]) from None
    return Path(folder)


def _lacking(model: str, revision: str | None, patterns: list[str]) -> list[str] | None:
    """The matching files that the repository has and the cache lacks, or None if that is unknown.

    Only the cached list of the repository's files can tell. Older versions of the client keep no
    such list, and nor does `hf_hub_download`.
    """
    import huggingface_hub

    try:
        listed = huggingface_hub.get_cached_repo_tree(model, revision=revision)
    except Exception:  # each version of the client has its own way to say that there is no list
        return None
    wanted = [own.path for own in listed if any(fnmatchcase(own.path, p) for p in patterns)]
    look_up = partial(huggingface_hub.try_to_load_from_cache, model, revision=revision)
    return [name for name in wanted if not isinstance(look_up(name), str)]
