"""One model for each pair of actions, and their vote: CSOVO, WAP and OVO."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import combinations

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.pairs import pair_weights, thin, wap_values
from csframe.core.trees import Trees
from csframe.methods import rare
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.backends.models import CERTAIN, ColumnStack, Mean, column_stack, mean
from csframe.methods.backends.views import EncodedModel
from csframe.methods.reduction import Reduction
from csframe.methods.regrets import largest_ordinary, undominated
from csframe.methods.vote import Vote
from csframe.metrics.paired import paired_z_score
from csframe.protocols.methods import Job, Problem, Recipe
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Model, Settings, State, Task
from csframe.utils import limits
from csframe.utils.errors import InputError

# docs/benchmarks/costs.md measures the effect of these values.
_OTHER_ROWS_PER_OWN = 0.8  # that sampling leaves a pair
_MIN_OTHER_ROWS = 500
_OTHER_ROWS_WEIGHT = 0.15  # which tuning tries beside their full weight of 1
_BIAS_SHARE = 0.35  # of the log-ratio of weights, in `cost_bias`
_MAX_TRIAL_ACTIONS = 12  # past this, tuning looks only at the pairs among _TRIAL_ACTIONS of them
_TRIAL_ACTIONS = 9
# With fewer actions a search is quick, and with more it looks at only some of them.
_BLENDED_ACTION_COUNTS = range(4, _MAX_TRIAL_ACTIONS + 1)
_MAX_SMOOTH_WEIGHT = 2.5  # in a blend, beside the sharp model's 1
_VALIDATED_PAIRS = 2  # the hardest ones, on which a blend's settings are chosen
_CLEAR_Z_SCORE = 2.0
_MAX_RIVAL_LOSS = 0.75  # as a share of the sharp model's
_MAX_PAIRS_BESIDE_BAYES = 100  # with more, `auto` leaves CSOVO out if the Bayes rule can run
_MAX_QUICK_ROWS, _MAX_QUICK_PAIRS = 3_000, 6  # past both, CSOVO is the slowest of `auto`'s trials


class CSOVO(Reduction):
    """Cost-sensitive one-versus-one (Lin, 2014). Without `tune` and `sample` it is the paper's.

    A pair's "own" rows are those for which one of its two actions is the cheapest. With `sample`, a
    pair gets an importance sample of the other rows. A recipe's setting `others` scales their
    weight. Below 1 that is biased, but it focuses the learner on the pair's own boundary.

    With many pairs a hyperparameter search takes long. If the backend has `extremes`, the setting
    `blend` replaces the search by a weighted mean of a sharp and a smooth model.
    """

    kind = "binary"

    def __init__(self, tune: bool = True, sample: bool = True) -> None:
        super().__init__(sample)
        self.tune = tune

    def values(self, problem: Problem) -> Floats:
        """The (n, A) values whose difference gives a pair its labels and weights."""
        return self.regrets(problem)

    def recipes(self, problem: Problem, backend: GuardedBackend) -> list[Recipe]:
        if (pairs := _count_pairs(problem)) > limits.PAIRS:
            raise InputError(
                f"{problem.n_actions} classes make {pairs:,} pairs, and the limit is"
                f" {limits.PAIRS:,}; use the method 'bayes', 'csova' or 'filter-tree'"
            )
        if not self.tune:
            return [Recipe()]
        # On sparse numbers a booster's random cuts can miss a threshold, so a search checks them.
        dense = isinstance(problem.data.narrow.X, np.ndarray)
        actions = undominated(self.regrets(problem))
        if self.sample and len(actions) in _BLENDED_ACTION_COUNTS and backend.extremes and dense:
            return [Recipe(settings={"blend": True})]
        # Other classes' rows reach a pair only if a row has two different costs above its lowest.
        values = self.values(problem)[:, actions]
        graded = self.sample and ((values > 0) & (values < values.max(axis=1)[:, None])).any()
        return [
            Recipe(candidate, settings)
            for settings in ([{"others": _OTHER_ROWS_WEIGHT}, {"others": 1.0}] if graded else [{}])
            for candidate in backend.candidates(self.kind)
        ]

    def in_auto(self, problem: Problem, main: bool) -> int:
        few = _count_pairs(problem) <= _MAX_PAIRS_BESIDE_BAYES
        if problem.matrices is not None or problem.data.has_text:
            return int(main and few and not _leaves_it_to_bayes(problem))
        return 6 if main else 3

    def trial(self, problem: Problem) -> Problem:
        """With many actions, tune on a few, and on the rows where one of those is the cheapest."""
        needed = np.unique(problem.regrets.argmin(axis=1))
        if len(needed) <= _MAX_TRIAL_ACTIONS:
            return problem
        some = np.sort(np.random.default_rng(problem.seed).choice(needed, _TRIAL_ACTIONS, False))
        regrets = np.ascontiguousarray(problem.regrets[:, some])
        weights = problem.weights * (regrets.min(axis=1) == 0)
        return replace(problem, regrets=regrets, weights=weights, matrices=None, by_class=False)

    def learn(self, job: Job) -> Vote:
        count = job.problem.n_actions
        pairs = list(combinations(range(count), 2))
        if not job.settings.get("blend"):
            return Vote(column_stack(job.map(self._fit_pair, pairs)), count)
        return Vote(column_stack(self._blends(job, pairs)), count)

    def widen(self, model: Model | None, actions: Ints, n_actions: int) -> Vote:
        """Add the pairs of the actions that were left out. Those lose, by a constant score."""
        assert model is None or isinstance(model, Vote)
        pairs, kept = list(combinations(range(n_actions), 2)), np.isin(range(n_actions), actions)
        learned = np.flatnonzero([kept[i] and kept[j] for i, j in pairs])
        fixed = CERTAIN * np.array([int(kept[j]) - int(kept[i]) for i, j in pairs])
        if model is None:
            return Vote(Trees.constant(fixed), n_actions)
        if isinstance(trees := model.pairs, Trees):
            fixed[learned] = trees.bias
            outputs = learned[trees.outputs].astype(np.int32)
            return Vote(replace(trees, outputs=outputs, bias=fixed), n_actions)
        own = dict(zip(learned.tolist(), trees.models, strict=True))
        return Vote(
            ColumnStack([own.get(at, Trees.constant(s)) for at, s in enumerate(fixed)]), n_actions
        )

    def restore(self, state: State) -> Vote:
        return Vote(**state)

    def _fit_pair(self, job: Job, pair: tuple[int, int]) -> Model:
        return self._fit(job, *self._task(job, pair), job.settings.get("others", 1.0))

    def _blends(self, job: Job, pairs: list[tuple[int, int]]) -> list[Model]:
        """For each pair, the weighted mean of a sharp model and a smooth one.

        The sharp model finds the boundary, and the smooth one follows the costs where the classes
        overlap. The smooth model's errors measure that overlap, but it also errs on a rule that is
        intricate and noiseless. So the hardest pairs are fitted again with rows held out, and the
        overlap counts for less if a sharp model does better on those rows.
        """
        sharp, smooth = (_using(job, settings) for settings in job.backend.extremes)
        smooth_models, errors = zip(*smooth.map(self._fit_smooth, pairs), strict=True)
        overlap = float(np.mean(errors))
        if _smooth_weight(overlap):
            hardest = np.argsort(errors, kind="stable")[::-1][:_VALIDATED_PAIRS]
            sharp, held_out_errors = self._validated(sharp, job, [pairs[at] for at in hardest])
            overlap *= min(1.0, held_out_errors / np.mean(np.take(errors, hardest)))
        both = zip(sharp.map(self._fit_sharp, pairs), smooth_models, strict=True)
        return [mean([*two], [1, _smooth_weight(overlap)]) for two in both]

    def _validated(self, sharp: Job, job: Job, pairs: list[tuple[int, int]]) -> tuple[Job, float]:
        """The job that fits the sharp models, and its `_errors` on held-out rows of `pairs`.

        The backend's last candidate replaces `sharp` if it is far better on those rows. For
        LightGBM that is greedy splitting, which finds a rule's exact thresholds where random cuts
        miss them. A small lead is not enough, since greedy splits make more expensive mistakes.
        """
        rival = _using(job, job.backend.candidates(self.kind)[-1])
        losses, errors = zip(*sharp.map(self._hold_out, pairs), strict=True)
        rival_losses, rival_errors = zip(*rival.map(self._hold_out, pairs), strict=True)
        own, other = np.concatenate(losses), np.concatenate(rival_losses)
        far_lower = other.sum() < _MAX_RIVAL_LOSS * own.sum()
        if far_lower and paired_z_score(other, own) > _CLEAR_Z_SCORE:
            return rival, float(np.mean(rival_errors))
        return sharp, float(np.mean(errors))

    def _fit_sharp(self, job: Job, pair: tuple[int, int]) -> Model:
        return self._fit(job, *self._task(job, pair), _OTHER_ROWS_WEIGHT)

    def _fit_smooth(self, job: Job, pair: tuple[int, int]) -> tuple[Model, float]:
        """A model of all the pair's rows at their full weights, and its `_errors`."""
        task, own = self._task(job, pair)
        model = rare.fit(job, task)
        return model, _errors(model, task, own)

    def _hold_out(self, job: Job, pair: tuple[int, int]) -> tuple[Floats, float]:
        """Fit a sharp model without a quarter of the pair's rows, and test it on its own of those.

        Returns the probability that it gives to each such row's wrong side, and its `_errors`.
        """
        task, own = self._task(job, pair)
        held = np.random.default_rng(task.seed).permutation(len(own)) % 4 == 0
        training = replace(task, weights=task.weights * ~held)
        model = self._fit(job, training, own, _OTHER_ROWS_WEIGHT)
        tested = own & held & (task.weights > 0)
        scores = model.predict(task.data.X[task.rows[tested]]) if tested.any() else np.zeros(0)
        wrong_side = (1 - np.tanh(scores * (2.0 * task.y[tested] - 1) / 2)) / 2
        return wrong_side, _errors(model, task, tested)

    def _task(self, job: Job, pair: tuple[int, int]) -> tuple[Task, Bools]:
        """The pair's task, and which of its rows are its own."""
        values, (i, j) = self.values(job.problem), pair
        rows, labels, weights = pair_weights(values, i, j)
        if len(job.rows) < len(values):
            wanted = np.isin(rows, job.rows, kind="table")
            rows, labels, weights = rows[wanted], labels[wanted], weights[wanted]
        task = job.task("binary", rows, labels, weights, key=pair)
        own = np.minimum(values[rows, i], values[rows, j]) == 0
        share = task.weights[~own]
        target = max(_MIN_OTHER_ROWS, int(_OTHER_ROWS_PER_OWN * np.count_nonzero(own)))
        if self.sample and np.count_nonzero(share) > target:
            share = thin(share, target, np.random.default_rng(task.seed).random(len(share)))
        task.weights[~own] = share
        return task, own

    def _fit(self, job: Job, task: Task, own: Bools, others: float) -> Model:
        """Fit one pair, with the weight of the rows that are not its `own` scaled by `others`."""
        task = replace(task, weights=np.where(own, 1.0, others) * task.weights)
        model = self.fit_task(job, task)
        if self.tune and self.sample:
            return _with_bias(model, cache(partial(cost_bias, model, task, own)))
        return model


