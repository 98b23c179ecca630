"""What only a new interpreter can show."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import blobs, quick

import csframe

PACKAGE = Path(csframe.__file__).parent
HEAVY = {"sklearn", "lightgbm", "xgboost", "pandas", "matplotlib", "polars"}


def python(code, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        capture_output=True,
        text=True,
        timeout=240,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def loaded_by(code, *arguments):
    return set(python(f"import sys\n{code}\nprint(*sys.modules)", *arguments).split())


def test_importing_loads_nothing_heavy_and_compiles_nothing():
    code = "import csframe.core; assert not csframe.core.transform._shift.signatures"
    assert not loaded_by(code) & HEAVY
    assert not loaded_by("import csframe.cli") & (HEAVY | {"numpy", "rich"})


def test_a_saved_model_predicts_without_its_booster_or_matplotlib(tmp_path):
    csframe.save(quick("csovo").fit(*blobs()), tmp_path / "model")
    code = "import csframe; csframe.load(sys.argv[1]).predict([[0, 0, 0, 0]]); csframe.compare"
    assert not loaded_by(code, tmp_path / "model") & {"lightgbm", "xgboost", "matplotlib"}


def imports(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_imports_run_one_way():
    outside = {name for name in imports(PACKAGE / "core") if not name.startswith("csframe.core")}
    assert {name.partition(".")[0] for name in outside} - sys.stdlib_module_names == {
        "numpy",
        "numba",
    }
    assert not [
        name for name in imports(PACKAGE) if name.startswith(("csframe_", "lightgbm", "xgboost"))
    ]
    ours = {
        name
        for name in imports(Path(__file__).parents[1] / "plugins")
        if name.split(".")[0] == "csframe"
    }
    assert ours == {"csframe", "csframe.core", "csframe.protocols"}


CHILDREN = """
import multiprocessing, sys
import numpy as np
import csframe

X = np.random.default_rng(0).normal(size=(3000, 4))

def work(backend):
    model = csframe.build("csovo", backend=backend, tune=False, random_state=0, n_jobs=2)
    return model.fit(X, X[:, 0] > X[:, 1]).decision_function(X).sum()

if __name__ == "__main__":
    backends = ["lightgbm", "xgboost", "sklearn"]
    here = [work(backend) for backend in backends]
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        assert pool.map_async(work, backends).get(120) == here
"""


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_child_process_can_fit_after_its_parent_has(start, tmp_path):
    (tmp_path / "script.py").write_text(CHILDREN)
    subprocess.run([sys.executable, tmp_path / "script.py", start], check=True, timeout=240)


def test_an_install_with_nowhere_to_write_its_cache(tmp_path):
    # Files where the folders would go stop root too, which permissions would not.
    shutil.copytree(PACKAGE, tmp_path / "csframe", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "csframe" / "core" / "__pycache__").touch()
    (tmp_path / "home").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    code = "import csframe.core as core; print(core.__file__, core.shift([[1, 0, 1, 2]]))"
    printed = python(code, cwd=tmp_path, env=os.environ | blocked)
    assert printed == f"{tmp_path}/csframe/core/__init__.py [[3. 2. 3. 4.]]\n"
    assert not list(tmp_path.rglob("*.nbi"))
