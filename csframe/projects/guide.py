"""Read and validate the instructions for labelers: the guide, and each class's description."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from csframe.projects.project import Project
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from csframe.io.files.reader import DataFile

MAX_GUIDE_CHARACTERS = 100_000
MAX_DESCRIPTION_CHARACTERS = 2_000


def read_guide(path: Path) -> str:
    """Return the text of a Markdown file in UTF-8."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return checked_guide(file.read(2 * MAX_GUIDE_CHARACTERS))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8; save the guide as plain Markdown") from None


def read_descriptions(file: "DataFile", classes: Sequence[str]) -> dict[str, str]:
    """Return {class: description} from a table with the columns `class` and `description`."""
    name_column, text_column = (file.find(name, "--classes") for name in ("class", "description"))
    rows, found = file.read(), dict[str, str]()
    pairs = zip(rows.labels(name_column, classes), rows.texts(text_column), strict=True)
    for line, (name, text) in enumerate(pairs):
        if found.setdefault(name, text) != text:
            raise rows.fault(line, name_column, f"{name!r} has another description above")
    return checked_descriptions(found)


def checked_guide(text: str) -> str:
    return _checked("the guide", text, MAX_GUIDE_CHARACTERS)


def checked_descriptions(descriptions: Mapping[str, str]) -> dict[str, str]:
    return {
        name: _checked(f"the description of {name!r}", text, MAX_DESCRIPTION_CHARACTERS)
        for name, text in descriptions.items()
    }


def describe(project: Project, descriptions: Mapping[str, str]) -> None:
    """Change some classes' descriptions, inside `writing`. An empty one removes it."""
    merged = {**project.settings["descriptions"], **descriptions}
    project.change(descriptions={name: text for name, text in merged.items() if text})


def _checked(what: str, text: str, limit: int) -> str:
    text = text.replace("\r\n", "\n").strip()
    if len(text) > limit:
        raise InputError(f"{what} is longer than the limit of {limit:,} characters")
    return text
