"""The manual runs as it is written."""

import doctest
import re
import shutil
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import polars as pl
import pytest
from mock_llm import mock_llm
from support import blocks, pages_with, run_commands

import csframe
from csframe import metrics
from csframe.core import blocks as core_blocks
from csframe.core import transform
from csframe.costs import matrix
from csframe.decisions import bare, binomial
from csframe.studies.reports import words
from csframe.utils import limits

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
NUMBER = re.compile(r"\d+(?:\.\d+)?")
# On these pages a near tie between two rows, which the processor's rounding settles, changes what
# is bought next.
VARYING_PAGES = {"active-learning.md", "cascades.md", "llm-labels.md", "quickstart.md"}


def numbers(text):
    return [float(number) for number in NUMBER.findall(text)]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def llm(monkeypatch):
    with mock_llm(monkeypatch) as server:
        yield server


@pages_with("python", PAGES)
@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_python_examples_print_what_the_page_shows(page, examples, llm, capsys):
    program = sys.modules["example"] = ModuleType("example")  # so that its classes can be pickled
    for code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        capsys.readouterr()
        exec(compile(code, page.name, "exec"), vars(program))
        printed = capsys.readouterr().out
        if shown and page.name in VARYING_PAGES:
            assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
            assert numbers(printed) == pytest.approx(numbers(shown), rel=0.25, abs=0.02)
        elif shown:
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed
    assert "csframe" in vars(program)


def test_the_llm_tutorial_loses_nothing_when_the_server_fails_halfway(examples, llm):
    function, buying, *_ = blocks(DOCS / "llm-labels.md", "python")
    llm.fails_at, program = 150, {}
    with pytest.raises(OSError, match="503"), pytest.warns(UserWarning, match="i am sorry"):
        exec(function + buying, program)
    learner = csframe.load("tickets.model")
    assert (learner.spent_, len(learner.pending_)) == (0.298, 0)
    with pytest.warns(UserWarning, match="named no class"):
        learner.run(program["ask_llm"], 300, labeler="llm")
    assert (llm.requests, learner.spent_) == (401, 0.8)
    assert sum(label is None for label in learner.labels_) == sum(
        "sorry" in program["ask_llm"](row)[0] for row in range(400)
    )


@pages_with("sh", PAGES)
def test_commands_run(page, cli, examples, monkeypatch):
    assert run_commands(page, cli, monkeypatch)


@pytest.mark.parametrize("module", [bare, binomial, core_blocks, matrix, metrics, transform, words])
def test_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


def test_the_readmes_server_decides_rows_and_names_what_is_missing(examples):
    loans = pl.read_csv("loans.csv")
    X = loans.drop("id", "outcome")
    model = csframe.build("bayes", tune=False, cost_matrix=[[0, 5], [1, 0]])
    csframe.save(model.fit(X, loans["outcome"]), "loans.model")
    [code] = [block for block in blocks(PAGES[0], "python") if "flask" in block]
    exec(code, program := {"__name__": "serve"})
    post, rows = program["app"].test_client().post, X[:20].to_dicts()
    assert post("/decide", json=rows).json == {"decisions": model.predict(X[:20]).tolist()}
    refused = post("/decide", json=X[:2].drop("amount").to_dicts())
    assert refused.status_code == 400
    assert "amount" in refused.json["error"]


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the manual."""
    page = ROOT / "README.md"
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^::: csframe\.(\w+)$", (DOCS / "api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted([*csframe.__all__, "protocols", "testing"])


def test_the_site_lists_every_page():
    site = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]
    listed = re.findall(r"[\w/-]+\.md", str(site["nav"]))
    assert sorted(listed) == sorted(page.relative_to(DOCS).as_posix() for page in PAGES[1:])


def test_the_architecture_names_real_files_and_every_package():
    page = (DOCS / "architecture.md").read_text("utf-8")
    files = re.findall(r"`([\w/]+\.py)`", page)
    assert files
    assert [
        f for f in files if not (ROOT / f).exists() and not (ROOT / "csframe" / f).exists()
    ] == []
    packages = [found.parent.name for found in ROOT.glob("csframe/*/__init__.py")]
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.M)) == sorted(packages)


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
        "SOURCES": "| sources of a [cascade](cascades.md) | {:,} |",
        "COLUMNS": "| columns in a file | {:,} |",
        "CELL_LENGTH": "| a cell in a file | {:,} characters |",
        "EXPRESSION_LENGTH": "| a cost expression | {:,} characters |",
    }
    for name, start in stated.items():
        assert any(row.startswith(start.format(getattr(limits, name))) for row in rows), name
