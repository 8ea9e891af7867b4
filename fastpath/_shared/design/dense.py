"""Dense X."""

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.base import ENTRIES_PER_CALL
from fastpath._shared.design.columns import ColumnStore
from fastpath._shared.jit import row_kernel

_TILE = 256  # Rows and columns that are transposed together, within the cache.
_MANY_VECTORS = 12  # With fewer, a matrix product spends most of its time on rearranging X.


class DenseStore(ColumnStore):
    """At most one copy of X, which is left as it is. Given `weights`, it is centred under them."""

    def __init__(self, X: Floats, weights: Floats | None = None) -> None:
        # The kernels are compiled for arrays that could be written to.
        is_usable = X.flags.f_contiguous and X.flags.behaved and weights is None
        self.features, self.centres = X.T if is_usable else _transposed(X), np.zeros(X.shape[1])
        if weights is not None:
            self.centres = self.moments(weights)[0]
            for part in self._parts():
                self.features[part] -= self.centres[part, None]

    def gather(self, columns: Ints, rows: Ints | None, factors: Floats) -> Floats:
        rows = np.arange(self.features.shape[1]) if rows is None else rows
        block = np.empty((len(columns), len(rows)))
        for part in self._parts(len(columns)):
            _gather(self.features, columns[part], rows, factors[part], block[part])
        return block

    def products(self, values: Floats) -> Floats:
        if not 1 < len(values) < _MANY_VECTORS or len(self.features) < 4:
            return values @ self.features.T
        products = np.empty((len(values), len(self.features)))
        for part in self._parts():
            _multiply(self.features, part.start, part.stop, values, products)
        return products

    def dots(self, outputs: Ints, columns: Ints, values: Floats, squared: bool) -> Floats:
        dots = np.empty(len(columns))
        for part in self._parts(len(columns)):
            _dots(self.features, outputs[part], columns[part], values, squared, dots[part])
        return dots

    def add_multiples(self, outputs: Ints, columns: Ints, coef: Floats, scores: Floats) -> None:
        for part in self._parts(len(columns)):
            _add_multiples(self.features, outputs[part], columns[part], coef[part], scores)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        means, variances = np.empty((2, len(self.features)))
        weights, heaviest = np.array(weights), int(weights.argmax())
        for part in self._parts():
            _moments(self.features[part], weights, heaviest, means[part], variances[part])
        return means, variances

    def _parts(self, count: int | None = None) -> list[slice]:
        """Cut so many features, or all, into runs that one call of a kernel may read."""
        count = len(self.features) if count is None else count
        size = 4 + ENTRIES_PER_CALL // self.features.shape[1]
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _transposed(X: Floats) -> Floats:
    if X.flags.f_contiguous:
        return X.T.copy()
    features, height = np.empty(X.shape[::-1]), max(_TILE, _TILE**2 // X.shape[1])
    for top in range(0, len(X), height):
        for left in range(0, X.shape[1], _TILE):
            rows, columns = slice(top, top + height), slice(left, left + _TILE)
            features[columns, rows] = X[rows, columns].T
    return features


@row_kernel
def _moments(
    features: Floats, weights: Floats, sample: int, means: Floats, variances: Floats
) -> None:
    """The mean is summed about one `sample`'s value, so that a constant's is exact."""
    for j in range(len(features)):
        origin, total = features[j, sample], 0.0
        for i in range(len(weights)):
            total += weights[i] * (features[j, i] - origin)
        mean, total = origin + total, 0.0
        for i in range(len(weights)):
            total += weights[i] * (features[j, i] - mean) ** 2
        means[j], variances[j] = mean, total


@row_kernel
def _gather(features: Floats, columns: Ints, rows: Ints, factors: Floats, block: Floats) -> None:
    for e in range(len(columns)):
        j, factor = np.uint64(columns[e]), factors[e]
        for i in range(len(rows)):
            block[e, i] = factor * features[j, np.uint64(rows[i])]


@row_kernel
def _dots(
    features: Floats, outputs: Ints, columns: Ints, values: Floats, squared: bool, dots: Floats
) -> None:
    for e in range(len(columns)):
        j, k, total = np.uint64(columns[e]), np.uint64(outputs[e]), 0.0
        for i in range(values.shape[1]):
            total += (features[j, i] ** 2 if squared else features[j, i]) * values[k, i]
        dots[e] = total


@row_kernel
def _add_multiples(
    features: Floats, outputs: Ints, columns: Ints, coef: Floats, scores: Floats
) -> None:
    for e in range(len(columns)):
        j, k, multiple = np.uint64(columns[e]), np.uint64(outputs[e]), coef[e]
        if multiple != 0:
            for i in range(scores.shape[1]):
                scores[k, i] += multiple * features[j, i]


@row_kernel
def _multiply(features: Floats, first: int, last: int, values: Floats, products: Floats) -> None:
    """Four features at a time stay in the cache while each row of `values` passes them."""
    for start in range(first, last, 4):
        j = max(min(start, len(features) - 4), 0)  # The last four may overlap those before.
        for k in range(len(values)):
            a = b = c = d = 0.0
            for i in range(values.shape[1]):
                a += features[j, i] * values[k, i]
                b += features[j + 1, i] * values[k, i]
                c += features[j + 2, i] * values[k, i]
                d += features[j + 3, i] * values[k, i]
            products[k, j], products[k, j + 1], products[k, j + 2], products[k, j + 3] = a, b, c, d
