"""Verifying the proximal operator of a path penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

import fastpath
import formulations
from formulations import Program, Solution
from formulations.graph import in_order
from formulations.names import entry_names
from formulations.program import check_non_negative, finite_array
from validation.verification.columns import Columns
from validation.verification.inputs import Answer
from validation.verification.longest_paths import Network
from validation.verification.losses import Loss
from validation.verification.path_statement import PathStatement
from validation.verification.penalty import fast_penalty
from validation.verification.report import Report
from validation.verification.verdict import Standard, decide


@dataclass(frozen=True, kw_only=True, eq=False)
class ProxStatement(PathStatement):
    """The fit to u with the identity for X, and a sum in place of the mean."""

    @property
    def title(self) -> str:
        sizes = f"{self.network.n_nodes:,} nodes, {len(self.network.edges):,} arcs"
        return f"{'psi' if self.convex else 'phi'} prox, {sizes}"

    @property
    def sizes(self) -> dict[str, int]:
        return {"arcs and nodes": len(self.network.edges) + self.network.n_nodes}

    def program(self) -> Program:
        prox = formulations.psi_prox if self.convex else formulations.phi_prox
        return prox(self.network.for_oracle, self.loss.y[:, 0], self.alpha, positive=self.positive)

    def answer_from(self, solution: Solution) -> Answer:
        return self.feasible(Answer(solution["coef"][None], np.zeros(1)))

    def _fit(self, tol: float) -> Answer:
        w = fast_penalty(self.network).prox(self.loss.y.T, self.alpha, positive=self.positive)
        return self.feasible(Answer(w, np.zeros(1)))


def network_of(penalty: fastpath.PathPenalty) -> Network:
    """The graph and the costs of a `PathPenalty`."""
    return Network(penalty.dag.edges, penalty.start_costs, penalty.arc_costs, penalty.stop_costs)


def verify_prox(
    penalty: fastpath.PathPenalty,
    u: ArrayLike,
    alpha: float,
    w: Any,
    *,
    positive: bool = False,
    tol: float = 1e-8,
    force: bool = False,
    evidence: str = "auto",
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
        Whether the oracle may be asked about a problem that is over its size limit.
    evidence : {"auto", "oracle", "bound"}
        As in `verify`. Phi has only the oracle.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If only the oracle can decide, and the problem is too large for it.
    formulations.OracleError
        If only the oracle can decide, and its solver fails.
    """
    if not isinstance(penalty, fastpath.PathPenalty):
        raise TypeError(f"penalty must be a fastpath.PathPenalty, got {type(penalty).__name__}.")
    check_non_negative(alpha=alpha)
    standard, n_nodes = Standard(tol, evidence, force), penalty.dag.n_nodes
    names = penalty.dag.names or range(n_nodes)
    if (labels := entry_names(u)) and entry_names(w) is None:  # It is in the order of u.
        w = dict(zip(labels, finite_array("w", w, (len(labels),)), strict=True))
    u = finite_array("u", in_order("u", u, names), (n_nodes,))
    w = finite_array("w", in_order("w", w, names), (n_nodes,))
    problem = ProxStatement(
        columns=Columns(sparse.eye_array(n_nodes, format="csr"), np.ones(n_nodes), centre=False),
        loss=Loss("squared", u[:, None], np.ones(n_nodes), np.zeros(n_nodes)),
        alpha=alpha,
        l2=0.0,
        fit_intercept=False,
        standardize=False,
        feature_names=list(names),
        row_names=[0],
        network=network_of(penalty),
        nodes=np.arange(n_nodes),
        positive=positive,
        convex=penalty.convex,
    )
    given = Answer(w[None], np.zeros(1))
    standard = standard if penalty.convex else standard.by_the_oracle_alone("phi")
    report = decide(problem, problem.feasible(given), standard)
    return report.extended([problem.check_signs(given, tol)] if positive else [])
