"""What the user chose for a labeling run. Any of it may change between calls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.protocols import Rule
from csframe.registry import registry
from csframe.utils.errors import InputError, amount


@dataclass
class Settings:
    """The arguments of `ActiveLearner`. A price in `labeler_prices` replaces the row's own."""

    cost_matrix: Any = None
    actions: list[Any] | None = None
    labeling_cost: Any = None
    labeling_cost_params: dict[str, Any] | None = None
    labeler_prices: Mapping[str, float] = field(default_factory=dict)
    horizon: float | None = None
    budget: float | None = None
    rule: str = "value"
    rule_params: dict[str, Any] | None = None
    estimator: str | None = None
    estimator_params: dict[str, Any] | None = None
    backend: Any = None
    backend_params: dict[str, Any] | None = None
    columns: Mapping[Any, str] | None = None
    encoder: str = "ngrams"
    encoder_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.labeling_cost, Mapping):
            self.labeler_prices = self.labeling_cost

    def limits(self, n_rows: int) -> tuple[float, float]:
        """The budget and the horizon in force."""
        budget = math.inf if self.budget is None else amount("budget", self.budget, infinite=True)
        if self.horizon is None:
            return budget, n_rows
        horizon = amount("horizon", self.horizon, zero=False, infinite=True)
        if self.rule == "retrain" and horizon == math.inf:
            raise InputError("the rule 'retrain' adds price to loss, so it needs a finite horizon")
        return budget, horizon

    def make_rule(self) -> Rule:
        rule: Rule = registry.create("rule", self.rule, self.rule_params)
        return rule

    def make_estimator(self, default: str) -> ConfiguredEstimator:
        """`default` suits the data. The paper's rule, and settings with no name, get the forest."""
        if self.backend is not None or self.backend_params:
            default = "bagged"
        elif self.estimator_params or self.rule == "retrain":
            default = "random-forest"
        return ConfiguredEstimator.of(
            self.estimator or default, self.estimator_params, self.backend, self.backend_params
        )
