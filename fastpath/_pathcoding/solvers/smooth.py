"""The smooth part of the objective, loss plus ridge, and its second-order expansion."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.hessian import Hessian
from fastpath._shared.arrays import EPSILON, Floats, Ints
from fastpath._shared.design.span import Span
from fastpath._shared.losses import Loss
from fastpath._shared.losses.curvature import Curvature, DiagonalCurvature
from fastpath._shared.newton import armijo_steps

ROUNDING = 2 * EPSILON  # The error of an inner product, as a share of its vectors' norms.
VALUE_ROUNDING = 1e-13  # Of a sum of many losses.


class Point(NamedTuple):
    """Coefficients with their scores."""

    w: Floats
    b: Floats  # On the basis, one row for each output.
    z: Floats

    def toward(self, end: "Point", share: float) -> "Point":
        """Return the point that is this share of the way to `end`."""
        return Point(*(a + share * (b - a) for a, b in zip(self, end, strict=True)))


class Step(NamedTuple):
    """Where a line search ended."""

    share: float  # Of the way.
    point: Point
    value: float  # Of the smooth part.


class Smooth(NamedTuple):
    """`loss(features.times(w) + b @ span.basis) + l2/2 * ||w||^2`."""

    features: Features
    span: Span  # Of the intercept and the covariates.
    loss: Loss
    l2: float
    null_b: Floats  # Gives the best constant scores.
    resolution: float  # An objective that rounding errors cannot tell from zero.
    distortion: float  # The relative error of `loss`, if it is that of compressed samples.

    def on(self, nodes: Ints) -> "Smooth":
        """Return the function of these sorted nodes, with the others at zero."""
        return Smooth(self.features.on(nodes), *self[1:])

    def point(self, w: Floats, b: Floats) -> Point:
        """Attach the scores."""
        return Point(w, b, self.features.times(w) + b.dot(self.span.basis))

    def origin(self) -> Point:
        """Return w = 0 with the best constant scores."""
        b = self.null_b
        return Point(np.zeros(len(self.features.norms)), b, b.dot(self.span.basis))

    def value(self, point: Point) -> float:
        """Return the loss plus the ridge term."""
        return self.loss.value(point.z) + self.ridge(point.w)

    def ridge(self, w: Floats) -> float:
        return 0.5 * self.l2 * float(w.dot(w)) if self.l2 else 0.0

    def size(self, dual: Floats) -> float:
        """Return the root mean square residual behind a gradient; the largest of any output."""
        return math.sqrt(max(np.vecdot(dual, dual / self.loss.weights).tolist()))


class Expansion:
    """The quadratic model of `smooth` at `point`, with b minimised out.

    `dual` is the model's gradient in the scores after the Newton step in b. It is orthogonal to the
    basis, so it is both the source of the reduced gradient and a dual point.
    """

    def __init__(
        self,
        smooth: Smooth,
        point: Point,
        damping: float = 1.0,
        hessian: Hessian | None = None,
    ) -> None:
        """A `hessian` from an earlier point may stand in for this one's."""
        self.smooth, self.point, self.is_damped = smooth, point, False
        self.residual = smooth.loss.gradient(point.z)
        self.residual_size = smooth.size(self.residual)
        self.hessian = hessian or Hessian(smooth.span.basis, self._curvature(damping))
        self.dual = self.hessian.reduced(self.residual)[0]

    def _curvature(self, damping: float) -> Curvature:
        """Return the loss's curvature, but never none for a sample that has a slope.

        Where a loss is linear, as Huber's is, the model has no minimum. Such a sample gets
        `damping` times the curvature that would end its slope at a typical residual.
        """
        loss, z = self.smooth.loss, self.point.z
        if not (curvature := loss.curvature(z)).is_diagonal or curvature.diagonal.all():
            return curvature
        secants = (curvature.diagonal == 0) * self.residual**2 / loss.weights
        if not secants.any():
            return curvature
        self.is_damped = True
        return DiagonalCurvature(curvature.diagonal + damping / loss.value(z) * secants)

    @cached_property
    def gradient(self) -> Floats:
        """The reduced gradient of the loss and the ridge term."""
        return self.smooth.features.transposed_times(self.dual) + self.smooth.l2 * self.point.w

    @cached_property
    def blur(self) -> float:
        """The rounding error of a score: that of the terms in its sum, and of an exponential."""
        (w, b, _), smooth = self.point, self.smooth
        terms = w * smooth.features.norms
        size = math.sqrt(terms.dot(terms) + np.vdot(b, b))
        return ROUNDING * (size + (not smooth.loss.is_half_square))

    @cached_property
    def noise(self) -> Floats:
        """How far from zero rounding can leave each entry of the gradient."""
        curvature = self.smooth.size(self.hessian.curvature.diagonal)
        level = ROUNDING * self.residual_size + self.blur * curvature
        return level * self.smooth.features.norms

    def diagonal(self) -> Floats:
        """Return the Hessian's diagonal, with each output's b minimised out by itself."""
        return self.hessian.diagonal(self.smooth.features) + self.smooth.l2

    def at(self, w: Floats) -> tuple[Point, Floats]:
        """Return w with the b that the model finds best, and its gradient in the scores there.

        At a subproblem's solution that gradient meets the optimality conditions. As the dual point,
        it leaves a gap that is of fourth order in the step, so one step is often enough.
        """
        b, hessian = self.point.b, self.hessian
        z = self.smooth.features.times(w) + b.dot(hessian.basis)
        dual, step = hessian.reduced(self.residual + hessian.curvature.times(z - self.point.z))
        return Point(w, b + step, z + step.dot(hessian.basis)), dual

    def slope_to(self, end: Point) -> float:
        """Return the slope of the smooth part along the line to `end`."""
        (w, _, z), l2 = self.point, self.smooth.l2
        return float(np.vdot(self.residual, end.z - z) + (l2 and l2 * w.dot(end.w - w)))

    def line_search(self, end: Point, value: float, objective: float, rise: float = 0.0) -> Step:
        """Go as far toward `end` as Armijo's rule allows, given the smooth part's `value` here.

        The penalty adds `rise` on the whole way, and `objective` sets the size of rounding errors.
        """
        loss, decrement = self.smooth.loss, -self.slope_to(end) - rise
        slack = VALUE_ROUNDING * objective + self.blur * self.residual_size
        slack += ROUNDING * (not loss.is_half_square)  # The logarithm of a probability near one.
        for share, ceiling in armijo_steps(value, decrement, slack):
            point = end if share == 1 else self.point.toward(end, share)
            if (
                found := loss.value(point.z) + self.smooth.ridge(point.w)
            ) + share * rise <= ceiling:
                return Step(share, point, found)
        return Step(0.0, self.point, value)
