"""Pin a release: `python tests/released/record.py SOURCE NAME [STEP ...]`.

SOURCE is a copy of the release's source, and must be what `import csframe` finds, so put it and
its folder `plugins` on PYTHONPATH. NAME is the release's commit. Write `NAME/plugins.py` by hand
first, with a plugin of each protocol. The tests find the new folder by themselves.
"""

import filecmp
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import csframe

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent
sys.path.insert(0, str(TESTS))


def write_json(path, entries):
    """One entry on each line."""
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def surface(source, release):
    from released.surface import surface

    write_json(release / "surface.json", surface())


def manual(source, release):
    """Keep the manual's programs, its tutorials, and the data that the first release lacks."""
    (release / "manual").mkdir(exist_ok=True)
    for page in [source / "README.md", *source.glob("docs/*.md")]:
        blocks = re.findall("^```(?:python|sh)\n.*?^```\n", page.read_text("utf-8"), re.S | re.M)
        if blocks:
            (release / "manual" / page.name).write_text("\n".join(blocks), "utf-8")
    for tutorial in source.glob("docs/tutorials/*.py"):
        shutil.copy(tutorial, release)
    (release / "examples").mkdir(exist_ok=True)
    for table in source.glob("docs/examples/*.csv"):
        first = HERE / "f7c8612" / "examples" / table.name
        if not (first.exists() and filecmp.cmp(table, first, shallow=False)):
            shutil.copy(table, release / "examples")


def saved(source, release):
    """Have the release save models, learners and a project, and note what it makes of them."""
    from released import saving

    folder = TESTS / "fixtures" / release.name
    folder.mkdir()  # an error if it exists, since saved files are never rewritten
    write_json(folder / "expected.json", saving.save_all(folder))


def checksums(source, release):
    """Cover the files saved for this release, and all those that its own tests held."""
    held = source / "tests" / "fixtures"
    files = {path.relative_to(held).as_posix(): path for path in held.glob("*/*")}
    files |= {f"{release.name}/{p.name}": p for p in TESTS.glob(f"fixtures/{release.name}/*")}
    digests = {name: hashlib.sha256(files[name].read_bytes()).hexdigest() for name in sorted(files)}
    write_json(release / "checksums.json", digests)


if __name__ == "__main__":
    source, release = Path(sys.argv[1]).resolve(), HERE / sys.argv[2]
    release.mkdir(exist_ok=True)
    for step in (surface, manual, saved, checksums):
        if step.__name__ in sys.argv[3:] or not sys.argv[3:]:
            assert Path(csframe.__file__).is_relative_to(source), csframe.__file__
            step(source, release)
    for name, module in list(sys.modules.items()):
        if name.startswith("csframe"):
            assert Path(module.__file__).is_relative_to(source), module.__file__
