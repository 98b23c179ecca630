"""The file format's tags for the parts of a fitted model. A method's model saves its `state`."""

RECORDS = {
    "bag": "csframe.methods.bagged:Bag",
    "cost-table": "csframe.costs.table:CostTable",
    "frozen": "csframe.methods.backends.frozen:Frozen",
    "inputs": "csframe.models.inputs:Inputs",
    "mean": "csframe.methods.backends.models:Mean",
    "model": "csframe.models.fitted:FittedModel",
    "outcome": "csframe.models.outcomes:Outcome",
    "outcome-regressor": "csframe.models.outcomes:Regressor",
    "panel": "csframe.methods.backends.models:ColumnStack",
    "pooled": "csframe.methods.stacking:CalibratedEnsemble",
    "source": "csframe.models.inputs:Source",
    "training": "csframe.models.fitted:Training",
    "trees": "csframe.core.trees:Trees",
    "widened": "csframe.methods.backends.models:AllClassesModel",
}

RETIRED = {
    "bayes-rule": "csframe.io.storage.version1:bayes_rule",
    "committee": "csframe.io.storage.version1:committee",
    "fitted": "csframe.io.storage.version1:fitted",
    "knockout": "csframe.io.storage.version1:knockout",
    "ranking": "csframe.io.storage.version1:ranking",
    "tariff": "csframe.io.storage.version1:cost_table",
    "vote": "csframe.io.storage.version1:vote",
}
