"""A program written against a release still works: its names, its flags and its manual."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from released import FIRST, FIXTURES, RELEASES
from released.surface import breaks, surface
from support import blocks, run_commands, run_python

ROOT = Path(__file__).parent.parent
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def tables(*folders):
    """The data files by name. A release holds only those in which it differs from the first."""
    return {path.name: path for folder in folders for path in folder.glob("examples/*.csv")}


def programs(language):
    """The releases' pages, less those that test_docs.py or another release runs on that data."""
    today = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    run, pages = [(blocks(page, language), tables(ROOT / "docs")) for page in today], []
    for release in RELEASES:
        data = tables(FIRST, release)
        for page in sorted(release.glob("manual/*.md")):
            code = blocks(page, language)
            if code and not any(code == other and holds(held, data) for other, held in run):
                run.append((code, data))
                pages.append(pytest.param(page, id=f"{release.name}-{page.name}"))
    return pytest.mark.parametrize("page", pages)


def holds(held, data):
    return all(n in held and held[n].read_bytes() == path.read_bytes() for n, path in data.items())


@pytest.fixture
def examples(page, tmp_path, monkeypatch):
    for path in tables(FIRST, page.parent.parent).values():
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


@programs("python")
@pytest.mark.filterwarnings("ignore:.*no cheaper")  # a pinned example cannot be improved
@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_its_python_examples_run(page, examples):
    assert "csframe" in run_python(page)


@programs("sh")
def test_its_commands_run(page, cli, examples, monkeypatch):
    assert run_commands(page, cli, monkeypatch)


@pytest.fixture(scope="module")
def today():
    return surface()


@each_release
def test_its_names_arguments_and_flags_are_all_there(release, today):
    assert list(breaks(json.loads((release / "surface.json").read_text()), today)) == []


def test_each_kind_of_break_is_noticed():
    then = {"f": {"positional": ["a", "b"], "all": ["a", "b"], "required": ["a"]}, "g": {}}
    then["C"] = {"attributes": ["x"]}
    now = {"f": {"positional": ["b"], "all": ["b"], "required": ["b"]}, "C": {"attributes": []}}
    assert list(breaks(then, now)) == [
        "f has lost a",
        "f does not start with the arguments ['a', 'b']",
        "f requires b",
        "g is gone",
        "C has lost x",
    ]


@each_release
def test_its_saved_files_are_never_rewritten(release):
    folder = FIXTURES / "v1" if release == FIRST else FIXTURES
    for name, digest in json.loads((release / "checksums.json").read_text()).items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest, name
