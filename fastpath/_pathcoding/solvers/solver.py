"""One graph on one set of rows: from alpha and a start to a `Solution` in the user's units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.convex import ConvexSolver, Progress
from fastpath._pathcoding.solvers.data import FitData
from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.in_step import Run
from fastpath._pathcoding.solvers.phi.search import LocalSearch
from fastpath._pathcoding.solvers.smooth import Point, Smooth
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.diagnosis import Evidence, diagnose
from fastpath._shared.solution import Solution, Stop

_MAX_DISTORTION = 0.05  # The share of `tol` that compressing the samples may cost.


class Detail(NamedTuple):
    """What a `Solution` keeps for the next solve, and for describing it."""

    graph: Any  # The `PathPenalty`, with the directions that were used.
    owner: object = None  # Stands for the solver to which the rest belongs.
    progress: tuple[Progress, ...] = ()  # For each separate loss.
    starts: tuple[Solution, ...] = ()  # Before directions were turned.


@dataclass(frozen=True, kw_only=True)
class Solver:
    """Node j of `penalty`, in each output, has column `columns[j]` of X."""

    data: FitData
    penalty: GraphPenalty
    columns: Ints
    graph: Any = None  # Handed on in `Detail`.
    convex: bool
    l2: float
    tol: float
    max_iter: int
    is_rough: bool  # See `ConvexSolver`. The objective may then be high by at most the gap.
    _token: object = field(default_factory=object, init=False)

    def alpha_max(self) -> float:
        """Return the least alpha at which no path with a positive cost is selected."""
        if self.convex:
            return max(solver.null_fit.alpha for solver in self._solvers)
        return max(search.alpha_max() for search in self._searches)

    def run(self, alpha: float, start: Solution | None) -> Run[Solution]:
        """Solve at `alpha`."""
        if not self.convex:
            return self._search(alpha, start)
        solvers, found = self._solvers, []
        for solver, own_start in zip(solvers, self._starts(start), strict=True):
            found.append((yield from solver.run(alpha, own_start)))
        coef, intercept = self._to_user([each.iterate.point for each in found])
        reports = [self._report(alpha, *pair, coef) for pair in zip(solvers, found, strict=True)]
        objectives, gaps, stops, blamed = zip(*reports, strict=True)
        duals = [each.iterate.dual for each in found if not solvers[0].smooth.distortion]
        return Solution(
            coef=coef,
            intercept=intercept,
            objective=sum(objectives),
            gap=sum(gaps),
            n_iter=max(1, *(each.n_iter for each in found)),
            dual=np.concatenate(duals) if duals else None,
            stop=next((stop for stop in stops if stop is not Stop.CONVERGED), Stop.CONVERGED),
            columns=tuple(sorted(set().union(*blamed))),
            detail=Detail(self.graph, self._token, tuple(found)),
        )

    @cached_property
    def _smooths(self) -> list[Smooth[Features]]:
        small = self.data.compressed if self.convex else None
        data = small if small and small.distortion <= _MAX_DISTORTION * self.tol else self.data
        return data.smooths(self.columns, self.l2)

    @cached_property
    def _solvers(self) -> list[ConvexSolver]:
        options = self.penalty, self.tol, self.max_iter, self.is_rough
        return [ConvexSolver(smooth, *options) for smooth in self._smooths]

    @cached_property
    def _searches(self) -> list[LocalSearch]:
        return [LocalSearch(each, self.penalty, self.tol, self.max_iter) for each in self._smooths]

    def _starts(self, start: Solution | None) -> list[Progress | None]:
        """Resume from a solution of this very solver, and make what can be made of any other."""
        if start and start.detail and start.detail.owner is self._token:
            return list(start.detail.progress)
        pairs = zip(self._solvers, self._points(start), strict=True)
        return [point and solver.start_at(point) for solver, point in pairs]

    def _points(self, start: Solution | None) -> list[Point | None]:
        """Return any solution as a point for each separate loss, unless it is worse than none."""
        if start is None:
            return [None] * len(self._smooths)
        w, b = self.data.from_user(self.columns, start.coef, start.intercept)
        w = np.maximum(w, 0.0) if self.penalty.positive else w
        smooths, points = self._smooths, []
        parts = (np.split(rows, len(smooths)) for rows in (w, b))
        for smooth, own_w, own_b in zip(smooths, *parts, strict=True):
            point = smooth.point(own_w.ravel() * (smooth.features.norms > 0), own_b)
            is_better = point.w.any() and smooth.value(point) < smooth.value(smooth.origin())
            points.append(point if is_better else None)
        return points

    def _to_user(self, points: list[Point]) -> tuple[Floats, Floats]:
        coef = np.concatenate([self._smooths[0].features.as_coef(point.w) for point in points])
        return self.data.to_user(coef, np.concatenate([point.b for point in points]))

    def _report(
        self, alpha: float, solver: ConvexSolver, found: Progress, coef: Floats
    ) -> tuple[float, float, Stop, tuple[int, ...]]:
        """Return the objective, the gap, why the solver stopped, and the columns to blame."""
        gap, iterate, blamed, data = found.gap, found.iterate, found.unresolved, self.data
        if data.span.doubts and (rows := solver.smooth.span.unresolved(iterate.dual)).size:
            rows -= len(data.span.sizes) - len(data.covariates)  # The intercept comes first.
            gap, blamed = (
                gap._replace(excess=np.inf),
                np.union1d(blamed, data.covariates[rows[rows >= 0]]),
            )

        def evidence() -> Evidence:
            design, loss = data.design, solver.smooth.loss
            terms = np.abs(coef * design.scale).max(axis=0) * design.raw_norms(
                np.arange(coef.shape[1])
            )
            features, spreads = solver.smooth.features, np.zeros(len(terms))
            spreads[features.columns] = features.norms * ~self.penalty.free_nodes(alpha)
            # An intercept that runs off by itself, as for counts that are all zero, does no harm.
            is_held = (self.l2 > 0 and not len(data.covariates)) or not coef.any()
            return Evidence(loss, iterate.point.z, terms, spreads, found.is_stuck, is_held, blamed)

        allowed = self.tol * solver.smooth.loss.gap_unit(gap.objective)
        objective, width = gap.objective, min(gap.width, gap.objective)
        if not self.is_rough and self.penalty.has_arcs and objective:
            # The solver's own cover may be dearer than the cheapest. The gap keeps its share.
            objective = min(iterate.value + alpha * self.penalty.psi(iterate.point.w), objective)
            width *= objective / gap.objective
        return objective, width, *diagnose(gap, allowed, evidence)

    def _search(self, alpha: float, start: Solution | None) -> Solution:
        """Fit phi. Only a start from outside is used, so that a fit depends on no grid."""
        points = self._points(start if start and start.detail is None else None)
        fits = [s.solve(alpha, point) for s, point in zip(self._searches, points, strict=True)]
        coef, intercept = self._to_user([fit.point for fit in fits])
        return Solution(
            coef=coef,
            intercept=intercept,
            objective=sum(fit.objective(alpha) for fit in fits),
            gap=np.nan,
            n_iter=max(1, *(fit.n_iter for fit in fits)),
            stop=Stop.CONVERGED if all(fit.converged for fit in fits) else Stop.OUT_OF_STEPS,
            detail=Detail(self.graph),
        )
