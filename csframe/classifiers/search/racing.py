"""Model selection by racing: cross-validate fold by fold, and drop the clear losers early."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from csframe.classifiers.search.candidates import Candidate, CandidateResult
from csframe.classifiers.search.scoring import HeldOutScorer, Results, ScoredEnsemble, select
from csframe.classifiers.search.work import relative_work
from csframe.core.jit import Floats, Ints
from csframe.metrics.paired import paired_z_score
from csframe.protocols.methods import Problem
from csframe.protocols.tasks import Model
from csframe.utils import held_out
from csframe.utils.folds import Fold
from csframe.utils.held_out import HeldOut
from csframe.utils.workers import Workers


@dataclass(frozen=True)
class _Tuning:
    """The search's thresholds. docs/benchmarks/costs.md measures their effect."""

    # In standard errors of a paired difference in cost:
    pruning_threshold: float = 2.0  # a candidate this far behind the leader is dropped
    selection_margin: float = 0.5  # by which a candidate must beat the default choice
    ensemble_margin: float = 2.0  # the same for a calibrated ensemble, whose cost varies least
    baseline_margin: float = 2.0  # by which a model has clearly beaten a constant decision
    # The held-out rows that suffice, and the most training rows in a fold:
    rows_to_choose: tuple[int, int] = (3_000, 40_000)
    rows_to_calibrate: tuple[int, int] = (30_000, 100_000)
    rows_to_settle_stack: int = 1_000
    sketch_training_rows: int = 2_000
    held_out_rows_per_class: int = 30


_TUNING = _Tuning()
_FAR_DEADLINE = 1e18  # finite, because a fold's model is kept only under a deadline


@dataclass(frozen=True)
class FoldResult:
    """A candidate's result on one fold. One that ended `late` may have been cut short."""

    model: Model | None
    output: Floats
    seconds: float
    work: float
    late: bool


