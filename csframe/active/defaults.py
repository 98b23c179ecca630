"""The estimator that suits the data, when the user names none."""

from csframe.protocols import Data, Space


def default_estimator(data: Data) -> str:
    """`blend` if there are plain columns, for which it has trees, and otherwise `kernel`."""
    return "blend" if Space.of(data).has_table else "kernel"
