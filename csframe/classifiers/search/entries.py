"""What enters a race: a method, on a backend, with one recipe."""

import math
from dataclasses import dataclass, field
from typing import Any

from csframe.core.jit import Floats, Ints
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols.methods import Job, Problem, Recipe
from csframe.protocols.plugin_model import PluginModel
from csframe.registry import registry
from csframe.utils.errors import InputError
from csframe.utils.workers import Workers

_MEANINGS = ("scores", "costs", "logits", "probabilities")


@dataclass(frozen=True)
class Method:
    """A `Trainer` under its name, with the defaults of its optional members filled in."""

    name: str
    trainer: Any
    tune: bool

    @classmethod
    def of(cls, name: str, settings: dict[str, Any], *, tune: bool, sample: bool) -> "Method":
        factory = registry.installed().factory("method", name)
        takes = registry.parameters(factory)
        ours = {key: value for key, value in (("tune", tune), ("sample", sample)) if key in takes}
        method = cls(name, registry.make("method", name, factory, settings | ours), tune)
        if method.gives not in _MEANINGS:
            raise RuntimeError(f"the method {name!r} must give one of {_MEANINGS}")
        return method

    @property
    def kind(self) -> str:
        return str(getattr(self.trainer, "kind", "multiclass"))

    @property
    def gives(self) -> str:
        return str(getattr(self.trainer, "gives", "scores"))

    @property
    def by_probabilities(self) -> bool:
        return self.gives in ("logits", "probabilities")

    def entries(self, problem: Problem, backend: GuardedBackend) -> list["Entry"]:
        """One for each recipe, the likeliest first."""
        size = problem.n_classes if self.by_probabilities else problem.n_actions
        backend.require(self.kind, size, self.name)
        if backend.frozen and self.gives != "logits":
            raise InputError(
                f"{self.name} trains its backend, and a frozen model cannot be trained; use the"
                " method 'bayes' or 'auto'"
            )
        if hasattr(self.trainer, "recipes"):
            recipes = self.trainer.recipes(problem, backend)
        else:
            recipes = [Recipe(candidate) for candidate in backend.candidates(self.kind)]
            recipes = recipes if self.tune else [Recipe()]
        return [
            Entry(self, backend.using(recipe.backend), recipe)
            for recipe in (recipes if self.tune else recipes[:1])
        ]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return int(
            self.trainer.in_auto(problem, main) if hasattr(self.trainer, "in_auto") else main
        )

    def trial(self, problem: Problem) -> Problem:
        return self.trainer.trial(problem) if hasattr(self.trainer, "trial") else problem


@dataclass(frozen=True, eq=False)
class Entry:
    method: Method
    backend: GuardedBackend
    recipe: Recipe

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.backend | self.recipe.settings

    def train(
        self,
        workers: Workers[Problem],
        rows: Ints,
        prior_ratio: Floats | None,
        deadline: float = math.inf,
    ) -> Any:
        """Probabilities are moved to the priors afterwards; other methods learn under them."""
        prior_ratio = None if self.method.by_probabilities else prior_ratio
        job = Job(workers, self.backend, rows, self.recipe.settings, prior_ratio, deadline)
        model = self.method.trainer.train(job)
        return PluginModel("method", self.method.name, model) if hasattr(model, "state") else model


@dataclass
class Record:
    """How an entry has done. `outputs` has its model's predictions for each fold's held-out rows.

    Under a time limit, `model` keeps the last fold's, in case there is no time for a final fit.
    """

    outputs: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    cost: float | None = None
    status: str = "finished"
    model: Any = None
