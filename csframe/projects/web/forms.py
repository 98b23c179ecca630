"""Read the fields of the owner's forms, and ask before a step that costs or cannot be undone."""

import math
import re
from collections.abc import Mapping

from flask import request

from csframe.projects.project import labeler_name
from csframe.utils.errors import InputError

_GROUPED = re.compile(r"[1-9][0-9]{0,2}([, \u00a0\u202f][0-9]{3})+(\.[0-9]*)?")
_UNLIMITED = ("unlimited", "no limit")


class NeedsConfirmation(Exception):
    """The request is not carried out until the owner has seen the `question` and chosen.

    `choices` maps the value that the field `confirmed` will have to the text of its button.
    """

    def __init__(self, question: str, consequence: str, choices: Mapping[str, str]) -> None:
        super().__init__(question)
        self.question, self.consequence, self.choices = question, consequence, choices


def confirm(question: str, consequence: str, **choices: str) -> str:
    """Return which of the `choices` the owner made, or interrupt the request to ask them."""
    if (chosen := request.form.get("confirmed", "")) not in choices:
        raise NeedsConfirmation(question, consequence, choices)
    return chosen


def name() -> str:
    return labeler_name(request.form["name"])


def number(field: str) -> float | None:
    """Return a field's number, or None if it is empty. Thousands may be grouped, as in 1,500."""
    text = request.form.get(field, "").strip()
    if text.lower() in _UNLIMITED:
        return math.inf
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[^0-9.]", "", text)
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError(
            f"the {field} must be a number, such as 1,500 or 2.75, not {text[:40]!r}"
        ) from None