class ModelSearch:
    """Races `candidates` on the same folds, until `deadline`. With `blend`, an ensemble may win.

    `results` has each candidate's held-out outputs, and `ranking` scores those still running.
    """

    def __init__(
        self, candidates: list[Candidate], scorer: HeldOutScorer, *, blend: bool, deadline: float
    ) -> None:
        self.results = {candidate: CandidateResult() for candidate in candidates}
        self.scorer = scorer
        self.ranking = [ScoredEnsemble([candidate]) for candidate in candidates]
        self.fold_rows = 0
        self._blend, self._deadline = blend, deadline
        gives_logits = candidates[0].output_kind.needs_calibration
        self._calibrates = gives_logits or scorer.capacity is not None

    @property
    def running(self) -> Results:
        """The candidates that have not been dropped, failed or run out of time."""
        return {one: result for one, result in self.results.items() if result.status == "finished"}

    @property
    def winner(self) -> ScoredEnsemble:
        if self._blend and self.ranking[0].calibration is not None:
            return select(self.ranking, _TUNING.ensemble_margin)
        return select(self.ranking, _TUNING.selection_margin)

    def held_out_probabilities(self) -> tuple[Ints, Floats]:
        """The rows that were held out, and the winner's calibrated probabilities for them.

        They come before any label shift correction. Folds stop once enough rows have been seen, so
        some rows may be absent; all are, if there was nothing to choose or calibrate.
        """
        held, output = self.scorer.held, self.winner.output
        if output is None or not self.winner.output_kind.has_probabilities:
            return np.empty(0, np.int64), np.empty((0, self.scorer.problem.n_classes))
        real = held.rows == held.shown  # the rest are stand-ins for a class that no fold holds out
        return held.rows[real], output[real]

    def run(self, workers: Workers[Problem], splits: list[Fold]) -> None:
        """Run folds until they, the time or the open questions run out."""
        calibrates = self._calibrates or self._blend
        enough, most_rows = _TUNING.rows_to_calibrate if calibrates else _TUNING.rows_to_choose
        y, weights, seed = workers.shared.y, workers.shared.weights, workers.shared.seed
        folds = partial(held_out.rounds, y, weights, splits, seed)
        no_choice = len(self.results) == 1 and not calibrates
        if no_choice and not self._may_be_useless(workers, folds(_TUNING.sketch_training_rows)):
            return
        for train, held in folds(most_rows):
            if len(self.scorer.held):
                self._prune()
                if self._has_held_out(enough if self._needs_more_rows else 0):
                    break
            if not self._run_fold(workers, train, held):
                break
            self.scorer = replace(self.scorer, held=self.scorer.held + held)
            self.fold_rows = len(train)
            self._rank()
        self._trim()

    def disqualify(self, candidate: Candidate, error: Exception) -> None:
        """Leave out a candidate that has failed.

        If none is left running, the dropped ones come back. If there are none, `error` is raised.
        """
        self.results[candidate].status = f"failed: {error}"
        if not self.running:
            dropped = [result for result in self.results.values() if result.status == "dropped"]
            if not dropped:
                raise error
            for result in dropped:
                result.status = "finished"
        self._rank()
        self._trim()

    def _may_be_useless(
        self, workers: Workers[Problem], folds: Iterator[tuple[Ints, HeldOut]]
    ) -> bool:
        """Whether a quick, rough fit of the only candidate fails to beat a constant clearly.

        With nothing to choose, folds serve only to warn of a useless model, and the rough fit
        usually settles that. A backend without `sketch` settings is not checked.
        """
        [candidate] = self.results
        sketch = candidate.backend.sketch() if candidate.method.tune else None
        if sketch is None or not (first := next(folds, None)):
            return False
        train, held = first
        rough, scorer = replace(candidate, backend=sketch), replace(self.scorer, held=held)
        [fold] = _fit_fold(workers, [rough], train, held, scorer.prior_ratio, math.inf)
        if isinstance(fold, Exception):
            raise fold
        [scored] = scorer.rank({rough: CandidateResult([fold.output])}, blend=False)
        return not _beats_constant(scored, scorer)

    def _rank(self) -> None:
        if not len(self.scorer.held):
            self.ranking = [ScoredEnsemble([candidate]) for candidate in self.running]
            return
        # Candidates that came back after being dropped have seen fewer folds than the others.
        n_folds = min(len(result.outputs) for result in self.running.values())
        for result in self.running.values():
            del result.outputs[n_folds:]
        seen = slice(sum(map(len, result.outputs)))
        held = HeldOut(*(array[seen] for array in vars(self.scorer.held).values()))
        self.scorer = replace(self.scorer, held=held)
        self.ranking = self.scorer.rank(self.running, blend=self._blend)

    @property
    def _stacks_a_table(self) -> bool:
        """With text, the time goes to encoding, and fewer members would save little of it."""
        stacks = self._blend and self.ranking[0].calibration is not None
        return stacks and not self.scorer.problem.data.has_text

    def _trim(self) -> None:
        """Make the ensemble pay for its time to decide."""
        if self._stacks_a_table:
            self.ranking[0] = self.scorer.trim(self.ranking[0], self.results)

    def _run_fold(self, workers: Workers[Problem], train: Ints, held: HeldOut) -> bool:
        """Fit and record a fold. Return False if time ran out in it and an earlier one will do."""
        candidates, ratio = list(self.running), self.scorer.prior_ratio
        folds = _fit_fold(workers, candidates, train, held, ratio, self._deadline)
        late = [
            isinstance(f, TimeoutError) or (isinstance(f, FoldResult) and f.late) for f in folds
        ]
        if any(late) and len(self.scorer.held):
            return False
        if all(over or isinstance(f, Exception) for f, over in zip(folds, late, strict=True)):
            # A model is needed however short the time. Take one that was cut short, or else let
            # the first candidate finish.
            usable = [at for at, fold in enumerate(folds) if isinstance(fold, FoldResult)]
            if any(late) and not usable:
                usable = [at := late.index(True)]
                [folds[at]] = _fit_fold(
                    workers, [candidates[at]], train, held, ratio, _FAR_DEADLINE
                )
            late = [over and at not in usable[:1] for at, over in enumerate(late)]

        for candidate, fold, over in zip(candidates, folds, late, strict=True):
            result = self.results[candidate]
            if over:
                result.status = "out of time"
            elif isinstance(fold, FoldResult):
                result.outputs.append(fold.output)
                result.seconds += fold.seconds
                result.model, result.work = fold.model, fold.work
            else:
                result.status = f"failed: {fold}"
        if not self.running:
            raise next(fold for fold in folds if isinstance(fold, Exception))
        return True

    def _prune(self) -> None:
        """Drop the candidates that are clearly behind the leader, unless the ensemble uses them.

        Once enough rows are held out, so are those to which the stack has given no weight.
        """
        leader, winner = min(self.ranking, key=lambda scored: scored.total), self.winner
        blended = self.ranking[0].members if self._blend else []
        settled = self._stacks_a_table and self._has_held_out(_TUNING.rows_to_settle_stack)
        for scored in self.ranking[1:] if self._blend else self.ranking:
            [candidate] = scored.members
            behind = paired_z_score(leader.losses, scored.losses)
            unused = settled and candidate.output_kind.needs_calibration and scored is not winner
            if candidate not in blended and (unused or behind >= _TUNING.pruning_threshold):
                self.results[candidate].status = "dropped"
        self.ranking = [scored for scored in self.ranking if scored.members[0] in self.running]

    @property
    def _needs_more_rows(self) -> bool:
        """Whether there is yet a calibration to refine, a choice to make, or a constant to beat."""
        undecided = self._calibrates or len(self.running) > 1
        return undecided or not _beats_constant(self.winner, self.scorer)

    def _has_held_out(self, count: int) -> bool:
        """Whether that many rows were held out, with enough of each class to show its costs."""
        problem, rows = self.scorer.problem, self.scorer.held.rows
        available = np.bincount(problem.y, problem.weights > 0, problem.n_classes)
        seen = np.bincount(problem.y[rows], minlength=problem.n_classes)
        wanted = np.minimum(available, _TUNING.held_out_rows_per_class)
        return len(rows) >= count and bool((seen >= wanted).all())


