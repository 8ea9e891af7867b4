"""Cholesky's factorisation of the small matrices that each task and group has."""

import math

from fastpath._shared.arrays import Floats
from fastpath._shared.jit import vector_kernel

GRAM_ROUNDING = 1e-13  # A Gram matrix is known to about this share of its diagonal.
WORK_PER_CALL = 50_000_000  # The sum of the cubes of the matrices' orders, in one call of a kernel.


def batches(count: int, order: int) -> list[tuple[int, int]]:
    """Cut matrices into ranges that a kernel gets through in a moment, so that Ctrl-C works."""
    step = max(1, WORK_PER_CALL // order**3)
    return [(start, min(start + step, count)) for start in range(0, count, step)]


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each vector by its matrix."""
    return (matrices @ vectors[..., None])[..., 0]


@vector_kernel
def cholesky(matrix: Floats, ridge: float) -> float:
    """Overwrite a semidefinite matrix with the lower factor of `matrix + ridge * I`.

    A direction that rounding hides gets a column of zeros. Return the others' log determinant.
    """
    log_det = 0.0
    for j in range(len(matrix)):  # Invariant: the rows above j are finished.
        solve_lower(matrix, matrix[j, :j])
        pivot = matrix[j, j]
        for k in range(j):
            pivot, matrix[k, j] = pivot - matrix[j, k] ** 2, 0.0
        pivot = ridge + (pivot if pivot > GRAM_ROUNDING * matrix[j, j] else 0.0)
        matrix[j, j] = math.sqrt(pivot)
        log_det += math.log(pivot) if pivot > 0 else 0.0
    return log_det


@vector_kernel
def solve_lower(lower: Floats, side: Floats) -> None:
    """Overwrite a vector with `inv(lower) @ side`."""
    for j in range(len(side)):
        rest = side[j]
        for k in range(j):
            rest -= lower[j, k] * side[k]
        side[j] = rest / lower[j, j] if lower[j, j] > 0 else 0.0


@vector_kernel
def solve_columns(lower: Floats, sides: Floats) -> None:
    """Overwrite a matrix with `inv(lower) @ sides`, for a definite factor."""
    for j in range(len(sides)):
        for k in range(j):
            entry = lower[j, k]
            for column in range(sides.shape[1]):
                sides[j, column] -= entry * sides[k, column]
        inverse = 1 / lower[j, j]
        for column in range(sides.shape[1]):
            sides[j, column] *= inverse


@vector_kernel
def square_roots(grams: Floats, shifts: Floats) -> None:
    """Overwrite each pair with an upper triangular R and a t: `R.T @ [R, t] = [gram, shift]`."""
    for gram, shift in zip(grams, shifts):  # noqa: B905 (numba has no `strict`)
        cholesky(gram, 0.0)
        solve_lower(gram, shift)
        for j in range(len(gram)):
            for k in range(j):
                gram[k, j], gram[j, k] = gram[j, k], 0.0
