"""What each release offered, in a folder named for its commit. Those folders are never changed.

A folder holds `surface.json` (public names and flags), `manual/` and `examples/` (the manual's
programs and their data), plugins as `*.py`, and `checksums.json` (of its files in tests/fixtures).
record.py makes one for a new release. The tests use only public names and commands.
"""

from importlib import import_module
from pathlib import Path

import csframe

FIXTURES = Path(__file__).parent.parent / "fixtures"
FIRST = Path(__file__).parent / "f7c8612"
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


def plugin_modules(release):
    paths = sorted(FIRST.with_name(release).glob("*.py"))
    return [import_module(f"released.{release}.{path.stem}") for path in paths]


def register_plugins(release):
    for module in plugin_modules(release):
        csframe.register_plugin(module)
