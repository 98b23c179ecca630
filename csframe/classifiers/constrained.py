"""Fit a model whose surcharges are found by replaying its decisions on labeled rows.

That is how guaranteed rates are kept, and a capacity along with them or in a cascade.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from csframe.classifiers.certification_rows import hold_out
from csframe.classifiers.request import FitRequest
from csframe.classifiers.training import copies_in
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions.capacity import Capacity
from csframe.decisions.certification import certify, safe_to_cheap
from csframe.decisions.guarantees import Guarantee
from csframe.decisions.policy import Batch
from csframe.decisions.priors import weights_under
from csframe.decisions.replay import Replay, capacity_surcharges
from csframe.models.fitted import FittedModel
from csframe.protocols.adapters import ModelAdapter
from csframe.utils import folds
from csframe.utils.errors import InputError

MAX_REPLAYED_ROWS = 20_000


@dataclass(frozen=True)
class OutOfFoldFit:
    """A model without surcharges, and some of its training `rows` as an out-of-fold `batch`."""

    model: FittedModel
    rows: Ints
    batch: Batch


def fit_constrained(
    request: FitRequest,
    guarantees: Sequence[Guarantee],
    fit: Callable[[FitRequest], OutOfFoldFit],
    certifiable: Bools | None = None,
) -> FittedModel:
    """Fit a model by `fit`, and give it the surcharges that keep its capacity and guarantees.

    The model that is certified is the one that is returned, so the held-out rows are never trained
    on. Only `certifiable` rows are held out, by default any.
    """
    rows, plan = request.row_costs, request.plan
    if request.sampled_from:
        raise InputError(
            "a cascade, max_rate and max_error need the rows in memory; collect the Dask frame, or"
            " a sample of it"
        )
    if rows.table is None and rows.matrices is None:
        raise InputError(
            "a cascade, max_rate and max_error weigh the costs under every class, and (n, A) costs"
            " give only those under the true one; give a cost matrix, or (n, K, A) costs"
        )
    weights = weights_under(plan.priors, rows.y, rows.weights, rows.classes)
    training = replace(request, plan=replace(plan, capacity=None))
    if guarantees:
        groups, once = _groups(request)
        eligible = weights * once if certifiable is None else weights * once * certifiable
        held, samples = hold_out(guarantees, rows, eligible, groups, request.seed)
        training = training.among(~held)

    fitted = fit(training)
    model, limits = fitted.model, None
    replay = replay_of(request, model, fitted.rows, fitted.batch)
    if plan.capacity:
        limits = Capacity.read(plan.capacity, model.choices, counts=False).share
        model = replace(model, capacity=dict(plan.capacity))
    if guarantees:
        sequence = safe_to_cheap(guarantees, replay, limits)
        unseen = np.flatnonzero(held & (eligible > 0))
        test = replay_of(request, model, unseen, batch_of(request, model, unseen))
        certified, charges = certify(guarantees, sequence, test, [own[unseen] for own in samples])
        model = replace(model, guarantees=certified)
    else:
        charges = None if limits is None else capacity_surcharges(replay, limits)[0]
    return replace(model, surcharges=None if charges is None else np.nan_to_num(charges, posinf=0))


def fit_out_of_fold(request: FitRequest) -> OutOfFoldFit:
    """Fit a model of probabilities, for `fit_constrained`."""
    fit = request.fit(request.training_set())
    if ModelAdapter.of(fit.model.decider).decide is not None:
        raise InputError(
            f"the estimator {fit.model.decider.name!r} has its own way to decide, so its rates"
            " cannot be guaranteed; use another, such as the default"
        )
    rows = np.unique(fit.rows) if len(fit.rows) else np.flatnonzero(request.row_costs.weights)
    rows = folds.at_most(MAX_REPLAYED_ROWS, rows, request.row_costs.y, request.seed)
    batch = batch_of(request, fit.model, rows)
    return OutOfFoldFit(fit.model, rows, replace(batch, first=fit.out_of_fold(rows, batch.first)))


def batch_of(request: FitRequest, model: FittedModel, rows: Ints) -> Batch:
    """Some of the user's rows, as the fitted model would decide them."""
    matrices = request.row_costs.matrices
    costs = None if matrices is None or model.typical is not None else matrices[rows]
    return model.batch(model.inputs(request.take(rows)), costs, n_jobs=request.plan.n_jobs)


def replay_of(request: FitRequest, model: FittedModel, rows: Ints, batch: Batch) -> Replay:
    """The `batch` of these rows with their true classes and costs, weighted to the priors."""
    given = request.row_costs
    y, weights = given.y[rows], given.weights[rows]
    weights = weights if batch.prior_ratio is None else weights * batch.prior_ratio[y]
    decide = partial(model.replay, batch)
    return Replay(
        model.classes, model.actions, y, weights / weights.mean(), given.costs[rows], decide
    )


def _groups(request: FitRequest) -> tuple[Ints, Floats]:
    """Each row's group, and a factor on its weight by which a set of duplicate rows counts once."""
    n_rows = len(request.row_costs.y)
    if request.groups is not None:
        if len(request.groups) != n_rows:
            raise InputError(
                f"groups has {len(request.groups):,} entries, and there are {n_rows:,} rows"
            )
        return np.unique(np.asarray(request.groups), return_inverse=True)[1], np.ones(n_rows)
    with warnings.catch_warnings(action="ignore"):  # the fit itself gives them
        training = request.training_set()
    groups = np.arange(n_rows)
    if (copies := copies_in(training.schema.data(training.inputs.features))) is not None:
        groups[training.origins] = training.origins[copies]
    return groups, 1 / np.bincount(groups)[groups]
