"""Find the surcharges that keep guaranteed rates, by Learn then Test with a fixed sequence.

A sequence of surcharges, from safe to cheap, is chosen on the training rows. Rows that no model has
seen then test each in turn with exact binomial bounds, and the last before the first failure is
kept. To keep one that breaks a limit, the first that breaks a limit must have passed that limit's
test, which has a probability of at most 1 - confidence. So neither the length of the sequence nor
the number of limits costs any confidence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Bools, Floats
from csframe.decisions.binomial import trials_needed, upper_bound
from csframe.decisions.guarantees import Guarantee
from csframe.decisions.replay import SURCHARGE_RANGE, Replay, capacity_surcharges
from csframe.decisions.step import Decisions, Surcharges
from csframe.utils.errors import InputError

# The factor between consecutive surcharges. It is small where the test may stop, which is where a
# rate is from 0.2 to 2 times its limit.
_FINE_STEP, _COARSE_STEP, _NEAR_A_LIMIT = 1.04, 1.25, (0.2, 2.0)
_SAFE_SHARE = 1e-4  # of a limit, for the first test: a model's tails may be far too optimistic
_MAX_STEPS_PER_GUARANTEE = 600


@dataclass(frozen=True)
class Candidate:
    """One member of the sequence: a surcharge for each guarantee, and those of the capacity."""

    guarantees: Floats
    capacity: Floats | None


def safe_to_cheap(
    guarantees: Sequence[Guarantee], replay: Replay, limits: Floats | None
) -> list[Candidate]:
    """The sequence to test, chosen on out-of-fold training rows. It ends with no surcharge.

    It is built backwards, by always raising the surcharge of the rate that is furthest over its
    limit. It starts where the test is likeliest to pass. That may be short of the largest
    surcharges, which can leave too few rows with a class to bound their error rate.
    """
    walk = list(_raise_surcharges(guarantees, replay, limits))
    start = int(np.argmax([safety for _, safety in walk]))
    return [candidate for candidate, _ in walk[start::-1]]


def _raise_surcharges(
    guarantees: Sequence[Guarantee], replay: Replay, limits: Floats | None
) -> Iterator[tuple[Candidate, float]]:
    """Ever safer candidates, each with its smallest margin below a limit, in standard errors."""
    masks = [one.masks(replay.classes, replay.actions) for one in guarantees]
    cells = np.array([one.cells(replay.classes, replay.actions) for one in guarantees])
    allowed = np.array([one.limit for one in guarantees])
    lowest, highest = replay.unit * np.array(SURCHARGE_RANGE)
    rates, charges = np.zeros(len(guarantees)), None
    for _ in range(_MAX_STEPS_PER_GUARANTEE * len(guarantees)):
        if limits is None:
            decided = replay.decide(Surcharges(cells=np.tensordot(rates, cells, 1)))
        else:
            charges, decided = capacity_surcharges(
                replay, limits, np.tensordot(rates, cells, 1), charges
            )
        counted, against = np.array([_smoothed(replay, decided, *own) for own in masks]).T
        used = against / np.maximum(counted * allowed, np.finfo(float).tiny)
        yield Candidate(rates, charges), ((1 - used) * np.sqrt(counted * allowed)).min()
        worst = used.argmax()
        if used[worst] < _SAFE_SHARE or rates[worst] > highest:
            return
        rates = rates.copy()
        step = _FINE_STEP if _NEAR_A_LIMIT[0] < used[worst] < _NEAR_A_LIMIT[1] else _COARSE_STEP
        rates[worst] = max(rates[worst] * step, rates[worst] + 10 * lowest)


def _smoothed(replay: Replay, decided: Decisions, counted: Bools, against: Bools) -> list[float]:
    """A rate's denominator and numerator, each the mean of its observed and its expected count.

    The expected count keeps the rate falling after the last observed mistake is gone.
    """
    assert decided.probabilities is not None
    totals = []
    for mask in (counted, against):
        expected = np.einsum("nk,kn->n", decided.probabilities, mask[:, decided.actions])
        totals.append(float(replay.weights @ (expected + mask[replay.y, decided.actions])) / 2)
    return totals


def certify(
    guarantees: Sequence[Guarantee],
    sequence: Sequence[Candidate],
    replay: Replay,
    samples: list[Bools],
) -> tuple[list[Guarantee], Floats | None]:
    """Test the sequence on held-out rows. Return the certified guarantees, and capacity surcharges.

    `samples` marks, for each guarantee, rows that are independent draws from its population.
    """
    masks = [one.masks(replay.classes, replay.actions) for one in guarantees]
    cells = np.array([one.cells(replay.classes, replay.actions) for one in guarantees])

    def decide(rates: Floats, charges: Floats | None) -> Decisions:
        added = np.tensordot(rates, cells, 1)
        return replay.decide(Surcharges.of(charges, len(replay.actions), added))

    kept = None
    for candidate in sequence:
        decided, tested = decide(candidate.guarantees, candidate.capacity), []
        for one, own, rows in zip(guarantees, masks, samples, strict=True):
            count, events = (int(mask[replay.y, decided.actions][rows].sum()) for mask in own)
            bound = upper_bound(events, count, one.confidence)
            tested.append(replace(one, observed=events / max(1, count), bound=bound, rows=count))
        if failed := [one for one in tested if one.bound > one.limit]:
            break
        kept = candidate, tested, replay.mean_cost(decided)
    if kept is None:
        raise _not_certified(failed[0], len(guarantees) > 1 or candidate.capacity is not None)

    candidate, tested, cost = kept
    for at, surcharge in enumerate(candidate.guarantees.tolist()):
        if surcharge:
            others = np.where(np.arange(len(tested)) == at, 0.0, candidate.guarantees)
            charges = candidate.capacity if others.any() else sequence[-1].capacity
            extra = cost - replay.mean_cost(decide(others, charges))
            tested[at] = replace(tested[at], surcharge=surcharge, extra_cost=extra)
    return tested, candidate.capacity


def _not_certified(failed: Guarantee, constrained: bool) -> InputError:
    events = round(failed.observed * failed.rows)
    needed = trials_needed(failed.limit, failed.confidence, events)
    remedies = "raise the limit, or add rows or better columns"
    if constrained:
        remedies += ", or loosen the other limits, which may conflict with it"
    elif failed.limits_errors:
        remedies += "; doubtful rows also need an action that is not a class, such as 'review'"
    return InputError(
        f"cannot guarantee that {failed.description}. Under the safest decisions found it happened"
        f" to {events:,} of {failed.rows:,} held-out rows, and so many would need {needed:,} rows;"
        f" {remedies}"
    )
