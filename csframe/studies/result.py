"""The warning that a study's result may raise, and the JSON in which results are written."""

import json
import math
from dataclasses import is_dataclass


class MisleadingResult(UserWarning):
    """A result's figures should not be taken at face value. Its report says so too."""


def as_json(content: object) -> str:
    """Strict JSON. It has no infinity or NaN, so those are written as "inf" and null."""
    return json.dumps(_plain(content), indent=2)


def _plain(value: object) -> object:
    """Dataclasses as dicts, and NumPy's values as Python's."""
    if is_dataclass(value):
        value = vars(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
