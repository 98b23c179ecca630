"""Estimate a model's work in deciding one row, so that `auto` can weigh that against its gain.

Work is counted from the model's structure and never timed, so that a fit gives the same model on
any machine. It is stated in the nanoseconds that a typical core would take.
"""

from csframe.methods.backends.models import AllClassesModel
from csframe.methods.backends.views import EncodedModel
from csframe.protocols.adapters import ModelAdapter
from csframe.protocols.plugin_model import PluginModel

_BOOSTER_WORK_PER_SCORE = 8_000  # LightGBM's own `predict`, on 100 trees of 31 leaves


def relative_work(model: object, n_classes: int) -> float:
    """The model's work over that of a default booster; 1 if it does not state its `work`."""
    while isinstance(model, PluginModel | EncodedModel | AllClassesModel):
        model = model.model
    work = ModelAdapter.of(model).work
    n_scores = 1 if n_classes == 2 else n_classes
    return 1.0 if work is None else work / (_BOOSTER_WORK_PER_SCORE * n_scores)
