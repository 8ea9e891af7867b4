"""A path-coding fit, posed: all that the estimators and the search know of its solvers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.directions.alternation import Reorientation
from fastpath._pathcoding.penalty import WeightedPath
from fastpath._pathcoding.solvers import diagnosis
from fastpath._pathcoding.solvers import problem as engine
from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.design.dense import DenseDesign
from fastpath._shared.design.sparse import SparseDesign
from fastpath._shared.losses import Loss
from fastpath._shared.losses.base import SMALLEST_MEAN
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution, Stop

_STOPS = {
    diagnosis.NO_MINIMISER: Stop.NO_MINIMISER,
    diagnosis.COLLINEAR: Stop.COLLINEAR,
    diagnosis.ROUNDING_LIMIT: Stop.ROUNDING,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class PathProblem(Problem):
    """`loss(X w + b) + alpha * penalty(s * w) + l2 / 2 * ||s * w||^2`, where s is `scale`."""

    X: Matrix
    loss: Loss  # Its weights sum to one.
    dag: DAG
    node_columns: Ints
    covariates: Ints
    costs: dict[str, Any]  # The keyword arguments of `PathPenalty`.
    gamma: float
    convex: bool
    l2: float
    positive: bool
    fit_intercept: bool
    standardize: bool
    reorient: bool
    tol: float
    max_iter: int
    is_fold: bool = False

    @classmethod
    def pose(cls, X: Matrix, loss: Loss, dag: DAG, **options: Any) -> Self:
        """Return the problem of checked input. The options are the fields above."""
        return cls(X=X, loss=loss, dag=dag, **options)

    @cached_property
    def scale(self) -> Floats:
        """What each column is divided by."""
        return self.spreads if self.standardize else np.ones(self.X.shape[1])

    @cached_property
    def spreads(self) -> Floats:
        kind, weights = SparseDesign if sparse.issparse(self.X) else DenseDesign, self.loss.weights
        design = kind(self.X, weights, self.fit_intercept)
        means = design.transposed_times(weights[None])[0] * self.fit_intercept
        spreads = np.sqrt(np.maximum(design.norms**2 - means**2, 0.0))
        return np.where(spreads > 0, spreads, 1.0)

    def alpha_max(self) -> float:
        return self._homotopy.alpha_max()

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        if start is not None and start is not vars(self).get("_last") and self.convex:
            self._resume(self._homotopy, start)
        found = self._homotopy.solve(alpha, exact_objective=not self.is_fold)
        vars(self)["_last"] = solution = self._solution(found, self._homotopy.penalty)
        return solution

    def on_rows(self, rows: Ints) -> Self:
        return replace(
            self, X=self.X[rows], loss=self.loss.on_rows(rows).normalized(), is_fold=True
        )

    def with_options(self, **options: Any) -> Self:
        other = replace(self, **options)
        vars(other)["scale"] = self.scale
        vars(other)["_posed"] = self._posed.with_graph(self.dag, l2=other.l2, tol=other.tol)
        return other

    def scores(self, solution: Solution) -> Floats:
        return (self.X @ solution.coef.T + solution.intercept).T

    def held_out(self, solution: Solution, train: Ints, test: Ints) -> float:
        z = self.scores(solution)[_learnable(self.loss, train)]
        return self.loss.learnable_from(train).held_out(z, train, test)

    def refitted(self, solution: Solution, most_nodes: int | None = None) -> Solution:
        """Return the fit without the penalty on the selected nodes, or on the largest of them."""
        sizes = np.abs(solution.coef * self.scale)[:, self.node_columns].sum(axis=0)
        if not sizes.any():
            return solution
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        columns = self.node_columns[largest[:most_nodes]]
        no_arcs = DAG.from_edges([], len(columns))
        selected = self._posed.with_graph(no_arcs, node_columns=columns, costs={}, convex=True)
        self._resume(homotopy := engine.Homotopy(selected, 0.0), solution)
        return self._solution(homotopy.solve(0.0), solution.detail)

    def describe(self, solution: Solution) -> tuple[DAG, list[list[WeightedPath]]]:
        """Return the graph with any learned directions, and the paths of each row of `coef`."""
        rows = (solution.coef * self.scale)[:, self.node_columns]
        return solution.detail.dag, [solution.detail.paths(row) for row in rows]

    @cached_property
    def _outputs(self) -> Ints:
        return _learnable(self.loss, np.arange(len(self.loss.weights)))

    @cached_property
    def _posed(self) -> engine.PathProblem:
        X = self.X @ sparse.diags_array(1 / self.scale) if self.standardize else self.X
        loss = self.loss.learnable_from(np.arange(X.shape[0]))
        names = "dag node_columns covariates costs convex l2 positive fit_intercept tol max_iter"
        return engine.PathProblem(X, loss, *(getattr(self, name) for name in names.split()))

    @cached_property
    def _homotopy(self) -> engine.Homotopy | Reorientation:
        if self.reorient:
            return Reorientation(self._posed, self.gamma, in_fold=self.is_fold)
        return engine.Homotopy(self._posed, self.gamma)

    def _resume(self, homotopy: engine.Homotopy | Reorientation, start: Solution) -> None:
        kept = self._outputs
        homotopy.restart((start.coef * self.scale)[kept], self.scores(start)[kept])

    def _solution(self, found: engine.PathSolution, detail: Any) -> Solution:
        coef = np.zeros((self.loss.n_outputs, self.X.shape[1]))
        intercept = np.full(len(coef), np.log(SMALLEST_MEAN))
        coef[self._outputs], intercept[self._outputs] = found.coef / self.scale, found.intercept
        return Solution(
            coef=coef,
            intercept=intercept,
            objective=found.objective,
            gap=found.gap,
            n_iter=found.n_iter,
            stop=Stop.CONVERGED if found.converged else _STOPS.get(found.advice, Stop.OUT_OF_STEPS),
            columns=found.columns,
            detail=detail,
        )


def _learnable(loss: Loss, rows: Ints) -> Ints:
    """Return the outputs that `loss.learnable_from(rows)` keeps."""
    if loss.learnable_from(rows).n_outputs == loss.n_outputs:
        return np.arange(loss.n_outputs)
    return np.flatnonzero(loss.targets[:, rows].any(axis=1))
