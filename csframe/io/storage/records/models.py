"""The file format's tags for the parts of a fitted model. A method's model saves its `state`."""

RECORDS = {
    "answer-reader": "csframe.models.sources:AnswerReader",
    "answers": "csframe.models.inputs:Answers",
    "bag": "csframe.methods.bagged:Bag",
    "cascade": "csframe.models.cascade:CascadeModel",
    "cascade-offer": "csframe.decisions.policy:Offer",
    "cascade-policy": "csframe.decisions.policy:CascadePolicy",
    "cascade-stage": "csframe.decisions.policy:Stage",
    "class-answer": "csframe.models.sources:ClassAnswer",
    "cost-table": "csframe.costs.table:CostTable",
    "frozen": "csframe.methods.backends.frozen:Frozen",
    "guarantee": "csframe.decisions.guarantees:Guarantee",
    "inputs": "csframe.models.inputs:Inputs",
    "mean": "csframe.methods.backends.models:Mean",
    "model": "csframe.models.fitted:FittedModel",
    "outcome": "csframe.models.outcomes:Outcome",
    "outcome-regressor": "csframe.models.outcomes:Regressor",
    "panel": "csframe.methods.backends.models:ColumnStack",
    "pooled": "csframe.methods.stacking:CalibratedEnsemble",
    "priced-source": "csframe.models.sources:PricedSource",
    "relevance": "csframe.models.sources:Relevance",
    "source": "csframe.models.inputs:InputForm",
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
