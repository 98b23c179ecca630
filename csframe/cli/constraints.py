"""The options for a cascade's sources, for guaranteed rates and for monotonic constraints."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from csframe.cli import values
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from csframe.costs.matrix import CostMatrix
    from csframe.io.files.reader import DataFile

Sources: TypeAlias = Mapping[str, Mapping[str, Any]]


def sources(texts: Iterable[str] | None, file: "DataFile") -> Sources:
    """Parse each --source NAME=PRICE:COLUMN[,COLUMN]..."""
    found = {}
    for name, text in values.pairs("--source", texts, first=True).items():
        amount, _, listed = text.partition(":")
        if isinstance(price := values.number_or_column(amount), str) or not listed:
            raise InputError(
                f"--source takes a price and columns, such as {name}=0.1:answer,confidence,"
                f" not {text!r}"
            )
        columns = listed.split(",") if file.lookup(listed) is None else [listed]
        found[name] = {
            "price": price,
            "columns": [file.find(column.strip(), "--source") for column in columns],
        }
    return found


def columns_of(sources: Sources) -> list[str]:
    return [column for terms in sources.values() for column in terms["columns"]]


def choices(matrix: "CostMatrix", sources: Sources) -> list[Any]:
    """The names that --capacity may limit: the actions, and "ask NAME" for each source."""
    return [*(matrix.actions or ()), *(f"ask {name}" for name in sources)]


def method_for(method: str, sources: Sources) -> str:
    """The method to build, checked against --source. With sources, `auto` means the cascade."""
    if sources and method not in ("auto", "cascade"):
        raise InputError(f"--source is for the method cascade; leave out --method {method}")
    if method == "cascade" and not sources:
        raise InputError("a cascade needs a source, such as --source llm=0.1:answer,confidence")
    return "cascade" if sources else method


def settings(
    max_rate: Iterable[str] | None,
    max_error: str | None,
    monotone: Iterable[str] | None,
    file: "DataFile",
    matrix: "CostMatrix",
) -> dict[str, Any]:
    """The arguments that --max-rate, --max-error and --monotone stand for."""
    return values.given(
        max_rate=_rates(max_rate, matrix),
        max_error=None if max_error is None else values.share("--max-error", max_error),
        monotone=_directions(monotone, file, matrix),
    )


def certified(model: object) -> Iterator[str]:
    """A line for each guarantee of a fitted model."""
    fitted = getattr(model, "_fitted_model", None)
    for one in getattr(fitted, "guarantees", ()):
        yield (
            f"With {100 * one.confidence:g}% confidence, {one.description}. On {one.rows:,}"
            f" held-out rows it was {one.observed:.1%}, and it added {one.extra_cost:.4g} to the"
            " cost of a decision."
        )


def _rates(texts: Iterable[str] | None, matrix: "CostMatrix") -> dict[Any, dict[Any, float]]:
    """Parse each CLASS:ACTION=SHARE. A class may itself have a colon in it."""
    classes, rates = matrix.labels or (), dict[Any, dict[Any, float]]()
    for cell, text in values.pairs("--max-rate", texts).items():
        if ":" not in cell:
            raise InputError(
                f"--max-rate takes CLASS:ACTION=SHARE, such as fraud:approve=5%, not {cell!r}"
            )
        fitting = [str(label) for label in classes if cell.startswith(f"{label}:")]
        name = max(fitting, key=len, default=cell.partition(":")[0])
        actual = values.find_label("--max-rate", name, "class", classes)
        rest = cell[len(name) + 1 :]
        action = values.find_label("--max-rate", rest, "action", matrix.actions or ())
        rates.setdefault(actual, {})[action] = values.share("--max-rate", text)
    return rates


def _directions(
    texts: Iterable[str] | None, file: "DataFile", matrix: "CostMatrix"
) -> dict[str, Any]:
    """Parse each COLUMN=CLASS. The model knows a cost column as the cost table spells it."""
    spelt, found = {file.lookup(name): name for name in matrix.columns}, {}
    for name, label in values.pairs("--monotone", texts, first=True).items():
        column = file.find(name, "--monotone")
        actual = values.find_label("--monotone", label, "class", matrix.labels or ())
        found[spelt.get(column, column)] = actual
    return found
