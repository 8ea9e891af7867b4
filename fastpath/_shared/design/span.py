"""An orthonormal basis for columns that no penalty holds back, and what it had to leave out."""

from dataclasses import dataclass, replace

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints
from fastpath._shared.design.conditioning import are_real, culprits, noise_floor, zero_rounding

_ARITHMETIC = 4 * EPSILON  # Share of its terms that computing a combination leaves of a zero.
_SVD_WORK = 5e8  # Multiplications in one decomposition, which Ctrl-C cannot interrupt.


@dataclass(frozen=True)
class Span:
    """`basis = mixing @ rows`, orthonormal under the weights, for all the rows given so far.

    Combinations of the rows that are too small to fit, but are not zero, are kept as `doubts`.
    """

    weights: Floats
    basis: Floats
    mixing: Floats
    sizes: Floats  # The root mean square of each row,
    raw_sizes: Floats  # and the same before it was centred.
    doubts: tuple[tuple[Floats, Floats], ...] = ()  # A combination's coefficients and values.

    @classmethod
    def of_basis(cls, basis: Floats, weights: Floats) -> "Span":
        """Start from rows that are already orthonormal. There may be none."""
        return cls(weights, basis, np.eye(len(basis)), np.ones(len(basis)), np.ones(len(basis)))

    def extended(self, rows: Floats, sizes: Floats, raw_sizes: Floats) -> "Span":
        """Return the span of these rows too, by Gram and Schmidt's method on blocks."""
        span, count = self, int(np.clip(np.sqrt(_SVD_WORK / len(self.weights)), 16, 256))
        for start in range(0, len(rows), count):
            part = slice(start, start + count)
            span = span._with_block(rows[part], sizes[part], raw_sizes[part])
        return span

    def coordinates(self, z: Floats) -> Floats:
        """Return the b for which `b @ basis` is nearest to z."""
        return (z * self.weights) @ self.basis.T

    def unresolved(self, residual: Floats) -> Ints:
        """Return the rows with a combination that could improve the fit, but is not in the basis.

        A combination that is no larger than the rounding of the data counts as zero, unless the
        weighted `residual` is correlated with it beyond chance.
        """
        blamed = np.zeros(len(self.sizes), dtype=bool)
        roundings = zero_rounding(self.sizes, self.raw_sizes)
        for combination, values in self.doubts:
            terms, shares, known = residual * values, np.abs(combination), slice(len(combination))
            sizes = np.sqrt(values**2 @ self.weights), shares @ roundings[known]
            if are_real(*sizes, terms.sum(axis=-1), np.vecdot(terms, terms)).any():
                blamed[culprits(shares * self.sizes[known])] = True
        return np.flatnonzero(blamed)

    def _with_block(self, rows: Floats, sizes: Floats, raw_sizes: Floats) -> "Span":
        span = replace(
            self,
            mixing=np.pad(self.mixing, [(0, 0), (0, len(rows))]),
            sizes=np.append(self.sizes, sizes),
            raw_sizes=np.append(self.raw_sizes, raw_sizes),
        )
        live = sizes > 0
        if len(self.basis) >= len(self.weights) or not live.any():
            return span
        units = np.pad(np.eye(len(rows))[live], [(0, 0), (len(self.sizes), 0)])
        mixing, rows = span._remainder(units / sizes[live, None], rows[live] / sizes[live, None])
        triangle = np.linalg.qr((rows * np.sqrt(self.weights)).T, mode="r")
        rotation = np.linalg.svd(triangle, full_matrices=False)[2]
        mixing, rows = span._remainder(rotation @ mixing, rotation @ rows)

        norms, terms = np.sqrt(rows**2 @ self.weights), np.abs(mixing)
        kept = norms > terms @ noise_floor(span.sizes, span.raw_sizes)
        span = replace(
            span,
            basis=np.vstack([span.basis, rows[kept] / norms[kept, None]]),
            mixing=np.vstack([span.mixing, mixing[kept] / norms[kept, None]]),
        )
        # The decomposition's own error lies in the span, so this leaves only what is in the data.
        mixing, rows = span._remainder(mixing[~kept], rows[~kept])
        real = np.sqrt(rows**2 @ self.weights) > _ARITHMETIC * np.abs(mixing) @ span.sizes
        return replace(span, doubts=(*span.doubts, *zip(mixing[real], rows[real], strict=True)))

    def _remainder(self, mixing: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Take the span out of `rows`, and the same out of their coefficients."""
        overlaps = self.coordinates(rows)
        return mixing - overlaps @ self.mixing, rows - overlaps @ self.basis
