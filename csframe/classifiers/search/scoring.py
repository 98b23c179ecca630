"""Score candidates, alone and as an ensemble, by the cost of their held-out decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from csframe.classifiers.search.candidates import Candidate, CandidateResult
from csframe.core.decisions import cheapest, expected_cost
from csframe.core.jit import Floats, Ints
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import with_priors
from csframe.methods.backends.models import Mean
from csframe.methods.stacking import CalibratedEnsemble, calibrate
from csframe.metrics.baseline import baseline
from csframe.metrics.paired import paired_z_score
from csframe.protocols.methods import Problem
from csframe.protocols.output_kind import OutputKind
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Model
from csframe.utils.held_out import HeldOut

_MIN_WEIGHT_SHARE = 0.03  # a member with less of an ensemble's weight is not worth fitting
_MAX_AVERAGED_MODELS = 3
# What a member must earn for each default booster's worth of work, as a share of the log loss.
_LOG_LOSS_SHARE_PER_WORK = 0.01
_CLEARLY_CHEAPER_Z = 2.0  # a member that lowers the cost this clearly stays, however slow

Results = dict[Candidate, CandidateResult]


@dataclass(frozen=True)
class ScoredEnsemble:
    """One or more candidates used together. `losses` is their weighted regret on each held-out row.

    For members that give logits, `calibration` has their weights and the bias of each class.
    `surcharges` are the shadow prices that kept the held-out decisions within the capacity.
    `output` is the combined prediction for each held-out row, before any label shift correction.
    """

    members: list[Candidate]
    losses: Floats = field(default_factory=lambda: np.empty(0))
    calibration: tuple[Floats, Floats] | None = None
    surcharges: Floats | None = None
    output: Floats | None = None

    @property
    def output_kind(self) -> OutputKind:
        """What the combined model gives."""
        return self.members[0].output_kind.calibrated

    @property
    def total(self) -> float:
        """The sum of the losses, to six digits so that rounding errors do not break a tie."""
        return float(f"{self.losses.sum():.5e}")

    def combine(self, models: list[Model], n_classes: int) -> Model:
        """Join the members' fitted `models` into one."""
        if self.members[0].output_kind.needs_calibration:
            calibration = self.calibration or (np.ones(1), np.zeros(n_classes))
            return PluginModel("estimator", "calibrated", CalibratedEnsemble(models, *calibration))
        return models[0] if len(models) == 1 else Mean(models)


