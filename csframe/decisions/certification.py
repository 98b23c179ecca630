"""Find the surcharges that keep guaranteed rates, by Learn then Test with a fixed sequence.

The training rows lay down a sequence of surcharges, from safe to cheap. Rows that no model has seen
then test each in turn with exact binomial bounds, and the last before the first failure is kept.
The chance of keeping one that breaks any limit is at most 1 - confidence: that needs the first such
to pass the test of the limit it breaks. So neither the length of the sequence nor the number of
limits costs any confidence.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.decisions import paid
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions.binomial import trials_needed, upper_bound
from csframe.decisions.guarantees import Guarantee
from csframe.decisions.step import Decisions, Surcharges
from csframe.utils.errors import InputError

# The ratio of consecutive surcharges is fine where the test may stop: near a limit, in its units.
_FINE_STEP, _COARSE_STEP, _NEAR_A_LIMIT = 1.04, 1.25, (0.2, 2.0)
_SURCHARGE_RANGE = 1e-3, 1e7  # in units of a typical regret
_SAFE_SHARE = 1e-4  # of a limit, for the first test: a model's tails may be far too optimistic
_MAX_STEPS_PER_GUARANTEE = 600
_MAX_CAPACITY_STEPS = 200
_CAPACITY_SLACK = 0.03  # of a share, by which the surcharges may leave it unused


@dataclass(frozen=True)
class Trial:
    """Labeled rows that can be decided again and again, under any surcharges.

    `costs`, (n, A), is what each action really costs on each row.
    """

    classes: NDArray[Any]
    actions: NDArray[Any]
    y: Ints
    weights: Floats
    costs: Floats
    decide: Callable[[Surcharges], Decisions]

    def mean_cost(self, decided: Decisions) -> float:
        costs = decided.with_purchases(paid(self.costs, decided.actions))
        return float(np.average(costs, weights=self.weights))

    @property
    def unit(self) -> float:
        """The size of a typical regret, which sets the scale of the surcharges."""
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        return float(np.median(regrets[regrets > 0])) if regrets.any() else 1.0


@dataclass(frozen=True)
class Setting:
    """One member of the sequence: a surcharge for each guarantee, and those of the capacity."""

    rates: Floats
    capacity: Floats | None


def keep_to_capacity(
    trial: Trial, limits: Floats, cells: Floats | None = None, start: Floats | None = None
) -> tuple[Floats, Decisions]:
    """Surcharges under which the trial's rows keep to the shares `limits`, and their decisions.

    `limits` has an entry for each action and then each source. What a row asks depends on the
    surcharges of what may follow, so they are found together: each moves up or down by a factor
    that shrinks when it overshoots (Rprop).
    """
    lowest, highest = trial.unit * np.array(_SURCHARGE_RANGE)
    charges = np.where(limits == 0, np.inf, 0.0) if start is None else start
    steps, last = np.full(len(limits), 1.0 if start is None else 0.04), np.zeros(len(limits))
    for turn in range(_MAX_CAPACITY_STEPS):
        decided = trial.decide(Surcharges.of(charges, len(trial.actions), cells))
        shares = decided.shares(trial.weights, len(trial.actions))
        over = (shares > limits) & (charges < highest)
        under = (shares < (1 - _CAPACITY_SLACK) * limits) & (charges > 0) & (steps > 1e-3)
        direction = 1.0 * over - (under & (2 * turn < _MAX_CAPACITY_STEPS))
        if not direction.any():
            break
        steps = np.minimum(
            steps * np.where(direction * last < 0, 0.4, 1 + 0.3 * direction * last), 1
        )
        charges, last = charges * np.exp(direction * steps), direction
        charges = np.where(charges < lowest, np.where(over, lowest, 0.0), charges)
    return charges, decided


def safe_to_cheap(
    guarantees: Sequence[Guarantee], trial: Trial, limits: Floats | None
) -> list[Setting]:
    """The sequence to test, laid down on out-of-fold training rows. It ends with no surcharge.

    It is built backwards, by always raising the surcharge of the rate that is furthest over its
    limit. It starts where the test is likeliest to pass. That may be short of the largest
    surcharges, which can leave too few rows with a class to bound their error rate.
    """
    walk = list(_raise_surcharges(guarantees, trial, limits))
    start = int(np.argmax([safety for _, safety in walk]))
    return [setting for setting, _ in walk[start::-1]]


def _raise_surcharges(
    guarantees: Sequence[Guarantee], trial: Trial, limits: Floats | None
) -> Iterator[tuple[Setting, float]]:
    """Ever safer settings, each with the fewest standard errors by which it keeps a limit."""
    masks = [one.masks(trial.classes, trial.actions) for one in guarantees]
    cells = np.array([one.cells(trial.classes, trial.actions) for one in guarantees])
    allowed = np.array([one.limit for one in guarantees])
    lowest, highest = trial.unit * np.array(_SURCHARGE_RANGE)
    rates, charges = np.zeros(len(guarantees)), None
    for _ in range(_MAX_STEPS_PER_GUARANTEE * len(guarantees)):
        if limits is None:
            decided = trial.decide(Surcharges(cells=np.tensordot(rates, cells, 1)))
        else:
            charges, decided = keep_to_capacity(
                trial, limits, np.tensordot(rates, cells, 1), charges
            )
        counted, against = np.array([_smoothed(trial, decided, *own) for own in masks]).T
        used = against / np.maximum(counted * allowed, np.finfo(float).tiny)
        yield Setting(rates, charges), ((1 - used) * np.sqrt(counted * allowed)).min()
        worst = used.argmax()
        if used[worst] < _SAFE_SHARE or rates[worst] > highest:
            return
        rates = rates.copy()
        step = _FINE_STEP if _NEAR_A_LIMIT[0] < used[worst] < _NEAR_A_LIMIT[1] else _COARSE_STEP
        rates[worst] = max(rates[worst] * step, rates[worst] + 10 * lowest)


def _smoothed(trial: Trial, decided: Decisions, counted: Bools, against: Bools) -> list[float]:
    """A rate's denominator and numerator, each the mean of its observed and its expected count.

    The expected count keeps the rate falling after the last observed mistake is gone.
    """
    assert decided.probabilities is not None
    totals = []
    for mask in (counted, against):
        expected = np.einsum("nk,kn->n", decided.probabilities, mask[:, decided.actions])
        totals.append(float(trial.weights @ (expected + mask[trial.y, decided.actions])) / 2)
    return totals


def certify(
    guarantees: Sequence[Guarantee], sequence: Sequence[Setting], trial: Trial, samples: list[Bools]
) -> tuple[list[Guarantee], Floats | None]:
    """Test the sequence on held-out rows. Return the certified guarantees, and capacity surcharges.

    `samples` marks, for each guarantee, rows that are independent draws from its population.
    """
    masks = [one.masks(trial.classes, trial.actions) for one in guarantees]
    cells = np.array([one.cells(trial.classes, trial.actions) for one in guarantees])

    def decide(rates: Floats, charges: Floats | None) -> Decisions:
        added = np.tensordot(rates, cells, 1)
        return trial.decide(Surcharges.of(charges, len(trial.actions), added))

    kept = None
    for setting in sequence:
        decided, tested = decide(setting.rates, setting.capacity), []
        for one, own, rows in zip(guarantees, masks, samples, strict=True):
            count, events = (int(mask[trial.y, decided.actions][rows].sum()) for mask in own)
            bound = upper_bound(events, count, one.confidence)
            tested.append(replace(one, observed=events / max(1, count), bound=bound, rows=count))
        if failed := [one for one in tested if one.bound > one.limit]:
            break
        kept = setting, tested, trial.mean_cost(decided)
    if kept is None:
        raise _not_certified(failed[0], len(guarantees) > 1 or setting.capacity is not None)

    setting, tested, cost = kept
    for at, surcharge in enumerate(setting.rates.tolist()):
        if surcharge:
            others = np.where(np.arange(len(tested)) == at, 0.0, setting.rates)
            charges = setting.capacity if others.any() else sequence[-1].capacity
            extra = cost - trial.mean_cost(decide(others, charges))
            tested[at] = replace(tested[at], surcharge=surcharge, extra_cost=extra)
    return tested, setting.capacity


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
