"""A safe screen, which can spare a certificate its pass over a large X.

Along a path of alphas, a dual point is nearly a mixture of the last few whose products with X are
known. By Cauchy and Schwarz, the rest of it changes a product by at most its size times the
column's. Only the nodes of paths that could gain within that error need their columns read.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.smooth import ROUNDING, Smooth
from fastpath._shared.arrays import Floats

MEMORY = 4  # Dual points that are kept with their products.
MIN_ENTRIES, MIN_LENGTH = 3_000_000, 50  # Of X and of a column: fewer are read as soon as bounded.
_MOST_READ = 0.25  # Of the nodes. Then a whole pass is worth its price, as it narrows the error.
_DEPENDENT = 1e-10  # Of the dual points' Gram matrix. Any mixture of them gives a valid bound.


class Screen(NamedTuple):
    """Dual points, and their products with the features."""

    duals: tuple[Floats, ...] = ()
    products: tuple[Floats, ...] = ()

    def knowing(self, smooth: Smooth, dual: Floats, products: Floats) -> "Screen":
        """Return the screen that has these too, if X is large enough for one."""
        stored = smooth.features.design.store.features
        if stored.size < max(MIN_ENTRIES, MIN_LENGTH * stored.shape[0]):
            return self
        return Screen((*self.duals, dual)[-MEMORY:], (*self.products, products)[-MEMORY:])

    def products_of(
        self, dual: Floats, smooth: Smooth, penalty: GraphPenalty, alpha: float, w: Floats
    ) -> Floats | None:
        """Return products that are exact wherever that matters at `alpha` or above, if it can."""
        if not self.duals or not alpha:
            return None
        duals, weights = np.array(self.duals), smooth.loss.weights
        known, scaled = duals.reshape(len(duals), -1), (duals / weights).reshape(len(duals), -1)
        gram = scaled @ known.T
        shares = np.linalg.lstsq(gram, scaled @ dual.ravel(), rcond=_DEPENDENT)[0]
        # Once for the known products, once for their mixture, and once for the rest.
        rounding = 3 * ROUNDING * (np.abs(shares) @ np.sqrt(gram.diagonal()))
        size = smooth.size(dual - (shares @ known).reshape(dual.shape)) + rounding
        products = shares @ np.array(self.products)
        gains = penalty.gains(products) + size * smooth.features.norms
        nodes = np.flatnonzero((penalty.profits(gains, alpha) >= 0) | (w != 0))
        if len(nodes) > _MOST_READ * len(w):
            return None
        products[nodes] = smooth.features.on(nodes).transposed_times(dual)
        return products
