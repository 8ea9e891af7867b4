"""The psi fit: proximal Newton steps on a working set, until the duality gap is within `tol`."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.longest_paths import dual_norm
from fastpath._pathcoding.solvers.certificate import certify, unresolved
from fastpath._pathcoding.solvers.features import Features
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.in_step import Run
from fastpath._pathcoding.solvers.memory import has_room, require_room
from fastpath._pathcoding.solvers.polish import polished
from fastpath._pathcoding.solvers.refit import refit
from fastpath._pathcoding.solvers.smooth import ROUNDING, Expansion, Point, Smooth
from fastpath._pathcoding.solvers.steps import VALUE_ROUNDING, Iterate, NewtonSteps
from fastpath._pathcoding.solvers.working_set import working_set
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.diagnosis import Gap

# Alpha is lowered in stages, so that working sets stay small. A stage is solved roughly.
_STAGE_RATIO, _MAX_STAGES, _STAGE_TOL, _STAGE_STEPS = 0.5, 20, 0.03, 3
_UNSOLVED = 0.99  # Below this share of its own alpha, a start is not worth certifying.
_SHARE = 0.4  # Of `tol`: for the error in a quadratic model, and again for that of the model.
_SLOW = 0.5  # A step or a round that leaves more of the gap has met rounding, or new paths.
_MAX_IDLE_ROUNDS = 5  # Rounds in a row that lower neither the objective nor the gap.
_PROGRESS = 1e-12  # A smaller fall of the objective may be rounding.
_MATTERS = 0.02  # The share of `tol` from which rounding errors matter.
_LEAST_LOOSE = 1e-10  # Of a price. However small `tol` is, no less is forgiven.
_FEW_NODES = 500  # A working set of so few is polished whole.
_MANY_NODES = 2000  # To polish more would take minutes, so only free nodes may be more.


class Progress(NamedTuple):
    """Where a fit stands. Any alpha can start from it."""

    iterate: Iterate
    gradient: Floats  # In w, of the iterate's dual point and the ridge term.
    alpha: float  # That it was solved for, or at which a path would enter.
    gap: Gap = Gap(np.inf, np.inf)
    n_iter: int = 0
    is_stuck: bool = False  # Whether more steps would be in vain.
    unresolved: Ints = np.arange(0)  # The columns, if any, that prevent a bound.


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
        if count := np.count_nonzero(self._unheld(alpha)):
            require_room(
                self._n_entries(count), f"Certifying {count} coefficients that cost nothing"
            )
        now = (start or self.null_fit)._replace(n_iter=0)
        if 0 < alpha < _STAGE_RATIO * now.alpha:
            n_stages = min(int(np.log(alpha / now.alpha) / np.log(_STAGE_RATIO)), _MAX_STAGES)
            rough = ConvexSolver(self.smooth, self.penalty, _STAGE_TOL, 0, is_rough=True)
            for stage in np.geomspace(now.alpha, alpha, n_stages + 2)[1:-1].tolist():
                if (limit := now.n_iter + _STAGE_STEPS) <= self.max_iter // 2:
                    now = yield from rough._minimize(stage, now, limit)
        return (yield from self._minimize(alpha, now, self.max_iter))

    def _minimize(self, alpha: float, start: Progress, max_iter: int) -> Run[Progress]:
        smooth, penalty, (iterate, gradient, *_) = self.smooth, self.penalty, start
        gap = Gap(iterate.objective(alpha), np.inf, 0.0, smooth.resolution)
        if alpha >= _UNSOLVED * start.alpha:
            gap = certify(smooth, penalty, alpha, iterate, gradient)
        n_iter, blamed = start.n_iter, np.arange(0)
        n_idle, is_slow, lowest, narrowest = 0, False, np.inf, np.inf
        while not gap.is_within(allowed := self.tol * smooth.loss.gap_unit(gap.objective)):
            is_narrower = gap.width < _SLOW * narrowest
            n_idle = 0 if is_narrower or gap.objective < lowest * (1 - _PROGRESS) else n_idle + 1
            lowest, narrowest = min(lowest, gap.objective), gap.width if is_narrower else narrowest
            if n_idle >= _MAX_IDLE_ROUNDS or n_iter >= max_iter:
                break
            is_slow |= not is_narrower
            nodes, is_complete = working_set(penalty, alpha, iterate.cover, gradient)
            tol = _SHARE * allowed / gap.objective
            steps = NewtonSteps(smooth.on(nodes), penalty.on(nodes), alpha, tol)
            cover = iterate.cover.on(nodes)
            iterate = iterate._replace(point=Point(cover.w, *iterate.point[1:]), cover=cover)

            delicate, n_steps = self._delicate(steps, iterate, is_slow), 1
            if not (is_polished := delicate.any()) or not delicate.all():
                iterate, n_steps = self._improve(steps, iterate, is_complete, max_iter - n_iter)
            if is_polished:
                iterate = polished(steps, iterate, delicate)

            cover, n_iter = iterate.cover.among(nodes, len(gradient)), n_iter + n_steps
            iterate = iterate._replace(point=Point(cover.w, *iterate.point[1:]), cover=cover)
            gradient = smooth.features.of_coef((yield smooth.features.design, iterate.dual))
            if smooth.l2:
                gradient += smooth.l2 * cover.w
            loose = self._loose(alpha, iterate) if is_polished else None
            gap = certify(smooth, penalty, alpha, iterate, gradient, loose)
            if loose is not None:
                blamed = unresolved(smooth.features, smooth.span, iterate.dual, loose.nonzero()[0])
                gap = gap._replace(excess=np.inf) if blamed.size else gap
        level = alpha if n_iter > start.n_iter else start.alpha
        return Progress(iterate, gradient, level, gap, n_iter, n_idle >= _MAX_IDLE_ROUNDS, blamed)

    def _improve(
        self, steps: NewtonSteps, iterate: Iterate, is_complete: bool, max_steps: int
    ) -> tuple[Iterate, int]:
        """Take Newton steps on a working set, and count them. One will do if paths are missing."""
        loss, alpha, before = self.smooth.loss, steps.alpha, np.inf
        share = steps.tol if self.is_rough else max(steps.tol**2, VALUE_ROUNDING)
        for n_steps in range(1, max_steps + 1):
            start = iterate.objective(alpha)
            iterate, is_solved = steps.step(iterate, not (is_complete and loss.is_quadratic))
            if loss.is_quadratic or not is_complete:
                return iterate, n_steps
            error, objective = (
                loss.fenchel_gap(iterate.point.z, iterate.dual),
                iterate.objective(alpha),
            )
            # Far from the optimum, the dual point may be outside the conjugate's domain.
            is_falling = error == np.inf and start - objective > share * objective
            if (is_solved and error <= share * objective) or not (
                error < _SLOW * before or is_falling
            ):
                return iterate, n_steps
            before = error
        return iterate, max_steps

    def _delicate(self, steps: NewtonSteps, iterate: Iterate, is_slow: bool) -> Bools:
        """Mark the nodes of the working set on which a plain step leaves no dual point.

        Those that nothing holds back always are. If the fit `is_slow`, so are those whose gain the
        last digit of the scores moves by a share of their price that matters.
        """
        if is_slow:
            noise = Expansion(steps.smooth, iterate.point).noise
            delicate = noise >= _MATTERS * self.tol * self._prices(
                steps.penalty, steps.alpha, iterate
            )
            if delicate.any() and self._fits_in_memory(len(delicate), _FEW_NODES):
                return np.ones_like(delicate)
            if self._fits_in_memory(np.count_nonzero(delicate), _MANY_NODES):
                return delicate
        return steps.penalty.free_nodes(steps.alpha) & (not self.smooth.l2)

    def _loose(self, alpha: float, iterate: Iterate) -> Bools:
        """Mark the nodes on which even the rounding of the gain's own sum matters."""
        error = ROUNDING * self.smooth.size(iterate.dual) * self.smooth.features.norms
        share = max(_MATTERS * self.tol, _LEAST_LOOSE)
        loose = error >= share * self._prices(self.penalty, alpha, iterate)
        return loose if self._fits_in_memory(loose.sum(), _MANY_NODES) else self._unheld(alpha)

    def _prices(self, penalty: GraphPenalty, alpha: float, iterate: Iterate) -> Floats:
        # A ridge absorbs the square of a gain, which gives even a free node a price.
        by_ridge = np.sqrt(self.smooth.l2 * iterate.value / self.tol)
        return alpha * penalty.own_costs + by_ridge * penalty.free_nodes(alpha)

    def _unheld(self, alpha: float) -> Bools:
        return self.penalty.free_nodes(alpha) & (not self.smooth.l2)

    def _n_entries(self, n_nodes: int) -> int:
        return n_nodes * (self.smooth.loss.targets.size + n_nodes)

    def _fits_in_memory(self, n_nodes: int, limit: int) -> bool:
        return n_nodes <= limit and has_room(self._n_entries(n_nodes))
