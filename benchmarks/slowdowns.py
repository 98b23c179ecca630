"""Race this source tree against a baseline, and fail if a workload has become slower.

Times taken minutes apart differ by more than the slowdowns worth catching. So both trees run now,
in a process each, taking turns on one thread, and only processor time counts. A workload that
seems slower must lose again in fresh processes, since a process can be unlucky for its whole life.
"""

import argparse
import math
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAVED = ROOT / ".benchmarks" / "baseline"
SOURCES = ("csframe", "plugins")
THREADS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
SLOWER = 1.25
TURN = 0.05  # seconds of processor time, at least
CONFIRMATIONS = 2


def use_tree(tree):
    """Make this process, and those that it starts, import csframe from `tree`."""
    folders = [str(tree), str(tree / "plugins")]
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # errors come back as results


def names():
    from workloads import WORKLOADS

    return list(WORKLOADS)


@cache
def inputs(data):
    from workloads import Inputs

    return Inputs(data)


@lru_cache(maxsize=1)
def prepared(name, data):
    from workloads import WORKLOADS

    run, holds = WORKLOADS[name](inputs(data))
    if not holds(run()):  # compiles it too
        raise AssertionError(f"{name} gave a wrong result")
    return run


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def turn(name, data):
    """The processor time of one call."""
    run, calls = prepared(name, data), 0
    started = processor_time()
    while (taken := processor_time() - started) < TURN:
        run()
        calls += 1
    return taken / calls


def can_run(name, data):
    """An error stays in its process, since the judge may not know another tree's classes."""
    with suppress(Exception):
        return turn(name, data) > 0
    return False


@contextmanager
def runners(trees):
    spawn = get_context("spawn")
    with ExitStack() as stack:
        yield [stack.enter_context(ProcessPoolExecutor(1, spawn, use_tree, [t])) for t in trees]


def race(base, ours, name, data, rounds):
    """Our best time, and our time over the baseline's: NaN if the baseline cannot run this."""
    first = ours.submit(turn, name, data).result()
    if not base.submit(can_run, name, data).result():
        return first, math.nan
    times = {base: [], ours: []}
    for number in range(rounds):
        for runner in (base, ours) if number % 2 else (ours, base):
            times[runner].append(runner.submit(turn, name, data).result())
    ratios = [own / other for own, other in zip(times[ours], times[base], strict=True)]
    return min(times[ours]), statistics.median(ratios)


def slowdowns(trees, keyword, data, rounds):
    """Print a line for each workload, and give the names of those that lost every race."""
    slower, raced = [], False
    with runners(trees) as (base, ours):
        chosen = [name for name in ours.submit(names).result() if keyword in name]
        if not chosen:
            sys.exit(f"no workload has {keyword!r} in its name")
        for name in chosen:
            seconds, ratio = race(base, ours, name, data, rounds)
            ratios = [ratio]
            while ratios[-1] > SLOWER and len(ratios) <= CONFIRMATIONS:
                with runners(trees) as fresh:
                    ratios.append(race(*fresh, name, data, 3 * rounds)[1])
            shown = ", then ".join(f"{ratio:.2f}x" for ratio in ratios)
            shown = "the baseline cannot run it" if math.isnan(ratio) else shown
            print(f"{name:24}{1000 * seconds:12,.3f} ms   {shown}", flush=True)
            if ratios[-1] > SLOWER:
                slower.append(name)
            raced |= not math.isnan(ratio)
    if not raced:
        sys.exit("the baseline can run none of these workloads, so nothing was compared")
    return slower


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
        if subprocess.call(["git", "archive", "-o", archive, base, *SOURCES], cwd=ROOT):
            sys.exit(f"{base!r} is neither a source tree nor a git revision")
        subprocess.check_call(["tar", "-xf", archive], cwd=folder)
        yield Path(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="keep this tree as the baseline")
    parser.add_argument(
        "--base",
        default=str(SAVED) if SAVED.exists() else "HEAD",
        help="a folder or a git revision; by default the saved tree, or else HEAD",
    )
    parser.add_argument("--tree", type=Path, default=ROOT, help="the tree to judge")
    parser.add_argument("--data", help="a folder that holds satimage.csv")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each tree")
    parser.add_argument("-k", default="", help="only the workloads with this in their name")
    options = parser.parse_args()
    if options.save:
        save()
        return
    os.environ.update(dict.fromkeys(THREADS, "1"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or only one tree might have its bytecode
    print(f"Processor time, and its ratio to that of {options.base}:")
    with baseline(options.base) as base:
        trees = [base, options.tree.resolve()]
        if slower := slowdowns(trees, options.k, options.data, options.rounds):
            sys.exit(f"Slower: {', '.join(slower)}")


if __name__ == "__main__":
    main()
