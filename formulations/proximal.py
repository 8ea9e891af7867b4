"""The proximal problems of phi and psi, in arc-flow form."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from formulations.graph import PathGraph, node_vector
from formulations.modelling import cover, flow_units
from formulations.program import Floats, Program, check_non_negative


def psi_prox(graph: PathGraph, u: ArrayLike, alpha: float, *, positive: bool = False) -> Program:
    """Minimise 0.5 ||u - w||^2 + alpha psi(w), with psi as in Proposition 2.

    Parameters
    ----------
    graph : PathGraph
    u : array-like of shape (n_nodes,)
    alpha : float
    positive : bool
        Whether w must be non-negative.

    Returns
    -------
    Program
        With "coef", which is w, and "flow", in the order of `graph.network.edges`.
    """
    u, usable, prices = _read(graph, u, alpha, positive)
    # Paying for each node on its own is soft thresholding. The optimum lies between the largest
    # of the nodes' objectives there and their sum, so w is sought as a step from that guess.
    guess = usable * np.sign(u) * np.maximum(np.abs(u) - prices, 0)
    unit = _largest(0.5 * (u - guess) ** 2 + prices * np.abs(guess), u)
    size, budget = np.abs(u).max() or 1.0, unit / alpha if alpha else np.inf
    steps = usable * np.minimum(np.sqrt(unit), flow_units(graph.prices, size, budget))
    step = cp.multiply(steps, variable := cp.Variable(graph.n_nodes))
    f = cover(graph, guess + step, size, budget)
    cost = 0.5 * cp.sum_squares((u - guess - step) / np.sqrt(unit)) + alpha / unit * f.cost
    constraints = f.constraints
    if positive:  # A bound that lies further off than any good point is moved in.
        room = np.minimum(guess / np.where(usable, steps, 1), 2 * graph.n_nodes)
        constraints.append(variable >= -room)
    return Program(cost, constraints, {"coef": guess + step, "flow": f.amounts}, unit)


def phi_prox(graph: PathGraph, u: ArrayLike, alpha: float, *, positive: bool = False) -> Program:
    """Minimise 0.5 ||u - w||^2 + alpha phi(w), with phi as in Proposition 1.

    The best w on a given support equals u there, so this is a boolean program in the support.

    Parameters
    ----------
    graph : PathGraph
    u : array-like of shape (n_nodes,)
    alpha : float
    positive : bool
        Whether w must be non-negative.

    Returns
    -------
    Program
        With "coef", which is w, and "flow", in the order of `graph.network.edges`.
    """
    u, usable, prices = _read(graph, u, alpha, positive)
    losses = 0.5 * u**2
    alone = np.where(usable, np.minimum(losses, prices), losses)
    unit = _largest(alone, u)
    # Settling the clear cases leaves no number that is large beside the optimum.
    surely_kept = usable & (losses > prices)
    undecided = usable & ~surely_kept & (prices <= alone.sum())
    kept = surely_kept + cp.multiply(undecided, cp.Variable(graph.n_nodes, boolean=True))
    f = cover(graph, kept, 1.0, unit / alpha if alpha else np.inf)
    cost = (losses * ~surely_kept / unit) @ (1 - kept) + alpha / unit * f.cost
    return Program(cost, f.constraints, {"coef": cp.multiply(u, kept), "flow": f.amounts}, unit)


def _read(
    graph: PathGraph, u: ArrayLike, alpha: float, positive: bool
) -> tuple[Floats, np.ndarray, Floats]:
    """Return u, where w can be non-zero, and alpha times those nodes' prices."""
    u = node_vector(graph, "u", u)
    check_non_negative(alpha=alpha)
    usable = graph.coverable & (u > 0 if positive else u != 0)
    return u, usable, alpha * np.where(usable, graph.prices, 0)


def _largest(objectives: Floats, u: Floats) -> float:
    """The largest of the nodes' objectives, or a natural size if all are zero."""
    return float(objectives.max() or np.abs(u).max() ** 2 or 1.0)
