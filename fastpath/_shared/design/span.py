"""An orthonormal basis for columns that no penalty holds back, and what it had to leave out."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from fastpath._shared.arrays import EPSILON, Floats, Ints
from fastpath._shared.design.conditioning import culprits, is_real, noise_floor, zero_rounding
from fastpath._shared.design.row_space import row_space

_ARITHMETIC = 4 * EPSILON  # Share of its terms that computing a combination leaves of a zero.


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
        """Return the span of these rows too. What they add is decomposed in units of `sizes`."""
        units, n_known = np.where(sizes > 0, sizes, np.inf)[:, None], len(self.sizes)
        sizes, raw_sizes = np.append(self.sizes, sizes), np.append(self.raw_sizes, raw_sizes)
        # Each row is followed by its coefficients, so that every step treats them alike.
        n, weights = len(self.weights), np.append(self.weights, np.zeros(len(sizes)))
        basis = np.hstack([self.basis, self.mixing, np.zeros((len(self.basis), len(rows)))])
        rows = np.hstack([rows, np.eye(len(rows), len(sizes), n_known)]) / units

        def outside(rows: Floats, basis: Floats) -> Floats:
            return rows - (rows * weights) @ basis.T @ basis

        rows = outside(outside(rows, basis), basis)
        noise = abs(rows[:, n:]) @ noise_floor(sizes, raw_sizes)
        space = row_space((rows[:, :n] * np.sqrt(self.weights)).T, noise)
        new = space.vectors @ rows
        for _ in range(2):  # Gram and Schmidt's method.
            new = outside(new, basis)
            new = solve_triangular(np.linalg.cholesky((new * weights) @ new.T), new, lower=True)
        basis, doubts = np.vstack([basis, new]), list(self.doubts)
        for vectors in space.null_vectors() if len(basis) < n else ():
            # The decomposition's own error lies in the span, so this leaves what is in the data.
            values, terms = np.hsplit(outside(vectors.T @ rows, basis), [n])
            real = np.sqrt(values**2 @ self.weights) > _ARITHMETIC * abs(terms) @ sizes
            doubts += zip(terms[real], values[real], strict=True)
        basis, mixing = map(np.ascontiguousarray, np.hsplit(basis, [n]))
        return Span(self.weights, basis, mixing, sizes, raw_sizes, tuple(doubts))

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
            shares, known = np.abs(combination), slice(len(combination))
            if is_real(values, self.weights, residual, float(shares @ roundings[known])):
                blamed[culprits(shares * self.sizes[known])] = True
        return np.flatnonzero(blamed)
