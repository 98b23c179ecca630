"""Kernel ridge regression that can add one training row in quadratic time."""

from dataclasses import dataclass

import numpy as np

from csframe_kernels.arrays import Floats


@dataclass(frozen=True)
class Ridge:
    """The solution of `(kernel + diag(penalties)) @ dual = targets`.

    `factor` is the inverse of that matrix's Cholesky factor, to which a new training row only
    appends a row. `diagonal` is the diagonal of the matrix's inverse, which gives leave-one-out
    scores.
    """

    targets: Floats
    factor: Floats
    diagonal: Floats
    dual: Floats

    @classmethod
    def solve(cls, kernel: Floats, penalties: Floats, targets: Floats) -> "Ridge":
        """Solve from scratch, with a ridge penalty for each row."""
        from scipy.linalg import cholesky, lapack

        matrix = np.array(kernel, np.float64)
        matrix[np.diag_indices_from(matrix)] += penalties
        upper = cholesky(matrix.T, overwrite_a=True, check_finite=False)
        factor = lapack.dtrtri(upper, overwrite_c=True)[0].T
        diagonal = np.einsum("ij,ij->j", factor, factor)
        return cls(targets, factor, diagonal, factor.T @ (factor @ targets))

    def extended(self, kernel: Floats, penalty: float, target: Floats) -> "Ridge":
        """Add a row. `kernel` holds its kernel with each earlier row, and last with itself."""
        n = len(self.dual)
        shared = self.factor @ kernel[:n].astype(np.float64)
        unexplained = max(kernel[n] + penalty - shared @ shared, penalty)
        row = np.append(-shared @ self.factor, 1.0) / np.sqrt(unexplained)
        factor = np.zeros((n + 1, n + 1))
        factor[:n, :n], factor[n] = self.factor, row
        targets = np.vstack([self.targets, target])
        dual = np.pad(self.dual, [(0, 1), (0, 0)]) + np.outer(row, row @ targets)
        return Ridge(targets, factor, np.append(self.diagonal, 0.0) + row**2, dual)

    def leave_one_out(self) -> Floats:
        """Each training row's scores under the model fitted without it, in closed form."""
        return self.targets - self.dual / self.diagonal[:, None]
