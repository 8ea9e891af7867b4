"""An upper Cholesky factor R of a Gram matrix that gains and loses one vector at a time."""

from functools import partial

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._shared.jit import kernel

# Its sums vectorise, it allocates nothing, and only other kernels call it.
algebra = partial(kernel, fastmath={"reassoc", "contract"}, _nrt=False, no_cpython_wrapper=True)
# For a step with one caller, inside which it would otherwise be compiled a second time.
inlined = partial(algebra, inline="always")


@algebra
def dot(left: Floats, right: Floats) -> float:
    """Return the inner product."""
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@algebra
def add_multiple(total: Floats, multiple: float, vector: Floats) -> None:
    """Add `multiple * vector` to `total`."""
    for j in range(len(total)):
        total[j] += multiple * vector[j]


@algebra
def clear(vector: Floats) -> None:
    """Fill with zeros."""
    for j in range(len(vector)):
        vector[j] = 0.0


@algebra
def copy(target: Floats, source: Floats) -> None:
    """Fill `target` from the front of `source`, which may overlap it from behind."""
    for j in range(len(target)):
        target[j] = source[j]


@algebra
def solve_transposed(factor: Floats, size: int, x: Floats) -> None:
    """Overwrite x with the solution of `R'x = x`."""
    for i in range(size):
        x[i] /= factor[i, i]
        add_multiple(x[i + 1 : size], -x[i], factor[i][i + 1 :])


@algebra
def solve_upper(factor: Floats, size: int, x: Floats) -> None:
    """Overwrite x with the solution of `R x = x`."""
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - dot(x[i + 1 : size], factor[i][i + 1 :])) / factor[i, i]


@inlined
def append(factor: Floats, size: int, products: Floats, floor: float) -> None:
    """Add a vector, given its `products` with the `size` others and then with itself.

    A dependent vector gets the squared pivot `floor`. Solves then point far along the null
    direction, which is where an active-set method needs to go to make room for it.
    """
    solve_transposed(factor, size, products)
    left = products[size]
    for i in range(size):
        factor[i, size] = products[i]
        left -= products[i] * products[i]
    factor[size, size] = np.sqrt(max(left, floor))


@inlined
def remove(factor: Floats, size: int, gone: int) -> None:
    """Drop column `gone` of `size`, and restore the triangle by Givens rotations."""
    for i in range(size):
        first = max(gone, i - 1)
        copy(factor[i][first : size - 1], factor[i][first + 1 :])
    for i in range(gone, size - 1):
        upper, lower = factor[i][i : size - 1], factor[i + 1][i:]
        radius = np.hypot(upper[0], lower[0])
        cosine, sine = upper[0] / radius, lower[0] / radius
        for j in range(len(upper)):
            above, below = upper[j], lower[j]
            upper[j] = cosine * above + sine * below
            lower[j] = cosine * below - sine * above
