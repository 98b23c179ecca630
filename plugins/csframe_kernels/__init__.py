"""The default estimators of active learning: `kernel` for text and vectors, `blend` for tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csframe import hookimpl

if TYPE_CHECKING:
    from csframe.protocols import Estimator, Register


@hookimpl
def register_estimators(register: Register) -> None:
    register("kernel", _kernel)
    register("blend", _blend)


def _kernel(penalty: float | None = None) -> Estimator:
    from csframe_kernels.estimator import KernelEstimator

    return KernelEstimator(penalty)


def _blend(n_estimators: int = 100) -> Estimator:
    from csframe_kernels.blend import Blender

    return Blender(n_estimators)
