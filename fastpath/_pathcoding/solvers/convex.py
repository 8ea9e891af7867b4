"""The psi fit: proximal Newton steps on a working set, until the duality gap is within `tol`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.longest_paths import dual_norm
from fastpath._pathcoding.solvers import polish
from fastpath._pathcoding.solvers.certificate import certify, unresolved
from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.in_step import Run
from fastpath._pathcoding.solvers.refit import refit
from fastpath._pathcoding.solvers.screen import Screen
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._pathcoding.solvers.steps import SLOW, Iterate, NewtonSteps
from fastpath._pathcoding.solvers.working_set import working_set
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.diagnosis import Gap

# Alpha is lowered in stages, so that working sets stay small. A stage is solved roughly.
_STAGE_RATIO, _MAX_STAGES, _STAGE_TOL, _STAGE_STEPS = 0.5, 20, 0.03, 3
_UNSOLVED = 0.99  # Below this share of its own alpha, a start is not worth certifying.
_SHARE = 0.4  # Of `tol`: for the error in solving a quadratic model, and again for the model's own.
_MAX_IDLE_ROUNDS = 5  # Rounds in a row that lower neither the objective nor the gap.
_PROGRESS = 1e-12  # A smaller fall of the objective may be rounding.


class Progress(NamedTuple):
    """Where a fit stands. Any alpha can start from it."""

    iterate: Iterate
    gradient: Floats  # In w, of the iterate's dual point and the ridge term.
    alpha: float  # That it was solved for, or at which a path would enter.
    gap: Gap = Gap(np.inf, np.inf)
    n_iter: int = 0
    screen: Screen = Screen()
    doubt: Floats | None = None  # How far off `gradient` may be, if it is the screen's.
    unresolved: Ints = np.arange(0)  # The columns, if any, that prevent a bound.
    is_stuck: bool = False  # Whether more steps would be in vain.


@dataclass(frozen=True)
class ConvexSolver:
    """Minimises `smooth + alpha*psi(w)`. It remembers nothing."""

    smooth: Smooth[Features]
    penalty: GraphPenalty
    tol: float
    max_iter: int
    # Whether only the objective matters. If not, steps go on until the residual itself is the dual
    # point to within `tol`, which makes the coefficients about as accurate as the objective.
    is_rough: bool = False

    @cached_property
    def null_fit(self) -> Progress:
        """The best fit that costs no penalty. Its alpha is the least that keeps it."""
        free, smooth = np.flatnonzero(self.penalty.free), self.smooth
        found = self.start_at(refit(smooth, smooth.origin(), free, self.penalty.positive))
        return found._replace(alpha=found.alpha * (1 + _PROGRESS))

    def start_at(self, point: Point) -> Progress:
        """Make a start of any point."""
        model, penalty = Expansion(self.smooth, point), self.penalty
        value, curvature = self.smooth.value(point), float(model.hessian.curvature.diagonal.sum())
        iterate = Iterate(point, value, penalty.cover(point.w), model.dual, curvature)
        gains = np.where(penalty.free, 0.0, penalty.gains(model.gradient))
        return Progress(iterate, model.gradient, dual_norm(penalty.network, gains))

    def run(self, alpha: float, start: Progress | None = None) -> Run[Progress]:
        """Solve at `alpha`, after rough solves at larger values if it is a long way down."""
        polish.check_room(self.smooth, self.penalty, alpha)
        now = (start or self.null_fit)._replace(n_iter=0)
        if 0 < alpha < _STAGE_RATIO * now.alpha:
            n_stages = min(int(np.log(alpha / now.alpha) / np.log(_STAGE_RATIO)), _MAX_STAGES)
            rough = replace(self, tol=_STAGE_TOL, is_rough=True)
            for stage in np.geomspace(now.alpha, alpha, n_stages + 2)[1:-1].tolist():
                if (limit := now.n_iter + _STAGE_STEPS) <= self.max_iter // 2:
                    now = yield from rough._minimize(stage, now, limit)
        return (yield from self._minimize(alpha, now, self.max_iter))

    def _minimize(self, alpha: float, now: Progress, max_iter: int) -> Run[Progress]:
        gap = Gap(now.iterate.objective(alpha), np.inf, 0.0, self.smooth.resolution)
        if alpha >= _UNSOLVED * now.alpha:
            gap = certify(self.smooth, self.penalty, alpha, now.iterate, now.gradient, now.doubt)
        now = now._replace(gap=gap, unresolved=now.unresolved[:0], is_stuck=False)
        n_idle, is_slow, lowest, narrowest = 0, False, np.inf, np.inf
        while not (gap := now.gap).is_within(self._allowed(gap)) and now.n_iter < max_iter:
            is_narrower = gap.width < SLOW * narrowest
            n_idle = 0 if is_narrower or gap.objective < lowest * (1 - _PROGRESS) else n_idle + 1
            if n_idle >= _MAX_IDLE_ROUNDS:
                return now._replace(is_stuck=True)
            lowest, narrowest = min(lowest, gap.objective), gap.width if is_narrower else narrowest
            is_slow |= not is_narrower
            now = yield from self._round(alpha, now, is_slow, max_iter - now.n_iter)
        return now

    def _allowed(self, gap: Gap) -> float:
        return self.tol * self.smooth.loss.gap_unit(gap.objective)

    def _round(self, alpha: float, start: Progress, is_slow: bool, max_steps: int) -> Run[Progress]:
        """Improve on one working set, and bound the error on the whole graph."""
        smooth, penalty, iterate, screen = self.smooth, self.penalty, start.iterate, start.screen
        nodes, is_complete = working_set(penalty, alpha, iterate.cover, start.gradient)
        tol = _SHARE * self._allowed(start.gap) / start.gap.objective
        steps = NewtonSteps(smooth.on(nodes), penalty.on(nodes), alpha, tol)
        iterate, n_steps = iterate.renumbered(iterate.cover.on(nodes)), 1
        delicate = polish.delicate_nodes(steps, iterate, is_slow)
        if not (is_polished := delicate.any()) or not delicate.all():
            if is_complete:
                iterate, n_steps = steps.converge(iterate, self.is_rough, max_steps)
            else:
                iterate = steps.step(iterate, is_provisional=True)[0]
        if is_polished:
            iterate = polish.polished(steps, iterate, delicate)
        iterate = iterate.renumbered(iterate.cover.among(nodes, len(penalty.free)))
        ridge, n_iter = smooth.l2 and smooth.l2 * iterate.point.w, start.n_iter + n_steps

        if screen.duals and is_complete and not is_polished:
            products, doubt = screen.estimate(smooth, iterate.dual)
            products[nodes], doubt[nodes] = steps.smooth.features.transposed_times(iterate.dual), 0
            gap = certify(smooth, penalty, alpha, iterate, products + ridge, doubt)
            if gap.is_within(self._allowed(gap)):
                return Progress(iterate, products + ridge, alpha, gap, n_iter, screen, doubt)
        products = smooth.features.of_coef((yield smooth.features.design, iterate.dual))
        gradient, screen = products + ridge, screen.knowing(smooth, iterate.dual, products)
        loose = polish.loose_nodes(smooth, penalty, alpha, iterate, tol) if is_polished else None
        gap = certify(smooth, penalty, alpha, iterate, gradient, loose=loose)
        if loose is not None and (blamed := unresolved(smooth, iterate.dual, loose)).size:
            gap = gap._replace(excess=np.inf)
            return Progress(iterate, gradient, alpha, gap, n_iter, unresolved=blamed)
        return Progress(iterate, gradient, alpha, gap, n_iter, screen)
