"""What methods are handed, and what they give."""

from typing import Any, Protocol, Self


class Method(Protocol):
    """A cost-sensitive scikit-learn classifier. Its factory takes `build`'s keywords.

    To serve `compare` and the command line it takes `cost_matrix`, `backend`, `random_state`,
    `n_jobs` and `verbose`.
    """

    def fit(self, X: Any, y: Any, costs: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the user's own X and y."""

    def predict(self, X: Any) -> Any:
        """The label to decide for each row."""
