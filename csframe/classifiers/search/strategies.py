"""The two ways to search: tune one method, or choose among all of them as `auto` does."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from csframe.classifiers.search.candidates import Candidate, ConfiguredMethod
from csframe.classifiers.search.space import auto_backends, auto_candidates
from csframe.methods.backends.guard import DEFAULT_BACKEND, GuardedBackend
from csframe.protocols.methods import Problem
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class SingleMethod:
    """Choose the hyperparameters of one method on one backend."""

    method: ConfiguredMethod

    blends: ClassVar = False
    fits_fallback: ClassVar = False
    averages_row_matrices: ClassVar = False

    @property
    def may_use_bayes_rule(self) -> bool:
        return self.method.output_kind.has_probabilities

    def backends(self, suitable: list[str]) -> list[GuardedBackend]:
        """The backend to use if the user named none, among those that suit the data."""
        return [GuardedBackend.of(DEFAULT_BACKEND if DEFAULT_BACKEND in suitable else suitable[0])]

    def candidates(
        self, problem: Problem, backends: list[GuardedBackend], *, has_capacity: bool
    ) -> list[Candidate]:
        if has_capacity and not self.method.output_kind.has_expected_cost:
            raise InputError(
                f"a capacity needs expected costs, and {self.method.name} gives none; use the"
                " method 'auto', 'bayes' or 'regression'"
            )
        return self.method.candidates(problem, backends[0])

    def trial(self, problem: Problem) -> Problem:
        """The problem on which the candidates are compared."""
        return self.method.trial(problem)


@dataclass(frozen=True)
class AutoSearch:
    """Choose among methods, backends and their hyperparameters. It has `SingleMethod`'s members."""

    tune: bool
    sample: bool
    needs_probabilities: bool = False
    """Only the methods that give class probabilities compete."""

    blends: ClassVar = True
    """An ensemble of the candidates competes too."""
    fits_fallback: ClassVar = True
    """A winner that gives only scores is joined by a model with expected costs."""
    averages_row_matrices: ClassVar = True
    """`predict(X)` must work without costs, so per-row cost matrices give way to their mean."""
    may_use_bayes_rule: ClassVar = True

    def backends(self, suitable: list[str]) -> list[GuardedBackend]:
        return auto_backends(suitable)

    def candidates(
        self, problem: Problem, backends: list[GuardedBackend], *, has_capacity: bool
    ) -> list[Candidate]:
        if problem.monotone and problem.matrices is None:
            raise InputError(
                "monotone constrains class probabilities, and to decide by those needs the costs"
                " under every class. Give a cost matrix or (n, K, A) costs, not (n, A)"
            )
        return auto_candidates(
            problem,
            backends,
            tune=self.tune,
            sample=self.sample,
            needs_expected_cost=has_capacity,
            needs_probabilities=self.needs_probabilities or bool(problem.monotone),
        )

    def trial(self, problem: Problem) -> Problem:
        return problem


Strategy: TypeAlias = SingleMethod | AutoSearch
