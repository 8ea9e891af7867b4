"""The quadratic model of the loss that ADMM minimises, and how its centre follows the steps."""

import numpy as np

from fastpath._metag.task_losses import Expansion
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.newton import MAX_HALVINGS

# At the model's solution, the objective falls if the loss exceeds its tangent by less than the
# model's `step' H step`. An exact model uses up half of that.
TRUSTED = 0.9
ROUNDINGS = 8.0  # Of the loss: an excess below this many says nothing of the model.
# At 2 the damped model lies above Huber's loss. It is eased slowly, and restored quickly.
FIRST_DAMPING, MOST_DAMPING, EASING, RESTORING = 0.5, 2.0, 0.5, 8.0


class LossModel:
    """The expansion of the loss at `centre`, with the curvature `bends` in the scores."""

    def __init__(self, centre: Expansion) -> None:
        self.centre, self._damping = centre, FIRST_DAMPING

    @property
    def bends(self) -> Floats:
        """Each row's own, but at least a share of that of a touching parabola with minimum 0.

        A row on a straight stretch of its loss would otherwise draw the steps on without end.
        """
        centre, loss = self.centre, self.centre.losses.loss
        if loss.is_quadratic:
            return centre.bends
        return np.maximum(centre.bends, self._damping * centre.parabolas)

    def on_columns(self, columns: Ints) -> tuple[Floats, Floats]:
        """Return the centre, and the gradient there without the ridge term's."""
        centre = self.centre
        coef = centre.coef.take(columns, axis=1)
        return coef, centre.gradient.take(columns, axis=1) - centre.losses.ridge * coef

    def move_towards(self, point: Expansion) -> Expansion:
        """Move the centre as far towards the model's solution as the model holds, and return it."""
        centre, losses, bends = self.centre, point.losses, self.bends
        for halvings in range(MAX_HALVINGS):
            if losses.loss.is_quadratic or self._holds(point, bends, 0.5**halvings):
                self.centre = point
                break
            point = losses(0.5 * (centre.coef + point.coef))
        self._damping = min(self._damping * (RESTORING if halvings else EASING), MOST_DAMPING)
        return self.centre

    def _holds(self, point: Expansion, bends: Floats, length: float) -> bool:
        centre, design = self.centre, point.losses.design
        moves = (point.scores - centre.scores)[0]
        if design.centred:  # The model's intercepts take up each task's mean move.
            totals = design.data.task_sums(bends)
            means = design.data.task_sums(bends * moves) / np.where(totals > 0, totals, 1.0)
            moves -= design.data.by_entry(means)
        excess = point.losses.loss.fenchel_gap(point.scores, centre.slopes)
        return excess <= TRUSTED * float(bends @ moves**2) / length + ROUNDINGS * centre.rounding
