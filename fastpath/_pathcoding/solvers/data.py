"""X and the loss as the solvers read them. No graph or penalty is involved, so fits share them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.memory import has_room
from fastpath._pathcoding.solvers.smooth import ROUNDING, Smooth
from fastpath._shared.arrays import EPSILON, Floats, Ints
from fastpath._shared.design.columns import ColumnDesign, as_array
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.design.span import Span
from fastpath._shared.losses import Loss

_TALL = 4  # Stored numbers of X for each entry of its Gram matrix, above which to compress.
_MAX_COMPRESSED = 300  # Columns. The Gram matrix of more costs more than one fit's passes over X.
_EXACT_FIT = 16 * EPSILON  # The share of a target within which a prediction equals it.


@dataclass(frozen=True)
class FitData:
    """The scores are `X w + b @ span.basis + levels`, and the span's rows are `[1, covariates]`."""

    design: ColumnDesign
    span: Span
    covariates: Ints
    loss: Loss
    levels: Floats  # What was taken from each target.
    null_b: Floats
    distortion: float = 0.0

    @classmethod
    def build(
        cls, design: ColumnDesign, loss: Loss, covariates: Ints, fit_intercept: bool
    ) -> "FitData":
        """Find a basis for what is not penalised."""
        weights, levels = loss.weights, np.zeros(loss.n_outputs)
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
        return cls(design, span, covariates, loss, levels, null_b)

    def smooths(self, columns: Ints, l2: float) -> list[Smooth[Features]]:
        """Return a smooth part on these columns for each loss that can be fitted by itself."""
        losses, smooths = self.loss.separate(), []
        bounds = [k * len(columns) for k in range(losses[0].n_outputs + 1)]
        features = Features(self.design, np.tile(columns, len(bounds) - 1), bounds)
        parts = (np.split(rows, len(losses)) for rows in (self.null_b, self.levels))
        for loss, b, levels in zip(losses, *parts, strict=True):
            z = b @ self.span.basis
            sizes = np.abs(loss.shifted(z) + levels[:, None]) + (not loss.is_half_square)
            squares = 2 * loss.value(z) + np.vdot(loss.curvature(z).diagonal, sizes**2)
            resolution = _EXACT_FIT**2 * float(squares)
            smooths.append(Smooth(features, self.span, loss, l2, b, resolution, self.distortion))
        return smooths

    def to_user(self, coef: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Fill in the covariates, and return `coef` in X's units with the intercepts."""
        free = b.dot(self.span.mixing)
        n_constants = free.shape[1] - len(self.covariates)
        coef[:, self.covariates] = free[:, n_constants:]
        intercept = self.levels + free[:, :n_constants].sum(axis=1) - coef.dot(self.design.centres)
        return coef * self.design.factors, intercept

    def from_user(self, columns: Ints, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """Return the w on these columns, and the b, of the coefficients that a user sees."""
        design, coef = self.design, coef * self.design.scale
        constants = intercept - self.levels + coef @ design.centres
        z = coef[:, self.covariates] @ as_array(design.take(self.covariates)) + constants[:, None]
        return coef[:, columns], self.span.coordinates(z)

    def sizes(self, coef: Floats, columns: Ints) -> Floats:
        """Return the size that a penalty sees in each of these columns, summed over the outputs."""
        return np.abs(coef[:, columns]).sum(axis=0) * self.design.scale[columns]

    @cached_property
    def compressed(self) -> "FitData | None":
        """For a quadratic loss and tall X, about as many samples as columns with the same loss.

        They are the Cholesky factor of the Gram matrix of the basis, X and the targets. An error E
        in that matrix changes the loss of any coefficients by a share of at most `||E||` over its
        least eigenvalue, which is the `distortion`.
        """
        design, loss, basis = self.design, self.loss, self.span.basis
        if not loss.is_quadratic or len(design.norms) > _MAX_COMPRESSED or self.span.doubts:
            return None
        live = np.setdiff1d(np.flatnonzero(design.norms), self.covariates)
        size = len(live) + len(basis) + loss.n_outputs
        is_tall = design.store.features.size >= _TALL * size * len(design.norms)
        if not is_tall or not has_room(size**2):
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
