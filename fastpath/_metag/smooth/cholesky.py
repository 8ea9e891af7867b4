"""Cholesky factors, of one large matrix or of many small ones, in pieces that Ctrl-C can part."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from fastpath._shared.arrays import Floats
from fastpath._shared.jit import row_kernel

KERNEL_FLOPS, BLAS_FLOPS = 1e9, 1e10  # In one call: each takes a fraction of a second.
LOOP_COST = 10  # What the loops of a small factorisation cost, in further rows.
INFLATION = 1e-13  # The share of its diagonal that makes a rounded Gram matrix definite.
SMALLEST_PIVOT = 1e-14  # Relative to the diagonal. Rounding decides anything smaller.
ONE_CALL = 2500  # The largest matrix that LAPACK factors at once,
BLOCK = 256  # and the rows in each piece of a larger one.

Solver = Callable[[Floats], Floats]


def gram_of_rows(rows: Floats) -> Floats:
    """Return `rows.T @ rows`."""
    size = max(int(BLAS_FLOPS / rows.shape[1] ** 2), BLOCK)
    gram = rows[:size].T @ rows[:size]
    for start in range(size, len(rows), size):
        gram += rows[start : start + size].T @ rows[start : start + size]
    return gram


def cholesky(matrix: Floats, added: Floats) -> Floats | None:
    """Return the upper factor of `matrix + diag(added)`, or None unless that is definite."""
    upper, n = matrix.copy().T, len(matrix)
    upper.flat[:: n + 1] += added
    if n <= ONE_CALL:
        upper, failed = lapack.dpotrf(upper, clean=False, overwrite_a=True)
        return None if failed else upper
    for start in range(0, n, BLOCK):
        own = slice(start, start + BLOCK)
        rest = upper[own, start:] - upper[:start, own].T @ upper[:start, start:]
        corner, failed = lapack.dpotrf(rest[:, :BLOCK])
        if failed:
            return None
        upper[own, start:] = blas.dtrsm(1.0, corner, rest, trans_a=True)
    return upper


def semidefinite_solver(matrix: Floats, shift: float = 0.0) -> Solver:
    """Invert `matrix + shift * I`, with its diagonal inflated by as little as will factor."""
    diagonal = matrix.diagonal() + shift
    diagonal[diagonal <= 0] = 1.0
    for inflation in (INFLATION, np.sqrt(INFLATION), 1.0):
        if (upper := cholesky(matrix, shift + inflation * diagonal)) is not None:
            break
    return lambda vector: lapack.dpotrs(upper, vector)[0]


def factor_each(grams: Floats, stretch: float, shifts: Floats, factors: Floats) -> bool:
    """Factor `grams[i % len(grams)]`, with its diagonal times `stretch` plus `shifts[i]`.

    Solving is bound by memory, so `factors[i]` is packed: its rows end to end, up to the diagonal,
    which is stored inverted. A pivot lost to rounding is raised. Return whether none had to be.
    """
    size = 1 + int(KERNEL_FLOPS / (grams.shape[1] + LOOP_COST) ** 3)
    n_raised = 0
    for start in range(0, len(shifts), size):
        n_raised += _factor(grams, start, stretch, shifts[start : start + size], factors)
    return not n_raised


@row_kernel
def _factor(grams: Floats, first: int, stretch: float, shifts: Floats, factors: Floats) -> int:
    d, n_raised = grams.shape[1], 0
    for i in range(first, first + len(shifts)):
        gram, factor = grams[i % len(grams)], factors[i]
        for j in range(d):
            # Invariant: the columns before j are final.
            row = factor[j * (j + 1) // 2 :]
            pivot = diagonal = gram[j, j] * stretch + shifts[i - first]
            for k in range(j):
                pivot -= row[k] * row[k]
            if not pivot > SMALLEST_PIVOT * diagonal:
                pivot, n_raised = SMALLEST_PIVOT * diagonal, n_raised + 1
            inverse = row[j] = 1.0 / math.sqrt(pivot)
            for a in range(j + 1, d, 2):  # Two rows at a time share the loads of row j.
                b = min(a + 1, d - 1)
                row_a, row_b = factor[a * (a + 1) // 2 :], factor[b * (b + 1) // 2 :]
                at_a, at_b = gram[j, a], gram[j, b]
                for k in range(j):
                    at_a -= row_a[k] * row[k]
                    at_b -= row_b[k] * row[k]
                row_a[j], row_b[j] = at_a * inverse, at_b * inverse
    return n_raised


@row_kernel
def substitute_each(factors: Floats, vectors: Floats) -> None:
    """Solve for each of `vectors` in place, with `factors[i % len(factors)]` of `factor_each`.

    Rows are taken in twos, forwards and then backwards. If there is an odd one, it is the first.
    """
    d = vectors.shape[1]
    for i in range(len(vectors)):
        factor, x = factors[i % len(factors)], vectors[i]
        odd_pivot = factor[0] if d % 2 else 1.0
        x[0] *= odd_pivot
        for j in range(d % 2, d, 2):
            row_a, row_b = factor[j * (j + 1) // 2 :], factor[(j + 1) * (j + 2) // 2 :]
            a, b = x[j], x[j + 1]
            for k in range(j):
                a -= row_a[k] * x[k]
                b -= row_b[k] * x[k]
            x[j] = a * row_a[j]
            x[j + 1] = (b - row_b[j] * x[j]) * row_b[j + 1]
        for j in range(d - 2, -1, -2):
            row_a, row_b = factor[j * (j + 1) // 2 :], factor[(j + 1) * (j + 2) // 2 :]
            b = x[j + 1] = x[j + 1] * row_b[j + 1]
            a = x[j] = (x[j] - row_b[j] * b) * row_a[j]
            for k in range(j):
                x[k] -= a * row_a[k] + b * row_b[k]
        x[0] *= odd_pivot
