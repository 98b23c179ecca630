"""Today's objects, from the records of a fitted model in format 1."""

import numpy as np

from csframe.core.jit import Floats
from csframe.costs.table import CostTable


def cost_table(constant: Floats, terms: dict[str, Floats], outcomes: list[str]) -> CostTable:
    """It did not name its classes, so the record that holds it puts them in."""
    numbers = np.arange(len(constant))
    return CostTable(numbers, numbers, constant, terms, outcomes)
