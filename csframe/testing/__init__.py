"""Conformance checks for plugins. Call them from your own tests:

    def test_conforms():
        csframe.testing.check_backend("catboost", n_estimators=30)

Each takes a registered name or a factory, then its settings, and raises an `AssertionError` that
says what is wrong. A member whose name looks like a misspelt optional one gets a warning.
"""

from csframe.testing.encoders import check_encoder
from csframe.testing.labeling import check_labeling_cost, check_rule
from csframe.testing.learners import check_backend, check_estimator
from csframe.testing.methods import check_method

__all__ = [
    "check_backend",
    "check_encoder",
    "check_estimator",
    "check_labeling_cost",
    "check_method",
    "check_rule",
]
