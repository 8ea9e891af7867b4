"""Fits that phi's search starts from, and so never loses to: single nodes and psi's supports."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.phi.fits import Fit, Fitter
from fastpath._pathcoding.solvers.phi.proposals import entry_gains, largest
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.refit import null_fit
from fastpath._pathcoding.solvers.smooth import Expansion, Point
from fastpath._shared.arrays import Floats

N_SINGLES = 8  # That are refitted, where the quadratic model which ranks them is not exact.
PSI_RATIO = 0.6  # Between the alphas of psi's path.
MAX_PSI_STEPS = 25  # Down to 3e-6 of the first, which leaves room for columns in unlike units.
NEARLY_ALL = 0.95  # Of the nodes. The path ends there, as the rest come in very slowly.
REACH = 2.0  # In budgets: far enough down that psi has let the true nodes in. More found no more.
UNSHRINK = 2.0  # Psi's coefficients are too small, and a start is better too large than too small.
ROUGH = Accuracy(1e-3, 20, is_rough=True)  # A start needs the right support, not the last digits.


class Singles:
    """The fits that add one node to `base`."""

    def __init__(self, fitter: Fitter, base: Fit) -> None:
        self._fitter, self._base, penalty = fitter, base, fitter.penalty
        model = Expansion(fitter.smooth, base.point)
        gains = entry_gains(model, penalty, model.diagonal())
        self._nodes = np.flatnonzero((gains > 0) & ~penalty.free)
        self._gains, self._costs = gains[self._nodes], penalty.own_costs[self._nodes]
        self._fits: dict[int, Fit] = {}

    def best_at(self, alpha: float) -> list[Fit]:
        """Return those that promise the least objective."""
        return self._best(self._gains - alpha * self._costs)

    def first_to_enter(self) -> list[Fit]:
        """Return those that promise most for their cost."""
        return self._best(self._gains / self._costs)

    def _best(self, merits: Floats) -> list[Fit]:
        count = 1 if self._fitter.smooth.loss.is_quadratic else N_SINGLES
        chosen = self._nodes[largest(merits, count)].tolist()
        for node in set(chosen) - set(self._fits):
            nodes = np.union1d(np.flatnonzero(self._fitter.penalty.free), node)
            self._fits[node] = self._fitter.fit(self._base.point, nodes)
        return [self._fits[node] for node in chosen]


@dataclass
class _Step:
    """A solution on psi's path."""

    fitter: Fitter
    alpha: float
    progress: Iterate

    @property
    def point(self) -> Point:
        return self.progress.point

    @cached_property
    def phi(self) -> float:
        return self.fitter.phi(np.flatnonzero(self.point.w))

    @cached_property
    def refitted(self) -> Fit:
        return self.fitter.fit(self.point, np.flatnonzero(self.point.w))


class PsiPath:
    """Psi's supports, found only as far down its path as they are asked for."""

    def __init__(self, fitter: Fitter, tol: float) -> None:
        self._fitter, self._tol = fitter, tol
        top = null_fit(fitter.smooth, fitter.penalty)
        self._curvatures = Expansion(fitter.smooth, top.point).diagonal()
        self._steps = [_Step(fitter, top.alpha, top)]

    def thresholded(self, alpha: float, budget: float) -> Fit:
        """Return the paths that phi's prox keeps of a solution with many more nodes.

        Psi ranks the nodes well even where it has too many for a refit to tell them apart.
        """
        fitter, point = self._fitter, self._until(REACH * budget)[-1].point
        gains = 0.5 * self._curvatures * (UNSHRINK * point.w) ** 2
        return fitter.fit(point, fitter.penalty.select(gains, alpha))

    def within(self, budget: float) -> list[Fit]:
        """Return the refitted supports, up to the first whose phi is over the budget."""
        return [step.refitted for step in self._until(budget) if step.phi <= budget]

    def at(self, alpha: float, budget: float) -> list[Fit]:
        """Return the refitted support at this very alpha, unless its phi is over the budget."""
        fitter, steps = self._fitter, self._until(budget)
        above = [step for step in steps if step.alpha > alpha]
        if not above or above[-1].phi > budget or above[-1].point.w.all():
            return []
        accuracy = Accuracy(self._tol, fitter.max_iter)
        solve_in_step(
            [fit := PsiFit(fitter.smooth, fitter.penalty, alpha, above[-1].progress, accuracy)]
        )
        step = _Step(fitter, alpha, fit.now)
        return [step.refitted] if step.phi <= budget else []

    def _until(self, budget: float) -> list[_Step]:
        steps = self._steps
        for count in range(1, MAX_PSI_STEPS):
            last = steps[count - 1]
            if last.phi > budget or np.mean(last.point.w != 0) >= NEARLY_ALL or last.alpha == 0:
                return steps[:count]
            if count == len(steps):
                alpha = PSI_RATIO * last.alpha
                smooth, penalty = self._fitter.smooth, self._fitter.penalty
                solve_in_step([fit := PsiFit(smooth, penalty, alpha, last.progress, ROUGH)])
                steps.append(_Step(self._fitter, alpha, fit.now))
        return steps
