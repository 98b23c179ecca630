"""`csframe plugins`."""

from csframe.cli import console
from csframe.cli import options as o


def plugins(json: o.Json = False) -> None:
    """List the plugins, what each offers, and any error that it has.

    \b
    Example:
      csframe plugins --json
    """
    from csframe.registry import registry
    from csframe.studies.result import as_json

    lines, entries = [], []
    for plugin in registry.installed().plugins:
        registry.probe(plugin)
        offers = {kind: list(names) for kind, names in plugin.offers.items()}
        entries.append(vars(plugin) | {"offers": offers})
        notes = [f"{kind}s: {', '.join(names)}" for kind, names in offers.items()]
        notes += [f"error: {error}" for error in plugin.errors]
        lines.append((plugin.name, f"{plugin.distribution} {plugin.version}", "\n".join(notes)))
    if json:
        print(as_json(entries))
    else:
        console.show(lines, ("plugin", "distribution", "offers"))
