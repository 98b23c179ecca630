"""Load older files' skops objects, which name csframe classes by module paths that have moved.

A class with unchanged fields is simply renamed. Format 1's other classes are redirected to
stand-ins in this module: when skops restores a stand-in's state, it turns itself into today's
object. The old paths below are part of the file formats, and must not be updated.
"""

import inspect
import io
import json
import pkgutil
import zipfile
from typing import Any

from csframe.core.jit import Floats
from csframe.costs.matrix import CostMatrix
from csframe.io.storage.records import RECORDS, RETIRED
from csframe.utils.aliases import LabelsLike

# What a released program could hold in an object of its own: the public classes, and the models
# that a plugin gets from fitting a backend or an estimator.
_RENAMED = {
    "csframe.active.batch.Query": "csframe.active.query:Query",
    "csframe.backends.frozen.Frozen": RECORDS["frozen"],
    "csframe.backends.models.Mean": RECORDS["mean"],
    "csframe.backends.models.Panel": RECORDS["panel"],
    "csframe.backends.models.PluginModel": "csframe.protocols.plugin_model:PluginModel",
    "csframe.backends.models.Widened": RECORDS["widened"],
    "csframe.backends.views.TargetEncoding": RECORDS["target-encoding"],
    "csframe.backends.views.Viewed": RECORDS["viewed"],
    "csframe.estimators.bagged.Bag": RECORDS["bag"],
    "csframe.estimators.pooling.Pooled": RECORDS["pooled"],
    "csframe.scoring.bootstrap.Interval": "csframe.metrics.bootstrap:Interval",
    "csframe.scoring.scorer.CostScorer": "csframe.metrics.scorer:CostScorer",
    "csframe.trees.flat.Trees": RECORDS["trees"],
    "csframe.trees.units.Units": "csframe.core.units:Units",
}
# Format 1's classes that need a stand-in, each with the tag of the record that has its fields.
_TAGS = {
    "csframe.active.campaign.Campaign": "campaign",
    "csframe.active.campaign.Ignorant": "ignorant",
    "csframe.active.ledger.Ledger": "ledger",
    "csframe.active.pool.Pool": "pool",
    "csframe.backends.Panel": "panel",
    "csframe.backends.Widened": "widened",
    "csframe.inputs.costs.Tariff": "tariff",
    "csframe.inputs.features.Encoder": "encoder",
    "csframe.methods.base.Fitted": "fitted",
    "csframe.methods.expected.BayesRule": "bayes-rule",
    "csframe.methods.pairwise.Vote": "vote",
    "csframe.methods.reductions.Committee": "committee",
    "csframe.methods.reductions.Knockout": "knockout",
    "csframe.methods.reductions.Ranking": "ranking",
    "csframe.trees.Trees": "trees",
}
_REDUCTIONS = ("CSOVO", "WAP", "OVO", "CSOVA", "FilterTree", "Mixture", "Regression")
_ESTIMATORS = {
    *(f"csframe.methods.classifiers.{name}" for name in _REDUCTIONS),
    "csframe.methods.bayes.Bayes",
    "csframe.methods.auto.Auto",
    "csframe.active.learner.ActiveLearner",
}
_MAKERS = {name: (RECORDS | RETIRED)[tag] for name, tag in _TAGS.items()} | {
    "csframe.backends.Plugged": "csframe.protocols.plugin_model:PluginModel",
    "csframe.inputs.matrix.CostMatrix": f"{__name__}:_cost_matrix",
    "csframe.scorer.CostScorer": "csframe.metrics.scorer:CostScorer",
    "csframe_sklearn.own.Fitted": "csframe_sklearn.own:OwnModel",
}


def current_name(name: str) -> str:
    """Today's dotted path of the class that a release called `name`."""
    return _RENAMED[name].replace(":", ".") if name in _RENAMED else name


def redirected(content: bytes, format_1: bool) -> bytes:
    """A copy of a skops file, with each old class path replaced by today's or by a stand-in's."""

    def redirect(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}"
        if name in _RENAMED:
            node["__module__"], node["__class__"] = _RENAMED[name].split(":")
        elif format_1 and (name in _MAKERS or name in _ESTIMATORS):
            node |= {"__module__": __name__, "__class__": name.replace(".", "/")}
        return node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for member in old.namelist():
            data: bytes | str = old.read(member)
            if member == "schema.json":
                data = json.dumps(json.loads(data, object_hook=redirect))
            new.writestr(member, data)
    return result.getvalue()


def __getattr__(name: str) -> type:
    """Create the stand-in class that skops asks for. `name` is the old path, with / for dots."""
    released = name.replace("/", ".")
    if released not in _MAKERS and released not in _ESTIMATORS:
        raise AttributeError(name)

    def become(self: Any, fields: dict[str, Any]) -> None:
        if released in _ESTIMATORS:
            today = pkgutil.resolve_name(f"csframe:{released.rpartition('.')[2]}")()
            vars(today).update(fields)
        else:
            make = pkgutil.resolve_name(_MAKERS[released])
            takes = inspect.signature(make).parameters
            today = make(**{k: v for k, v in fields.items() if k in takes or "rest" in takes})
        if isinstance(today, list):  # an intermediate value, which its parent iterates over
            type(self).__iter__, type(self).__len__ = today.__iter__, today.__len__
        else:
            self.__dict__, self.__class__ = vars(today), type(today)

    return type("StandIn", (), {"__setstate__": become})


def _cost_matrix(
    labels: LabelsLike, known: list[str], _constant: Floats, _terms: dict[str, Floats]
) -> CostMatrix:
    matrix = CostMatrix(_constant, labels)
    vars(matrix).update(known=known, _terms=_terms)
    return matrix
