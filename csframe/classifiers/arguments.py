"""The types of the classifiers' arguments."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

BackendLike: TypeAlias = str | BaseEstimator | None
"""A registered backend's name, or a scikit-learn estimator object."""

FoldsLike: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
"""A number of folds, a scikit-learn splitter, or pairs of training and test rows."""

SeedLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None
