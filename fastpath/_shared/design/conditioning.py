"""Which combinations of columns float64 can fit, and whether the others may count as zero.

A combination is measured against the sizes of its terms: their `spreads`, which are the norms of
the centred columns, and their `stored` norms, which include the centres and so set the rounding.
"""

from collections.abc import Iterable

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints

GRAM_SPREAD, GRAM_STORED = 1e-4, 1e-9  # Above both, a Gram matrix keeps eight digits of it.
LEAST_SPREAD, LEAST_STORED = 1e-12, 4 * EPSILON  # Below either, no coefficient could use it.
SPREAD_ROUNDING, STORED_ROUNDING = 100 * EPSILON, 0.5 * EPSILON  # What rounding leaves of a zero.
CHANCE = 4.0  # Standard deviations: rounding errors are not correlated with residuals by more.
CULPRIT = 0.01  # A column is named if its term is this share of the largest.
ENTRIES_IN_CACHE, LEAST_BLOCK = 16_384, 128  # The rows of a block are enough for either.


def gram_floor(spreads: Floats, stored: Floats) -> Floats:
    """Return the diagonal that a Gram matrix must exceed, for it to stand in for the rows."""
    return (GRAM_SPREAD * spreads) ** 2 + (GRAM_STORED * stored) ** 2


def noise_floor(spreads: Floats, stored: Floats) -> Floats:
    """Return each column's share of the size below which a combination is not fitted."""
    return np.maximum(LEAST_SPREAD * spreads, LEAST_STORED * stored)


def zero_rounding(spreads: Floats, stored: Floats) -> Floats:
    """Return each column's share of what rounding leaves of a combination that should be zero."""
    return SPREAD_ROUNDING * spreads + STORED_ROUNDING * stored


def is_real(values: Floats, weights: Floats, slopes: Floats, rounding: float) -> bool:
    """Whether a combination's `values` are more than its `rounding`, or predict a row of slopes."""
    terms = slopes * values
    is_predictive = terms.sum(axis=-1) ** 2 > CHANCE**2 * np.vecdot(terms, terms)
    return bool(np.sqrt(values**2 @ weights) > rounding or is_predictive.any())


def culprits(terms: Floats) -> Ints:
    """Return the columns whose terms are not small beside the largest."""
    return np.flatnonzero(terms >= CULPRIT * terms.max(initial=0.0))


def triangle_of(blocks: Iterable[Floats], n_columns: int) -> Floats:
    """Return R of the QR decomposition of these rows. Unlike R'R, it keeps all their digits."""
    triangle = np.empty((0, n_columns))
    for block in blocks:
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    return triangle


def accurate_product(
    X: Floats, rows: Ints, origins: Floats, owners: Ints, matrix: Floats, units: Floats
) -> Floats:
    """Return `(X[rows] - origins[owners]) @ matrix`, with six more digits than float64.

    Both factors are split so that the product of their leading parts is exact (Ozaki's scheme),
    which keeps the small difference between two large columns. `units` are the columns' sizes.
    """
    bits, units = (52 - len(matrix).bit_length()) // 2, _power_of_two(units)
    matrix, origins = matrix * units[:, None], origins / units
    leading = _leading_part(matrix.T, bits).T
    trailing, product = matrix - leading, np.empty((len(rows), matrix.shape[1]))
    size = max(LEAST_BLOCK, ENTRIES_IN_CACHE // len(matrix))
    for start in range(0, len(rows), size):
        block = slice(start, min(start + size, len(rows)))
        high, low = _exact_difference(X[rows[block]] / units, origins[owners[block]])
        top = _leading_part(high, bits)
        low += high - top
        product[block] = top @ leading + (top @ trailing + low @ matrix)
    return product


def _exact_difference(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return `a - b` as rounded, and its rounding error (after Knuth)."""
    high = a - b
    excess = high - a
    return high, (a - (high - excess)) - (b + excess)


def _power_of_two(sizes: Floats) -> Floats:
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _leading_part(rows: Floats, bits: int) -> Floats:
    """Round each row to whole multiples of its largest entry over 2^bits."""
    steps = _power_of_two(abs(rows).max(axis=1, keepdims=True)) * 2.0**-bits
    return np.rint(rows / steps) * steps
