"""Linear algebra on stacks of small matrices, one for each task or group."""

import math
from functools import lru_cache

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._shared.jit import row_kernel

GRAM_ROUNDING = 1e-13  # A Gram matrix is known to about this share of its diagonal.
WORK_PER_CALL = 50_000_000  # The sum of the cubes of the matrices' orders, so that Ctrl-C works.

identity = lru_cache(1)(np.eye)  # Each step of a small fit needs it thrice. Never write to it.


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each vector by its matrix."""
    return (matrices @ vectors[..., None])[..., 0]


def cholesky(matrices: Floats, ridges: Floats | None = None, sides: Floats | None = None) -> float:
    """Overwrite each semidefinite M with the upper triangular R whose `R.T @ R` is `M + ridge * I`.

    `sides`, and any columns beyond M's square, are multiplied by `inv(R.T)`. Return the sum of the
    log determinants. The ridge is at least M's rounding error, or dividing by a pivot that is
    all error would spoil the later ones. A row of zeros stays so, and is left out of the sum.
    """
    count, order, _ = matrices.shape
    ridges = np.zeros(count) if ridges is None else ridges
    sides = np.empty((count, order, 0)) if sides is None else sides
    log_det, size = 0.0, max(1, WORK_PER_CALL // order**3)
    for start in range(0, count, size):
        part = slice(start, start + size)
        log_det += _eliminate(matrices[part], ridges[part], sides[part])
    return log_det


@row_kernel
def _eliminate(matrices: Floats, ridges: Floats, sides: Floats) -> float:
    log_det = 0.0
    for i in range(len(matrices)):
        upper, side = matrices[i], sides[i]
        for j in range(len(upper)):  # Invariant: the rows above j are finished.
            row, ridge = upper[j, j:], max(ridges[i], GRAM_ROUNDING * upper[j, j])
            for k in range(j):
                above, factor, upper[j, k] = upper[k, j:], upper[k, j], 0.0
                for column in range(len(row)):
                    row[column] -= factor * above[column]
                for column in range(side.shape[1]):
                    side[j, column] -= factor * side[k, column]
            row[0] = max(row[0], 0.0) + ridge
            inverse = 1 / math.sqrt(row[0]) if row[0] > 0 else 0.0
            log_det += math.log(row[0]) if row[0] > 0 else 0.0
            for column in range(len(row)):
                row[column] *= inverse
            for column in range(side.shape[1]):
                side[j, column] *= inverse
    return log_det
