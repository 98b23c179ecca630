"""Estimators that learn much from few labels: `kernel` for text and vectors, `blend` for tables."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_estimators(register: Any) -> None:
    register("kernel", _kernel)
    register("blend", _blend)


def _kernel(penalty: float | None = None) -> Any:
    from csframe_kernels.estimator import KernelEstimator

    return KernelEstimator(penalty)


def _blend(n_estimators: int = 100) -> Any:
    from csframe_kernels.blend import Blender

    return Blender(n_estimators)
