"""Models of the price of a label: `uniform`, `column`, `boundary` and `learned`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csframe import hookimpl

if TYPE_CHECKING:
    from csframe.protocols import Register


@hookimpl
def register_labeling_costs(register: Register) -> None:
    from csframe_prices import models

    register("uniform", models.Uniform)
    register("column", models.Column)
    register("boundary", models.Boundary)
    register("learned", models.Learned)
