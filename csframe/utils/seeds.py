"""Random seeds that depend only on the task, so that results do not depend on `n_jobs`."""

import numpy as np

from csframe.utils.errors import whole_number


def seed_from(random_state: object) -> int:
    """Turn scikit-learn's `random_state` into the one integer that seeds a whole fit."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return whole_number("random_state", random_state, least=0) % (2**31 - 1)


def child_seed(seed: int, *path: int) -> int:
    """The seed of the subtask that `path` identifies, whenever and wherever it runs."""
    return int(np.random.SeedSequence([seed, *path]).generate_state(1)[0] >> 1)
