"""Race this source tree against a baseline, and fail if a workload has become slower.

Times taken minutes apart differ by more than the slowdowns worth catching. So both trees run now,
in a process each, taking turns on one thread, and only processor time counts. A workload that
seems slower must lose again in fresh processes, since a process can be unlucky for its whole life.
"""

import math
import resource
import statistics
import sys
import time
from contextlib import suppress
from functools import cache, lru_cache

from source_trees import baseline, parser_for, runners, save

SLOWER = 1.25
TURN = 0.05  # seconds of processor time, at least
CONFIRMATIONS = 2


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
            print(f"No workload has {keyword!r} in its name.")
            return []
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


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--save", action="store_true", help="keep this tree as the baseline")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each tree")
    options = parser.parse_args()
    if options.save:
        save()
        return
    print(f"Processor time, and its ratio to that of {options.base}:")
    with baseline(options.base) as base:
        trees = [base, options.tree.resolve()]
        if slower := slowdowns(trees, options.k, options.data, options.rounds):
            sys.exit(f"Slower: {', '.join(slower)}")


if __name__ == "__main__":
    main()
