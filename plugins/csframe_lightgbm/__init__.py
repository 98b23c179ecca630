"""The `lightgbm` backend."""

from typing import Any

from csframe import InputError, hookimpl


@hookimpl
def register_backends(register: Any) -> None:
    register("lightgbm", _lightgbm)


def _lightgbm(**settings: Any) -> Any:
    try:
        from csframe_lightgbm.backend import LightGBM
    except OSError as error:  # its wheels leave OpenMP to the system
        raise InputError(
            "LightGBM cannot be loaded, most likely for want of the OpenMP library. Install that"
            " with `apt-get install libgomp1` (Debian, Ubuntu), `dnf install libgomp` (Fedora) or"
            f" `brew install libomp` (macOS). The system said: {error}"
        ) from None

    return LightGBM(settings)