class WAP(CSOVO):
    """Weighted all-pairs: CSOVO on the values of `wap_values` in place of the costs."""

    def values(self, problem: Problem) -> Floats:
        if "wap" not in problem._derived:
            problem._derived["wap"] = wap_values(problem.regrets)
        return problem._derived["wap"]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0


class OVO(CSOVO):
    """Plain one-versus-one: CSOVO on 0/1 costs."""

    def regrets(self, problem: Problem) -> Floats:
        """0 for the row's class (or for the action that is cheapest in that class), and else 1."""
        if "ovo" not in problem._derived:
            right = np.arange(problem.n_classes)
            if not problem.by_class:
                right = replace(problem, matrices=None).matrices_of(right)[0].argmin(axis=1)
            wrong = 1 - np.eye(problem.n_actions, dtype=np.float32)
            problem._derived["ovo"] = wrong[right[problem.y]]
        return problem._derived["ovo"]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0

    def trial(self, problem: Problem) -> Problem:
        """Tune on 0/1 costs too."""
        zero_one = {"unit": 1.0, "floor": np.zeros(len(problem.y)), "matrices": None}
        return super().trial(replace(problem, regrets=self.values(problem), **zero_one))  # type: ignore[arg-type]


def _using(job: Job, settings: Settings) -> Job:
    return replace(job, backend=job.backend.using(settings))


