"""The psi fit: proximal Newton steps on a working set, until the duality gap is within `tol`."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers import active_set, polish
from fastpath._pathcoding.solvers.certificate import duality_gap
from fastpath._pathcoding.solvers.descent import Descent
from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import may_form
from fastpath._pathcoding.solvers.iterate import Iterate, Subproblem
from fastpath._pathcoding.solvers.smooth import VALUE_ROUNDING, Expansion, Smooth
from fastpath._pathcoding.solvers.working_set import working_set
from fastpath._shared.arrays import Floats
from fastpath._shared.design.columns import transposed_times_together
from fastpath._shared.diagnosis import Gap

# Alpha is lowered in stages, so that working sets stay small. A stage gets one rough step.
STAGE_RATIO, MAX_STAGES, STAGE_TOL = 0.6, 25, 0.03
UNSOLVED = 0.99  # Below this share of its own alpha, a start is not worth certifying.
SHARE = 0.4  # Of `tol`: for the error in solving a quadratic model, and again for the model's own.
MANY_ATOMS = 350  # Where more could be in use, descent usually needs less work than pivots.
MAX_DESCENT_STEPS = 1000  # For one model, if pivots cannot take over.
FORCING = 0.15  # Descent cuts the error to this share: further only if the model is the last.
SLOW = 0.5  # A step or a round that leaves more of the gap has met rounding, or new paths.
STALE = 0.04  # A step that leaves more of it was taken with an outdated Hessian.
MAX_IDLE_ROUNDS = 5  # Rounds in a row that lower neither the objective nor the gap.
PROGRESS = 1e-12  # A smaller fall of the objective may be rounding.


class Accuracy(NamedTuple):
    """When a fit stops."""

    tol: float
    max_iter: int
    # Whether only the objective matters. If not, steps go on until the residual itself is the dual
    # point to within `tol`, which makes the coefficients about as accurate as the objective.
    is_rough: bool = False


def solve_in_step(fits: Sequence["PsiFit"]) -> None:
    """Carry the fits through to their ends. One pass over X serves a round of them all."""
    while fits := [fit for fit in fits if not fit.is_done]:
        waiting = []
        for fit in fits:
            fit.improve()
            now, lowest = fit.now, UNSOLVED * fit.now.alpha
            products = now.screen.products_of(
                now.dual, fit.smooth, fit.penalty, lowest, now.point.w
            )
            if products is None:
                waiting.append(fit)
            else:
                fit.certify(products)
        duals = [(fit.smooth.features.design, fit.now.dual) for fit in waiting]
        for fit, by_column in zip(waiting, transposed_times_together(duals), strict=True):
            products = fit.smooth.features.of_coef(by_column)
            fit.now.screen = fit.now.screen.knowing(fit.smooth, fit.now.dual, products)
            fit.certify(products)


class PsiFit:
    """The minimisation of `smooth + alpha*psi(w)`. A *round* is `improve`, and then `certify`."""

    def __init__(
        self,
        smooth: Smooth,
        start: Iterate,
        penalty: GraphPenalty,
        alpha: float,
        accuracy: Accuracy,
    ) -> None:
        polish.check_room(smooth, penalty, alpha)
        self.smooth, self.penalty, self.alpha, self.accuracy = smooth, penalty, alpha, accuracy
        self.now, self.n_iter, self._stages = copy(start), 0, []
        self.gap = Gap(start.objective(alpha), np.inf, 0.0, smooth.resolution)
        self.unresolved = np.arange(0)  # The columns, if any, that prevent a bound.
        if alpha >= UNSOLVED * start.alpha:
            self.gap = duality_gap(smooth, penalty, alpha, start)
        elif 0 < alpha < STAGE_RATIO * start.alpha:
            count = int(np.log(alpha / start.alpha) / np.log(STAGE_RATIO))
            count = min(count, MAX_STAGES, accuracy.max_iter // 2)
            self._stages = np.geomspace(alpha, start.alpha, count + 2)[1:-1].tolist()
        self._narrowest, self._n_idle, self._is_slow = self.gap.width, 0, False
        self._is_polished = False

    @property
    def allowed(self) -> float:
        """The gap that is within `tol`."""
        return self.accuracy.tol * self.smooth.loss.gap_unit(self.gap.objective)

    @property
    def is_stuck(self) -> bool:
        """Whether more steps would be in vain."""
        return self._n_idle >= MAX_IDLE_ROUNDS

    @property
    def is_done(self) -> bool:
        is_spent = self.n_iter >= self.accuracy.max_iter
        return is_spent or self.is_stuck or self.gap.is_within(self.allowed)

    @property
    def _model_tol(self) -> float:
        return SHARE * self.allowed / self.gap.objective

    def improve(self) -> None:
        """Take Newton steps on a working set: only one, unless it has every path that gains."""
        now, loss, alpha, tol = self.now, self.smooth.loss, self.alpha, self._model_tol
        if self._stages:
            alpha, tol = self._stages.pop(), STAGE_TOL
        nodes, is_complete = working_set(self.penalty, alpha, now.cover, now.gradient)
        is_complete &= alpha == self.alpha
        smooth, penalty = self.smooth.on(nodes), self.penalty.on(nodes)
        features, descent, error = smooth.features, None, np.inf
        keeps = now.hessian.is_worth_keeping(features)
        now.renumber(now.cover.on(nodes))
        while True:
            is_kept = keeps and now.is_fresh
            model = Expansion(smooth, now.point, now.damping, now.hessian if is_kept else None)
            problem = Subproblem(model, penalty, alpha, now.objective(alpha), tol)
            if n_steps := self._n_descent_steps(features):
                matrix = model.hessian.matrix(features) if keeps else None
                left = problem.error(now.cover.w, model.gradient, now.cover.psi)
                target = FORCING * left
                if is_complete and loss.is_quadratic:
                    target = min(target, tol * problem.objective)
                descent = descent or Descent(problem, matrix)
                new, left = descent.minimize(problem, matrix, target, n_steps)
                is_solved, now.needs_pivots = left <= tol * problem.objective, left > target
            else:
                is_root = features.width < len(nodes)
                rows = model.hessian.root(features) if is_root else model.hessian.matrix(features)
                quadratic = active_set.quadratic_of(problem, rows, is_root)
                start = penalty.with_atoms(now.cover)
                new, _, is_solved = active_set.minimize(problem, quadratic, start, model.gradient)
            (end, dual), rise = model.at(new.w), alpha * (new.psi - now.cover.psi)
            now.move(problem, new, dual, model.line_search(end, now.value, problem.objective, rise))
            self.n_iter += 1
            if not is_complete or loss.is_quadratic or self.n_iter >= self.accuracy.max_iter:
                break
            before, error = error, loss.fenchel_gap(now.point.z, now.dual)
            if self._ends_round(problem, before, error, is_solved, is_kept):
                break
        self._is_polished = polish.polish(smooth, penalty, alpha, now, tol, self._is_slow)
        now.renumber(now.cover.among(nodes, len(self.penalty.free)))
        now.alpha = alpha

    def _n_descent_steps(self, features: Features) -> int:
        """Return how many steps descent may take on the next model. With none, pivots solve it."""
        n_atoms = min(int(np.count_nonzero(self.now.cover.w)), width := features.width)
        if not may_form(len(features.columns) * width + n_atoms * (width + n_atoms)):
            return MAX_DESCENT_STEPS if len(features.columns) else 0
        if n_atoms <= MANY_ATOMS or self.now.needs_pivots:
            return 0
        return n_atoms**2 // MANY_ATOMS  # Work grows by that much faster for pivots.

    def _ends_round(
        self, problem: Subproblem, before: float, error: float, is_solved: bool, was_kept: bool
    ) -> bool:
        """Whether a step has left the model's own `error` small enough, or no longer falling."""
        share = problem.tol if self.accuracy.is_rough else max(problem.tol**2, VALUE_ROUNDING)
        enough = share * problem.objective
        if is_solved and error <= enough:
            return True
        self.now.is_fresh &= error < STALE * before
        # Far from the optimum, the dual point may be outside the conjugate's domain.
        is_falling = error == np.inf and problem.objective - self.now.objective(self.alpha) > enough
        return not (error < SLOW * before or is_falling or was_kept)

    def certify(self, products: Floats) -> None:
        """Bound the error on the whole graph, given the dual point's products with the features."""
        smooth, penalty, alpha, now = self.smooth, self.penalty, self.alpha, self.now
        now.gradient = products + smooth.l2 * now.point.w if smooth.l2 else products
        if now.alpha != alpha:
            self.gap = self.gap._replace(objective=now.objective(alpha))
            return
        if self._is_polished:
            gap, self.unresolved = polish.polished_gap(smooth, penalty, alpha, now, self._model_tol)
        else:
            gap, self.unresolved = duality_gap(smooth, penalty, alpha, now), self.unresolved[:0]
        if is_narrower := gap.width < SLOW * self._narrowest:
            self._narrowest = gap.width
        is_lower = gap.objective < self.gap.objective * (1 - PROGRESS)
        self._n_idle = 0 if is_narrower or is_lower else self._n_idle + 1
        self.gap, self._is_slow = gap, self._is_slow or not is_narrower
