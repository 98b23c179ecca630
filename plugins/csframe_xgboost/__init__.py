"""The `xgboost` backend. XGBoost itself is an optional dependency."""

from csframe import hookimpl
from csframe.protocols import Backend, Register


@hookimpl
def register_backends(register: Register) -> None:
    register("xgboost", _xgboost)


def _xgboost(**settings: object) -> Backend:
    from csframe_xgboost.backend import XGBoost

    return XGBoost(settings)
