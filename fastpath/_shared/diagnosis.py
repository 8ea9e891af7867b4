"""The frame of every certificate: from an objective and its bound to a gap and a reason to stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.conditioning import culprits
from fastpath._shared.losses import Loss
from fastpath._shared.solution import Stop

NEARLY_EXACT = 1e-10  # Share of the null model's loss below which measured data never goes.
SATURATED = 2e-9  # Share of its null curvature that a sample keeps once it is certain to 9 digits.
ROUNDING_MARGIN = 1e3  # Rounding grows by this much on its way through a linear solve.
CANCELLING = 100.0  # A term of the scores that is this many times their sum cancels another.
WIDE_UNITS = 1e4  # Columns that differ by this factor cost a Gram matrix half of its digits.


class Gap(NamedTuple):
    """A bound on how far `objective` is above the optimum."""

    objective: float
    excess: float  # Over the best dual value, or inf with none. Rounding may make it negative.
    rounding: float = 0.0  # What no step can remove: the error of the sums and of storing a point.
    resolution: float = 0.0  # An objective this small is zero but for rounding.

    @property
    def width(self) -> float:
        """No objective is negative, and a negative excess is itself an error."""
        return float(np.fmin(abs(self.excess), self.objective)) + self.rounding

    @property
    def is_exact_fit(self) -> bool:
        """Then there is no relative gap, but the objective bounds the error."""
        return self.objective <= self.resolution

    def is_within(self, allowed: float) -> bool:
        return self.is_exact_fit or self.width <= allowed


class Evidence(NamedTuple):
    """What a solver knows of the point at which it stopped. Sizes are root mean squares."""

    loss: Loss
    scores: Floats
    terms: Floats  # Each column's size before centring, times its largest coefficient.
    spreads: Floats  # Each column's size after centring, in the units of the penalty.
    is_stuck: bool  # Whether more steps would not have helped.
    is_held: bool = False  # Whether a ridge term or a prior holds back every coefficient.
    unresolved: Ints = np.arange(0)  # Columns with a real combination that could not be fitted.


def diagnose(
    gap: Gap, allowed: float, evidence: Callable[[], Evidence]
) -> tuple[Stop, tuple[int, ...]]:
    """Return why a solver stopped, and any columns to blame. `evidence` is read only if need be."""
    if gap.width <= allowed and not gap.is_exact_fit:
        return Stop.CONVERGED, ()
    facts = evidence()
    loss, scores, terms = facts.loss, facts.scores, facts.terms
    if gap.is_exact_fit and not loss.weights.any():  # Every sample's loss counts as its infimum.
        return Stop.CONVERGED, ()
    null = np.broadcast_to(loss.null_scores()[:, None], scores.shape)
    runs_off = not facts.is_held and _is_saturated(loss, scores, null)
    if gap.is_exact_fit and not runs_off:
        return Stop.CONVERGED, ()
    if facts.unresolved.size:
        return Stop.COLLINEAR, tuple(facts.unresolved.tolist())
    if runs_off:
        return Stop.NO_MINIMISER, ()
    if not facts.is_stuck and gap.rounding <= allowed:
        return Stop.OUT_OF_STEPS, ()
    if gap.objective < NEARLY_EXACT * loss.value(null):
        return Stop.INTERPOLATES, ()
    size = np.sqrt(np.average(scores**2, axis=1, weights=loss.weights).max())
    cancels = terms.max(initial=0.0) > CANCELLING * size
    if gap.width < ROUNDING_MARGIN * gap.rounding:
        return _blame(Stop.COLLINEAR, terms) if cancels else (Stop.ROUNDING, ())
    spreads = facts.spreads
    if spreads.max(initial=0.0) > WIDE_UNITS * spreads.min(where=spreads > 0, initial=np.inf):
        return _blame(Stop.UNEVEN_UNITS, spreads)
    return _blame(Stop.COLLINEAR, terms) if cancels else (Stop.POORLY_DETERMINED, ())


def _is_saturated(loss: Loss, scores: Floats, null: Floats) -> bool:
    """Whether some scores are so far out that neither slope nor curvature is left.

    Only a target that no finite score predicts is fitted so. Huber's outliers keep their slope.
    """
    least = SATURATED * loss.curvature(null).diagonal
    is_flat = loss.curvature(scores).diagonal < least
    return bool(
        (is_flat & (abs(loss.gradient(scores)) < SATURATED * abs(loss.gradient(null)))).any()
    )


def _blame(stop: Stop, sizes: Floats) -> tuple[Stop, tuple[int, ...]]:
    return stop, tuple(culprits(sizes).tolist())
