"""What the user chose for a labeling run. Any of it may change between calls."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from csframe.active.ledger import Label
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.protocols import Rule
from csframe.registry import registry
from csframe.utils.aliases import CostsLike
from csframe.utils.errors import InputError, amount, unknown

PricesLike: TypeAlias = Any
"""A price, one for each row, a function of X, a dict by labeler, or the name of a price model."""


@dataclass
class LabelingSettings:
    """The arguments of `ActiveLearner`, and two more settings that projects use.

    A price in `labeler_prices` replaces the row's own. `ensemble` says that the model to be
    exported, and so the one that the audit measures, is `export.final_model`.
    """

    cost_matrix: CostsLike = None
    actions: list[Label] | None = None
    labeling_cost: PricesLike = None
    labeling_cost_params: dict[str, Any] | None = None
    labeler_prices: Mapping[str, float] = field(default_factory=dict)
    horizon: float | str | None = None
    budget: float | None = None
    rule: str = "value"
    rule_params: dict[str, Any] | None = None
    estimator: str | None = None
    estimator_params: dict[str, Any] | None = None
    backend: object = None
    backend_params: dict[str, Any] | None = None
    columns: Mapping[Any, str] | None = None
    encoder: str = "ngrams"
    encoder_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = None
    verbose: bool = False
    trusted: Collection[str] | None = None
    ensemble: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.labeling_cost, Mapping):
            self.labeler_prices = self.labeling_cost

    def check(self, n_rows: int) -> None:
        """Refuse bad settings at the start, and not at the first query."""
        self.limits(n_rows)
        self.make_rule()
        self.trusted_names()

    def trusted_names(self) -> list[str]:
        """The trusted labelers, sorted."""
        given = [] if self.trusted is None else self.trusted
        several = isinstance(given, Collection) and not isinstance(given, str)
        names = sorted({checked_labeler(name) for name in (given if several else [given])})
        for name in names:
            if isinstance(priced := self.labeling_cost, Mapping) and name not in priced:
                raise InputError(
                    unknown("trusted labeler", name, priced, "labeling_cost has a price for")
                )
        return names

    @property
    def decides_pool(self) -> bool:
        """Whether the decisions to be made are those of the pool's own rows."""
        return isinstance(self.horizon, str) and self.horizon == "pool"

    def limits(self, n_rows: int) -> tuple[float, float]:
        """The budget and the horizon in force."""
        budget = math.inf if self.budget is None else amount("budget", self.budget, infinite=True)
        if self.horizon is None or self.decides_pool:
            return budget, n_rows
        if isinstance(self.horizon, str):
            raise InputError(
                f"horizon must be a number of decisions, or 'pool', not {self.horizon[:40]!r}"
            )
        horizon = amount("horizon", self.horizon, zero=False, infinite=True)
        if self.rule == "retrain" and horizon == math.inf:
            raise InputError("the rule 'retrain' adds price to loss, so it needs a finite horizon")
        return budget, horizon

    def make_rule(self) -> Rule:
        """The query strategy."""
        rule: Rule = registry.create("rule", self.rule, self.rule_params)
        return rule

    def make_estimator(self, default: str) -> ConfiguredEstimator:
        """The probability estimator. `default` names the one that suits the data.

        The rule `retrain`, and `estimator_params` without an `estimator`, imply the random forest.
        """
        if self.backend is not None or self.backend_params:
            default = "bagged"
        elif self.estimator_params or self.rule == "retrain":
            default = "random-forest"
        return ConfiguredEstimator.of(
            self.estimator or default, self.estimator_params, self.backend, self.backend_params
        )


def checked_labeler(labeler: object) -> str:
    """A labeler's name, which must be text that is not blank."""
    if not isinstance(labeler, str) or not labeler.strip():
        raise InputError(f"a labeler is one name, as text such as 'vendor-a', not {labeler!r}")
    return str(labeler)
