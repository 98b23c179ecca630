"""The entries go fold by fold, and the hopeless drop out."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from csframe.classifiers.search.entries import Entry, Record
from csframe.classifiers.search.standings import Judge, Standing, lead, winner
from csframe.core.jit import Floats, Ints
from csframe.protocols.methods import Problem
from csframe.utils import held_out
from csframe.utils.folds import Fold
from csframe.utils.held_out import HeldOut
from csframe.utils.workers import Workers

# In standard errors:
_HOPELESS = 2.0  # behind the leader
_UPSET = 0.5  # by which another must beat the favourite
_UPSET_OF_A_BLEND = 2.0  # and a calibrated blend, which varies least
# The held-out rows that suffice, and the most training rows in a fold:
_TO_CHOOSE = 3_000, 40_000
_TO_CALIBRATE = 30_000, 100_000
_TO_SKETCH = 2_000
_ENOUGH_OF_A_CLASS = 30
_NEVER = 1e18  # a deadline all the same, so that the trial keeps its model


@dataclass(frozen=True)
class Trial:
    """One entry's fold. One that ended `late` may have been cut short."""

    model: Any
    output: Floats
    seconds: float
    late: bool


class Race:
    """With `blend`, the entries may win together. No trial goes on past the `deadline`."""

    def __init__(self, entries: list[Entry], judge: Judge, *, blend: bool, deadline: float) -> None:
        self.records = {entry: Record() for entry in entries}
        self.judge = judge
        self.standings = [Standing([entry]) for entry in entries]
        self.fold_rows = 0
        self._blend, self._deadline = blend, deadline
        self._calibrates = judge.capacity is not None or entries[0].method.gives == "logits"

    @property
    def running(self) -> dict[Entry, Record]:
        return {entry: own for entry, own in self.records.items() if own.status == "finished"}

    @property
    def winner(self) -> Standing:
        calibrated_blend = self._blend and self.standings[0].pooling is not None
        return winner(self.standings, _UPSET_OF_A_BLEND if calibrated_blend else _UPSET)

    def run(self, workers: Workers[Problem], splits: list[Fold]) -> None:
        enough, most_rows = _TO_CALIBRATE if self._calibrates or self._blend else _TO_CHOOSE
        y, weights, seed = workers.shared.y, workers.shared.weights, workers.shared.seed
        rounds = partial(held_out.rounds, y, weights, splits, seed)
        alone = len(self.records) == 1 and not self._calibrates and not self._blend
        if alone and not self._in_doubt(workers, rounds(_TO_SKETCH)):
            return
        for train, held in rounds(most_rows):
            if len(self.judge.held):
                self._drop_the_hopeless()
                if self._has_seen(enough if self._needs_more else 0):
                    break
            if not self._run_fold(workers, train, held):
                break
            self.judge, self.fold_rows = (
                replace(self.judge, held=self.judge.held + held),
                len(train),
            )
            self._rank()

    def disqualify(self, entry: Entry, error: Exception) -> None:
        """Leave out an entry that has failed. If it was the last, its error is the race's."""
        self.records[entry].status = f"failed: {error}"
        if not self.running:
            dropped = [e for e, own in self.records.items() if own.status == "dropped"]
            if not dropped:
                raise error
            for other in dropped:
                self.records[other].status = "finished"
        self._rank()

    def _in_doubt(self, workers: Workers[Problem], rounds: Iterator[tuple[Ints, HeldOut]]) -> bool:
        """With nothing to choose, the folds serve only to see that the entry beats a constant.

        A sketch of it mostly shows that. A backend that has none is spared the check.
        """
        [entry] = self.records
        sketch = entry.backend.sketch() if entry.method.tune else None
        if sketch is not None and (first := next(rounds, None)):
            train, held = first
            rough, judge = replace(entry, backend=sketch), replace(self.judge, held=held)
            [trial] = _attempt(workers, [rough], train, held, judge.prior_ratio, math.inf)
            if isinstance(trial, Exception):
                raise trial
            [standing] = judge.standings({rough: Record([trial.output])}, blend=False)
            return lead(standing.losses, judge.constant()[1]) < _HOPELESS
        return False

    def _rank(self) -> None:
        if not len(self.judge.held):
            self.standings = [Standing([entry]) for entry in self.running]
            return
        # Entries that are called back have seen fewer folds than the others had.
        folds = min(len(own.outputs) for own in self.running.values())
        for own in self.running.values():
            del own.outputs[folds:]
        seen = slice(sum(map(len, own.outputs)))
        held = HeldOut(*(array[seen] for array in vars(self.judge.held).values()))
        self.judge = replace(self.judge, held=held)
        self.standings = self.judge.standings(self.running, blend=self._blend)

    def _run_fold(self, workers: Workers[Problem], train: Ints, held: HeldOut) -> bool:
        """Book a fold, unless time ran out in it and an earlier one will do."""
        entries, first = list(self.running), not len(self.judge.held)
        results = _attempt(workers, entries, train, held, self.judge.prior_ratio, self._deadline)
        late = [isinstance(r, TimeoutError) or (isinstance(r, Trial) and r.late) for r in results]
        if any(late) and not first:
            return False
        if all(over or not isinstance(r, Trial) for r, over in zip(results, late, strict=True)):
            # There must be something to choose: one that was cut short, or the first given time.
            usable = [at for at, result in enumerate(results) if isinstance(result, Trial)]
            if any(late) and not usable:
                usable = [late.index(True)]
                given_time = [entries[usable[0]]]
                [results[usable[0]]] = _attempt(
                    workers, given_time, train, held, self.judge.prior_ratio, _NEVER
                )
            late = [over and at not in usable[:1] for at, over in enumerate(late)]

        for entry, result, over in zip(entries, results, late, strict=True):
            record = self.records[entry]
            if over:
                record.status = "out of time"
            elif isinstance(result, Trial):
                record.outputs.append(result.output)
                record.seconds += result.seconds
                record.model = result.model
            else:
                record.status = f"failed: {result}"
        if not self.running:
            raise next(result for result in results if isinstance(result, Exception))
        return True

    def _drop_the_hopeless(self) -> None:
        leader = min(self.standings, key=lambda standing: standing.total)
        blended = self.standings[0].members if self._blend else []
        for standing in self.standings[self._blend :]:
            [entry] = standing.members
            if entry not in blended and lead(leader.losses, standing.losses) >= _HOPELESS:
                self.records[entry].status = "dropped"
        self.standings = [s for s in self.standings if s.members[0] in self.running]

    @property
    def _needs_more(self) -> bool:
        """Whether there is yet a choice to make, a calibration to refine, or a constant to beat."""
        unproven = lead(self.winner.losses, self.judge.constant()[1]) < _HOPELESS
        return self._calibrates or len(self.running) > 1 or unproven

    def _has_seen(self, count: int) -> bool:
        """Whether that many rows were held out, with enough of a rare class to show its costs."""
        problem, rows = self.judge.problem, self.judge.held.rows
        there = np.bincount(problem.y, problem.weights > 0, problem.n_classes)
        seen = np.bincount(problem.y[rows], minlength=problem.n_classes)
        return len(rows) >= count and bool((seen >= np.minimum(there, _ENOUGH_OF_A_CLASS)).all())


def _attempt(
    workers: Workers[Problem],
    entries: list[Entry],
    train: Ints,
    held: HeldOut,
    prior_ratio: Floats | None,
    deadline: float,
) -> list[Trial | Exception]:
    return workers.map_or_lend(
        partial(_try, train, held.shown, prior_ratio, deadline), entries, "Searching"
    )


def _try(
    train: Ints,
    test: Ints,
    prior_ratio: Floats | None,
    deadline: float,
    workers: Workers[Problem],
    entry: Entry,
) -> Trial | Exception:
    started = time.time()  # the clock that a cluster's machines share
    if started > deadline:
        return TimeoutError()
    problem, method = workers.shared, entry.method
    try:
        model, X = entry.train(workers, train, prior_ratio, deadline), problem.data.X[test]
        output = model.predict_proba(X) if method.gives == "probabilities" else model.predict(X)
        width = problem.n_classes if method.by_probabilities else problem.n_actions
        if output.shape != (len(test), width):
            raise RuntimeError(f"the method {method.name!r} must give {width} values for each row")
    except Exception as error:  # one entry's fault must not end the others' race
        return error
    ended = time.time()
    return Trial(model if deadline < math.inf else None, output, ended - started, ended > deadline)
