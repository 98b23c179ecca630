from csframe.classifiers.base import CostClassifier

__all__ = ["CostClassifier"]
