"""The tasks' intercepts: their best values, and the tasks that have none."""

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Loss, RowLoss

CERTAIN_SCORE = 37.0  # exp(-37) is below the rounding error of 1.
# Steps are in units over which the loss's curvature changes by a factor of about e.
TRUSTED_STEP = 0.5  # Within this, Newton's method does not overshoot far.
LAST_STEP = 1e-8  # Taking it leaves an error of its square.
LEAST_CURVATURE = 1e-6  # Stands in for none, so that a slope of rounding errors takes no step.
MAX_STEPS = 200  # Enough to double out to any score, and to bisect back.


def unbounded_sides(loss: RowLoss, data: TaskData) -> Floats:
    """Return -1 or +1 for a task whose loss vanishes as its intercept goes that way, else 0."""
    lowest, highest = loss.mean(np.array([[-np.inf, np.inf]]))[0]
    targets = loss.targets[0]
    return np.trunc(data.task_sums((targets >= highest) - 1.0 * (targets <= lowest)) / data.sizes)


def best_intercepts(
    loss: Loss, data: TaskData, scores: Floats, start: Floats, unit: float = 1.0
) -> Floats:
    """Return the shift of each task's scores at which its gradient sums to zero.

    Newton's steps are taken within the bracket that the slopes have shown. Otherwise strides
    double until there is one, and bisection follows.
    """
    shifts, stride, flat = start, unit, LEAST_CURVATURE * data.task_sums(loss.weights)
    low, high = np.full((2, len(start)), [[-np.inf], [np.inf]])
    with np.errstate(all="ignore"):  # A trial point may overflow.
        for _ in range(MAX_STEPS):
            shifted = scores + data.by_entry(shifts)
            slopes = data.task_sums(loss.gradient(shifted)[0])
            bends = data.task_sums(loss.curvature(shifted).diagonal[0])
            steps = np.where(slopes == 0, 0.0, -slopes / np.where(bends > 0, bends, flat))
            is_last = abs(steps) <= LAST_STEP * unit + EPSILON * abs(shifts)
            if is_last.all():
                return shifts + steps
            low, high = np.where(slopes < 0, shifts, low), np.where(slopes < 0, high, shifts)
            is_trusted = is_last | (abs(steps) < np.minimum(TRUSTED_STEP * unit, high - low))
            if not is_trusted.all():
                cautious = np.where(high - low < np.inf, 0.5 * (high - low), stride)
                steps = np.where(is_trusted, steps, np.where(slopes < 0, cautious, -cautious))
            shifts, stride = shifts + steps, 2 * stride
    return shifts


def certain_intercepts(sides: Floats, data: TaskData, scores: Floats) -> Floats:
    """Return the shift that takes all of a task's scores `CERTAIN_SCORE` out on its side."""
    nearest = np.minimum.reduceat(data.by_entry(sides) * scores[0], data.bounds[:-1])
    return sides * (CERTAIN_SCORE - nearest)
