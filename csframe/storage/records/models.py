"""The records of a fitted model."""

RECORDS = {
    "bayes-rule": "csframe.methods.expected:BayesRule",
    "bag": "csframe.estimators.bagged:Bag",
    "committee": "csframe.methods.reductions:Committee",
    "fitted": "csframe.methods.base:Fitted",
    "knockout": "csframe.methods.reductions:Knockout",
    "panel": "csframe.backends.models:Panel",
    "pooled": "csframe.estimators.pooling:Pooled",
    "ranking": "csframe.methods.reductions:Ranking",
    "cost-table": "csframe.costs.table:CostTable",
    "trees": "csframe.trees.flat:Trees",
    "vote": "csframe.methods.pairwise:Vote",
    "widened": "csframe.backends.models:Widened",
}

RETIRED = {"tariff": "csframe.storage.version1:cost_table"}
