"""The loss's Hessian in the penalised coefficients w, with the unpenalised ones, b, minimised out.

That is the Schur complement `X'CX - X'CB (B'CB)^+ B'CX`, where C is the loss's curvature and B the
basis of the intercept and the covariates.
"""

from itertools import zip_longest
from operator import matmul

import numpy as np

from fastpath._pathcoding.solvers.features import Features
from fastpath._shared.arrays import Floats, Matrix
from fastpath._shared.checks import check_memory
from fastpath._shared.design.columns import as_array
from fastpath._shared.losses.curvature import DENSE_SLICE, Curvature, DiagonalCurvature

# A direction of b is flat if this share of its scores' own curvatures is all that is left of them.
# Adding one number to every class's intercept is such a direction.
_FLAT = 1e-13
LEAST_DIAGONAL = 1e-12  # Of a feature's curvature: the rounding left when the basis explains it.
MAX_DENSE_ENTRIES = 20_000_000  # A Hessian with more, and its factor, would take gigabytes.
BYTES_PER_ENTRY = 48.0  # The matrix, what it is made from, and the solvers' arrays of its size.
MIN_KEPT_WORK = 20_000_000  # A Gram matrix of fewer multiplications costs less than another step.
_TALL = 4  # Samples for each node, with which a Hessian changes slowly.


def may_form(n_entries: int, limit: float | None = None) -> bool:
    """Whether a dense matrix is within the memory limit. If it is not, a fit does without."""
    try:
        check_memory(BYTES_PER_ENTRY * n_entries, "A matrix", "")
    except MemoryError:
        return False
    return n_entries < (limit or MAX_DENSE_ENTRIES)


class Hessian:
    """The matrix on some features, a root of it, or its diagonal."""

    def __init__(self, basis: Floats, curvature: Curvature) -> None:
        self.basis, self.curvature = basis, curvature
        # Each row is a change of b. They are orthonormal under the curvature.
        self.axes = _curved_axes(basis, curvature)
        self._columns, self._matrix = np.arange(0), np.empty((0, 0))  # The last that was kept.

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

    def is_worth_keeping(self, features: Features) -> bool:
        """Whether the matrix is dear to form, and much smaller than the columns behind it."""
        size, n_samples = len(features.columns), len(features.design.weights)
        if features.is_sparse or features.n_outputs > 1 or n_samples < _TALL * size:
            return False
        return size**2 * n_samples >= MIN_KEPT_WORK and may_form(size**2)

    def matrix(self, features: Features) -> Floats:
        """Return the matrix. Of one that is worth keeping, only the new rows are computed."""
        design, columns = features.design, features.columns
        places = np.full(len(design.norms), -1)
        places[self._columns] = np.arange(len(self._columns))
        if 2 * len(new := np.flatnonzero(places[columns] < 0)) >= len(columns):
            matrix, overlaps = self.curvature.gram(features.blocks), self.overlaps(features.blocks)
            matrix -= overlaps.dot(overlaps.T)
        else:
            matrix = self._matrix.take(places[columns], axis=0).take(places[columns], axis=1)
            if len(new):
                bends = self.curvature.times(as_array(design.take(columns[new])))
                bends -= (
                    bends
                    @ self.basis.T
                    @ self.axes.T
                    @ self.curvature.times(self.axes @ self.basis)
                )
                height = max(DENSE_SLICE // bends.shape[1], 1)
                for top in range(0, len(columns), height):
                    block = design.take(columns[top : top + height])
                    matrix[top : top + height, new] = block @ bends.T
                matrix[new] = matrix[:, new].T
        if self.is_worth_keeping(features):
            self._columns, self._matrix = columns, matrix
        return matrix

    def root(self, features: Features) -> Floats:
        """Return R, with a column for each score, such that the matrix is `R @ R.T`."""
        root = self.curvature.root(list(map(as_array, features.blocks)))
        if len(self.axes):
            units = self.axes.dot(self.curvature.root([self.basis] * features.n_outputs))
            root -= root.dot(units.T).dot(units)
        return root

    def overlaps(self, blocks: list[Matrix]) -> Floats:
        """Return V such that the basis explains `V @ V.T` of the matrix on these features."""
        overlaps = np.empty((sum(block.shape[0] for block in blocks), len(self.axes)))
        for i, axis in enumerate(self.axes):
            bends = self.curvature.times(axis.reshape(len(blocks), -1).dot(self.basis))
            overlaps[:, i] = np.concatenate(list(map(matmul, blocks, bends)))
        return overlaps

    def diagonal(self, features: Features) -> Floats:
        """Return the diagonal under the curvature's own diagonal, which uncouples the outputs."""
        curvatures = self.curvature.diagonal
        squares = left = features.squares(curvatures)
        axes = [_curved_axes(self.basis, DiagonalCurvature(own[None])) for own in curvatures]
        for rows in zip_longest(*axes, fillvalue=np.zeros(len(self.basis))):
            left = left - features.transposed_times(curvatures * np.dot(rows, self.basis)) ** 2
        return np.maximum(left, LEAST_DIAGONAL * squares)


def _curved_axes(basis: Floats, curvature: Curvature) -> Floats:
    """Return R such that R'R inverts the Hessian in b on all but its flat directions."""
    if not len(basis):
        return np.empty((0, 0))
    sizes = curvature.diagonal.dot(basis.T**2)
    if sizes.size == 1:  # An intercept alone needs no decomposition.
        size = np.vdot(basis, curvature.times(basis))
        return np.full((int(size > _FLAT * sizes.item()), 1), size) ** -0.5
    # One scale for all outputs keeps the sum of the classes' intercepts where it is.
    scales = np.tile(np.sqrt(sizes.max(axis=0)), len(sizes))
    scales[scales == 0] = 1.0
    values, vectors = np.linalg.eigh(
        curvature.gram([basis] * len(sizes)) / scales / scales[:, None]
    )
    curved = values > _FLAT
    return (vectors[:, curved] / np.sqrt(values[curved])).T / scales
