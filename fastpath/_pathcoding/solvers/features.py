"""The linear map from w to the scores, for the whole graph or for some of its nodes."""

from functools import cached_property

import numpy as np
from scipy import sparse

from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.design.columns import ColumnDesign, as_array

MAX_DENSIFIED = 1 << 15  # Up to so many entries, a sparse product is all overhead.


class Features:
    """Node j adds column `columns[j]` of the design to output `outputs[j]`, which are sorted.

    Products read X in place. Only a Hessian needs the copy that `blocks` makes.
    """

    def __init__(self, design: ColumnDesign, outputs: Ints, columns: Ints, n_outputs: int) -> None:
        self.design, self.outputs, self.columns = design, outputs, columns
        self.n_outputs, self._factors = n_outputs, design.factors[columns]
        self.norms: Floats = design.norms[columns]
        self._places = outputs * len(design.norms) + columns
        # That of the Hessian, or of its root if that is narrower.
        self.width = min(len(columns), len(design.weights)) if n_outputs == 1 else len(columns)
        n_entries = len(columns) * len(design.weights)
        self.is_sparse = n_entries > MAX_DENSIFIED and sparse.issparse(design.store.features)

    def on(self, nodes: Ints) -> "Features":
        """Return the features of these sorted nodes."""
        return Features(self.design, self.outputs[nodes], self.columns[nodes], self.n_outputs)

    def times(self, w: Floats) -> Floats:
        """Return the scores."""
        store = self.design.store
        scores = np.zeros((self.n_outputs, store.features.shape[1]))
        store.add_multiples(self.outputs, self.columns, w * self._factors, scores)
        return self.design.on_own_rows(scores)

    def transposed_times(self, values: Floats) -> Floats:
        """Turn a gradient in the scores into one in w."""
        design = self.design
        if len(self.columns) == self.n_outputs * len(design.norms):  # One pass serves all outputs.
            return self.of_coef(design.transposed_times(values))
        values = design.on_all_rows(values)
        return design.store.dots(self.outputs, self.columns, values, False) * self._factors

    def squares(self, weights: Floats) -> Floats:
        """Return each feature's sum of squares under the weights of its output."""
        weights = self.design.on_all_rows(weights)
        return self.design.store.dots(self.outputs, self.columns, weights, True) * self._factors**2

    def of_coef(self, coef: Floats) -> Floats:
        """Pick the nodes from a row for each output and a column for each of X's."""
        return coef.reshape(*coef.shape[:-2], -1).take(self._places, axis=-1)

    @cached_property
    def blocks(self) -> list[Matrix]:
        """A copy of each output's features."""
        blocks, design = [], self.design
        for output in range(self.n_outputs):
            own = self.outputs == output
            block = design.store.gather(self.columns[own], design.rows, self._factors[own])
            blocks.append(block if self.is_sparse else as_array(block))
        return blocks
