"""A path-coding fit, posed: all that the estimators and the search know of its solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.directions import pilot
from fastpath._pathcoding.directions.alternation import alternate
from fastpath._pathcoding.directions.linking import Links
from fastpath._pathcoding.penalty import PathPenalty, WeightedPath
from fastpath._pathcoding.solvers.data import FitData, learnable
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.phi.search import LocalSearch
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.refit import refit
from fastpath._pathcoding.solvers.report import report
from fastpath._pathcoding.solvers.smooth import Point, Smooth
from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.design.columns import ColumnDesign, ColumnStore
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.design.sparse import SparseStore
from fastpath._shared.losses import Loss
from fastpath._shared.problem import Problem
from fastpath._shared.solution import Solution, Stop


class Detail(NamedTuple):
    """What a `Solution` keeps for the next solve, and for describing it."""

    graph: PathPenalty  # With the directions that were used.
    owner: object = None  # Stands for the smooth parts to which the iterates belong.
    iterates: tuple[Iterate, ...] = ()  # For each separate loss.
    firsts: tuple[Solution, ...] = ()  # On the `first_directions`.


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
    n_solves: int = 0  # That are known to be coming.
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
        """Return the least alpha at which no path with a positive cost is selected."""
        if self.reorient:
            return max(map(PathProblem.alpha_max, self.first_directions))
        if self.convex:
            return max(start.alpha for start in self._null_fits)
        return max(map(LocalSearch.alpha_max, self._searches))

    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        if self.reorient:
            return alternate(self, alpha, start)
        if self.convex:
            return self.solve_together([self], alpha, [start])[0]
        smooths = self._smooths
        # Phi uses only a start from outside, so that a fit depends on no grid.
        points = self._points(start if start and start.detail is None else None)
        found = list(map(LocalSearch.solve, self._searches, repeat(alpha), points or repeat(None)))
        coef, intercept = self._data.to_user(smooths[0].features, [f.point for f in found])
        return Solution(
            coef=coef,
            intercept=intercept,
            objective=sum(fit.objective(alpha) for fit in found),
            gap=np.nan,
            n_iter=max(1, *(fit.n_iter for fit in found)),
            stop=Stop.CONVERGED if all(fit.converged for fit in found) else Stop.OUT_OF_STEPS,
            detail=Detail(self.graph),
        )

    @classmethod
    def solve_together(
        cls, problems: Sequence[Self], alpha: float, starts: Sequence[Solution | None]
    ) -> list[Solution]:
        if all(problem.reorient and len(problem.first_directions) == 1 for problem in problems):
            problems = [problem.first_directions[0] for problem in problems]
        if problems[0].reorient or not problems[0].convex:
            return list(map(cls.solve, problems, repeat(alpha), starts))
        fits: list[list[PsiFit]] = []
        for problem, start in zip(problems, starts, strict=True):
            smooths = problem._smooths
            iterates = problem._iterates_of(start) or problem._null_fits
            accuracy = Accuracy(problem.tol, problem.max_iter, is_rough=problem.rows is not None)
            begin = partial(PsiFit, penalty=problem._penalties[1], alpha=alpha, accuracy=accuracy)
            fits.append(list(map(begin, smooths, iterates)))
        solve_in_step([fit for own in fits for fit in own])
        return list(map(cls._solution_of, problems, fits))

    def path(self, alphas: Floats) -> Iterator[Solution]:
        return Problem.path(replace(self, n_solves=len(alphas)), alphas)

    def on_rows(self, rows: Ints) -> Self:
        loss = self.loss.on_rows(rows).normalized()
        rows = np.array(rows if self.rows is None else self.rows[rows], dtype=np.int64)
        return replace(self, rows=rows, loss=loss, _shared={})

    def with_options(self, **options: Any) -> Self:
        return replace(self, **options)

    def on_graph(self, dag: DAG, **options: Any) -> Self:
        """Return the problem on another graph, whose directions are fixed."""
        return replace(self, dag=dag, reorient=False, _graphs={}, **options)

    def on_nodes(self, solution: Solution) -> Floats:
        """Return the coefficients that the penalty sees."""
        return (solution.coef * self.scale)[:, self.node_columns]

    def scores(self, solution: Solution) -> Floats:
        design, centres = self._data.design, self.store.centres
        constants = solution.intercept + solution.coef.dot(centres)
        return design.times(solution.coef * design.scale) + constants[:, None]

    def held_out(self, solution: Solution, train: Ints, test: Ints) -> float:
        loss, z = self.loss, self.scores(solution)
        if len(z) > 1 and not (known := learnable(loss, train)).all():
            loss, z = loss.learnable_from(train), z[known]
        return loss.held_out(z, train, test)

    def refitted(self, solution: Solution, most_nodes: int | None = None) -> Solution:
        """Return the fit without the penalty on the selected nodes, or on the largest of them."""
        if not (sizes := abs(self.on_nodes(solution)).sum(axis=0)).any():
            return solution
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        columns = self.node_columns[largest[:most_nodes]]
        no_arcs = DAG.from_edges([], len(columns))
        selected = self.on_graph(no_arcs, node_columns=columns, costs={}, convex=True)
        return replace(selected.solve(0.0, solution), detail=Detail(solution.detail.graph))

    def describe(self, solution: Solution) -> tuple[DAG, list[list[WeightedPath]]]:
        """Return the graph with any learned directions, and the paths of each row of `coef`."""
        graph = solution.detail.graph
        return graph.dag, list(map(graph.paths, self.on_nodes(solution)))

    @property
    def graph(self) -> PathPenalty:
        return self._penalties[0]

    @cached_property
    def links(self) -> Links:
        return Links(self.graph)

    @cached_property
    def first_directions(self) -> list[Self]:
        """The problems from whose directions the alternation starts. With one, there is none."""
        given, links = replace(self, reorient=False), self.links
        if not links.worth.any():
            return [given]
        if (key := (self.standardize, self.l2, links.worth.tobytes())) not in self._shared:
            nodes = DAG.from_edges([], len(self.node_columns))
            lasso = self.on_graph(nodes, gamma=0.0, costs={}, convex=True, tol=pilot.ROUGH.tol)
            sizes = pilot.pilot_sizes(lasso._smooths, lasso._null_fits, self.positive, links.matrix)
            self._shared[key] = links.directions_for(sizes)
        learned = self.on_graph(self._shared[key])
        # A fold only has to rank alphas, for which the pilot's directions will do.
        is_enough = self.rows is not None and self.dag.arbitrary_directions
        return [learned] if is_enough else [learned, given]

    @cached_property
    def _data(self) -> FitData:
        if (key := self.standardize) not in self._shared:
            loss, centred = self.loss, self.fit_intercept
            design = ColumnDesign(
                self.store, loss.weights, self.rows, has_intercept=centred, standardize=key
            )
            self._shared[key] = FitData.build(design, loss, self.covariates, centred)
        return self._shared[key]

    @cached_property
    def _penalties(self) -> tuple[PathPenalty, GraphPenalty]:
        """As the user sees it, and with a copy of the graph for each output of a loss."""
        loss = self.loss.learnable_from(np.arange(len(self.loss.weights)))
        n_copies = loss.separate()[0].n_outputs
        if (key := (self.gamma, self.convex, n_copies)) not in self._graphs:
            graph = PathPenalty(self.dag, self.gamma, self.convex, **self.costs)
            self._graphs[key] = (
                graph,
                GraphPenalty.of_outputs(graph._network, n_copies, self.positive),
            )
        return self._graphs[key]

    @cached_property
    def _smooths(self) -> list[Smooth]:
        data, (graph, penalty) = self._data, self._penalties
        # A screen's errors add up along a path of nodes, so it spares few passes if there are arcs.
        tol, n_passes = self.tol * self.convex, self.n_solves * penalty.has_arcs
        return data.smooths(self.node_columns[graph._order], self.l2, tol, n_passes)

    @cached_property
    def _null_fits(self) -> list[Iterate]:
        """The best fits that cost no penalty. Their alphas are the least that keep them."""
        penalty, fits = self._penalties[1], []
        for smooth in self._smooths:
            point = refit(smooth, smooth.origin(), np.flatnonzero(penalty.free), self.positive)
            fits.append(Iterate.at(smooth, point, penalty))
        return fits

    @cached_property
    def _searches(self) -> list[LocalSearch]:
        penalty, accuracy = self._penalties[1], Accuracy(self.tol, self.max_iter)
        begin = partial(LocalSearch, penalty=penalty, accuracy=accuracy)
        return list(map(begin, self._smooths, self._null_fits))

    @property
    def _owner(self) -> tuple[object, ...]:
        return self._data.token, self.l2, self._smooths[0].distortion

    def _points(self, start: Solution | None) -> list[Point]:
        return self._data.from_user(self._smooths, start, self.positive) if start else []

    def _iterates_of(self, start: Solution | None) -> list[Iterate]:
        """Resume from a solution of this very problem, and make what can be made of any other."""
        if (detail := start and start.detail) and detail[:2] == (self.graph, self._owner):
            return list(detail.iterates)
        return list(map(Iterate.at, self._smooths, self._points(start), repeat(self._penalties[1])))

    def _solution_of(self, fits: list[PsiFit]) -> Solution:
        iterates = tuple(fit.now for fit in fits)
        coef, intercept = self._data.to_user(fits[0].smooth.features, [it.point for it in iterates])
        reports = map(report, fits, repeat(self._data), repeat(coef))
        objectives, gaps, stops, blamed = zip(*reports, strict=True)
        return Solution(
            coef=coef,
            intercept=intercept,
            objective=sum(objectives),
            gap=sum(gaps),
            n_iter=max(1, *(fit.n_iter for fit in fits)),
            stop=next((stop for stop in stops if stop is not Stop.CONVERGED), Stop.CONVERGED),
            columns=tuple(sorted(set().union(*blamed))),
            detail=Detail(self.graph, self._owner, iterates),
        )
