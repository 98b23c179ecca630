"""csframe's own methods, rules and backend-based estimators, registered as any plugin's are."""

from csframe.registry.hooks import Register, hookimpl
from csframe.registry.registry import Deferred


@hookimpl
def register_methods(register: Register) -> None:
    register("csovo", Deferred("csframe.methods.pairwise:CSOVO"))
    register("wap", Deferred("csframe.methods.pairwise:WAP"))
    register("ovo", Deferred("csframe.methods.pairwise:OVO"))
    register("csova", Deferred("csframe.methods.csova:CSOVA"))
    register("filter-tree", Deferred("csframe.methods.filter_tree:FilterTree"))
    register("mixture", Deferred("csframe.methods.mixture:Mixture"))
    register("regression", Deferred("csframe.methods.regression:Regression"))
    register("bayes", Deferred("csframe.methods.bayes:Bayes"))
    register("auto", Deferred("csframe.classifiers.auto:Auto"))
    register("cascade", Deferred("csframe.classifiers.cascade:Cascade"))
    register("active-csl", Deferred("csframe.active.learner:ActiveLearner"))


@hookimpl
def register_estimators(register: Register) -> None:
    register("bagged", Deferred("csframe.methods.bagged:Bagged"))
    register("calibrated", Deferred("csframe.methods.calibrated:Calibrated"))


@hookimpl
def register_rules(register: Register) -> None:
    register("value", Deferred("csframe.active.value:Value"))
    register("retrain", Deferred("csframe.active.rules:Retrain"))
    register("margin", Deferred("csframe.active.rules:Margin"))
    register("expected-cost", Deferred("csframe.active.rules:ExpectedCost"))
    register("random", Deferred("csframe.active.rules:Random"))
    register("cheapest", Deferred("csframe.active.rules:Cheapest"))
