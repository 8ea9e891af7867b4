"""Bounds on the gradient, which can spare a certificate its pass over a large X.

Along a path of alphas, a dual point is nearly a mixture of the last few whose products with X are
known. By Cauchy and Schwarz, the rest of it changes a product by at most its size times the
column's.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.smooth import ROUNDING, Smooth
from fastpath._shared.arrays import Floats

MEMORY = 4  # Dual points that are kept with their products.
MIN_ENTRIES, MIN_LENGTH = 3_000_000, 50  # Of X and of a column: fewer are read as soon as bounded.
_DEPENDENT = 1e-10  # Of the dual points' Gram matrix. Any mixture of them gives a valid bound.


class Screen(NamedTuple):
    """Dual points, and their products with the features."""

    duals: tuple[Floats, ...] = ()
    products: tuple[Floats, ...] = ()

    def knowing(self, smooth: Smooth[Features], dual: Floats, products: Floats) -> "Screen":
        """Return the screen that has these too, if X is large enough for one."""
        stored = smooth.features.design.store.features
        if stored.size < max(MIN_ENTRIES, MIN_LENGTH * stored.shape[0]):
            return self
        return Screen((*self.duals, dual)[-MEMORY:], (*self.products, products)[-MEMORY:])

    def estimate(self, smooth: Smooth[Features], dual: Floats) -> tuple[Floats, Floats]:
        """Return the products of the nearest mixture of known dual points, and their error."""
        duals, weights = np.array(self.duals), smooth.loss.weights
        known, scaled = duals.reshape(len(duals), -1), (duals / weights).reshape(len(duals), -1)
        gram = scaled @ known.T
        shares = np.linalg.lstsq(gram, scaled @ dual.ravel(), rcond=_DEPENDENT)[0]
        # Once for the known products, once for their mixture, and once for the rest.
        rounding = 3 * ROUNDING * (np.abs(shares) @ np.sqrt(gram.diagonal()))
        size = smooth.size(dual - (shares @ known).reshape(dual.shape)) + rounding
        return shares @ np.array(self.products), size * smooth.features.norms
