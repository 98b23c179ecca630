"""Load the installed plugins, isolate their faults, and make what they offer by name."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from typing import Any

import pluggy

from csframe.registry import hooks
from csframe.utils.errors import InputError, unknown

PROTOCOL_VERSION = 2

HOOKS = {
    "backend": "register_backends",
    "encoder": "register_encoders",
    "estimator": "register_estimators",
    "labeling cost": "register_labeling_costs",
    "method": "register_methods",
    "rule": "register_rules",
}


@dataclass
class Plugin:
    """One plugin: where it came from, what it offers, and what went wrong with it."""

    name: str
    distribution: str | None = None
    version: str | None = None
    offers: dict[str, dict[str, Callable[..., Any]]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


class Registry:
    """The factories that a set of plugins offer."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint] = ()) -> None:
        self.plugins: list[Plugin] = []
        # csframe's own come first, so that no other distribution can take their names.
        for entry in sorted(entry_points, key=lambda e: (_origin(e)[0] != "csframe", e.name)):
            self.add(Plugin(entry.name, *_origin(entry)), entry.load)

    def add(self, plugin: Plugin, load: Callable[[], object]) -> None:
        """Load a plugin and call its hooks. A fault is kept in `plugin.errors`, never raised."""
        self.plugins.append(plugin)
        # A manager for each plugin: a hook that raises would end a call shared with the others.
        manager = pluggy.PluginManager("csframe")
        manager.add_hookspecs(hooks)

        def attempt(doing: str, step: Callable[[], object]) -> None:
            try:
                step()
            except (Exception, SystemExit) as error:
                plugin.errors.append(f"{doing}: {type(error).__name__}: {error}")

        attempt("loading", lambda: manager.register(_supported(load()), plugin.name))
        if plugin.errors:
            return
        for hook in vars(manager.hook).keys() - HOOKS.values():
            plugin.errors.append(unknown("hook", hook, HOOKS.values()))
        for kind, hook in HOOKS.items():
            offer = partial(self._offer, plugin, kind)
            attempt(hook, partial(getattr(manager.hook, hook), register=offer))
        if not plugin.offers and not plugin.errors:
            plugin.errors.append("it registers nothing; are its hooks marked @csframe.hookimpl?")

    def _offer(self, plugin: Plugin, kind: str, name: str, factory: Callable[..., Any]) -> None:
        if not isinstance(name, str) or not callable(factory):
            raise TypeError(f"register takes a name and a factory, not {name!r} and {factory!r}")
        for other in self.plugins:
            if name in other.offers.get(kind, {}):
                plugin.errors.append(f"the {kind} name {name!r} is taken by plugin {other.name!r}")
                return
        plugin.offers.setdefault(kind, {})[name] = factory

    def names(self, kind: str) -> list[str]:
        return sorted(name for plugin in self.plugins for name in plugin.offers.get(kind, {}))

    def trainers(self) -> list[str]:
        """The names of the methods that are a `Trainer`, in the order of registration."""
        offers = (item for p in self.plugins for item in p.offers.get("method", {}).items())
        return [name for name, factory in offers if is_trainer(factory)]

    def factory(self, kind: str, name: object) -> Callable[..., Any]:
        """The factory of that name. The error for an unknown name lists any failed plugins."""
        for plugin in self.plugins:
            if isinstance(name, str) and name in plugin.offers.get(kind, {}):
                return plugin.offers[kind][name]
        faults = "".join(
            f"\nPlugin {plugin.name!r} failed: {error}"
            for plugin in self.plugins
            for error in plugin.errors
        )
        raise InputError(unknown(kind, name, self.names(kind), "Installed") + faults)


def _origin(entry: metadata.EntryPoint) -> tuple[str | None, str | None]:
    """The name and version of an entry point's distribution."""
    return (entry.dist.name, entry.dist.version) if entry.dist else (None, None)


def _supported(plugin: object) -> object:
    """The plugin, unless it needs a later protocol than this csframe has."""
    wanted = getattr(plugin, "CSFRAME_PROTOCOL", 1)
    if wanted > PROTOCOL_VERSION:
        raise RuntimeError(
            f"it needs protocol {wanted} and this csframe has {PROTOCOL_VERSION}; upgrade csframe"
        )
    return plugin


@cache
def installed() -> Registry:
    """The registry of this process."""
    return Registry(metadata.entry_points(group="csframe"))


def register_plugin(plugin: object, name: str | None = None) -> None:
    """Add a plugin that is not packaged: a module or an object with `@csframe.hookimpl` hooks.

    A second call with the same `name` (by default, the module's or the class's) replaces the
    first, so a notebook's cell can run again. A faulty plugin raises, and changes nothing.
    """
    registry = installed()
    entry = Plugin(name or str(getattr(plugin, "__name__", type(plugin).__name__)))
    before = registry.plugins
    registry.plugins = [p for p in before if p.distribution or p.name != entry.name]
    registry.add(entry, lambda: plugin)
    if entry.errors:
        registry.plugins = before
        raise InputError(f"plugin {entry.name!r} was not added: {'; '.join(entry.errors)}")


@dataclass(frozen=True)
class Deferred:
    """A factory given as "module:name", whose module is imported only when it is called."""

    target: str

    def resolve(self) -> Any:
        return pkgutil.resolve_name(self.target)

    def __call__(self, **settings: object) -> Any:
        return self.resolve()(**settings)


def parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """The arguments that a factory takes."""
    return inspect.signature(resolved(factory)).parameters


def resolved(factory: Callable[..., Any]) -> Any:
    """The factory itself, imported if it is `Deferred`."""
    return factory.resolve() if isinstance(factory, Deferred) else factory


def is_trainer(factory: Callable[..., Any]) -> bool:
    """Whether a method follows the protocol `Trainer`, as against being a whole classifier."""
    return hasattr(resolved(factory), "train") and not hasattr(resolved(factory), "fit")


def make(kind: str, name: str, factory: Callable[..., Any], settings: Mapping[str, Any]) -> Any:
    """Call a factory, turning a misspelt setting or a missing library into a clear error."""
    try:
        takes = parameters(factory)
        named = {k: p for k, p in takes.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        if not any(p.kind is p.VAR_KEYWORD for p in takes.values()):
            for setting in settings:
                if setting not in named:
                    raise InputError(unknown(f"{name} setting", setting, named))
        for setting, parameter in named.items():
            if parameter.default is parameter.empty and setting not in settings:
                raise InputError(f"the {kind} {name!r} needs the setting {setting!r}")
        return factory(**settings)
    except ImportError as error:
        library = (error.name or name).partition(".")[0]
        raise InputError(
            f"the {kind} {name!r} cannot load its library ({error}); try `pip install {library}`"
        ) from None


def create(kind: str, name: str, settings: Mapping[str, Any] | None = None) -> Any:
    """Make the installed `kind` of thing that is called `name`."""
    return make(kind, name, installed().factory(kind, name), as_settings(kind, settings))


def probe(plugin: Plugin) -> None:
    """Make each of a plugin's backends, since only then does a missing library show."""
    for name, factory in plugin.offers.get("backend", {}).items():
        try:
            make("backend", name, factory, {})
        except Exception as error:
            plugin.errors.append(str(error))


def as_settings(kind: str, settings: object) -> dict[str, Any]:
    """Validate a `*_params` argument, and give a copy of it."""
    if settings is not None and not isinstance(settings, Mapping):
        raise InputError(f"{kind.replace(' ', '_')}_params must be a dict, not {settings!r}")
    return dict(settings or {})
