"""The manual runs as it is written."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

import pytest
from support import blocks, pages_with, run_commands, run_python

from csframe import metrics
from csframe.core import transform
from csframe.costs import matrix
from csframe.decisions import bare
from csframe.utils import limits

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pages_with("python", PAGES)
@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_python_examples_run(page, examples):
    assert "csframe" in run_python(page)


@pages_with("sh", PAGES)
def test_commands_run(page, cli, examples, monkeypatch):
    assert run_commands(page, cli, monkeypatch)


@pytest.mark.parametrize("module", [bare, matrix, metrics, transform])
def test_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_reference_is_current():
    reference = runpy.run_path(DOCS / "make_api.py")["reference"]
    assert (DOCS / "api.md").read_text("utf-8") == "\n\n".join(reference()) + "\n"


def test_the_tutorials_show_the_real_plugins():
    files = [*(DOCS / "csframe-catboost").glob("*.*"), *(DOCS / "tutorials").glob("*.py")]
    source = "".join(path.read_text() for path in files)
    shown = [*blocks(DOCS / "plugins.md", "py"), *blocks(DOCS / "plugins.md", "toml")]
    assert [block in source for block in shown] == [True] * 5


def test_every_limit_is_stated_in_its_row():
    rows = (DOCS / "limits.md").read_text("utf-8").splitlines()
    stated = {
        "CLASSES": "| classes | {:,} |",
        "PAIRS": "| pairs, for `csovo`, `wap` and `ovo` | {:,} ",
        "COLUMNS": "| columns in a file | {:,} |",
        "CELL_LENGTH": "| a cell in a file | {:,} characters |",
        "EXPRESSION_LENGTH": "| a cost expression | {:,} characters |",
    }
    for name, start in stated.items():
        assert any(row.startswith(start.format(getattr(limits, name))) for row in rows), name
