"""The optional members of each plugin protocol, with their types and defaults.

A plugin needs no base class, and defines only the members that it wants. csframe reads them through
these adapters, as in `RuleAdapter.of(rule).stops`, and `csframe.testing` checks a plugin's spelling
against their fields. Each protocol's docstring says what its members mean.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.protocols.encoders import TextModel
from csframe.protocols.methods import Problem, Recipe
from csframe.protocols.tasks import Data, Model, ProbabilityModel, Settings, State, Task
from csframe.utils.aliases import TableLike


@dataclass(frozen=True)
class Adapter:
    """Each field of a subclass is an optional member. A method that is absent is None."""

    @classmethod
    def of(cls, plugin: object) -> Self:
        """The plugin's own members, and the defaults for the rest."""
        return cls(**{name: getattr(plugin, name) for name in cls.names() if hasattr(plugin, name)})

    @classmethod
    def names(cls) -> list[str]:
        return [member.name for member in fields(cls)]


@dataclass(frozen=True)
class LearnerAdapter(Adapter):
    """The optional members that a `Backend` and an `Estimator` have in common."""

    candidates: Callable[[str], list[Settings]] | None = None
    wide: bool = False
    monotone: bool = False


@dataclass(frozen=True)
class BackendAdapter(LearnerAdapter):
    """The optional members of a `Backend`."""

    kinds: Sequence[str] = ("binary", "multiclass", "regression")
    comfortable_rows: float = math.inf
    shortlist: Sequence[Settings] = ()
    extremes: Sequence[Settings] = ()
    sketch: Settings | None = None
    reads_source: Callable[[TableLike], bool] | None = None
    restore: Callable[[State], Model] | None = None


@dataclass(frozen=True)
class BackendFactoryAdapter(Adapter):
    """The optional member of a backend's factory, which is read without loading its library."""

    in_auto: bool | Callable[[Data, int, bool], int] = False


@dataclass(frozen=True)
class EstimatorAdapter(LearnerAdapter):
    """The optional members of an `Estimator`."""

    soft_labels: bool = False
    update: Callable[[ProbabilityModel | None, Task], ProbabilityModel] | None = None
    restore: Callable[[State], ProbabilityModel] | None = None


@dataclass(frozen=True)
class TrainerAdapter(Adapter):
    """The optional members of a `Trainer`."""

    kind: str = "multiclass"
    gives: str = "scores"
    monotone: bool = False
    recipes: Callable[[Problem, Any], list[Recipe]] | None = None
    in_auto: Callable[[Problem, bool], int] | None = None
    trial: Callable[[Problem], Problem] | None = None
    restore: Callable[[State], Model] | None = None


@dataclass(frozen=True)
class ModelAdapter(Adapter):
    """The optional members of a fitted `Model`, `ProbabilityModel` or `TextModel`."""

    state: Callable[[], State] | None = None
    graph: Callable[[Any], Any] | None = None
    decide: Callable[..., Ints] | None = None
    leaves: Callable[[Matrix], Ints] | None = None
    leaf_sizes: Floats | None = None
    work: float | None = None
    held_out: Floats | None = None
    predict_rows: Callable[[Data, Ints], Floats] | None = None


@dataclass(frozen=True)
class EncoderAdapter(Adapter):
    """The optional members of an `Encoder`."""

    beside: str | None = None
    restore: Callable[[State], TextModel] | None = None


@dataclass(frozen=True)
class LabelingCostAdapter(Adapter):
    """The optional members of a `LabelingCost`."""

    adaptive: bool = False
    columns: Sequence[Hashable] = ()


@dataclass(frozen=True)
class RuleAdapter(Adapter):
    """The optional members of a `Rule`."""

    stops: bool = False
    blind: bool = False
    starts: bool = False
