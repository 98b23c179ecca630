"""Seeds that follow from what a task is."""

from typing import Any

import numpy as np

from csframe.utils.errors import whole_number


def seed_from(random_state: Any) -> int:
    """The one integer from which all of a fit's randomness follows."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return whole_number("random_state", random_state, least=0) % (2**31 - 1)


def child_seed(seed: int, *path: int) -> int:
    """A seed that depends on what a task is, never on when or where it runs."""
    return int(np.random.SeedSequence([seed, *path]).generate_state(1)[0] >> 1)
