"""Generated support tickets."""

import numpy as np

TOPICS = [
    "card declined payment charge refund",
    "parcel late courier delivery tracking",
    "password login locked account reset",
    "screen broken battery cracked repair",
]
FILLER = "please help my the today again since why is not and thanks hello still very".split()  # noqa: SIM905


def tickets(n_rows, seed=0):
    """Texts with two words of their topic among five others, and the topics' numbers."""
    rng = np.random.default_rng(seed)
    y = rng.integers(len(TOPICS), size=n_rows)
    words = ([*rng.choice(TOPICS[k].split(), 2), *rng.choice(FILLER, 5)] for k in y)
    return [" ".join(rng.permutation(own)) for own in words], y
