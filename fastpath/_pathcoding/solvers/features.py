"""The linear map from w to the scores: for the whole graph, or copied out for some of its nodes.

w is flat: every node of the first output, then of the second, and so on.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.design.columns import ColumnDesign, as_array

MAX_DENSIFIED = 1 << 15  # Up to so many entries, a sparse product is all overhead.
_REPEATS = 2  # Nodes for each column of X, from which to read it in place.


class Features:
    """Node j has column `columns[j]` of the design. Products read X in place."""

    def __init__(self, design: ColumnDesign, columns: Ints, bounds: list[int]) -> None:
        """Output k has the nodes `bounds[k]:bounds[k + 1]`."""
        self.design, self.columns, self.bounds = design, columns, bounds
        self.parts = [slice(*ends) for ends in pairwise(bounds)]
        self.norms: Floats = design.norms[columns]

    def on(self, nodes: Ints) -> "GatheredFeatures":
        """Return a copy of the features of these sorted nodes."""
        bounds = nodes.searchsorted(self.bounds).tolist()
        return GatheredFeatures(self.design, self.columns[nodes], bounds)

    def times(self, w: Floats) -> Floats:
        """Return the scores."""
        return self.design.times(self.as_coef(w))

    def transposed_times(self, values: Floats) -> Floats:
        """Turn a gradient in the scores into one in w."""
        return self.of_coef(self.design.transposed_times(values))

    def squares(self, weights: Floats) -> Floats:
        """Return each feature's sum of squares under the weights of its output."""
        return self.of_coef(np.array([self.design.squares(own) for own in weights]))

    def as_coef(self, w: Floats) -> Floats:
        """Lay w out with a row for each output and a column for each of X's."""
        coef = np.zeros((len(self.parts), len(self.design.norms)))
        for row, part in zip(coef, self.parts, strict=True):
            row[self.columns[part]] = w[part]
        return coef

    def of_coef(self, coef: Floats) -> Floats:
        """Undo `as_coef`."""
        rows = zip(coef, self.parts, strict=True)
        return np.concatenate([row[self.columns[part]] for row, part in rows])


class GatheredFeatures(Features):
    """Features with a matrix of their own for each output."""

    def __init__(self, design: ColumnDesign, columns: Ints, bounds: list[int]) -> None:
        super().__init__(design, columns, bounds)
        stored, n_entries = design.store.features, len(columns) * len(design.weights)
        self.is_sparse = sparse.issparse(stored) and n_entries > MAX_DENSIFIED
        # Where many outputs use the same columns, one product of matrices reads each only once.
        self._in_place = not sparse.issparse(stored) and len(columns) > _REPEATS * len(stored)
        self.n_stored = sum(block.nnz for block in self.blocks) if self.is_sparse else n_entries

    @cached_property
    def blocks(self) -> list[Matrix]:
        """Each output's features."""
        blocks = [self.design.take(self.columns[part]) for part in self.parts]
        return blocks if self.is_sparse else list(map(as_array, blocks))

    @cached_property
    def _transposes(self) -> list[Matrix]:
        return [block.T for block in self.blocks]

    def times(self, w: Floats) -> Floats:
        if self._in_place:
            return super().times(w)
        return np.array([t @ w[part] for t, part in zip(self._transposes, self.parts, strict=True)])

    def transposed_times(self, values: Floats) -> Floats:
        if self._in_place:
            return super().transposed_times(values)
        return np.concatenate([b @ own for b, own in zip(self.blocks, values, strict=True)])

    def squares(self, weights: Floats) -> Floats:
        if self._in_place:
            return super().squares(weights)
        pairs = zip(self.blocks, weights, strict=True)
        if self.is_sparse:
            return np.concatenate([block.power(2) @ own for block, own in pairs])
        return np.concatenate([np.einsum("ji,ji,i->j", block, block, own) for block, own in pairs])
