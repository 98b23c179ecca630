"""What held-out rows say of the entries, alone and blended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from csframe.classifiers.search.entries import Entry, Record
from csframe.core.decisions import cheapest, expected_cost
from csframe.core.jit import Floats, Ints
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import with_priors
from csframe.methods.backends.models import Mean
from csframe.methods.stacking import CalibratedEnsemble, calibrate
from csframe.metrics.baseline import baseline
from csframe.protocols.methods import Problem
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.held_out import HeldOut

_LEAST_SHARE = 0.03  # of a blend's weight, to be worth fitting
_MOST_AVERAGED = 3


@dataclass(frozen=True)
class Standing:
    """Some entries taken together, with their weighted regret on each held-out row.

    `pooling` is the calibration of logits: the members' weights, and the classes' bias.
    """

    members: list[Entry]
    losses: Floats = field(default_factory=lambda: np.empty(0))
    pooling: tuple[Floats, Floats] | None = None
    surcharges: Floats | None = None

    @property
    def gives(self) -> str:
        method = self.members[0].method
        return "probabilities" if method.by_probabilities else method.gives

    @property
    def total(self) -> float:
        """The sum of the losses to six digits, so that rounding errors do not break a tie."""
        return float(f"{self.losses.sum():.5e}")

    def combine(self, models: list[Any], n_classes: int) -> Any:
        """One model, of the members' own."""
        if self.members[0].method.gives == "logits":
            pooling = self.pooling or (np.ones(1), np.zeros(n_classes))
            return PluginModel("estimator", "calibrated", CalibratedEnsemble(models, *pooling))
        return models[0] if len(models) == 1 else Mean(models)


def lead(a: Floats, b: Floats) -> float:
    """By how many standard errors the losses `a` are below `b`, on the same rows."""
    gaps = np.asarray(b, float) - a
    size = float(np.sqrt((gaps**2).sum()))  # the error if they were in truth equal
    return round(float(gaps.sum()) / size, 6) if size > 0 else 0.0


@dataclass(frozen=True)
class Judge:
    """It judges decisions as they will be made: under `prior_ratio`, and within `capacity`.

    Rows that share one of `groups` err together, so their losses count as one.
    """

    problem: Problem
    prior_ratio: Floats | None
    capacity: Capacity | None
    groups: Ints | None
    held: HeldOut = field(default_factory=HeldOut.none)

    @property
    def stakes(self) -> Floats:
        weights = self.held.weights
        return (
            weights
            if self.prior_ratio is None
            else weights * self.prior_ratio[self.problem.y[self.held.rows]]
        )

    def cost(self, losses: Floats) -> float:
        """What `losses` come to for a row, in the user's money."""
        stakes, floor = self.stakes, self.problem.floor[self.held.rows]
        return float((losses.sum() * self.problem.unit + floor @ stakes) / stakes.sum())

    def constant(self) -> tuple[Floats, Floats]:
        """The best choice without a model, as shares of the actions, and its losses."""
        problem = self.problem
        weights = (
            problem.weights
            if self.prior_ratio is None
            else problem.weights * self.prior_ratio[problem.y]
        )
        caps = None if self.capacity is None else self.capacity.share
        shares = baseline(problem.regrets, weights.astype(np.float32), caps)
        return shares, self._losses(problem.regrets[self.held.rows] @ shares)

    def standings(self, records: dict[Entry, Record], *, blend: bool) -> list[Standing]:
        """Each entry alone, after their blend if one is wanted. The favourite is the first."""
        alone = [self._standing([entry], records) for entry in records]
        for standing in alone:
            records[standing.members[0]].cost = self.cost(standing.losses)
        # One that gives every row the same has learned nothing, and is no favourite.
        alone.sort(key=lambda one: not np.ptp(records[one.members[0]].outputs[0], axis=0).any())
        return [self._blend(alone, records), *alone] if blend else alone

    def _losses(self, regrets: Floats) -> Floats:
        losses: Floats = regrets * self.stakes
        return losses if self.groups is None else np.bincount(self.groups[self.held.rows], losses)

    def _blend(self, alone: list[Standing], records: dict[Entry, Record]) -> Standing:
        if pooled := [entry for entry in records if entry.method.gives == "logits"]:
            standing = self._standing(pooled, records)
            assert standing.pooling is not None
            useful = standing.pooling[0] >= _LEAST_SHARE * standing.pooling[0].sum()
            kept = [entry for entry, keep in zip(pooled, useful, strict=True) if keep]
            return standing if useful.all() else self._standing(kept, records)
        # One method's scores are on one scale, so they can be averaged.
        best, *rest = (s.members[0] for s in sorted(alone, key=lambda s: s.total))
        alike = [e for e in rest if e.method is best.method and not e.method.by_probabilities]
        return self._standing([best, *alike][:_MOST_AVERAGED], records)

    def _standing(self, members: list[Entry], records: dict[Entry, Record]) -> Standing:
        problem, rows, method = self.problem, self.held.rows, members[0].method
        outputs = [np.concatenate(records[entry].outputs) for entry in members]
        pooling = surcharges = None
        if method.gives == "logits":
            weights, bias, output = calibrate(outputs, problem.y[rows], self.held.weights)
            pooling = weights, bias
        else:
            output = np.mean(outputs, axis=0)
        if method.by_probabilities:
            output = with_priors(output, self.prior_ratio)
            expected = expected_cost(output, problem.matrices_of(rows))
        else:
            expected = output if method.gives == "costs" else -output
        if self.capacity is not None:
            surcharges = self.capacity.surcharges(expected, self.stakes)
            expected = expected + surcharges
        made = cheapest(expected, output) if method.by_probabilities else expected.argmin(axis=1)
        return Standing(members, self._losses(problem.regrets[rows, made]), pooling, surcharges)


def winner(standings: Sequence[Standing], margin: float) -> Standing:
    """The favourite, unless others lead it by `margin`; then the cheapest of those.

    A few dear mistakes dominate a held-out cost, so a narrow win is mostly luck.
    """
    ahead = [one for one in standings if lead(one.losses, standings[0].losses) > margin]
    return min(ahead, key=lambda one: one.total, default=standings[0])
