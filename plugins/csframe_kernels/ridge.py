"""Kernel ridge regression, in a form that takes one more row in quadratic time."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ridge:
    """The solution of (kernel + penalties) @ `dual` = `targets`.

    `factor` is the inverse of that matrix's Cholesky factor, so a new row only adds a row to it.
    `diagonal` is that of the matrix's inverse.
    """

    targets: Any
    factor: Any
    diagonal: Any
    dual: Any

    @classmethod
    def solve(cls, kernel: Any, penalties: Any, targets: Any) -> "Ridge":
        from scipy.linalg import cholesky, lapack

        matrix = np.array(kernel, np.float64)
        matrix[np.diag_indices_from(matrix)] += penalties
        upper = cholesky(matrix.T, overwrite_a=True, check_finite=False)
        factor = lapack.dtrtri(upper, overwrite_c=True)[0].T
        diagonal = np.einsum("ij,ij->j", factor, factor)
        return cls(targets, factor, diagonal, factor.T @ (factor @ targets))

    def extended(self, kernel: Any, penalty: float, target: Any) -> "Ridge":
        """With one more row, whose `kernel` is with each earlier row and then with itself."""
        n = len(self.dual)
        shared = self.factor @ kernel[:n].astype(np.float64)
        unexplained = max(kernel[n] + penalty - shared @ shared, penalty)
        row = np.append(-shared @ self.factor, 1.0) / np.sqrt(unexplained)
        factor = np.zeros((n + 1, n + 1))
        factor[:n, :n], factor[n] = self.factor, row
        targets = np.vstack([self.targets, target])
        dual = np.pad(self.dual, [(0, 1), (0, 0)]) + np.outer(row, row @ targets)
        return Ridge(targets, factor, np.append(self.diagonal, 0.0) + row**2, dual)

    def held_out(self) -> Any:
        """Each row's scores, had it been left out."""
        return self.targets - self.dual / self.diagonal[:, None]