def _smooth_weight(errors: float) -> float:
    """The smooth model's weight beside the sharp one's 1: more, the more the classes overlap."""
    return round(min(_MAX_SMOOTH_WEIGHT, (3 * errors) ** 3), 1)


def _with_bias(model: Model, bias: Callable[[], float]) -> Model:
    """The model with `bias()` added to its scores, if it is made of trees."""
    if isinstance(model, Trees):
        return replace(model, bias=model.bias + bias())
    if isinstance(model, PluginModel | EncodedModel):
        return replace(model, model=_with_bias(model.model, bias))  # type: ignore[arg-type]
    if isinstance(model, Mean):
        return replace(model, models=[_with_bias(member, bias) for member in model.models])
    return model


def cost_bias(model: Model, task: Task, own: Bools) -> float:
    """A bias towards the side of a pair whose rows weigh more.

    Trees that separate their training rows ignore the weights, and so the costs. The bias restores
    a part of the log-ratio of the two sides' mean weights: the more, the better the trees separate.
    """
    sides = _sides(task, own)
    if not all(map(len, sides)):
        return 0.0
    ratio = task.weights[sides[1]].mean() / task.weights[sides[0]].mean()
    separation = max(0.0, 1 - _errors(model, task, own)) ** 8
    return float(_BIAS_SHARE * separation * np.clip(np.log(ratio), -5, 5))


