"""The `lightgbm` backend."""

from csframe import InputError, hookimpl
from csframe.protocols import Backend, Data, Register

_MAX_CLASSES_BESIDE_TEXT = 20


@hookimpl
def register_backends(register: Register) -> None:
    register("lightgbm", _lightgbm)


def _lightgbm(**settings: object) -> Backend:
    try:
        from csframe_lightgbm.backend import LightGBM
    except OSError as error:  # its wheels leave OpenMP to the system
        raise InputError(
            "LightGBM cannot be loaded, most likely for want of the OpenMP library. Install that"
            " with `apt-get install libgomp1` (Debian, Ubuntu), `dnf install libgomp` (Fedora) or"
            f" `brew install libomp` (macOS). The system said: {error}"
        ) from None

    return LightGBM(settings)


def _priority_in_auto(data: Data, n_classes: int, sharded: bool) -> int:
    """The main backend on tables. Trees see only a summary of a text, so need other columns too."""
    if not data.has_text:
        return 5
    text = data.spans_of("terms", "summary", "embedding")
    has_table = sum(span.stop - span.start for span in text) < data.X.shape[1]
    return 5 if has_table and n_classes <= _MAX_CLASSES_BESIDE_TEXT else 0


_lightgbm.in_auto = _priority_in_auto  # type: ignore[attr-defined]
