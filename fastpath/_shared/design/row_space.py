"""An orthonormal basis for the span of a matrix's rows, in which no columns are nearly collinear.

This is Stewart's QLP decomposition: a pivoted QR, and then an orthonormal basis for the rows of R.
Unlike an SVD, it keeps the digits of small columns beside huge ones. It works a panel at a time,
so that Ctrl-C can come between.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from fastpath._shared.arrays import Floats, Ints

PANEL = 128
VECTORS_AT_ONCE = 512  # Bounds the temporary arrays of whoever checks the null vectors.
PIVOT_RANGE = 0.1  # A panel ends where its pivots fall below this share of its first.


class RowSpace(NamedTuple):
    """`triangle[:, pivots]` is upper triangular, and `vectors` are the basis, as rows."""

    vectors: Floats
    triangle: Floats
    pivots: Ints

    def null_vectors(self) -> Iterator[Floats]:
        """Yield, as columns of blocks, each non-pivot less its expression in the pivots."""
        d, square = self.triangle.shape[1], self.triangle[:, self.pivots]
        others = np.setdiff1d(np.arange(d), self.pivots)
        for start in range(0, len(others), VECTORS_AT_ONCE):
            columns = others[start : start + VECTORS_AT_ONCE]
            vectors = 1.0 * (np.arange(d)[:, None] == columns)
            vectors[self.pivots] = -solve_triangular(square, self.triangle[:, columns])
            yield vectors


def row_space(matrix: Floats, noise: Floats) -> RowSpace:
    """Decompose `matrix`, which is overwritten. What is left of a column within `noise` is zero."""
    vectors, triangle = np.empty((2, min(matrix.shape), matrix.shape[1]))
    pivots, rank = np.empty(len(vectors), dtype=np.int64), 0
    while rank < len(vectors):
        norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        is_live = norms > noise
        if not is_live.any():
            break
        largest = np.argsort(-norms * is_live)[: min(PANEL, is_live.sum())]
        left, corner, order = qr(matrix[:, largest], mode="economic", pivoting=True)
        sizes = abs(corner.diagonal()[: len(vectors) - rank])
        chosen = largest[order[: len(sizes)]]
        is_weak = (sizes < PIVOT_RANGE * sizes[0]) | (sizes <= noise[chosen])
        count = max(int(np.append(is_weak, True).argmax()), 1)
        left, chosen, own = left[:, :count], chosen[:count], slice(rank, rank + count)

        panel = left.T @ matrix
        matrix -= left @ panel
        panel *= is_live
        triangle[own], pivots[own] = panel, chosen
        vectors[own] = _orthonormal(panel, vectors[:rank])
        rank += count
        # A column inherits the noise of the pivots that were taken from it.
        multipliers = solve_triangular(corner[:count, :count], panel)
        noise = noise + (abs(multipliers) * noise[chosen, None]).max(axis=0)
        matrix[:, chosen] = 0.0
    return RowSpace(vectors[:rank], triangle[:rank], pivots[:rank])


def _orthonormal(panel: Floats, earlier: Floats) -> Floats:
    """Gram and Schmidt's method, twice. It only mixes rows, so no column disturbs another."""
    for _ in range(2):
        panel = panel - (panel @ earlier.T) @ earlier
        upper = qr(panel.T, mode="r")[0][: len(panel)]
        panel = solve_triangular(upper, panel, trans="T")
    return panel
