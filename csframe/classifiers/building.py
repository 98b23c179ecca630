"""`build`, which makes a classifier or an active learner from the names of its parts."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack, overload

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.auto import Auto
from csframe.classifiers.bayes import Bayes
from csframe.classifiers.cascade import Cascade
from csframe.classifiers.plugin import PluginClassifier
from csframe.classifiers.reductions import CSOVA, CSOVO, OVO, WAP, FilterTree, Mixture, Regression
from csframe.registry import registry
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike
from csframe.utils.errors import InputError, unknown

_CLASSES = {
    cls._name: cls for cls in (CSOVO, WAP, OVO, CSOVA, FilterTree, Mixture, Regression, Bayes)
}


class _Shared(TypedDict, total=False):
    backend: BackendLike
    backend_params: dict[str, Any] | None
    cost_matrix: CostsLike
    actions: list[Any] | None
    columns: dict[Any, Any] | None
    encoder: str
    encoder_params: dict[str, Any] | None
    n_jobs: int | None
    random_state: SeedLike
    verbose: bool


class _Estimated(TypedDict, total=False):
    estimator: str | None
    estimator_params: dict[str, Any] | None


class Settings(_Shared, total=False):
    """The arguments of every classifier, for type checkers."""

    priors: PriorsLike
    capacity: CapacityLike
    tune: bool
    cv: FoldsLike
    sample: str | bool


class _Constraints(TypedDict, total=False):
    """The arguments that only the methods which decide by probabilities take."""

    monotone: Mapping[Any, Any] | None
    max_rate: Mapping[Any, Mapping[Any, float]] | None
    max_error: float | None
    confidence: float


CONSTRAINTS = frozenset(_Constraints.__annotations__)


class BayesSettings(Settings, _Estimated, _Constraints, total=False):
    """The arguments of `Bayes`."""


class AutoSettings(Settings, _Constraints, total=False):
    """The arguments of `Auto`."""

    time_limit: float | None


class CascadeSettings(AutoSettings, total=False):
    """The arguments of `Cascade`."""

    sources: Mapping[str, Mapping[str, Any]]


class LearnerSettings(_Shared, _Estimated, total=False):
    """The arguments of `ActiveLearner`, a class that this package may not import."""

    labeling_cost: Any
    labeling_cost_params: dict[str, Any] | None
    horizon: float | Literal["pool"] | None
    budget: float | None
    trusted: Collection[str] | None
    rule: str
    rule_params: dict[str, Any] | None


@overload
def build(method: Literal["csovo"], **settings: Unpack[Settings]) -> CSOVO: ...
@overload
def build(method: Literal["wap"], **settings: Unpack[Settings]) -> WAP: ...
@overload
def build(method: Literal["ovo"], **settings: Unpack[Settings]) -> OVO: ...
@overload
def build(method: Literal["csova"], **settings: Unpack[Settings]) -> CSOVA: ...
@overload
def build(method: Literal["filter-tree"], **settings: Unpack[Settings]) -> FilterTree: ...
@overload
def build(method: Literal["mixture"], **settings: Unpack[Settings]) -> Mixture: ...
@overload
def build(method: Literal["regression"], **settings: Unpack[Settings]) -> Regression: ...
@overload
def build(method: Literal["bayes"], **settings: Unpack[BayesSettings]) -> Bayes: ...
@overload
def build(method: Literal["auto"] = ..., **settings: Unpack[AutoSettings]) -> Auto: ...
@overload
def build(method: Literal["cascade"], **settings: Unpack[CascadeSettings]) -> Cascade: ...
@overload
def build(method: Literal["active-csl"], **settings: Unpack[LearnerSettings]) -> Any: ...
@overload
def build(method: str, **settings: Any) -> Any: ...
def build(method: str = "auto", **settings: Any) -> Any:
    """Make a classifier or an active learner from the names of its parts.

    `method` is `csovo`, `csova`, `wap`, `filter-tree`, `mixture`, `regression`, `bayes`, `ovo`,
    `auto`, `cascade`, `active-csl` or a plugin's. `settings` are that method's arguments, such as
    `backend` and `cost_matrix`.
    """
    installed = registry.installed()
    for kind in ("backend", "estimator", "rule"):
        if isinstance(settings.get(kind), str):
            installed.factory(kind, settings[kind])
    factory = installed.factory("method", method)
    _refuse_constraints(method, _CLASSES.get(method, factory), settings)
    if method in _CLASSES or not registry.is_trainer(factory):
        return registry.make("method", method, _CLASSES.get(method, factory), settings)

    common, takes = registry.parameters(PluginClassifier), registry.parameters(factory)
    own = {name: settings.pop(name) for name in list(settings) if name not in common}
    for name in own.keys() - takes.keys():
        if not any(p.kind is p.VAR_KEYWORD for p in takes.values()):
            raise InputError(unknown(f"{method} setting", name, [*takes, *common]))
    if own:
        settings["method_params"] = own | (settings.get("method_params") or {})
    settings["method"] = method
    return PluginClassifier(**settings)


def _refuse_constraints(method: str, factory: Callable[..., object], given: Iterable[str]) -> None:
    """Name the methods that take a constraint, if this one does not."""
    for name in sorted(CONSTRAINTS.intersection(given), reverse=True):
        takes = registry.parameters(factory)
        if name not in takes and not any(p.kind is p.VAR_KEYWORD for p in takes.values()):
            raise InputError(
                f"the method {method!r} does not take {name}; use 'auto', 'bayes' or 'cascade'"
            )
