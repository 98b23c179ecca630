"""Parse the values of command-line options into the library's arguments."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from csframe.utils.errors import InputError, require_extra, unknown

if TYPE_CHECKING:
    from sklearn.model_selection import TimeSeriesSplit


def given(**settings: object) -> dict[str, Any]:
    """The settings that the user gave, since a plugin's method may not accept the others."""
    return {
        name: value
        for name, value in settings.items()
        if value is not None and (not isinstance(value, dict) or value)
    }


def number_or_column(price: str) -> float | str:
    """Parse an option that is a number, or else a name, such as a column's."""
    try:
        return float(price)
    except ValueError:
        return price


def pairs(flag: str, texts: Iterable[str] | None, *, first: bool = False) -> dict[str, str]:
    """Parse NAME=VALUE, split at the last = (a class may be `<=50K`) or else at the `first`."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, sign, value = map(str.strip, text.partition("=") if first else text.rpartition("="))
        if not (name and sign and value):
            raise InputError(f"{flag} takes a name, = and a value, not {text!r}")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name!r} two values")
    return found


def backend_params(settings: Iterable[str] | None) -> dict[str, Any] | None:
    """Parse --set. A value is read as JSON, or as Python's True, False or None, or else as text."""

    def value_of(text: str) -> object:
        try:
            return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            return text

    return {key: value_of(v) for key, v in pairs("--set", settings, first=True).items()} or None


def priors(prior: Iterable[str] | None, classes: Sequence[Any]) -> dict[Any, float] | None:
    """Parse --prior. If exactly one class is left out, it gets the remaining share."""
    given = _by_label("--prior", prior, "class", classes)
    shares = {label: share("--prior", text) for label, text in given.items()}
    if shares and len(rest := [label for label in classes if label not in shares]) == 1:
        if sum(shares.values()) > 1 + 1e-9:
            raise InputError("the shares of --prior add up to more than 1")
        shares[rest[0]] = max(0.0, 1 - sum(shares.values()))
    return shares or None


def capacities(
    capacity: Iterable[str] | None, actions: Sequence[Any], counts: bool = False
) -> dict[Any, float | int] | None:
    """Parse --capacity into shares. With `counts`, a whole number is a number of rows."""
    return {
        action: int(text) if counts and text.isdecimal() else share("--capacity", text)
        for action, text in _by_label("--capacity", capacity, "action", actions).items()
    } or None


def _by_label(
    flag: str, texts: Iterable[str] | None, what: str, labels: Sequence[Any]
) -> dict[Any, str]:
    """Parse LABEL=VALUE options, matching each name to one of `labels`."""
    return {
        find_label(flag, name, what, labels): value for name, value in pairs(flag, texts).items()
    }


def find_label(flag: str, name: str, what: str, labels: Sequence[Any]) -> Any:
    """The one of `labels` that `name` spells. `what` says what they are, for the error."""
    from csframe.data.columns.spelling import match

    spelt = {str(label): label for label in labels}
    if (spelling := match(name, list(spelt))) is None:
        raise InputError(f"{flag}: {unknown(what, name, spelt)}")
    return spelt[spelling]


def share(flag: str, text: str) -> float:
    """Parse a share such as 0.05 or 5%."""
    try:
        found = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        found = -1
    if not 0 <= found <= 1:
        raise InputError(f"{flag} takes a share from 0 to 1, such as 0.05 or 5%, not {text!r}")
    return found


def splits(time: str | None) -> "TimeSeriesSplit | None":
    """The cross-validator that --time stands for, or None without it."""
    from sklearn.model_selection import TimeSeriesSplit

    return TimeSeriesSplit() if time else None


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Run the block's work on a Dask cluster, if one is named."""
    if scheduler is None:
        yield
        return
    require_extra("--scheduler", "dask", "distributed")
    import joblib
    from distributed import Client

    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
