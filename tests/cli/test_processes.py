"""What only a new interpreter can show."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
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


FEW_ROWS = """
import numpy as np
from csframe.core import decisions, votes
from csframe.core import tree_walk as walk
from csframe.io.storage import archive
model, rows = archive.read_fitted(sys.argv[1])[0], np.load(sys.argv[2])
scores = model.scores(model.inputs(rows)), model.run(model.inputs(rows)).actions
kernels = walk.tree_scores, walk.lazy_tree_scores, votes.votes, decisions.cheapest
assert not any(kernel.signatures for kernel in kernels)
assert "sklearn" not in sys.modules
for _ in range(500):
    again = model.scores(model.inputs(rows)), model.run(model.inputs(rows)).actions
assert walk.tree_scores.signatures
assert np.allclose(scores[0], again[0], rtol=0, atol=1e-12) and (scores[1] == again[1]).all()
"""


@pytest.mark.parametrize("method", ["csovo", "bayes"])
def test_a_few_rows_need_no_kernel_and_get_the_kernels_result(method, tmp_path):
    X, y = blobs()
    csframe.save(quick(method).fit(X, y), tmp_path / "model")
    np.save(tmp_path / "rows.npy", X[:5])
    assert not loaded_by(FEW_ROWS, tmp_path / "model", tmp_path / "rows.npy") & {"pandas", "joblib"}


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
