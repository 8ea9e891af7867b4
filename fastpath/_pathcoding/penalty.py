"""The path coding penalties phi and psi."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.dag.costs import check_costs, network_of
from fastpath._pathcoding.dag.signals import read_signals
from fastpath._pathcoding.flow.decomposition import path_flows
from fastpath._pathcoding.flow.linear import LinearFlow, cheapest_cover, flow_cost
from fastpath._pathcoding.flow.longest_paths import dual_norm
from fastpath._pathcoding.flow.prox import phi_prox, psi_prox
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_flag, check_memory, check_number
from fastpath._shared.parallel import parallel_map
from fastpath._shared.problem import Penalty
from fastpath._shared.solution import Solution, Stop

# Entries of a batch that a worker takes at a time: several milliseconds of work.
PSI_BLOCK_SIZE, PHI_BLOCK_SIZE = 2**16, 2**19
BYTES_PER_NODE, BYTES_PER_ARC = 960, 112  # Of the largest workspace, with the network itself.


class WeightedPath(NamedTuple):
    """A path of the DAG, as node ids from first to last, and the flow along it.

    Examples
    --------
    >>> from fastpath import DAG, PathPenalty
    >>> PathPenalty(DAG.grid(1, 3)).paths([0, 2, -2])
    [WeightedPath(nodes=(1, 2), weight=2.0)]
    """

    nodes: tuple[int, ...]
    weight: float


class PathPenalty(Penalty):
    """The penalty psi or phi of Mairal & Yu over all paths g of a DAG::

        psi(w) = min { sum_g cost(g) x_g : x >= 0,      sum_{g containing j} x_g >= |w_j| }
        phi(w) = min { sum_g cost(g) x_g : x in {0, 1}, sum_{g containing j} x_g >= [w_j != 0] }

    A path costs the start cost of its first node, the costs of its arcs and the stop cost of its
    last node. With the defaults that is ``gamma + |g|``. Each cost is one number or an array;
    zero is allowed, and infinity forbids. A node on no allowed path must have ``w_j = 0``.

    If the graph has names, a pandas series or the columns of a frame are matched to them, and that
    holds for start and stop costs too. An array is in the order of the nodes. A penalty cannot be
    changed, and threads may share it.

    Parameters
    ----------
    dag : DAG
        The graph, with one node for each entry of w.
    gamma : float, default=4.0
        The price of opening a path. Larger values favour fewer, longer paths; 0 gives the l1
        norm (psi) or the number of non-zeros (phi).
    convex : bool, default=True
        True for psi, False for phi.
    start_costs : float or array of shape (n_nodes,), optional
        The cost of starting at each node. When given it replaces `gamma`.
    arc_costs : float or array of shape (n_arcs,), optional
        The cost of each arc, in the order of ``dag.edges``. The default is 1.
    stop_costs : float or array of shape (n_nodes,), optional
        The cost of stopping at each node. The default is 1.

    References
    ----------
    J. Mairal and B. Yu. Path coding penalties for directed acyclic graphs. 4th NIPS Workshop on
    Optimization for Machine Learning, 2011.

    Examples
    --------
    One path of three nodes covers both non-zeros of this w, for gamma + 3.

    >>> from fastpath import DAG, PathPenalty
    >>> psi = PathPenalty(DAG.grid(1, 4), gamma=2)
    >>> psi.value([1, 0, -1, 0])
    5.0
    >>> psi.prox([6, 0, -6, 0.5], alpha=1)
    array([ 3.5,  0. , -3.5,  0. ])
    """

    def __init__(
        self,
        dag: DAG,
        gamma: float = 4.0,
        convex: bool = True,
        *,
        start_costs: ArrayLike | None = None,
        arc_costs: ArrayLike | None = None,
        stop_costs: ArrayLike | None = None,
    ) -> None:
        if not isinstance(dag, DAG):
            raise TypeError(
                f"dag must be a DAG, got {type(dag).__name__}. Build one with DAG.from_edges, "
                "DAG.from_networkx, DAG.from_sparse, DAG.grid or DAG.orient."
            )
        check_memory(
            BYTES_PER_NODE * dag.n_nodes + BYTES_PER_ARC * dag.n_arcs,
            f"A penalty on {dag.n_nodes} nodes and {dag.n_arcs} arcs",
            "Use a smaller graph",
        )
        self._dag, self._gamma = dag, check_number("gamma", gamma)
        self._convex = check_flag("convex", convex)
        start_name, start = (
            ("gamma", gamma) if start_costs is None else ("start_costs", start_costs)
        )
        self._costs = (
            check_costs(start_name, start, dag),
            check_costs("arc_costs", 1 if arc_costs is None else arc_costs, dag),
            check_costs("stop_costs", 1 if stop_costs is None else stop_costs, dag),
        )
        self._network, self._detours, self._order = network_of(dag, *self._costs)

    @property
    def dag(self) -> DAG:
        """The graph."""
        return self._dag

    @property
    def gamma(self) -> float:
        """The price of opening a path, unless `start_costs` were given."""
        return self._gamma

    @property
    def convex(self) -> bool:
        """True for psi, False for phi."""
        return self._convex

    @property
    def start_costs(self) -> Floats:
        """The cost of starting a path at each node."""
        return self._costs[0]

    @property
    def arc_costs(self) -> Floats:
        """The cost of each arc of ``dag.edges``."""
        return self._costs[1]

    @property
    def stop_costs(self) -> Floats:
        """The cost of stopping a path at each node."""
        return self._costs[2]

    def __repr__(self) -> str:
        start, arc, stop = self._costs
        plain = (start == self.gamma).all() and (arc == 1).all() and (stop == 1).all()
        costs = f"gamma={self.gamma}" if plain else "<custom costs>"
        return f"PathPenalty({self.dag!r}, {costs}, convex={self.convex})"

    def value(self, w: ArrayLike) -> Any:
        """The penalty of `w`, by Mairal and Yu's Proposition 1 (phi) or 2 (psi).

        For `w` of shape (n_nodes,) it is a float, and for (n_signals, n_nodes) an array with a
        value for each row. It is infinite if `w` is non-zero at a node on no allowed path.
        """
        return _of_each(self._value, read_signals("w", w, self.dag).by_node())

    def paths(self, w: ArrayLike) -> list[WeightedPath]:
        """A cheapest cover of `w` by paths, heaviest first. Often there are others as cheap.

        Each item has ``nodes``, a tuple of node ids from first to last, and ``weight``, the x_g
        of the definition. The weights times the paths' costs add up to ``value(w)``. A path may
        pass through a node where `w` is zero.
        """
        w = read_signals("w", w, self.dag, batched=False).by_node()
        if (uncovered := self._uncovered(w)).size:
            raise ValueError(f"w is non-zero at node {uncovered[0]}, which is on no allowed path.")
        flow, unit = self._cover(w)
        ids, paths, n_listed = self._order.tolist(), [], 0
        for nodes, amount in path_flows(self._network, self._detours, flow):
            n_listed += len(nodes)
            check_memory(8 * n_listed, "Listing the paths", "Use a sparser w or a smaller gamma")
            paths.append(WeightedPath(tuple(ids[node] for node in nodes), unit * amount))
        return sorted(paths, key=lambda path: (-path.weight, path.nodes))

    def dual_norm(self, k: ArrayLike) -> Any:
        """The dual norm of psi: the largest ``sum(|k_j| for j in g) / cost(g)`` over paths g.

        `k` is one signal or a batch, as in `value`. ``prox(k, alpha)`` is zero exactly when alpha
        is at least this.
        """
        if not self.convex:
            raise ValueError("phi is not a norm, so it has no dual norm; use convex=True for psi.")
        gains = np.abs(read_signals("k", k, self.dag).by_node().take(self._order, axis=-1))
        return _of_each(partial(dual_norm, self._network), gains)

    def prox(
        self,
        u: ArrayLike,
        alpha: float | Floats,
        *,
        positive: bool = False,
        tol: float = 1e-8,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> Floats:
        """Minimise ``0.5 * ||u - w||^2 + alpha * penalty(w)`` over w; globally for phi too.

        Parameters
        ----------
        u : array of shape (n_nodes,) or (n_signals, n_nodes)
            One signal, or one in each row.
        alpha : float
            The weight of the penalty, at least 0. An array of one number will do.
        positive : bool, default=False
            Whether to constrain w to be non-negative.
        tol : float, default=1e-8
            The largest duality gap, relative to the objective, that psi's prox accepts without
            a `ConvergenceWarning`. Phi's is combinatorial and has no gap.
        n_jobs : int, optional
            The number of joblib workers that share the rows; -1 for all cores.
        verbose : int, default=0
            Whether to show a progress bar.

        Returns
        -------
        w : ndarray of the shape of `u`
            Its entries are in the order of those of `u`. Zeros are exact.
        """
        signals = read_signals("u", u, self.dag)
        number = alpha.item() if isinstance(alpha, np.ndarray) and alpha.size == 1 else alpha
        alpha, tol = check_number("alpha", number), check_number("tol", tol, strict=True)
        solve = partial(self._prox_block, alpha, check_flag("positive", positive), tol)
        rows = np.atleast_2d(signals.by_node())
        n_rows = max(1, (PSI_BLOCK_SIZE if self.convex else PHI_BLOCK_SIZE) // self.dag.n_nodes)
        if len(rows) <= n_rows and not verbose:
            w, gap = solve(rows)
        else:
            w, gap = np.empty_like(rows), 0.0
            blocks = [rows[first : first + n_rows] for first in range(0, len(rows), n_rows)]
            solved = parallel_map(solve, blocks, n_jobs=n_jobs, verbose=verbose, label="prox")
            for i, (block, block_gap) in enumerate(solved):
                w[i * n_rows : (i + 1) * n_rows], gap = block, np.maximum(gap, block_gap)
        if not gap <= tol:
            short = Solution(
                coef=w, intercept=w[:0], objective=1.0, gap=gap, n_iter=0, stop=Stop.ROUNDING
            )
            short.warn_if_short("The prox of psi", tol, ())
        return signals.as_given(w.reshape(signals.values.shape))

    def _prox_block(
        self, alpha: float, positive: bool, tol: float, u: Floats
    ) -> tuple[Floats, float]:
        """The prox of each row of `u`, and the largest relative gap."""
        if positive:
            u = np.maximum(u, 0.0)
        if alpha == 0:
            w = np.zeros(u.shape)
            w[:, self._order] = u[:, self._order]
            return w, 0.0
        if self.convex:
            return psi_prox(self._network, self._order, u, alpha, tol)
        return phi_prox(self._network, self._order, u, alpha), 0.0

    def _value(self, w: Floats) -> float:
        if self._uncovered(w).size:
            return np.inf
        flow, unit = self._cover(w)
        return unit * flow_cost(self._network, flow)

    def _cover(self, w: Floats) -> tuple[LinearFlow, float]:
        """The cheapest flow that covers `w`, and the unit that it is measured in."""
        demand = np.abs(w[self._order]) if self.convex else 1.0 * (w[self._order] != 0)
        unit = float(np.ldexp(0.5, np.frexp(demand.max(initial=0.0))[1]))  # Divides exactly.
        return cheapest_cover(self._network, demand / unit), unit

    def _uncovered(self, w: Floats) -> Ints:
        """The ids of the nodes where `w` is non-zero although no allowed path passes."""
        outside = w != 0
        outside[self._order] = False
        return np.flatnonzero(outside)


def _of_each(function: Callable[[Floats], float], signals: Floats) -> float | Floats:
    return function(signals) if signals.ndim == 1 else np.array(list(map(function, signals)))
