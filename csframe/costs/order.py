"""Warn when the order of a bare array (one without class names) is ambiguous."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from csframe.utils.aliases import CostsLike
from csframe.utils.errors import listing


def warn_of_order(listed: Mapping[str, list[Any]], costs: CostsLike, priors: object = None) -> None:
    """Warn that bare `costs`, (n, A) or (n, K, A), or `priors` are read in sorted order.

    `listed` holds the "labels" and the "actions" that a `CostMatrix` was given in another order,
    which the user may well expect these arrays to follow.
    """
    ambiguities: list[tuple[str, str, str | None]] = []
    if costs is not None and not hasattr(costs, "columns"):
        if "actions" in listed:
            ambiguities.append(
                (
                    "actions",
                    "the actions of these bare costs",
                    "name the order with actions= in build",
                )
            )
        if "labels" in listed and np.ndim(costs) == 3:
            ambiguities.append(("labels", "the true classes of these bare costs", None))
    if priors is not None and not hasattr(priors, "items") and "labels" in listed:
        ambiguities.append(("labels", "priors", "give priors as a dict"))
    for kind, subject, remedy in ambiguities[:1]:
        warnings.warn(
            f"the cost matrix lists {listing(listed[kind])} in that order, but {subject} will be"
            " read in sorted order, that of classes_ and actions_. To leave no doubt, write the"
            f" matrix in sorted order or as a dict{f', or {remedy}' if remedy else ''}",
            stacklevel=4,
        )
