"""What `make bench` times, and `make bench-smoke` runs once."""

import subprocess
import sys
from pathlib import Path

import pytest
from workloads import WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(benchmark, inputs, name):
    run, holds = WORKLOADS[name](inputs)
    assert holds(benchmark(run))


def test_the_race_fails_on_a_slower_tree(tmp_path):
    for tree, code in {"quick": "", "slow": "sum(range(2_000_000))"}.items():
        package = tmp_path / tree / "csframe"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text(code)
    race = [sys.executable, Path(__file__).with_name("slowdowns.py"), "-k", "import-csframe"]
    trees = ["--base", tmp_path / "quick", "--tree", tmp_path / "slow"]
    done = subprocess.run([*race, *trees, "--rounds", "1"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (1, "Slower: import-csframe")
