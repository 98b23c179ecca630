"""Save third-party objects, such as a scikit-learn pipeline, through skops.

skops records a class by its module path, which would break when a csframe class moves. So any
csframe object inside is first replaced by a placeholder string, and saved in csframe's own format.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

from csframe.registry import registry
from csframe.utils.errors import InputError

_PLACEHOLDER = "\0csframe part "


def type_name(value: object, separator: str = ".") -> str:
    """The module and qualified name of the value's type."""
    return f"{type(value).__module__}{separator}{type(value).__qualname__}"


def dumps(
    value: object, is_csframe_object: Callable[[Any], bool]
) -> tuple[bytes, list[Any], set[str]]:
    """The skops bytes, the csframe objects taken out of them, and the types that need trust."""
    import skops.io

    parts: list[Any] = []

    def placeholder(part: object) -> str:
        parts.append(part)
        return f"{_PLACEHOLDER}{len(parts) - 1}"

    try:
        content = skops.io.dumps(_replace_objects(value, is_csframe_object, placeholder))
    except Exception as error:
        raise InputError(
            f"a {type_name(value)} cannot be saved, since it would not load: {error}. A lambda, or"
            " a function or class defined inside another, must move to the top level of a module"
        ) from None
    return content, parts, needing_trust(content, type_name(value))


def loads(content: bytes, parts: list[Any]) -> Any:
    """Load the skops bytes and put the csframe objects `parts` back in.

    This trusts every type in `content`, so check `needing_trust` against the user's list first.
    """
    import skops.io

    def is_placeholder(part: object) -> bool:
        return isinstance(part, str) and part.startswith(_PLACEHOLDER)

    value = skops.io.loads(content, trusted=list(untrusted(content)))
    return (
        _replace_objects(
            value, is_placeholder, lambda placeholder: parts[int(placeholder[len(_PLACEHOLDER) :])]
        )
        if parts
        else value
    )


def untrusted(content: bytes) -> set[str]:
    """The types in `content` that skops does not trust by default."""
    import skops.io

    return set(skops.io.get_untrusted_types(data=content))


def needing_trust(content: bytes, own_type: str) -> set[str]:
    """The types that the user must trust in order to load `content`.

    If the object is an installed plugin's method, the types of that plugin's module are exempt:
    installing the plugin was an act of trust already.
    """
    types = {own_type, *untrusted(content)}
    for plugin in registry.installed().plugins:
        for factory in plugin.offers.get("method", {}).values():
            module = getattr(registry.resolved(factory), "__module__", "csframe")
            if own_type.rpartition(".")[0] == module and plugin.distribution != "csframe":
                return {name for name in types if name.rpartition(".")[0] != module}
    return types


def _replace_objects(
    value: object, wanted: Callable[[Any], bool], swap: Callable[[Any], Any]
) -> Any:
    """A deep copy of `value`, in which each `wanted` object is replaced by `swap(object)`.

    pickle's persistent ids do the traversal. The pickle never leaves memory.
    """
    found: list[Any] = []

    class Extractor(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if not wanted(part):
                return None
            found.append(swap(part))
            return len(found) - 1

    class Substituter(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return found[number]

    buffer = io.BytesIO()
    Extractor(buffer).dump(value)
    buffer.seek(0)
    return Substituter(buffer).load()