@dataclass(frozen=True)
class HeldOutScorer:
    """Scores decisions on the `held` rows as they will be made: with the priors and the capacity.

    Rows of one of the `groups` tend to err together, so their losses are summed into one.
    """

    problem: Problem
    prior_ratio: Floats | None
    capacity: Capacity | None
    groups: Ints | None
    held: HeldOut = field(default_factory=HeldOut.none)

    @property
    def weights(self) -> Floats:
        """The held-out rows' weights, corrected for label shift."""
        return self._shifted(self.held.weights, self.problem.y[self.held.rows])

    def cost(self, losses: Floats) -> float:
        """The mean cost of a row, in the user's money, that `losses` stand for."""
        weights, floor = self.weights, self.problem.floor[self.held.rows]
        return float((losses.sum() * self.problem.unit + floor @ weights) / weights.sum())

    def constant_baseline(self) -> tuple[Floats, Floats]:
        """The best policy that ignores the features, as shares of the actions; and its losses."""
        problem = self.problem
        weights = self._shifted(problem.weights, problem.y)
        caps = None if self.capacity is None else self.capacity.share
        shares = baseline(problem.regrets, weights.astype(np.float32), caps)
        return shares, self._losses(problem.regrets[self.held.rows] @ shares)

    def rank(self, results: Results, *, blend: bool) -> list[ScoredEnsemble]:
        """Score each candidate alone, and with `blend` their ensemble, which then comes first.

        The first in the list is the default choice, which another must beat clearly.
        """
        alone = [self._score([candidate], results) for candidate in results]
        for scored in alone:
            results[scored.members[0]].cost = self.cost(scored.losses)
        # A model with the same output for every row has learned nothing, so it goes last.
        alone.sort(key=lambda one: not np.ptp(results[one.members[0]].outputs[0], axis=0).any())
        return [self._blend(alone, results), *alone] if blend else alone

    def trim(self, ensemble: ScoredEnsemble, results: Results) -> ScoredEnsemble:
        """Backward elimination: drop the members of a stack that do not pay for their work.

        Members are tried once each, from the least weight for their work. The gain is measured in
        log loss, which varies far less than the cost, and also serves costs that are given later.
        """
        assert ensemble.calibration is not None
        weights = dict(zip(ensemble.members, ensemble.calibration[0], strict=True))
        for member in sorted(weights, key=lambda one: weights[one] / max(results[one].work, 1e-9)):
            if len(ensemble.members) == 1:
                break
            rest = self._score([one for one in ensemble.members if one is not member], results)
            charge = _LOG_LOSS_SHARE_PER_WORK * results[member].work
            pays = self._log_loss(rest) > (1 + charge) * self._log_loss(ensemble)
            if not pays and paired_z_score(ensemble.losses, rest.losses) < _CLEARLY_CHEAPER_Z:
                ensemble = rest
        return ensemble

    def _log_loss(self, scored: ScoredEnsemble) -> float:
        assert scored.output is not None
        y = self.problem.y[self.held.rows]
        own = with_priors(scored.output, self.prior_ratio)[np.arange(len(y)), y]
        return float(-np.log(np.maximum(own, np.finfo(float).tiny)) @ self.weights)

    def _shifted(self, weights: Floats, y: Ints) -> Floats:
        return weights if self.prior_ratio is None else weights * self.prior_ratio[y]

    def _losses(self, regrets: Floats) -> Floats:
        losses: Floats = regrets * self.weights
        if self.groups is None:
            return losses
        return np.asarray(np.bincount(self.groups[self.held.rows], losses))

    def _blend(self, alone: list[ScoredEnsemble], results: Results) -> ScoredEnsemble:
        """Stack the candidates that give logits, or else average the best few of one method."""
        if members := [one for one in results if one.output_kind.needs_calibration]:
            scored = self._score(members, results)
            assert scored.calibration is not None
            useful = scored.calibration[0] >= _MIN_WEIGHT_SHARE * scored.calibration[0].sum()
            kept = [member for member, keep in zip(members, useful, strict=True) if keep]
            return scored if useful.all() else self._score(kept, results)
        # Only the outputs of one method are on one scale.
        best, *rest = (one.members[0] for one in sorted(alone, key=lambda one: one.total))
        if best.output_kind.has_probabilities:
            return self._score([best], results)
        alike = [one for one in rest if one.method is best.method]
        return self._score([best, *alike][:_MAX_AVERAGED_MODELS], results)

    def _score(self, members: list[Candidate], results: Results) -> ScoredEnsemble:
        problem, rows, kind = self.problem, self.held.rows, members[0].output_kind
        outputs = [np.concatenate(results[member].outputs) for member in members]
        calibration = surcharges = None
        if kind.needs_calibration:
            weights, bias, output = calibrate(outputs, problem.y[rows], self.held.weights)
            calibration = weights, bias
        else:
            output = np.mean(outputs, axis=0)
        combined = output
        if kind.has_probabilities:
            output = with_priors(output, self.prior_ratio)
            expected = expected_cost(output, problem.matrices_of(rows))
        else:
            expected = output if kind.has_expected_cost else -output
        if self.capacity is not None:
            surcharges = self.capacity.surcharges(expected, self.weights)
            expected = expected + surcharges
        actions = cheapest(expected, output) if kind.has_probabilities else expected.argmin(axis=1)
        losses = self._losses(problem.regrets[rows, actions])
        return ScoredEnsemble(members, losses, calibration, surcharges, combined)


def select(ranking: Sequence[ScoredEnsemble], margin: float) -> ScoredEnsemble:
    """The first of the ranking, or the cheapest of those that beat it by `margin` standard errors.

    A few expensive mistakes dominate a held-out cost, so a narrow win is mostly luck.
    """
    ahead = [one for one in ranking if paired_z_score(one.losses, ranking[0].losses) > margin]
    return min(ahead, key=lambda one: one.total, default=ranking[0])
