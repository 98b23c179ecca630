"""Run this source tree and a baseline side by side, in a process each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAVED = ROOT / ".benchmarks" / "baseline"
SOURCES = ("csframe", "plugins")
THREADS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


def use_tree(tree):
    """Make this process, and those that it starts, import csframe from `tree`."""
    folders = [str(tree), str(tree / "plugins")]
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # errors come back as results


@contextmanager
def runners(trees):
    os.environ.update(dict.fromkeys(THREADS, "1"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or only one tree might have its bytecode
    spawn = get_context("spawn")
    with ExitStack() as stack:
        yield [stack.enter_context(ProcessPoolExecutor(1, spawn, use_tree, [t])) for t in trees]


def save():
    shutil.rmtree(SAVED, ignore_errors=True)
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, SAVED / folder, ignore=shutil.ignore_patterns("__pycache__"))


@contextmanager
def baseline(base):
    """The folder that holds the source of `base`, which is a folder or a git revision."""
    if Path(base, "csframe").is_dir():
        yield Path(base).resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "source.tar")
        if subprocess.call(["git", "archive", "-o", archive, base], cwd=ROOT):
            sys.exit(f"{base!r} is neither a source tree nor a git revision")
        subprocess.check_call(["tar", "-xf", archive], cwd=folder)
        declare_plugins(Path(folder))
        yield Path(folder)


def declare_plugins(tree):
    """Give a tree the entry points of its own pyproject.toml, in place of the installed ones."""
    project = tomllib.loads((tree / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [f"{name} = {module}\n" for name, module in project["entry-points"]["csframe"].items()]
    (info := tree / f"csframe-{project['version']}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: csframe\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text("".join(["[csframe]\n", *lines]))


def parser_for(description):
    """The options that every comparison of two trees takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--base",
        default=str(SAVED) if SAVED.exists() else "HEAD",
        help="a folder or a git revision; by default the saved tree, or else HEAD",
    )
    parser.add_argument("--tree", type=Path, default=ROOT, help="the tree to judge")
    parser.add_argument("--data", help="a folder of the public data sets")
    parser.add_argument("-k", default="", help="only the cases with this in their name")
    return parser
