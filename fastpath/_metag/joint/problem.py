"""Problem (3) plus a path penalty on the features' sizes, to be solved at any alpha."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastpath._metag.joint.penalties import Penalties, feature_gains, feature_sizes
from fastpath._metag.joint.solver import solve_by_admm
from fastpath._metag.problem import ABOVE, HUGE, FusionProblem
from fastpath._metag.solvers.certificate import Certificate
from fastpath._metag.solvers.report import report
from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.penalty import PathPenalty, WeightedPath
from fastpath._pathcoding.problem import PathProblem
from fastpath._shared.arrays import Ints
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution

MAX_ROUNDS = 2000  # Most fits take under 20. A nearly exact fit to few rows can take hundreds.
PILOT_SHARE, PILOT_TOL = 0.05, 0.01  # Of alpha_max, and of the gap: only its paths are used.


@dataclass(frozen=True, kw_only=True, eq=False)
class JointProblem(FusionProblem):
    """Adds `feature_alpha * psi(s)`, s_j being the root mean square of feature j's coefficients.

    Node j of `dag` is column `node_columns[j]`, and any other column is a path of its own. With no
    `dag` the term is `feature_alpha * sum(s)`, whatever `gamma` is.
    """

    feature_alpha: float = 0.0
    gamma: float = 4.0
    dag: DAG | None = None
    node_columns: Ints | None = None  # By default the first columns, in order.
    reorient: bool = False  # Whether the directions of `dag` are learned from this problem's rows.
    is_fold: bool = False  # Then an objective may be too high, by less than its gap.

    path = Problem.path  # ADMM resumes from multipliers, which an extrapolated start would not fit.

    def on_rows(self, rows: Ints) -> Self:
        return replace(super().on_rows(rows), is_fold=True)

    def feature_alpha_max(self) -> float:
        """Return the least `feature_alpha` at which all coefficients are zero at every alpha."""
        return ABOVE * self._psi.dual_norm(feature_gains(self._losses.at_zero.gradient))

    def alpha_max(self) -> float:
        """Return an alpha at which all connected tasks fuse. A smaller one may do so too.

        At this one, the pairs alone can even out the tasks' gradients at the pooled fit.
        """
        if not self.feature_alpha:
            return super().alpha_max()
        gradient = self._losses(self._own(self.solve(np.inf).coef) * self.scale).gradient
        none, fused = np.zeros((len(self.graph.heads), 0)), self.graph.weights > 0
        split = self._penalties(np.inf).split(gradient, np.arange(0), none, fused)
        strength = self.graph.lengths(split.potentials).max(initial=0.0)
        return ABOVE * float(strength / self.level_factors[-1])

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        if not self.feature_alpha:
            return super().solve(alpha, start)
        losses, penalties, limit = self._losses, self._penalties(alpha), self.max_iter or MAX_ROUNDS
        proof = Certificate(penalties.graph, penalties.caps, first := losses.at_zero, self.tol)
        if start and (warm := losses(self._own(start.coef) * self.scale)).value <= first.value:
            first = warm
        state, n_iter = solve_by_admm(proof, penalties, first, start and start.detail, limit)
        if not self.is_fold:  # The solver's own cover need not be the cheapest.
            psi = self._psi.value(feature_sizes(proof.point.coef))
            proof.offer_point(proof.point, self.feature_alpha * psi)
        return self._of_all_tasks(report(proof, n_iter, n_iter < limit, None, state, is_held=True))

    def describe(self, solution: Solution) -> tuple[DAG, list[WeightedPath]]:
        """Return the graph, which must hold all columns, and a cheapest cover of s by its paths."""
        dag, sizes = self._directed, feature_sizes(self._own(solution.coef) * self.scale)
        return dag, PathPenalty(dag, self.gamma).paths(sizes[self._node_columns])

    def _penalties(self, alpha: float) -> Penalties:
        graph, psi = self.graph.keep_pairs(np.full(len(self.graph.heads), alpha > 0)), self._psi
        caps = min(alpha * self.level_factors[-1], HUGE) * graph.weights
        return Penalties(graph, caps, self.feature_alpha, psi._network, psi._order)

    @property
    def _psi(self) -> PathPenalty:
        """The path penalty whose nodes are the columns."""
        if (key := ("psi", self.gamma)) not in self._shared:
            gamma = 0.0 if self.dag is None else self.gamma  # At 0 no arc makes a cover cheaper.
            edges = self._node_columns[self._directed.edges] if gamma else np.zeros((0, 2), int)
            self._shared[key] = PathPenalty(DAG.from_edges(edges, self.data.n_features), gamma)
        return self._shared[key]

    @property
    def _node_columns(self) -> Ints:
        return np.arange(self.data.n_features) if self.node_columns is None else self.node_columns

    @property
    def _directed(self) -> DAG:
        """The graph, with the directions that path coding learns on all tasks pooled, if need be.

        They are fixed before any joint fit, so that the problem stays convex.
        """
        assert self.dag is not None
        if self.reorient and "directed" not in self._shared:
            pooled = PathProblem.pose(
                self.data.X[self.data.positions],
                self.loss,
                self.dag,
                node_columns=self._node_columns,
                covariates=np.arange(0),
                costs={},
                gamma=JointProblem.gamma,
                convex=True,
                l2=0.0,
                positive=False,
                fit_intercept=self.fit_intercept,
                standardize=self.standardize,
                reorient=True,
                tol=PILOT_TOL,
                max_iter=MAX_ROUNDS,
            )
            pilot = pooled.solve(PILOT_SHARE * pooled.alpha_max())
            self._shared["directed"] = pooled.describe(pilot)[0]
        return self._shared.get("directed", self.dag)
