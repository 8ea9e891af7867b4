"""Preconditioned conjugate gradients on arrays with one row for each task."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy

from fastpath._shared.arrays import Floats

MAX_STEPS = 200  # A Newton step from an unfinished solve still descends, and costs less.
LOOSEST = 0.5  # Easing stops here, where a solve still halves its residual.


def conjugate_gradients(
    multiply: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    right_side: Floats,
    accuracy: float,
    easing: float = 0.0,
) -> tuple[Floats, int]:
    """Return a solution and the number of steps. Every iterate is a direction of descent.

    Unlike SciPy's, this stops on the preconditioned residual, which fused pairs do not dominate.
    Each step adds `easing` to the accuracy, so that a slow solve settles for less.
    `precondition` must return a new array.
    """
    solution, residual = np.zeros(right_side.shape), right_side.copy()
    direction = precondition(residual)
    energy = initial = float(np.vdot(residual, direction))
    n_steps = 0
    while (
        energy > min(accuracy + easing * n_steps, LOOSEST) ** 2 * abs(initial)
        and n_steps < MAX_STEPS
    ):
        n_steps += 1
        product = multiply(direction)
        bend = float(np.vdot(direction, product))
        if not bend > 0.0:  # Rounding has the upper hand.
            break
        daxpy(direction.ravel(), solution.ravel(), a=energy / bend)  # In place, in one pass.
        daxpy(product.ravel(), residual.ravel(), a=-energy / bend)
        earlier, direction = direction, np.ascontiguousarray(precondition(residual))
        previous, energy = energy, float(np.vdot(residual, direction))
        daxpy(earlier.ravel(), direction.ravel(), a=energy / previous)
    return solution, n_steps
