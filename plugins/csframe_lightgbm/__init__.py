"""The `lightgbm` backend."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_backends(register: Any) -> None:
    register("lightgbm", _lightgbm)


def _lightgbm(**settings: Any) -> Any:
    from csframe_lightgbm.backend import LightGBM

    return LightGBM(settings)