def _sides(task: Task, own: Bools) -> list[Ints]:
    """The pair's own rows of each label."""
    return [np.flatnonzero(own & (task.y == label) & (task.weights > 0)) for label in (0, 1)]


def _errors(model: Model, task: Task, own: Bools) -> float:
    """The share of each side's own rows that a model gets wrong, added up; 1 if a side has none."""
    sides = _sides(task, own)
    if not all(map(len, sides)):
        return 1.0
    samples = (task.data.X[task.rows[side[:: 1 + len(side) // 100]]] for side in sides)
    return float(sum(np.mean((model.predict(X) > 0) != k) for k, X in enumerate(samples)))


def _leaves_it_to_bayes(problem: Problem) -> bool:
    """Whether CSOVO is slow to try on this table, and unlikely to beat calibrated probabilities.

    It has an edge only where the costs vary within a class, or some are prohibitive.
    """
    quick = len(problem.y) <= _MAX_QUICK_ROWS or _count_pairs(problem) <= _MAX_QUICK_PAIRS
    if quick or problem.data.has_text:
        return False
    _, firsts, own = np.unique(problem.y, return_index=True, return_inverse=True)
    regrets = problem.regrets
    one_matrix = np.array_equal(regrets, regrets[firsts[own]])
    return one_matrix and largest_ordinary(regrets, undominated(regrets)) is None


def _count_pairs(problem: Problem) -> int:
    return problem.n_actions * (problem.n_actions - 1) // 2
