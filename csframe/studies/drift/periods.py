"""One period's figures, and whether they raise an alarm.

An alarm needs a change that is both beyond chance and large enough to matter. Four kinds of test
share one false alarm rate: the actions' shares, the expected cost, the real cost, and the columns.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.studies.diagnostics.drift import MATERIAL_EXCESS
from csframe.studies.drift.columns import Shift
from csframe.studies.drift.limits import MeanLimits, ShareLimits, critical_value

FALSE_ALARM_RATE_PER_TEST = 0.05 / 4

_MATERIAL_CHANGE = 0.1  # of a cost, or of an action's share
_MIN_SHARE_OF_UNCOMMON_DECISIONS = 0.02  # so that a rare action among many raises no alarm alone
_MIN_LABELED_ROWS = 30  # for the real cost to be tested


@dataclass(frozen=True)
class Outcomes:
    """What the model did on some rows.

    `taken` has a column for each action, and for each source of a cascade, with 1 where a row got
    it. `expected` is the cost that the model expected, if it has one. `real` is NaN for a row
    without a label.
    """

    taken: np.ndarray
    expected: Floats | None
    real: Floats

    def __len__(self) -> int:
        return len(self.real)

    def __getitem__(self, rows: Ints) -> "Outcomes":
        expected = None if self.expected is None else self.expected[rows]
        return Outcomes(self.taken[rows], expected, self.real[rows])

    @property
    def labeled(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.real))

    @property
    def excess_cost(self) -> Floats:
        """The real cost of each labeled row, less any expected one."""
        return (self.real if self.expected is None else self.real - self.expected)[self.labeled]


@dataclass(frozen=True)
class Alarm:
    """A figure that has moved from `usual` to `value`.

    `kind` is "share" (of `action`), "expected cost" or "real cost".
    """

    kind: str
    value: float
    usual: float
    action: Hashable | None = None


@dataclass(frozen=True)
class Period:
    """The figures of one period, or of the reference. A cost is None where it is not known."""

    name: str
    rows: int
    labeled: int
    expected_cost: float | None
    mean_cost: float | None
    shares: dict[Hashable, float]
    alarms: list[Alarm]
    shifts: list[Shift]

    @classmethod
    def of(
        cls,
        name: str,
        outcomes: Outcomes,
        actions: list[Hashable],
        alarms: list[Alarm],
        shifts: list[Shift],
    ) -> "Period":
        real = outcomes.real[outcomes.labeled]
        return cls(
            *(name, len(outcomes), len(real)),
            None if outcomes.expected is None else float(outcomes.expected.mean()),
            float(real.mean()) if len(real) else None,
            dict(zip(actions, outcomes.taken.mean(axis=0).tolist(), strict=True)),
            *(alarms, shifts),
        )

    @property
    def alarm(self) -> bool:
        return bool(self.alarms or self.shifts)


class OutcomeDrift:
    """The reference's decisions and costs, ready to be compared with any period's.

    `held_out_cost` is the model's cost on held-out training rows. It stands in for the reference's
    real cost if the reference has no labels.
    """

    def __init__(
        self,
        reference: Outcomes,
        actions: list[Hashable],
        blocks: Ints,
        held_out_cost: float | None,
    ) -> None:
        self.actions, self.held_out_cost, sizes = actions, held_out_cost, np.bincount(blocks)
        counts = np.add.reduceat(reference.taken, sizes.cumsum() - sizes, dtype=np.int64)
        self.shares = ShareLimits.of(counts, sizes)
        self.expected = self.excess_cost = None
        if reference.expected is not None:
            self.expected = MeanLimits.of(reference.expected, blocks)
        if len(reference.labeled) >= _MIN_LABELED_ROWS:
            self.excess_cost = MeanLimits.of(reference.excess_cost, blocks[reference.labeled])

    def alarms(self, period: Outcomes) -> list[Alarm]:
        return [*self._real_cost(period), *self._expected_cost(period), *self._shares(period)]

    def _shares(self, period: Outcomes) -> Iterator[Alarm]:
        counts, usual = period.taken.sum(axis=0), self.shares.shares
        shares, scores = counts / len(period), self.shares.z_scores(counts, len(period))
        least = np.maximum(
            _MATERIAL_CHANGE * np.minimum(usual, 1 - usual),
            _MIN_SHARE_OF_UNCOMMON_DECISIONS * (1 - usual.max()),
        )
        beyond_chance = np.abs(scores) > critical_value(FALSE_ALARM_RATE_PER_TEST, len(usual))
        moved = np.flatnonzero(beyond_chance & (np.abs(shares - usual) > least))
        if len(moved) == len(usual) == 2:  # one rose by what the other fell
            moved = moved[shares > usual]
        for at in sorted(moved, key=lambda at: -abs(shares[at] - usual[at])):
            yield Alarm("share", float(shares[at]), float(usual[at]), self.actions[at])

    def _expected_cost(self, period: Outcomes) -> Iterator[Alarm]:
        """An alarm if the expected cost has moved.

        A fall counts too: a broken column can make a model overconfident.
        """
        if self.expected is None or period.expected is None:
            return
        mean, usual = float(period.expected.mean()), self.expected
        beyond_chance = abs(usual.z_score(period.expected)) > _critical()
        if beyond_chance and abs(mean - usual.mean) > _MATERIAL_CHANGE * usual.scale:
            yield Alarm("expected cost", mean, usual.mean)

    def _real_cost(self, period: Outcomes) -> Iterator[Alarm]:
        """Whether the labeled rows cost more than was to be expected of those very rows.

        Without the reference's labels, the model's usual optimism is unknown. The cost must then
        exceed both its expectation and its held-out cost, and by a wider margin.
        """
        labeled = period.labeled
        if len(labeled) < _MIN_LABELED_ROWS:
            return
        real = float(period.real[labeled].mean())
        expected = real - float(period.excess_cost.mean())
        if (limits := self.excess_cost) is not None:
            usual, margin = expected + limits.mean, _MATERIAL_CHANGE
        else:
            known = [self.held_out_cost, None if period.expected is None else expected]
            if not (costs := [cost for cost in known if cost is not None]):
                return
            usual, margin = max(costs), MATERIAL_EXCESS
            limits = MeanLimits(usual - expected, abs(usual))
        if limits.z_score(period.excess_cost) > _critical() and real - usual > margin * abs(usual):
            yield Alarm("real cost", real, usual)


def _critical() -> float:
    return critical_value(FALSE_ALARM_RATE_PER_TEST, 1)
