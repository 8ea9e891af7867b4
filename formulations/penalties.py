"""The values of phi and psi in each form that Mairal & Yu give, and psi's dual norm.

A penalty is infinite when w is non-zero on a node that lies on no allowed path.
"""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from formulations.graph import PathGraph, groups, node_vector
from formulations.modelling import cover, flow_units
from formulations.program import Floats, Program


def phi_set_cover(graph: PathGraph, w: ArrayLike) -> Program:
    """phi(w) = min eta'x over boolean x such that Nx >= Supp(w).

    Parameters
    ----------
    graph : PathGraph
    w : array-like of shape (n_nodes,)

    Returns
    -------
    Program
        With "path_weights", x in the order of `graph.paths()`.
    """
    support, _, budget = _demand(graph, w, convex=False)
    N, eta = groups(graph)
    x = cp.Variable(len(eta), boolean=True)
    # A path that is dearer than covering each node on its own is never used, whatever it costs.
    costs = np.minimum(eta / budget, graph.n_nodes + 1)
    return Program(costs @ x, [N @ x >= support], {"path_weights": x}, budget, may_be_infinite=True)


def psi_path_lp(graph: PathGraph, w: ArrayLike) -> Program:
    """psi(w) as the least ``eta'x`` over ``x >= 0`` such that ``Nx >= |w|``.

    Parameters
    ----------
    graph : PathGraph
    w : array-like of shape (n_nodes,)

    Returns
    -------
    Program
        With "path_weights", x in the order of `graph.paths()`.
    """
    magnitudes, size, budget = _demand(graph, w)
    N, eta = groups(graph)
    x = cp.multiply(flow_units(eta, size, budget), cp.Variable(len(eta), nonneg=True))
    covers = (N @ x - magnitudes) / flow_units(graph.prices, size, budget) >= 0
    return Program(eta / budget @ x, [covers], {"path_weights": x}, budget, may_be_infinite=True)


def psi_latent_groups(graph: PathGraph, w: ArrayLike) -> Program:
    """psi(w) = min sum_g eta_g ||xi_g||_inf such that sum_g xi_g = w and Supp(xi_g) is in g.

    So psi is the penalty of Jacob et al. with the l-infinity norm.

    Parameters
    ----------
    graph : PathGraph
    w : array-like of shape (n_nodes,)

    Returns
    -------
    Program
        With "path_weights", the norms ||xi_g||_inf in the order of `graph.paths()`.
    """
    w = node_vector(graph, "w", w)
    magnitudes, size, budget = _demand(graph, w)
    N, eta = groups(graph)
    node, path = N.nonzero()
    units = flow_units(eta, size, budget)
    xi = cp.Variable(N.nnz)  # The entries of every xi_g that may be non-zero, in the unit of g.
    norms = cp.Variable(len(eta))
    add_up = sparse.csr_array((units[path], (node, np.arange(N.nnz))), (graph.n_nodes, N.nnz))
    constraints = [
        (add_up @ xi - np.sign(w) * magnitudes) / flow_units(graph.prices, size, budget) == 0,
        cp.abs(xi) <= norms[path],
    ]
    x = cp.multiply(units, norms)
    return Program(eta / budget @ x, constraints, {"path_weights": x}, budget, may_be_infinite=True)


def phi_flow(graph: PathGraph, w: ArrayLike) -> Program:
    """Proposition 1: phi(w) = min sum_uv f_uv c_uv over flows with s_j(f) >= 1 on Supp(w).

    Parameters
    ----------
    graph : PathGraph
    w : array-like of shape (n_nodes,)

    Returns
    -------
    Program
        With "flow", f in the order of `graph.network.edges`.
    """
    return _cheapest_flow(graph, *_demand(graph, w, convex=False))


def psi_flow(graph: PathGraph, w: ArrayLike) -> Program:
    """Proposition 2: psi(w) is the least cost of a flow f with ``s_j(f) >= |w_j|``.

    Parameters
    ----------
    graph : PathGraph
    w : array-like of shape (n_nodes,)

    Returns
    -------
    Program
        With "flow", f in the order of `graph.network.edges`.
    """
    return _cheapest_flow(graph, *_demand(graph, w))


def psi_dual_norm(graph: PathGraph, k: ArrayLike) -> Program:
    """psi*(k) = max_g ||k_g||_1 / eta_g, the least tau for which no path gains.

    No path has ||k_g||_1 > tau * eta_g exactly when there are potentials, zero at the source and
    the sink, with ``pi_v >= pi_u + |k_v| - tau * c_uv`` on every arc. The norm is infinite if k is
    non-zero on a path that costs nothing.

    Parameters
    ----------
    graph : PathGraph
    k : array-like of shape (n_nodes,)

    Returns
    -------
    Program
    """
    gains = np.abs(node_vector(graph, "k", k)) * graph.coverable
    arcs, priced = graph.arcs, graph.coverable & (graph.prices > 0)
    # The norm lies between the best ratio of one node and n_nodes times that.
    unit = (gains[priced] / graph.prices[priced]).max(initial=0) or 1.0
    least_price = min(arcs.prices[arcs.prices > 0], default=1.0)
    gains = np.where(priced, gains / unit, least_price * (gains > 0))
    tau = cp.Variable(nonneg=True)
    pi = cp.multiply(np.where(priced, graph.prices, least_price), cp.Variable(graph.n_nodes))
    slack = (arcs.enters - arcs.leaves).T @ pi - arcs.enters.T @ gains + tau * arcs.costs
    no_path_gains = slack / np.maximum(arcs.prices, least_price) >= 0
    return Program(tau, [no_path_gains], {}, unit, may_be_infinite=True)


def _demand(graph: PathGraph, w: ArrayLike, convex: bool = True) -> tuple[Floats, float, float]:
    """The flow that w needs through each node, its size, and the cost of the dearest node alone.

    The penalty lies between that cost and n_nodes times it.
    """
    demand = np.abs(node_vector(graph, "w", w))
    demand = demand if convex else np.sign(demand)
    size, coverable = demand.max() or 1.0, graph.coverable
    budget = (demand[coverable] * graph.prices[coverable]).max()
    if budget == 0:
        budget = size * min(graph.arcs.prices[graph.arcs.prices > 0], default=1.0)
    # An entry that cannot be covered must not slip under the solver's tolerance.
    return np.where(coverable, demand, size * (demand > 0)), size, budget


def _cheapest_flow(graph: PathGraph, demand: Floats, size: float, budget: float) -> Program:
    f = cover(graph, cp.Constant(demand), size, budget)
    return Program(
        f.cost / budget, f.constraints, {"flow": f.amounts}, budget, may_be_infinite=True
    )
