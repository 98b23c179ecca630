"""A probability estimator as the user set it up."""

from typing import Self

from csframe.methods.backends import views
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.backends.settings import Configured
from csframe.protocols import ProbabilityModel, Task
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Settings
from csframe.registry import registry
from csframe.utils.errors import InputError


class ConfiguredEstimator(Configured):
    """A probability estimator, given the user's backend if it takes one."""

    kind = "estimator"

    @classmethod
    def of(
        cls, name: str, params: object, backend: object, backend_params: object
    ) -> "ConfiguredEstimator":
        """From the arguments `estimator`, `estimator_params`, `backend` and `backend_params`."""
        factory = registry.installed().factory(cls.kind, name)
        settings = registry.as_settings(cls.kind, params)
        if "backend" in settings:
            raise InputError("give the backend as backend=, not in estimator_params")
        if "backend" in registry.parameters(factory):
            settings["backend"] = GuardedBackend.of(backend, backend_params)
        elif backend is not None or backend_params:
            raise InputError(
                f"the estimator {name!r} uses no backend; leave backend and backend_params out,"
                " or choose the estimator 'bagged' or 'calibrated'"
            )
        return cls(name, factory, settings)

    def candidates(self, kind: str) -> list[Settings]:
        """Its own suggestions, or those of its backend if it takes one."""
        learner = self.settings.get("backend")
        return learner.candidates(kind) if learner else super().candidates(kind)

    def using(self, candidate: Settings) -> Self:
        if learner := self.settings.get("backend"):
            return type(self)(
                self.name, self.factory, self.settings | {"backend": learner.using(candidate)}
            )
        return super().using(candidate)

    def fit(self, task: Task) -> PluginModel:
        model: ProbabilityModel = views.fit(self, task)
        return PluginModel(self.kind, self.name, model)
