"""Verifying the proximal operator of a path penalty."""

import numpy as np
from numpy.typing import ArrayLike

import fastpath
import formulations
from formulations.graph import in_order
from formulations.names import entry_names
from formulations.program import Floats, finite_array
from validation.verification.inputs import check_size, check_tol
from validation.verification.longest_paths import Network
from validation.verification.penalty import by_oracle
from validation.verification.report import Check, Point, Report, compare


def network_of(penalty: fastpath.PathPenalty) -> Network:
    """The graph and the costs of a `PathPenalty`."""
    return Network(penalty.dag.edges, penalty.start_costs, penalty.arc_costs, penalty.stop_costs)


def check_signs(change: float, tol: float, least: float) -> Check:
    """Negative coefficients matter if making them zero changes the objective by over `tol`."""
    detail = f"the least coefficient is {least:.3g}"
    if least < 0:
        detail += f", and zero in place of all negative ones changes the objective by {change:.1e}"
    return Check("positive", bool(least >= 0 or change <= tol), detail)


def verify_prox(
    penalty: fastpath.PathPenalty,
    u: ArrayLike,
    alpha: float,
    w: ArrayLike,
    *,
    positive: bool = False,
    tol: float = 1e-8,
    force: bool = False,
) -> Report:
    """Check that `w` minimises 0.5 ||u - w||^2 + alpha * penalty(w), wherever it came from.

    The verdict is global for both psi and phi: phi's proximal problem is solved exactly.

    Parameters
    ----------
    penalty : fastpath.PathPenalty
        Only its graph, costs and `convex` are read.
    u : array-like of shape (n_nodes,)
    alpha : float
    w : array-like of shape (n_nodes,)
        The result to check. It and `u` are matched to the nodes by name if they have labels.
    positive : bool
        Whether `w` must be non-negative.
    tol : float
        The largest relative difference between objectives that passes. The oracle is allowed a
        further 2e-8 for its own error.
    force : bool
        Whether to go on with a problem that is over the oracle's size limit.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If the problem is too large for the oracle.
    formulations.OracleError
        If the oracle's solver fails.
    """
    if not isinstance(penalty, fastpath.PathPenalty):
        raise TypeError(f"penalty must be a fastpath.PathPenalty, got {type(penalty).__name__}.")
    check_tol(tol)
    n_nodes, convex, network = penalty.dag.n_nodes, penalty.convex, network_of(penalty)
    check_size(force, {"arcs and nodes": penalty.dag.n_arcs + n_nodes})
    names = penalty.dag.names or range(n_nodes)
    if (labels := entry_names(u)) and entry_names(w) is None:  # It is in the order of u.
        w = dict(zip(labels, finite_array("w", w, (len(labels),)), strict=True))
    u = finite_array("u", in_order("u", u, names), (n_nodes,))
    given = finite_array("w", in_order("w", w, names), (n_nodes,))
    w = given.clip(0) if positive else given

    def parts(w: Floats) -> Floats:
        value = by_oracle(network, np.abs(w) if convex else np.sign(np.abs(w)))
        # What is forbidden stays so when alpha is zero.
        return np.array([0.5 * np.sum((u - w) ** 2), alpha * value if value < np.inf else value])

    prox = formulations.psi_prox if convex else formulations.phi_prox
    program = prox(network.for_oracle, u, alpha, positive=positive)
    solution, terms, checks = program.solve(), parts(w), []
    if positive:
        change = np.abs(parts(given) - terms).sum() if given.min() < 0 else 0.0
        checks.append(check_signs(change / (terms.sum() or 1.0), tol, given.min()))
    return compare(
        f"{'psi' if convex else 'phi'} prox, {n_nodes} nodes, {penalty.dag.n_arcs} arcs",
        Point(w, float(terms.sum())),
        Point(solution["coef"], solution.objective),
        program,
        solution,
        tol=tol,
        checks=tuple(checks),
    )
