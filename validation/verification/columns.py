"""The columns of a dense or sparse X: their spreads, and products that keep their digits."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from formulations.basis import are_real
from formulations.program import Floats

EPSILON = np.finfo(float).eps
# A derivative below this share of the terms that it sums is rounding, and counts as zero.
ROUNDING = 64 * EPSILON


class Columns:
    """X, and X about its weighted means if the model has an intercept.

    A sparse X is not centred, so its `centres` are zero.
    """

    def __init__(self, X: Any, weights: Floats, centre: bool) -> None:
        self.X, self.weights, self.shares, self.centre = X, weights, weights / weights.sum(), centre
        self.means = self.centres = np.zeros(X.shape[1])
        self.centred = X
        if centre and sparse.issparse(X):
            self.means = X.T @ self.shares
        elif centre:  # Shifting by a row first makes a constant column exactly zero.
            self.centred = X - X[0]
            self.means = self.centres = X[0] + self.shares @ self.centred
            np.subtract(X, self.means, out=self.centred)

    @cached_property
    def precise_means(self) -> np.ndarray:
        """The means of a dense X in extended precision."""
        return self.centres.astype(np.longdouble) + self.shares @ self.centred

    @cached_property
    def sizes(self) -> Floats:
        """The root mean squares of the columns of `centred`."""
        X = self.centred
        if sparse.issparse(X):
            return np.sqrt((X * X).T @ self.shares)
        return np.sqrt(np.einsum("ij,ij,i->j", X, X, self.shares))

    @property
    def stored(self) -> Floats:
        """What to add to an entry of `centred`, for `ROUNDING` to cover how it was stored."""
        return np.abs(self.centres) * EPSILON / ROUNDING

    @cached_property
    def spreads(self) -> Floats:
        """Standard deviations, or root mean squares without an intercept; one if constant."""
        spreads = self.sizes
        if self.centre and sparse.issparse(self.X):
            entries, width = self.X.tocoo(), len(self.means)
            shares, deviations = self.shares[entries.row], entries.data - self.means[entries.col]
            has_zeros = np.bincount(entries.col, minlength=width) < len(self.shares)
            zeros = has_zeros * (1 - np.bincount(entries.col, shares, width))
            squares = np.bincount(entries.col, shares * deviations**2, width)
            drift = np.bincount(entries.col, shares * deviations, width) - zeros * self.means
            spreads = np.sqrt(np.maximum(squares + zeros * self.means**2 - drift**2, 0))
        return np.where(spreads > EPSILON * np.abs(self.means), spreads, 1.0)

    def scores(self, coef: Floats, intercept: Floats) -> np.ndarray:
        """``X @ coef.T + intercept`` in extended precision, as raw columns can cancel."""
        used = np.flatnonzero(coef.any(axis=0))
        return self.X[:, used].astype(np.longdouble) @ coef[:, used].T + intercept


def beyond_rounding(derivatives: Floats, terms: Floats) -> Floats:
    """Move derivatives towards zero by the rounding of sums of terms of these sizes."""
    return np.sign(derivatives) * np.maximum(np.abs(derivatives) - ROUNDING * terms, 0)


def whitening(matrix: Floats, centres: Floats) -> Floats:
    """A T for which ``matrix @ T`` has orthonormal columns, without those that are dependent.

    `centres` is the size of what has been subtracted from the columns, which sets their rounding.
    """
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms <= EPSILON * np.abs(centres)] = np.inf
    if np.isinf(norms).all():
        return np.empty((matrix.shape[1], 0))
    _, lengths, axes = np.linalg.svd(np.linalg.qr(matrix / norms, mode="r"), full_matrices=False)
    real = are_real(lengths, axes, centres / norms)
    return axes[real].T / lengths[real] / norms[:, None]
