"""The line search."""

import numpy as np

from fastpath._shared.newton import armijo_steps


def test_backtracking_rescues_a_newton_step_that_would_diverge():
    x = 10.0
    for _ in range(12):
        step, value = -x * (1 + x * x), np.hypot(1, x)
        steps = armijo_steps(value, -step * x / value, slack=1e-14)
        x += step * next(t for t, ceiling in steps if np.hypot(1, x + t * step) <= ceiling)
    assert abs(x) < 1e-10
