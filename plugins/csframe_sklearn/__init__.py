"""The backends built on scikit-learn: `sklearn`, `extra-trees`, `logistic` and `svm`."""

from csframe import hookimpl
from csframe.protocols import Backend, Data, Register


@hookimpl
def register_backends(register: Register) -> None:
    register("sklearn", _sklearn)
    register("extra-trees", _extra_trees)
    register("logistic", _logistic)
    register("svm", _svm)


def _sklearn(estimator: object = None, **settings: object) -> Backend:
    if estimator is not None:
        from csframe_sklearn.own import OwnEstimator

        return OwnEstimator(estimator, settings)
    from csframe_sklearn.boosting import HistogramBoosting

    return HistogramBoosting(settings)


def _extra_trees(**settings: object) -> Backend:
    from csframe_sklearn.forest import ExtraTrees

    return ExtraTrees(settings)


def _logistic(**settings: object) -> Backend:
    from csframe_sklearn.linear import Logistic

    return Logistic(settings)


def _svm(**settings: object) -> Backend:
    from csframe_sklearn.svm import SVM

    return SVM(settings)


# Priorities in `auto`, around LightGBM's 5. A forest or a kernel machine grows with its rows, so
# neither suits data that is trained in shards.


def _extra_trees_priority(data: Data, n_classes: int, sharded: bool) -> int:
    """Trees see only a summary of a text, so they need other columns too."""
    text = data.spans_of("terms", "summary", "embedding")
    only_text = data.has_text and sum(span.stop - span.start for span in text) >= data.X.shape[1]
    return 0 if sharded or only_text else 4


def _logistic_priority(data: Data, n_classes: int, sharded: bool) -> int:
    """It reads every term of a text, and so is the main backend there."""
    return 9 if data.has_text else 2


def _svm_priority(data: Data, n_classes: int, sharded: bool) -> int:
    if sharded:
        return 0
    if data.has_text:
        return 8 if data.spans_of("embedding") else 0
    return 3


_extra_trees.in_auto = _extra_trees_priority  # type: ignore[attr-defined]
_logistic.in_auto = _logistic_priority  # type: ignore[attr-defined]
_svm.in_auto = _svm_priority  # type: ignore[attr-defined]
