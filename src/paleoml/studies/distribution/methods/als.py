"""Alternating least squares for many settings at once.

A grid needs millions of solutions of at most twenty equations. One call to LAPACK for each spends
most of its time on the call, so here each step of the solution is taken for all of them together.
Factors have the shape (rows, factors, settings). A setting's result does not depend on the others.
"""

import numpy as np
from scipy import sparse

# The equations that are solved together take at most 32 MB.
_BLOCK_NUMBERS = 8_000_000


def alternate(
    certainty: sparse.csr_array,
    taxon_factors: np.ndarray,
    alpha: np.ndarray,
    regularization: np.ndarray,
    sweeps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for the sites' factors and the taxa's in turn, and return both."""
    by_taxon = certainty.T.tocsr()
    for _ in range(sweeps):
        site_factors = least_squares(certainty, taxon_factors, alpha, regularization)
        taxon_factors = least_squares(by_taxon, site_factors, alpha, regularization)
    return site_factors, taxon_factors


@np.errstate(all="ignore")
def least_squares(
    certainty: sparse.csr_array, fixed: np.ndarray, alpha: np.ndarray, regularization: np.ndarray
) -> np.ndarray:
    r"""Give each row its best factors, with the columns' factors :math:`Y` held `fixed`.

    A row with certainties :math:`d` solves equation 4 of Hu, Koren and Volinsky (2008):

    .. math:: (Y^T Y + \lambda I + \alpha \sum_t d_t y_t y_t^T) x = \sum_t (1 + \alpha d_t) y_t

    Both sums run over its occurrences alone. Singular equations give factors that are not finite.

    Examples
    --------
    >>> one = np.ones(1, dtype=np.float32)
    >>> least_squares(sparse.csr_array([one]), one.reshape(1, 1, 1), 2 * one, one).item()
    0.75
    """
    n_rows, (_, n_factors, n_settings) = certainty.shape[0], fixed.shape
    by_setting = np.ascontiguousarray(fixed.transpose(2, 0, 1))
    gram = (by_setting.transpose(0, 2, 1) @ by_setting).transpose(1, 2, 0).copy()
    gram[np.diag_indices(n_factors)] += regularization
    weighted, solved = alpha * fixed, []
    step = max(_BLOCK_NUMBERS // gram.size, 1)
    for start in range(0, n_rows, step):
        some = certainty if n_rows <= step else certainty[start : start + step]
        equations = np.empty((n_factors, n_factors + 1, some.shape[0], n_settings), np.float32)
        for j in range(n_factors):
            # Broadcasting over so short a last axis would be slower than repeating.
            products = weighted[:, j : j + 1].repeat(n_factors - j, axis=1)
            products *= fixed[:, j:]
            sums = _sums(some, products)
            sums += gram[j, j:]
            equations[j, j:-1] = sums.transpose(1, 0, 2)
        presence = sparse.csr_array((np.sign(some.data), some.indices, some.indptr), some.shape)
        equations[:, -1] = (_sums(presence, fixed) + _sums(some, weighted)).transpose(1, 0, 2)
        factors = _cholesky_solve(equations.reshape(n_factors, n_factors + 1, -1))
        solved.append(factors.reshape(n_factors, -1, n_settings).transpose(1, 0, 2))
    return np.ascontiguousarray(np.concatenate(solved))


def _sums(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Multiply a sparse matrix by an array of three axes."""
    return (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def _cholesky_solve(equations: np.ndarray) -> np.ndarray:
    """Solve symmetric systems, which lie along the last axis, and overwrite them.

    Each is the upper triangle of its matrix, with the right-hand side as one more column. That
    column is factorised with the rest, which leaves only the back substitution.
    """
    size = len(equations)
    for j in range(size):
        row = equations[j, j:]
        if j:
            row -= np.einsum("pin,pn->in", equations[:j, j:], equations[:j, j])
        row *= 1 / np.sqrt(row[0])
    solution = equations[:, -1].copy()
    for j in reversed(range(size)):
        solution[j] -= np.einsum("in,in->n", equations[j, j + 1 : size], solution[j + 1 :])
        solution[j] /= equations[j, j]
    return solution
