"""The types of the classifiers' arguments."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

BackendLike: TypeAlias = str | BaseEstimator | None
"""A registered backend's name, or a scikit-learn estimator object."""

CapacityLike: TypeAlias = Mapping[Any, float] | None
"""For some actions, the largest share of the rows (a float) or count (an int) that may get it."""

FoldsLike: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
"""A number of folds, a scikit-learn splitter, or pairs of training and test rows."""

PriorsLike: TypeAlias = Mapping[Any, float] | ArrayLike | None
"""Each class's share, by name or in sorted order."""

SeedLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None
