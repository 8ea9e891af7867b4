"""Checks of a prox at sizes beyond the oracle, and the pass over the arcs that is its floor.

The solver is trusted for nothing: its paths are only a witness, which is checked and priced here.
"""

from functools import cached_property

import numba
import numpy as np
from scipy import sparse

from fastpath import DAG, PathPenalty
from fastpath._shared.arrays import Bools, Floats, Ints
from validation.bench import flow_peers
from validation.bench.timing import best_time

# Clarabel at a tolerance of 1e-8 can end a few times that far above the optimum.
PEER_SLACK = 1e-6


class PathChecker:
    """Bounds on prox objectives for a graph whose paths cost gamma + |g|."""

    def __init__(self, dag: DAG, gamma: float) -> None:
        self.dag, self.gamma = dag, gamma
        self._rank = np.argsort(dag.topological_order)
        self._ranked_edges = self._rank[dag.edges]
        self._predecessors = self._neighbours(self._ranked_edges[:, ::-1])
        self._arc_keys = dag.edges @ [dag.n_nodes, 1]

    @cached_property
    def _penalty(self) -> PathPenalty:
        return PathPenalty(self.dag, self.gamma)

    def floor_seconds(self, u: Floats) -> float:
        """The time of one compiled longest-path pass, with the nodes already in order."""
        return best_time(lambda: _best_sums(*self._predecessors, u)).seconds

    def cover_cost(self, w: Floats, convex: bool) -> float:
        """An upper bound on psi(w) or phi(w), from the paths that the solver lists.

        What they leave uncovered of a node is priced as a path of its own.
        """
        demand = np.abs(w) if convex else 1.0 * (w != 0)
        if self.gamma == 0 or not demand.any():
            return float(demand.sum())
        paths, weights = zip(*self._penalty.paths(demand), strict=True)
        nodes, lengths = np.concatenate(paths), np.array(list(map(len, paths)))
        arcs = np.delete(nodes[:-1] * self.dag.n_nodes + nodes[1:], lengths.cumsum()[:-1] - 1)
        if min(weights) < 0 or not np.isin(arcs, self._arc_keys).all():
            return np.inf
        uncovered = demand - np.bincount(nodes, np.repeat(weights, lengths), len(demand))
        return float((self.gamma + lengths) @ weights + (self.gamma + 1) * uncovered.clip(0).sum())

    def prox_error(
        self, u: Floats, w: Floats, alpha: float, convex: bool, peer: float | None = None
    ) -> float:
        """Bound how far w's objective is above the optimum, or above a peer's, relative to it."""
        upper = 0.5 * np.sum((u - w) ** 2) + alpha * self.cover_cost(w, convex)
        lower = self._psi_dual(u, w, alpha) if convex else self._phi_optimum(u, alpha)
        if peer is not None and peer > (1 + PEER_SLACK) * upper:
            raise RuntimeError(f"The peer stopped at {peer}, well above the optimum of {upper}.")
        return float(upper / min(lower, peer or lower) - 1)

    def dual_norm_bound(self, k: Floats) -> float:
        """max(1, psi*(k)), by bisection on whether any path's sum of |k| exceeds its cost."""
        magnitudes = np.abs(k)[self.dag.topological_order]
        low, high = 1.0, 1.0 + magnitudes.max()
        while high - low > 1e-13 * high:
            middle = (low + high) / 2
            profitable = _best_sums(*self._predecessors, magnitudes / middle - 1).max() > self.gamma
            low, high = (middle, high) if profitable else (low, middle)
        return high

    def screen(self, gains: Floats) -> tuple[DAG, Bools]:
        """The graph of the nodes and arcs that lie on a path worth its cost, and those nodes.

        No node is worth more than the cost of its own path. This is the screen of fastpath's prox.
        """
        last, (tails, heads) = self.dag.n_nodes - 1, self._ranked_edges.T
        profits = np.minimum(gains - 1, self.gamma)[self.dag.topological_order]
        ending = _best_sums(*self._predecessors, profits)
        backwards = self._neighbours(last - self._ranked_edges)
        starting = _best_sums(*backwards, profits[::-1].copy())[::-1]
        enough = self.gamma * (1 - 1e-12)  # Rounding must not drop a tie.
        useful = (ending + starting - profits >= enough)[self._rank]
        useful[0] |= not useful.any()  # A graph cannot be empty.
        arcs = (ending[tails] + starting[heads] >= enough) & useful[self.dag.edges].all(axis=1)
        edges = (np.cumsum(useful) - 1)[self.dag.edges[arcs]]
        return DAG.from_edges(edges, int(useful.sum())), useful

    def _psi_dual(self, u: Floats, w: Floats, alpha: float) -> float:
        k = (u - w) / self.dual_norm_bound((u - w) / alpha)
        return float(k @ u - 0.5 * k @ k)

    def _phi_optimum(self, u: Floats, alpha: float) -> float:
        """LEMON's optimum on the screened graph; no other node is kept."""
        part, useful = self.screen(u**2 / (2 * alpha))
        inside = flow_peers.phi_prox(part, self.gamma, u[useful], alpha, flow_peers.lemon).answer
        return inside + 0.5 * float(np.sum(u[~useful] ** 2))

    def _neighbours(self, edges: Ints) -> tuple[Ints, Ints]:
        matrix = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (self.dag.n_nodes,) * 2)
        # Unsigned indices spare the kernel a test for negative ones.
        return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)


@numba.njit
def _best_sums(first_arc: Ints, tails: Ints, gains: Floats) -> Floats:
    """The largest sum of gains over the paths that end at each node. Tails precede their heads."""
    best = np.empty(len(gains))
    for node in range(len(gains)):
        before = 0.0
        for arc in range(first_arc[node], first_arc[node + 1]):
            before = max(before, best[tails[arc]])
        best[node] = before + gains[node]
    return best
