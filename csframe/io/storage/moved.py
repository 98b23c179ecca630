"""In format 1, skops saved csframe's objects inside a foreign one under their classes' names.

Those names are pointed at stand-ins, each of which turns into today's object as it is filled.
"""

import inspect
import io
import json
import pkgutil
import zipfile
from typing import Any

from csframe.costs.matrix import CostMatrix
from csframe.io.storage.records import RECORDS, RETIRED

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


def redirected(content: bytes) -> bytes:
    """A skops file, with the released names replaced by those of their stand-ins."""

    def redirect(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}"
        if name in _MAKERS or name in _ESTIMATORS:
            node |= {"__module__": __name__, "__class__": name.replace(".", "/")}
        return node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for member in old.namelist():
            data: Any = old.read(member)
            if member == "schema.json":
                data = json.dumps(json.loads(data, object_hook=redirect))
            new.writestr(member, data)
    return result.getvalue()


def __getattr__(name: str) -> type:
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
        if isinstance(today, list):  # only a step on the way, which its holder takes in
            type(self).__iter__, type(self).__len__ = today.__iter__, today.__len__
        else:
            self.__dict__, self.__class__ = vars(today), type(today)

    return type("StandIn", (), {"__setstate__": become})


def _cost_matrix(labels: Any, known: Any, _constant: Any, _terms: Any) -> CostMatrix:
    matrix = CostMatrix(_constant, labels)
    vars(matrix).update(known=known, _terms=_terms)
    return matrix
