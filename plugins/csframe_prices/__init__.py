"""Labeling costs: `uniform`, `column`, `boundary` and `learned`."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_labeling_costs(register: Any) -> None:
    from csframe_prices import models

    register("uniform", models.Uniform)
    register("column", models.Column)
    register("boundary", models.Boundary)
    register("learned", models.Learned)
