"""A candidate of the search is a method, on a backend, with one hyperparameter setting."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from csframe.core.jit import Floats, Ints
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols.adapters import ModelAdapter, TrainerAdapter
from csframe.protocols.methods import Job, Problem, Recipe, Trainer
from csframe.protocols.output_kind import OutputKind
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Model, Settings
from csframe.registry import registry
from csframe.utils.errors import InputError
from csframe.utils.workers import Workers


@dataclass(frozen=True)
class ConfiguredMethod:
    """A `Trainer` with its name and settings, and the defaults of its `optional` members."""

    name: str
    trainer: Trainer
    optional: TrainerAdapter
    output_kind: OutputKind
    tune: bool

    @classmethod
    def of(cls, name: str, settings: Settings, *, tune: bool, sample: bool) -> Self:
        """Make the registered method `name`. It is given `tune` and `sample` if it takes them."""
        factory = registry.installed().factory("method", name)
        takes = registry.parameters(factory)
        flags = {key: value for key, value in (("tune", tune), ("sample", sample)) if key in takes}
        trainer = registry.make("method", name, factory, settings | flags)
        optional, known = TrainerAdapter.of(trainer), tuple(kind.value for kind in OutputKind)
        if optional.gives not in known:
            raise RuntimeError(f"the method {name!r} must give one of {known}")
        return cls(name, trainer, optional, OutputKind(optional.gives), tune)

    def candidates(self, problem: Problem, backend: GuardedBackend) -> list["Candidate"]:
        """A candidate for each of the method's recipes, the most promising first."""
        width = self.output_kind.width(problem.n_classes, problem.n_actions)
        backend.require(self.optional.kind, width, self.name)
        if backend.frozen and not self.output_kind.needs_calibration:
            raise InputError(
                f"{self.name} trains its backend, and a frozen model cannot be trained; use the"
                " method 'bayes' or 'auto'"
            )
        if problem.monotone:
            backend.require_monotone()
        if self.optional.recipes is not None:
            recipes = self.optional.recipes(problem, backend)
        elif self.tune:
            recipes = [Recipe(settings) for settings in backend.candidates(self.optional.kind)]
        else:
            recipes = [Recipe()]
        return [
            Candidate(self, backend.using(recipe.backend), recipe)
            for recipe in (recipes if self.tune else recipes[:1])
        ]

    def in_auto(self, problem: Problem, main: bool) -> int:
        """How many of its recipes `auto` tries on a backend, which may be the `main` one."""
        return int(main if self.optional.in_auto is None else self.optional.in_auto(problem, main))

    def trial(self, problem: Problem) -> Problem:
        """The problem on which its recipes are compared: the real one, or a smaller stand-in."""
        return problem if self.optional.trial is None else self.optional.trial(problem)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to train a model. The `backend` already has the recipe's settings."""

    method: ConfiguredMethod
    backend: GuardedBackend
    recipe: Recipe

    @property
    def settings(self) -> Settings:
        return self.recipe.backend | self.recipe.settings

    @property
    def output_kind(self) -> OutputKind:
        return self.method.output_kind

    def train(
        self,
        workers: Workers[Problem],
        rows: Ints,
        prior_ratio: Floats | None,
        deadline: float = math.inf,
    ) -> Model:
        """Fit a model on `rows`.

        `prior_ratio` corrects for label shift. Probabilities are corrected when they are used, so
        only the other kinds of model take it here, as weights.
        """
        prior_ratio = None if self.output_kind.has_probabilities else prior_ratio
        job = Job(workers, self.backend, rows, self.recipe.settings, prior_ratio, deadline)
        model = self.method.trainer.train(job)
        saves_itself = ModelAdapter.of(model).state is not None
        return PluginModel("method", self.method.name, model) if saves_itself else model


@dataclass
class CandidateResult:
    """How a candidate has done so far. `outputs` has its held-out predictions, fold by fold.

    `seconds` is its time so far, and `work` its last model's `relative_work`. Under a time limit,
    `model` keeps that model, in case no time is left to refit.
    """

    outputs: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    work: float = 1.0
    cost: float | None = None
    status: str = "finished"
    model: Any = None
