"""X and the loss as the solvers read them. No graph or penalty is involved, so fits share them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.hessian import may_form
from fastpath._pathcoding.solvers.smooth import ROUNDING, Point, Smooth
from fastpath._shared.arrays import EPSILON, Bools, Floats, Ints
from fastpath._shared.design.columns import ColumnDesign, as_array
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.design.span import Span
from fastpath._shared.losses import Loss
from fastpath._shared.losses.base import SMALLEST_MEAN
from fastpath._shared.solution import Solution

_TALL = 4  # Stored numbers of X for each entry of its Gram matrix, above which to compress.
_FEW_COLUMNS = 300  # The Gram matrix of more costs more than one fit's passes over X.
_COLUMNS_A_PASS = 15  # That of p columns costs about p / 15 passes.
_MAX_DISTORTION = 0.05  # The share of `tol` that compressing the samples may cost.
_EXACT_FIT = 16 * EPSILON  # The share of a target within which a prediction equals it.


@dataclass(frozen=True)
class FitData:
    """The scores are `X w + b @ span.basis + levels`, and the span's rows are `[1, covariates]`."""

    design: ColumnDesign
    span: Span
    covariates: Ints
    loss: Loss
    known: Bools  # The outputs that `loss` has. Of any other class, these rows have no example.
    levels: Floats  # What was taken from each target.
    null_b: Floats
    distortion: float = 0.0
    token: object = field(default_factory=object)  # Stands for it in a solution, which holds no X.

    @classmethod
    def build(
        cls, design: ColumnDesign, loss: Loss, covariates: Ints, fit_intercept: bool
    ) -> "FitData":
        """Find a basis for what is not penalised."""
        rows = np.arange(len(weights := loss.weights))
        known, loss = learnable(loss, rows), loss.learnable_from(rows)
        levels = np.zeros(loss.n_outputs)
        span = Span.of_basis(np.ones((int(fit_intercept), len(weights))), weights)
        if len(covariates):
            sizes = design.norms[covariates], design.raw_norms(covariates)
            span = span.extended(as_array(design.take(covariates)), *sizes)
        if fit_intercept and loss.is_half_square:  # A target far from zero keeps its digits too.
            levels = loss.null_scores()
            loss = replace(loss, targets=loss.targets - levels[:, None])
        null_b = np.zeros((loss.n_outputs, len(span.basis)))
        if fit_intercept:
            null_b[:, 0] = loss.null_scores()
        return cls(design, span, covariates, loss, known, levels, null_b)

    def smooths(self, columns: Ints, l2: float, tol: float, n_passes: int = 0) -> list[Smooth]:
        """Return a smooth part on these columns for each loss that can be fitted by itself.

        Its samples are compressed if that costs little of `tol`, and less time than a fit and
        `n_passes` further passes over X.
        """
        pays = len(self.design.norms) <= _FEW_COLUMNS + _COLUMNS_A_PASS * n_passes
        small = self.compressed if tol and pays else None
        data = small if small and small.distortion <= _MAX_DISTORTION * tol else self
        losses, smooths = data.loss.separate(), []
        count = losses[0].n_outputs
        outputs = np.arange(count).repeat(len(columns))
        features = Features(data.design, outputs, np.tile(columns, count), count)
        parts = (np.split(rows, len(losses)) for rows in (self.null_b, self.levels))
        for loss, b, levels in zip(losses, *parts, strict=True):
            z = b @ data.span.basis
            sizes = np.abs(loss.shifted(z) + levels[:, None]) + (not loss.is_half_square)
            squares = 2 * loss.value(z) + np.vdot(loss.curvature(z).diagonal, sizes**2)
            resolution = _EXACT_FIT**2 * float(squares)
            smooths.append(Smooth(features, data.span, loss, l2, b, resolution, data.distortion))
        return smooths

    def to_user(self, features: Features, points: list[Point]) -> tuple[Floats, Floats]:
        """Return `coef` in X's units, and the intercepts. An unknown class is all but ruled out."""
        design, known = self.design, np.flatnonzero(self.known)
        coef = np.zeros((len(self.known), len(design.norms)))
        for rows, point in zip(known.reshape(len(points), -1), points, strict=True):
            used = np.flatnonzero(point.w != 0)
            coef[rows[features.outputs[used]], features.columns[used]] = point.w[used]
        free = np.concatenate([point.b for point in points]).dot(self.span.mixing)
        n_constants = free.shape[1] - len(self.covariates)
        coef[known[:, None], self.covariates] = free[:, n_constants:]
        found = self.levels + free[:, :n_constants].sum(axis=1) - coef.dot(design.centres)[known]
        intercept = np.full(len(coef), found.min() + np.log(SMALLEST_MEAN))
        intercept[known] = found
        return coef * design.factors, intercept

    def from_user(self, smooths: list[Smooth], start: Solution, positive: bool) -> list[Point]:
        """Return any solution as a point of each smooth part, or none if the origin is as good."""
        design, coef = self.design, start.coef[self.known] * self.design.scale
        constants = start.intercept[self.known] - self.levels + coef @ design.centres
        z = coef[:, self.covariates] @ as_array(design.take(self.covariates)) + constants[:, None]
        parts = (np.split(rows, len(smooths)) for rows in (coef, self.span.coordinates(z)))
        points = []
        for smooth, own_coef, b in zip(smooths, *parts, strict=True):
            w = smooth.features.of_coef(own_coef) * (smooth.features.norms > 0)
            point = smooth.point(np.maximum(w, 0.0) if positive else w, b)
            points.append(min(smooth.origin(), point, key=smooth.value))
        return points if any(point.w.any() for point in points) else []

    @cached_property
    def compressed(self) -> "FitData | None":
        """For a quadratic loss and tall X, about as many samples as columns with the same loss.

        They are the Cholesky factor of the Gram matrix of the basis, X and the targets. An error E
        in that matrix changes the loss of any coefficients by a share of at most `||E||` over its
        least eigenvalue, which is the `distortion`.
        """
        design, loss, basis = self.design, self.loss, self.span.basis
        if not loss.is_quadratic or self.span.doubts:
            return None
        live = np.setdiff1d(np.flatnonzero(design.norms), self.covariates)
        size = len(live) + len(basis) + loss.n_outputs
        is_tall = design.store.features.size >= _TALL * size * len(design.norms)
        if not is_tall or not may_form(size**2):
            return None
        targets = loss.targets - loss.shifted(np.zeros(1))
        others = np.vstack([basis, targets])
        cross = design.transposed_times(others * loss.weights)[:, live]
        inner = design.gram()[np.ix_(live, live)]
        gram = np.block([[inner, cross.T], [cross, (others * loss.weights) @ others.T]])
        scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        factor, failed = linalg.lapack.dpotrf(gram / scales / scales[:, None])
        if failed:
            return None
        # With a norm of one, the reciprocal condition number is below the least eigenvalue.
        distortion = ROUNDING * size / max(linalg.lapack.dpocon(factor, 1.0)[0], EPSILON)
        rows, weights = factor.T * (np.sqrt(size) * scales[:, None]), np.full(size, 1 / size)
        features = np.zeros((len(design.norms), size))
        features[live], basis, targets = np.split(rows, [len(live), size - len(targets)])
        small = ColumnDesign(DenseStore(features.T), weights)
        small.centres = design.centres
        return replace(
            self,
            design=small,
            span=replace(self.span, weights=weights, basis=basis),
            loss=replace(loss, targets=targets, weights=weights, offset=None),
            distortion=distortion,
        )


def learnable(loss: Loss, rows: Ints) -> Bools:
    """Mark the outputs that `loss.learnable_from(rows)` keeps."""
    has_example = np.asarray(loss.targets[:, rows].any(axis=1))
    if has_example.all() or loss.learnable_from(rows).n_outputs < loss.n_outputs:
        return has_example
    return np.ones_like(has_example)
