"""A first estimate that needs no directions: a lasso that is cheaper beside large coefficients.

A fit on wrong directions prefers the paths that they happen to allow, and linking its coefficients
only confirms them. The pilot sees the network undirected, so it starts without that bias.
"""

import numpy as np
from scipy import sparse

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.smooth import Smooth
from fastpath._shared.arrays import Floats

# Chosen on walks planted in a gene network, on other draws than those of docs/networks.md.
DEPTH = 0.01  # Alpha, as a share of alpha_max. At 0.05 a quarter of the true nodes never entered.
# The credit that every node has, by round. It falls slowly, or early mistakes reinforce themselves.
BASE_CREDITS = np.geomspace(0.8, 0.1, 10)
OWN_CREDIT, BESIDE_CREDIT, BETWEEN_CREDIT = 0.2, 0.4, 0.8  # See `_credit`.
DEGREE_POWER = -0.25  # A link says less if either end is a hub. Both 0 and -0.5 did worse.
ROUGH = Accuracy(1e-3, 100, is_rough=True)  # At 1e-2, errors in the sizes spoiled some directions.


def pilot_sizes(
    smooths: list[Smooth], starts: list[Iterate], positive: bool, links: sparse.csr_array
) -> Floats:
    """Return the size of each node in a lasso that is reweighted along the symmetric `links`.

    `starts` are the plain lasso's fits at its `alpha_max`.
    """
    n_outputs = smooths[0].features.n_outputs
    discount = sparse.diags_array(np.maximum(links.sum(axis=1), 1.0) ** DEGREE_POWER)
    links = discount @ links @ discount
    lasso = GraphPenalty.without_arcs(np.ones(n_outputs * links.shape[0]), positive)
    alpha = DEPTH * max(start.alpha for start in starts)
    for base_credit in *BASE_CREDITS, None:
        pairs = zip(smooths, starts, strict=True)
        solve_in_step(
            fits := [PsiFit(smooth, start, lasso, alpha, ROUGH) for smooth, start in pairs]
        )
        sizes = np.abs([fit.now.point.w for fit in fits]).reshape(-1, links.shape[0]).sum(axis=0)
        if base_credit is None or not sizes.any():
            break
        costs = 1 / (base_credit + _credit(sizes, links))
        costs *= sizes.sum() / (costs @ sizes)  # The penalty of the last solution stays as it was.
        lasso = GraphPenalty.without_arcs(np.tile(costs, n_outputs), positive)
        starts = [Iterate.at(fit.smooth, fit.now.point, lasso) for fit in fits]
    return sizes


def _credit(sizes: Floats, links: sparse.csr_array) -> Floats:
    """Rate each node by its own size, by having a large neighbour, and by having two."""
    typical = sizes @ (sizes / sizes.sum())  # Weighted, so that many tiny sizes do not count.
    own = np.minimum(sizes / typical, 1.0)
    beside = links @ own
    between = np.sqrt(np.maximum(beside**2 - links**2 @ own**2, 0.0))  # Over pairs of neighbours.
    return (
        OWN_CREDIT * own
        + BESIDE_CREDIT * np.minimum(beside, 1.0)
        + BETWEEN_CREDIT * np.minimum(between, 1.0)
    )