def _beats_constant(scored: ScoredEnsemble, scorer: HeldOutScorer) -> bool:
    return paired_z_score(scored.losses, scorer.constant_baseline()[1]) >= _TUNING.baseline_margin


def _fit_fold(
    workers: Workers[Problem],
    candidates: list[Candidate],
    train: Ints,
    held: HeldOut,
    prior_ratio: Floats | None,
    deadline: float,
) -> list[FoldResult | Exception]:
    """Each candidate's result on one fold, or the error that it raised."""
    fit = partial(_fit_candidate, train, held.shown, prior_ratio, deadline)
    return workers.map_or_lend(fit, candidates, "Searching")


def _fit_candidate(
    train: Ints,
    test: Ints,
    prior_ratio: Floats | None,
    deadline: float,
    workers: Workers[Problem],
    candidate: Candidate,
) -> FoldResult | Exception:
    started = time.time()  # the clock that a cluster's machines share
    if started > deadline:
        return TimeoutError()
    problem, kind, name = workers.shared, candidate.output_kind, candidate.method.name
    try:
        model = candidate.train(workers, train, prior_ratio, deadline)
        output = kind.predict(model, problem.data.X[test])
        width = kind.width(problem.n_classes, problem.n_actions)
        if output.shape != (len(test), width):
            raise RuntimeError(f"the method {name!r} must give {width} values for each row")
    except Exception as error:  # one candidate's fault must not end the search
        return error
    ended = time.time()
    kept = model if deadline < math.inf else None
    return FoldResult(
        kept, output, ended - started, relative_work(model, problem.n_classes), ended > deadline
    )
