"""The loss's Hessian in the penalised coefficients w, with the unpenalised ones, b, minimised out.

That is the Schur complement `X'CX - X'CB (B'CB)^+ B'CX`, where C is the loss's curvature and B the
basis of the intercept and the covariates.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.features import Features, GatheredFeatures
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.columns import as_array
from fastpath._shared.losses.curvature import DENSE_SLICE, Curvature, DiagonalCurvature

# A direction of b is flat if this share of its scores' own curvatures is all that is left of them.
# Adding one number to every class's intercept is such a direction.
_FLAT = 1e-13
LEAST_DIAGONAL = 1e-12  # Of a feature's curvature: the rounding left when the basis explains it.


class Hessian:
    """The matrix on some features, a root of it, or its diagonal."""

    def __init__(self, basis: Floats, curvature: Curvature) -> None:
        self.basis, self.curvature = basis, curvature
        # Each row is a change of b. They are orthonormal under the curvature.
        self.axes = _curved_axes(basis, curvature)

    def reduced(self, gradient: Floats) -> tuple[Floats, Floats]:
        """Take the Newton step in b from this gradient in the scores.

        Returns what it leaves of the gradient, which is orthogonal to the basis, and the step.
        """
        slopes = gradient.dot(self.basis.T)
        step = -self.axes.dot(slopes.ravel()).dot(self.axes).reshape(slopes.shape)
        return gradient + self.curvature.times(step.dot(self.basis)), step

    def times(self, features: Features, change: Floats) -> Floats:
        """Return the product with a change of w."""
        bend = self.curvature.times(features.times(change))
        return features.transposed_times(self.reduced(bend)[0])

    def matrix(self, features: GatheredFeatures) -> Floats:
        """Return the matrix."""
        matrix, overlaps = self.curvature.gram(features.blocks), self.overlaps(features)
        matrix -= overlaps.dot(overlaps.T)
        return matrix

    def root(self, features: GatheredFeatures) -> Floats:
        """Return R, with a column for each score, such that the matrix is `R @ R.T`."""
        root = self.curvature.root(list(map(as_array, features.blocks)))
        if len(self.axes):
            units = self.axes.dot(self.curvature.root([self.basis] * len(features.parts)))
            root -= root.dot(units.T).dot(units)
        return root

    def overlaps(self, features: Features) -> Floats:
        """Return V such that the basis explains `V @ V.T` of the matrix."""
        overlaps = np.empty((len(features.norms), len(self.axes)))
        for i, axis in enumerate(self.axes):
            scores = axis.reshape(len(features.parts), -1).dot(self.basis)
            overlaps[:, i] = features.transposed_times(self.curvature.times(scores))
        return overlaps

    def uncoupled(self) -> "Hessian":
        """Return the Hessian under the curvature's own diagonal."""
        if self.curvature.is_diagonal:
            return self
        return Hessian(self.basis, DiagonalCurvature(self.curvature.diagonal))

    def diagonal(self, features: Features) -> Floats:
        """Return the diagonal of `uncoupled`."""
        squares = features.squares(self.curvature.diagonal)
        overlaps = self.uncoupled().overlaps(features)
        return np.maximum(squares - np.vecdot(overlaps, overlaps), LEAST_DIAGONAL * squares)


class KeptGram(NamedTuple):
    """The matrix of one output on dense columns, which later steps may use for their own."""

    hessian: Hessian
    columns: Ints = np.arange(0)
    matrix: Floats = np.empty((0, 0))

    def on(self, features: GatheredFeatures) -> "KeptGram":
        """Return the matrix on these features, of which only the new rows are computed."""
        hessian, columns = self.hessian, features.columns
        places = np.full(len(features.design.norms), -1)
        places[self.columns] = np.arange(len(self.columns))
        places = places[columns]
        if len(new := np.flatnonzero(places < 0)) > len(columns) // 2:
            return KeptGram(hessian, columns, hessian.matrix(features))
        matrix, (block,) = self.matrix.take(places, axis=0).take(places, axis=1), features.blocks
        for part in np.array_split(new, -(-len(new) * block.shape[1] // DENSE_SLICE) or 1):
            if len(part):
                bends = hessian.curvature.times(block[part])
                slopes = bends @ hessian.basis.T @ hessian.axes.T
                bends -= slopes @ hessian.curvature.times(hessian.axes @ hessian.basis)
                matrix[:, part] = block @ bends.T
                matrix[part] = matrix[:, part].T
        return KeptGram(hessian, columns, matrix)


def _curved_axes(basis: Floats, curvature: Curvature) -> Floats:
    """Return R such that R'R inverts the Hessian in b on all but its flat directions."""
    if not len(basis):
        return np.empty((0, 0))
    sizes = curvature.diagonal.dot(basis.T**2)
    if sizes.size == 1 and curvature.is_diagonal:  # An intercept alone needs no decomposition.
        return sizes**-0.5 if sizes.item() > 0 else sizes[:0]
    # One scale for all outputs keeps the sum of the classes' intercepts where it is.
    scales = np.tile(np.sqrt(sizes.max(axis=0)), len(sizes))
    scales[scales == 0] = 1.0
    values, vectors = np.linalg.eigh(
        curvature.gram([basis] * len(sizes)) / scales / scales[:, None]
    )
    curved = values > _FLAT
    return (vectors[:, curved] / np.sqrt(values[curved])).T / scales
