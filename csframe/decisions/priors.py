"""Label shift: correct probabilities for class shares (priors) unlike those in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.utils.aliases import PriorsLike
from csframe.utils.errors import InputError, amount, listing, unknown

_SUM_TOLERANCE = 0.02  # by which shares, as people write them, may miss a sum of 1
_MAX_EM_STEPS = 1_000


def shares_of(y: Ints, weights: Floats, n_classes: int) -> Floats:
    """The classes' shares among weighted rows."""
    shares: Floats = np.bincount(y, weights, n_classes) / weights.sum()
    return shares


def read_priors(priors: Any, classes: NDArray[Any], name: str = "priors") -> Floats:
    """Validate a user's priors, and return them in the order of `classes`.

    They are a dict from class to share, which may leave out one class, or a share for each class.
    """
    labels = classes.tolist()
    if hasattr(priors, "items"):  # pandas' value_counts, too
        priors = dict(priors.items())
    else:
        if np.shape(priors) != (len(labels),):
            raise InputError(f"{name} must be a dict with a share for each of {listing(labels)}")
        priors = dict(zip(labels, priors, strict=True))
    for label in priors:
        if label not in labels:
            raise InputError(f"{name}: {unknown('class', label, labels, 'Classes')}")
    given = {label: amount(f"the share of {label!r} in {name}", priors[label]) for label in priors}
    total, lacking = sum(given.values()), [label for label in labels if label not in given]
    if len(lacking) > 1:
        raise InputError(f"{name} lack a share for {listing(lacking)}")
    if total > 1 + _SUM_TOLERANCE or (total < 1 - _SUM_TOLERANCE and not lacking):
        raise InputError(f"{name} are shares, so they must add up to 1, not {total:.4g}")
    shares: Floats = np.array([given.get(label, max(0.0, 1 - total)) for label in labels])
    shares /= shares.sum()
    return shares


def prior_ratio(priors: Floats, trained: Floats, classes: NDArray[Any]) -> Floats:
    """Each class's share under `priors` divided by its share in training."""
    if (unseen := (trained == 0) & (priors > 0)).any():
        raise InputError(
            f"priors give a share to {listing(classes[unseen].tolist())}, which had none in"
            " training; add rows of it, or give it a share of 0"
        )
    return np.divide(priors, trained, out=np.zeros_like(priors), where=trained > 0)


def by_class(priors: PriorsLike, classes: NDArray[Any]) -> dict[Any, float] | None:
    """Priors in any form, as a dict with every class's share; None if there are none."""
    if priors is None:
        return None
    return dict(zip(classes.tolist(), read_priors(priors, classes).tolist(), strict=True))


def weights_under(priors: PriorsLike, y: Ints, weights: Floats, classes: NDArray[Any]) -> Floats:
    """Reweight the rows so that the classes have the shares `priors`, if any are given."""
    if priors is None:
        return weights
    trained = shares_of(y, weights, len(classes))
    moved: Floats = weights * prior_ratio(read_priors(priors, classes), trained, classes)[y]
    return moved


def with_priors(probabilities: Floats, factors: Floats | None) -> Floats:
    """Correct probabilities for label shift: multiply by the `prior_ratio`, and renormalise."""
    if factors is None:
        return probabilities
    odds: Floats = np.maximum(probabilities, 1e-200) * factors
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def estimate(probabilities: Floats, trained: Floats) -> Floats:
    """Estimate the class shares of unlabeled rows, by EM (Saerens and others, 2002)."""
    shares = trained
    for _ in range(_MAX_EM_STEPS):
        factors = np.divide(shares, trained, out=np.zeros_like(shares), where=trained > 0)
        before, shares = shares, with_priors(probabilities, factors).mean(axis=0)
        if np.abs(shares - before).max() < 1e-6:
            break
    return shares
