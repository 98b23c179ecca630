"""The backends built on scikit-learn: `sklearn`, `extra-trees`, `logistic` and `svm`."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_backends(register: Any) -> None:
    register("sklearn", _sklearn)
    register("extra-trees", _extra_trees)
    register("logistic", _logistic)
    register("svm", _svm)


def _sklearn(estimator: Any = None, **settings: Any) -> Any:
    if estimator is not None:
        from csframe_sklearn.own import OwnEstimator

        return OwnEstimator(estimator, settings)
    from csframe_sklearn.boosting import HistogramBoosting

    return HistogramBoosting(settings)


def _extra_trees(**settings: Any) -> Any:
    from csframe_sklearn.forest import ExtraTrees

    return ExtraTrees(settings)


def _logistic(**settings: Any) -> Any:
    from csframe_sklearn.linear import Logistic

    return Logistic(settings)


def _svm(**settings: Any) -> Any:
    from csframe_sklearn.svm import SVM

    return SVM(settings)
