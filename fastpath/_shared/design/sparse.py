"""Sparse X."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.checks import check_memory
from fastpath._shared.design.columns import ColumnStore
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.jit import row_kernel

# A column is filled in and centred if its squared mean is above this share of its mean square.
# By Cauchy and Schwarz, the samples that it stores already have that share of the weight.
_OFF_CENTRE = 0.75

# The bounds, samples and values of a CSR matrix. Unsigned indices need no test of their sign.
Compressed = tuple[NDArray[np.uint64], NDArray[np.uint32], Floats]


class SparseStore(ColumnStore):
    """A sparse copy of X. Given `weights`, only the columns that are far from zero are centred."""

    def __init__(self, X: Matrix, weights: Floats | None = None) -> None:
        self.features, self.centres = sparse.csr_array(X.T, copy=True), np.zeros(X.shape[1])
        self.features.sum_duplicates()
        if weights is None:
            return
        far = (self.features @ weights) ** 2 > _OFF_CENTRE * (self.features.power(2) @ weights)
        if far.any():
            check_memory(36.0 * far.sum() * len(weights), "Centring X", "Pass fewer columns")
            filled = DenseStore(self.features[far].toarray().T, weights)
            parts = [self.features[~far], sparse.csr_array(filled.features)]
            order = np.argsort(np.argsort(far, kind="stable"))
            self.features = sparse.vstack(parts, format="csr")[order]
            self.centres[far] = filled.centres

    def gather(self, columns: Ints, rows: Ints | None, factors: Floats) -> Matrix:
        block = self.features[columns] if rows is None else self.features[columns][:, rows]
        block.data *= np.repeat(factors, np.diff(block.indptr))
        return block

    def products(self, values: Floats) -> Floats:
        return (self.features @ values.T).T

    def dots(self, outputs: Ints, columns: Ints, values: Floats, squared: bool) -> Floats:
        _dots(self.compressed, outputs, columns, values, squared, dots := np.empty(len(columns)))
        return dots

    def add_multiples(self, outputs: Ints, columns: Ints, coef: Floats, scores: Floats) -> None:
        _add_multiples(self.compressed, outputs, columns, coef, scores)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        features, size = self.features, self.features.shape[0]
        owners, stored = np.repeat(np.arange(size), np.diff(features.indptr)), features.data
        shares = weights[features.indices]
        is_full = np.bincount(owners, shares > 0, size) == np.count_nonzero(weights)
        of_zeros = np.maximum(1 - np.bincount(owners, shares, size), 0.0) * ~is_full
        # A full feature is summed about one sample's value, so that a constant's mean is exact.
        origins = is_full * (features @ (np.arange(len(weights)) == weights.argmax()))
        means = origins + np.bincount(owners, shares * (stored - origins[owners]), size)
        squares = np.bincount(owners, shares * (stored - means[owners]) ** 2, size)
        return means, squares + of_zeros * means**2

    @cached_property
    def compressed(self) -> Compressed:
        """The features, in the one form that kernels are compiled for."""
        samples = self.features.indices.astype(np.int32, copy=False).view(np.uint32)
        return self.features.indptr.astype(np.uint64), samples, self.features.data


@row_kernel
def _dots(
    features: Compressed, outputs: Ints, columns: Ints, values: Floats, squared: bool, dots: Floats
) -> None:
    bounds, samples, stored = features
    for e in range(len(columns)):
        own, total = values[outputs[e]], 0.0
        for i in range(bounds[columns[e]], bounds[columns[e] + 1]):
            total += (stored[i] ** 2 if squared else stored[i]) * own[samples[i]]
        dots[e] = total


@row_kernel
def _add_multiples(
    features: Compressed, outputs: Ints, columns: Ints, coef: Floats, scores: Floats
) -> None:
    bounds, samples, stored = features
    for e in range(len(columns)):
        own, multiple = scores[outputs[e]], coef[e]
        if multiple != 0:
            for i in range(bounds[columns[e]], bounds[columns[e] + 1]):
                own[samples[i]] += multiple * stored[i]
