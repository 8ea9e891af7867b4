"""Cholesky factors of many small matrices.

Solving is bound by memory, so a factor is packed: its rows end to end, up to the diagonal.
"""

import math
from functools import partial

from fastpath._shared.arrays import Floats
from fastpath._shared.jit import kernel, row_kernel

SMALLEST_PIVOT = 1e-14  # Relative to the diagonal. Rounding decides anything smaller.


@partial(kernel, inline="always")
def _row(factor: Floats, j: int) -> Floats:
    """Return a packed matrix from the start of row j on."""
    return factor[j * (j + 1) // 2 :]


@row_kernel
def factor_shifted(matrix: Floats, shift: float, stretch: float, a: Floats, factor: Floats) -> bool:
    """Factor `matrix` with its diagonal times `stretch` plus `shift`; `a` is scratch.

    The factor's diagonal is stored inverted. A pivot lost to rounding is raised, so the factor is
    always that of a positive definite matrix. Return whether none had to be.
    """
    n, is_definite = len(a), True
    for j in range(n):
        for k in range(j + 1):
            a[j, k] = matrix[j, k]
        a[j, j] = a[j, j] * stretch + shift
    for j in range(n):
        # Invariant: columns before j are final.
        pivot, row = a[j, j], _row(factor, j)
        for k in range(j):
            pivot -= a[j, k] * a[j, k]
            row[k] = a[j, k]
        is_definite &= pivot > SMALLEST_PIVOT * a[j, j]
        inverse = row[j] = 1.0 / math.sqrt(max(pivot, SMALLEST_PIVOT * a[j, j]))
        for i in range(j + 1, n - 3, 4):  # Four rows at a time share the loads of row j.
            s0 = s1 = s2 = s3 = 0.0
            for k in range(j):
                s0 += a[i, k] * a[j, k]
                s1 += a[i + 1, k] * a[j, k]
                s2 += a[i + 2, k] * a[j, k]
                s3 += a[i + 3, k] * a[j, k]
            a[i, j] = (a[i, j] - s0) * inverse
            a[i + 1, j] = (a[i + 1, j] - s1) * inverse
            a[i + 2, j] = (a[i + 2, j] - s2) * inverse
            a[i + 3, j] = (a[i + 3, j] - s3) * inverse
        for i in range(n - (n - j - 1) % 4, n):
            s0 = 0.0
            for k in range(j):
                s0 += a[i, k] * a[j, k]
            a[i, j] = (a[i, j] - s0) * inverse
    return is_definite


@row_kernel
def substitute(factor: Floats, x: Floats) -> None:
    """Solve with a packed factor and then with its transpose, in place, four rows at a time."""
    n = len(x)
    n_blocked = n - n % 4
    for j in range(0, n_blocked, 4):
        # Invariant: x[:j] solves the forward system.
        r0, r1 = _row(factor, j), _row(factor, j + 1)
        r2, r3 = _row(factor, j + 2), _row(factor, j + 3)
        s0 = s1 = s2 = s3 = 0.0
        for k in range(j):
            s0 += r0[k] * x[k]
            s1 += r1[k] * x[k]
            s2 += r2[k] * x[k]
            s3 += r3[k] * x[k]
        x0 = x[j] = (x[j] - s0) * r0[j]
        x1 = x[j + 1] = (x[j + 1] - s1 - r1[j] * x0) * r1[j + 1]
        x2 = x[j + 2] = (x[j + 2] - s2 - r2[j] * x0 - r2[j + 1] * x1) * r2[j + 2]
        x[j + 3] = (x[j + 3] - s3 - r3[j] * x0 - r3[j + 1] * x1 - r3[j + 2] * x2) * r3[j + 3]
    for j in range(n_blocked, n):
        r0, s0 = _row(factor, j), 0.0
        for k in range(j):
            s0 += r0[k] * x[k]
        x[j] = (x[j] - s0) * r0[j]

    for j in range(n - 1, n_blocked - 1, -1):
        r0 = _row(factor, j)
        x0 = x[j] = x[j] * r0[j]
        for k in range(j):
            x[k] -= r0[k] * x0
    for j in range(n_blocked - 4, -1, -4):
        # Invariant: x[j + 4:] is final, and has been taken out of the entries before it.
        r0, r1 = _row(factor, j), _row(factor, j + 1)
        r2, r3 = _row(factor, j + 2), _row(factor, j + 3)
        x3 = x[j + 3] = x[j + 3] * r3[j + 3]
        x2 = x[j + 2] = (x[j + 2] - r3[j + 2] * x3) * r2[j + 2]
        x1 = x[j + 1] = (x[j + 1] - r3[j + 1] * x3 - r2[j + 1] * x2) * r1[j + 1]
        x0 = x[j] = (x[j] - r3[j] * x3 - r2[j] * x2 - r1[j] * x1) * r0[j]
        for k in range(j):
            x[k] -= r0[k] * x0 + r1[k] * x1 + r2[k] * x2 + r3[k] * x3
