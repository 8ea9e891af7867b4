"""A path-coding fit, posed: all that the estimators and the search know of its solvers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.directions.alternation import Reorientation
from fastpath._pathcoding.directions.linking import Links
from fastpath._pathcoding.directions.pilot import pilot_sizes
from fastpath._pathcoding.penalty import PathPenalty, WeightedPath
from fastpath._pathcoding.solvers.data import FitData
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.in_step import Run, alone, in_step
from fastpath._pathcoding.solvers.solver import Solver
from fastpath._shared.arrays import Bools, Floats, Ints, Matrix
from fastpath._shared.design.columns import ColumnDesign, ColumnStore
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.design.sparse import SparseStore
from fastpath._shared.losses import Loss
from fastpath._shared.losses.base import SMALLEST_MEAN
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution


@dataclass(frozen=True, kw_only=True, eq=False)
class PathProblem(Problem):
    """`loss(X w + b) + alpha * penalty(s * w) + l2 / 2 * ||s * w||^2`, where s is `scale`."""

    store: ColumnStore
    rows: Ints | None = None  # Of the store, if this is a fold. A fold is solved roughly.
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
    # Made once for all folds and options, and once for all options on these rows.
    _graphs: dict[Any, tuple[PathPenalty, GraphPenalty]] = field(default_factory=dict)
    _shared: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def pose(cls, X: Matrix, loss: Loss, dag: DAG, **options: Any) -> Self:
        """Return the problem of checked input. The options are the fields above."""
        kind = SparseStore if sparse.issparse(X) else DenseStore
        store = kind(X, loss.weights if options["fit_intercept"] else None)
        return cls(store=store, loss=loss, dag=dag, **options)

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"_graphs": {}, "_shared": {}}

    @property
    def spreads(self) -> Floats:
        return self._data.design.spreads

    @property
    def scale(self) -> Floats:
        """What each column is divided by."""
        return self._data.design.scale

    def alpha_max(self) -> float:
        return self._solver.alpha_max()

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        return alone(self._run(self._solver, alpha, start))

    @classmethod
    def solve_together(
        cls, problems: Sequence[Self], alpha: float, starts: Sequence[Solution | None]
    ) -> list[Solution]:
        pairs = zip(problems, starts, strict=True)
        return in_step([problem._run(problem._solver, alpha, start) for problem, start in pairs])

    def on_rows(self, rows: Ints) -> Self:
        loss = self.loss.on_rows(rows).normalized()
        rows = np.array(rows if self.rows is None else self.rows[rows], dtype=np.int64)
        return replace(self, rows=rows, loss=loss, _shared={})

    def with_options(self, **options: Any) -> Self:
        return replace(self, **options)

    def scores(self, solution: Solution) -> Floats:
        design, centres = self._data.design, self.store.centres
        constants = solution.intercept + solution.coef.dot(centres)
        return design.times(solution.coef * design.scale) + constants[:, None]

    def held_out(self, solution: Solution, train: Ints, test: Ints) -> float:
        loss, z = self.loss, self.scores(solution)
        if len(z) > 1 and not (known := _learnable(loss, train)).all():
            loss, z = loss.learnable_from(train), z[known]
        return loss.held_out(z, train, test)

    def refitted(self, solution: Solution, most_nodes: int | None = None) -> Solution:
        """Return the fit without the penalty on the selected nodes, or on the largest of them."""
        if not (sizes := self._data.sizes(solution.coef, self.node_columns)).any():
            return solution
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        columns = self.node_columns[largest[:most_nodes]]
        no_arcs = GraphPenalty.without_arcs(np.ones(len(columns) * self._n_copies), self.positive)
        solver = replace(
            self._solver_with(solution.detail.graph, no_arcs), columns=columns, convex=True
        )
        return alone(self._run(solver, 0.0, solution))

    def describe(self, solution: Solution) -> tuple[DAG, list[list[WeightedPath]]]:
        """Return the graph with any learned directions, and the paths of each row of `coef`."""
        graph, rows = solution.detail.graph, (solution.coef * self.scale)[:, self.node_columns]
        return graph.dag, [graph.paths(row) for row in rows]

    @cached_property
    def _known(self) -> Bools:
        return _learnable(self.loss, np.arange(len(self.loss.weights)))

    @cached_property
    def _n_copies(self) -> int:
        """How many outputs are fitted together, each with its own copy of the graph."""
        return self._data.loss.separate()[0].n_outputs

    @cached_property
    def _data(self) -> FitData:
        if (key := self.standardize) not in self._shared:
            loss, centred = self.loss, self.fit_intercept
            design = ColumnDesign(
                self.store, loss.weights, self.rows, has_intercept=centred, standardize=key
            )
            loss = loss.learnable_from(np.arange(len(loss.weights)))
            self._shared[key] = FitData.build(design, loss, self.covariates, centred)
        return self._shared[key]

    @cached_property
    def _solver(self) -> Solver | Reorientation:
        if (key := (self.gamma, self.convex, self._n_copies)) not in self._graphs:
            self._graphs[key] = self._penalties_on(self.dag)
        given = self._solver_with(*self._graphs[key])
        if not self.reorient or not (links := Links(given.graph)).worth.any():
            return given
        if (pilot := (self.standardize, self.l2, links.worth.tobytes())) not in self._shared:
            sizes = pilot_sizes(given, self.node_columns, links.matrix)
            self._shared[pilot] = links.directions_for(sizes)
        learned = self._solver_on(self._shared[pilot])
        if self.rows is not None and self.dag.arbitrary_directions:
            return learned  # A fold only has to rank alphas, for which these directions will do.
        return Reorientation([learned, given], links, self.node_columns, self._solver_on)

    def _penalties_on(self, dag: DAG) -> tuple[PathPenalty, GraphPenalty]:
        graph = PathPenalty(dag, self.gamma, self.convex, **self.costs)
        return graph, GraphPenalty.of_outputs(graph._network, self._n_copies, self.positive)

    def _solver_on(self, dag: DAG) -> Solver:
        return self._solver_with(*self._penalties_on(dag))

    def _solver_with(self, graph: PathPenalty, penalty: GraphPenalty) -> Solver:
        return Solver(
            data=self._data,
            penalty=penalty,
            columns=self.node_columns[graph._order],
            graph=graph,
            convex=self.convex,
            l2=self.l2,
            tol=self.tol,
            max_iter=self.max_iter,
            is_rough=self.rows is not None,
        )

    def _run(
        self, solver: Solver | Reorientation, alpha: float, start: Solution | None
    ) -> Run[Solution]:
        """Run the solver. A class of which these rows have no example is all but ruled out."""
        if (known := self._known).all():
            return (yield from solver.run(alpha, start))
        start = start and replace(start, coef=start.coef[known], intercept=start.intercept[known])
        found = yield from solver.run(alpha, start)
        coef = np.zeros((len(known), found.coef.shape[1]))
        intercept = np.full(len(known), found.intercept.min() + np.log(SMALLEST_MEAN))
        coef[known], intercept[known] = found.coef, found.intercept
        return replace(found, coef=coef, intercept=intercept, dual=None)


def _learnable(loss: Loss, rows: Ints) -> Bools:
    """Mark the outputs that `loss.learnable_from(rows)` keeps."""
    has_example = np.asarray(loss.targets[:, rows].any(axis=1))
    if has_example.all() or loss.learnable_from(rows).n_outputs < loss.n_outputs:
        return has_example
    return np.ones_like(has_example)
