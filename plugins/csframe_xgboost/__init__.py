"""The `xgboost` backend. XGBoost itself is an optional dependency."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_backends(register: Any) -> None:
    register("xgboost", _xgboost)


def _xgboost(**settings: Any) -> Any:
    from csframe_xgboost.backend import XGBoost

    return XGBoost(settings)
