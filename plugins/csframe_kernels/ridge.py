"""Kernel ridge regression with leave-one-out scores, and a quick way to add a few rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csframe_kernels.arrays import Floats


@dataclass(frozen=True)
class Ridge:
    """The solution of `(kernel + diag(penalties)) @ dual = targets`.

    `diagonal` is the diagonal of that matrix's inverse, which gives leave-one-out scores.
    """

    targets: Floats
    diagonal: Floats
    dual: Floats

    def leave_one_out(self) -> Floats:
        """Each training row's scores under the model fitted without it, in closed form."""
        return self.targets - self.dual / self.diagonal[:, None]


@dataclass(frozen=True)
class FactoredRidge(Ridge):
    """A solution that keeps `factor`, the inverse of the matrix's Cholesky factor."""

    factor: Floats

    @classmethod
    def solve(cls, kernel: Floats, penalties: Floats, targets: Floats) -> Self:
        """Solve from scratch, with a ridge penalty for each row."""
        factor = _inverse_factor(kernel, penalties)
        diagonal = np.einsum("ij,ij->j", factor, factor)
        return cls(targets, diagonal, factor.T @ (factor @ targets), factor)

    def extended(self, kernel: Floats, penalties: Floats, targets: Floats) -> Ridge:
        """The solution with m more rows, by a block Cholesky update in quadratic time.

        `kernel` is (n + m, m): the kernel of the n old rows, and then the new, with the new rows.
        """
        n = len(self.dual)
        shared = self.factor @ kernel[:n].astype(np.float64)
        corner = _inverse_factor(kernel[n:] - shared.T @ shared, penalties)
        new_rows = np.hstack([-corner @ shared.T @ self.factor, corner])
        targets = np.vstack([self.targets, targets])
        dual = np.pad(self.dual, [(0, len(corner)), (0, 0)]) + new_rows.T @ (new_rows @ targets)
        diagonal = np.pad(self.diagonal, (0, len(corner))) + (new_rows**2).sum(axis=0)
        return Ridge(targets, diagonal, dual)


def _inverse_factor(kernel: Floats, penalties: Floats) -> Floats:
    """The inverse of the lower Cholesky factor of `kernel + diag(penalties)`."""
    from scipy.linalg import cholesky, lapack

    matrix = np.array(kernel, np.float64)
    matrix[np.diag_indices_from(matrix)] += penalties
    upper = cholesky(matrix.T, overwrite_a=True, check_finite=False)
    factor: Floats = lapack.dtrtri(upper, overwrite_c=True)[0].T
    return factor
