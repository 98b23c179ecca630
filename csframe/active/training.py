"""Fit the probability model on the labels as they stand, or on some of them."""

from dataclasses import replace

import numpy as np

from csframe.active.campaign import Campaign, UniformModel
from csframe.active.final import best_model
from csframe.active.settings import Settings
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import by_model
from csframe.protocols import Data, Space
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.blocks import in_blocks
from csframe.utils.cores import cores_for
from csframe.utils.workers import Workers

_WORTH_THREADS = 100  # labels


def default_estimator(data: Data) -> str:
    """`blend` if there are plain columns, for which it has trees, and otherwise `kernel`."""
    return "blend" if Space.of(data).has_table else "kernel"


def model(campaign: Campaign, settings: Settings) -> PluginModel:
    """The model of all the labels, which is kept until an answer changes."""
    if campaign.fitted is None or campaign.learned != campaign.ledger.revision:
        consensus = campaign.consensus
        campaign.fitted = fit(campaign, settings, consensus.rows, consensus.y, update=True)
        campaign.learned = campaign.ledger.revision
    return campaign.fitted


def best(campaign: Campaign, settings: Settings) -> PluginModel:
    """The same, or its pool with other learners if held-out labels find that cheaper."""
    rows, y = campaign.consensus.rows, campaign.consensus.y
    estimator = settings.make_estimator(campaign.default_estimator)
    fitted, matrices = model(campaign, settings), campaign.pool.matrices(rows)
    return best_model(estimator, fitted, campaign.task(rows, y), matrices)


def fit(
    campaign: Campaign, settings: Settings, rows: Ints, y: Ints, *, update: bool = False
) -> PluginModel:
    """With `update`, the rows are all that have labels, and the last model may be built upon."""
    estimator = settings.make_estimator(campaign.default_estimator)
    if len(rows) == 0 or len(campaign.classes) < 2:
        return PluginModel("estimator", estimator.name, UniformModel(len(campaign.classes)))
    # `update` is handed the features as they are, with no view made of them.
    if update := update and all(hasattr(estimator.plugin, name) for name in ("update", "wide")):
        order = rows.searchsorted(campaign.ledger.arrived())
        rows, y = rows[order], y[order]
    task, last = campaign.task(rows, y), campaign.fitted

    def learn(workers: Workers[None], _: int) -> PluginModel:
        own = replace(task, threads=workers.cores)
        if not update:
            return estimator.fit(own)
        usable = last and last.name == estimator.name and not isinstance(last.model, UniformModel)
        updated = estimator.plugin.update(last.model if last and usable else None, own)
        return PluginModel("estimator", estimator.name, updated)

    # Threads pay only on many rows, and then start from a pool thread: see Workers.
    threads = cores_for(settings.n_jobs) if len(rows) > _WORTH_THREADS else 1
    return Workers(None, threads).map(learn, [0])[0]


def probabilities(campaign: Campaign, fitted: PluginModel, rows: Ints) -> Floats:
    X, width = campaign.pool.X, len(campaign.classes)
    return in_blocks(lambda at: fitted.predict_proba(X[rows[at]]), len(rows), width, None)


def risk(campaign: Campaign, settings: Settings) -> float:
    """What the model believes that a decision costs."""
    fitted, sample = model(campaign, settings), campaign.sample()
    if len(campaign.classes) == 0:
        return 0.0
    made = by_model(fitted.model, campaign.pool.X[sample], campaign.pool.matrices(sample))
    assert made.expected_cost is not None
    return float(np.mean(made.expected_cost.min(axis=1)))
