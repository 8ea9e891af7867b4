"""The phi fit. It depends on alpha alone, and not on which other alphas are solved.

The search goes down a *ladder* of alphas that the data fix, each rung from the best fit so far. Any
other alpha starts from the fits down to the first rung below it, and leaves the ladder as it is.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.iterate import Iterate
from fastpath._pathcoding.solvers.phi.fits import PROGRESS, Fit, Fitter, best_fit
from fastpath._pathcoding.solvers.phi.proposals import MAX_PERTURBED_MEMBERS, entry_gains, largest
from fastpath._pathcoding.solvers.psi import Accuracy, PsiFit, solve_in_step
from fastpath._pathcoding.solvers.smooth import Expansion, Point, Smooth
from fastpath._shared.arrays import Floats

RATIO = 0.6  # Between rungs, and along psi's path. Wider steps miss supports, and save no time.
MAX_RUNGS = 40  # Down to 2e-9 of the first.
TOP_RUNGS = 3  # Searched from a guess at alpha_max down, for paths that gain only as a whole.
CLOSE = 1.2  # A start from psi is searched too, if its objective is within this factor of the best.
TALL = 4  # Rows for each node, from which a fit to all nodes is cheap and leaves much over.
N_SINGLES = 8  # That are refitted, where the quadratic model which ranks them is not exact.
MAX_PSI_STEPS = 25  # Down to 3e-6 of the first, which leaves room for columns in unlike units.
NEARLY_ALL = 0.95  # Of the nodes. Psi's path ends there, as the rest come in very slowly.
REACH = 2.0  # In budgets: far enough down that psi has let the true nodes in. More found no more.
UNSHRINK = 2.0  # Psi's coefficients are too small, and a start is better too large than too small.
ROUGH = Accuracy(1e-3, 20, is_rough=True)  # A start needs the right support, not the last digits.


class _Rung(NamedTuple):
    alpha: float
    fit: Fit
    known: list[Fit]  # Every fit found up to here, first the one that costs nothing.


class _PsiStep:
    """A solution on psi's path."""

    def __init__(self, fitter: Fitter, psi: Iterate) -> None:
        self.psi, self._fitter, self._support = psi, fitter, np.flatnonzero(psi.point.w)
        self.phi = fitter.phi(self._support)
        self._fit: Fit | None = None

    def refitted(self) -> Fit:
        self._fit = self._fit or self._fitter.fit(self.psi.point, self._support)
        return self._fit


class LocalSearch:
    """Looks for the minimum of `smooth + alpha*phi(w)`.

    It starts from single nodes and from psi's supports, and so never loses to them. A fit's
    *budget* is the largest phi with which a support could beat it.
    """

    def __init__(
        self, smooth: Smooth, top: Iterate, penalty: GraphPenalty, accuracy: Accuracy
    ) -> None:
        """`top` is the best fit that costs no penalty."""
        self._smooth, self._penalty, self._accuracy = smooth, penalty, accuracy
        self._fitter = Fitter(smooth, penalty, accuracy)
        self._base = Fit(top.point, top.value, 0.0)
        self._psi_path = [_PsiStep(self._fitter, top)]
        self._single_fits: dict[int, Fit] = {}
        model = Expansion(smooth, top.point)
        self._curvatures = model.diagonal()
        gains = entry_gains(model, penalty, self._curvatures)
        self._gaining = np.flatnonzero((gains > 0) & ~penalty.free)
        self._gains, self._costs = gains[self._gaining], penalty.own_costs[self._gaining]
        is_tall = top.point.z.size >= TALL * len(gains)
        self._floor = self._full.smooth_value if is_tall else 0.0  # No support has a lower value.
        first = self._singles(self._gains / self._costs)
        self._ladder = [_Rung(0.0, self._base, [self._base, *first])]

    def solve(self, alpha: float, start: Point | None = None) -> Fit:
        """Return the best fit found at `alpha`: from `start` if there is one, else the ladder."""
        fitter = self._fitter
        if alpha == 0:
            return fitter.polished(self._full)
        singles = self._singles(self._gains - alpha * self._costs)
        if start:
            warm = fitter.fit(start, np.flatnonzero(start.w))
            return fitter.polished(
                fitter.descend(best_fit([warm, self._base, *singles], alpha), alpha)
            )
        while self._needs_rung(alpha):
            self._add_rung()
        n_above = sum(rung.alpha > alpha for rung in self._ladder)
        around = self._ladder[max(n_above - 1, 0) : n_above + 1]
        fit = best_fit([*around[-1].known, *singles], alpha)
        budget = (fit.objective(alpha) - self._floor) / alpha
        path = self._psi_until(budget)
        above = [step for step in path if step.psi.alpha > alpha]
        if above and above[-1].phi <= budget and not above[-1].psi.point.w.all():
            psi = PsiFit(self._smooth, above[-1].psi, self._penalty, alpha, self._accuracy)
            solve_in_step([psi])
            path.append(_PsiStep(fitter, psi.now))
        steps = [step for step in path if step.phi <= budget]
        fit = best_fit([fit, *map(_PsiStep.refitted, steps)], alpha)
        # Objectives are linear in alpha, so what no move beats at two rungs, none beats between.
        is_settled = n_above < len(self._ladder) and all(rung.fit.matches(fit) for rung in around)
        fit = around[-1].fit if is_settled else fitter.descend(fit, alpha)
        converged = all(found.converged for found in [*around[-1].known, fit])
        return fitter.polished(fit._replace(converged=converged))

    def alpha_max(self) -> float:
        """Return the largest gain for its cost of any support found: above it, none pays."""
        while self._needs_rung(np.inf):
            self._add_rung()
        return self._ladder[0].alpha

    @cached_property
    def _full(self) -> Fit:
        return self._fitter.fit(self._base.point, np.arange(len(self._base.point.w)))

    def _needs_rung(self, alpha: float) -> bool:
        """First the top rung rises, by Dinkelbach's iteration, until no fit near it beats it."""
        base, (lowest, fit, known) = self._base, self._ladder[-1]
        if len(self._ladder) in (1, TOP_RUNGS):
            ratios = [(base.smooth_value - f.smooth_value) / f.phi if f.phi else 0.0 for f in known]
            if max(ratios) > self._ladder[0].alpha:
                top, first = max(ratios) * (1 + PROGRESS), known[np.argmax(ratios)]
                self._ladder = [_Rung(top, base, [*known, self._fitter.descend(first, top)])]
                return True
        if len(self._ladder) < TOP_RUNGS:
            return lowest > 0
        has_room = fit.smooth_value > self._smooth.resolution and not fit.point.w.all()
        return lowest > alpha and len(self._ladder) < MAX_RUNGS and has_room

    def _add_rung(self) -> None:
        fitter, above = self._fitter, self._ladder[-1]
        alpha = RATIO * above.alpha
        fit = fitter.descend(best_fit(above.known, alpha), alpha)
        if len(fit.support) <= MAX_PERTURBED_MEMBERS:
            # Psi ranks the nodes well even where it has too many for a refit to tell them apart.
            budget = (fit.objective(alpha) - self._floor) / alpha
            point = self._psi_until(REACH * budget)[-1].psi.point
            kept = self._penalty.select(0.5 * self._curvatures * (UNSHRINK * point.w) ** 2, alpha)
            pruned = fitter.descend(fitter.fit(point, kept), alpha, perturbs=False)
            steps = [step for step in self._psi_until(budget) if step.phi <= budget]
            start = best_fit([pruned, *map(_PsiStep.refitted, steps)], alpha)
            if start.objective(alpha) < CLOSE * fit.objective(alpha) and not start.matches(fit):
                fit = best_fit([fit, fitter.descend(start, alpha)], alpha)
        self._ladder.append(_Rung(alpha, fit, [*above.known, fit]))

    def _singles(self, merits: Floats) -> list[Fit]:
        """Return the fits that add to the free nodes one of those with most merit."""
        count, fits = 1 if self._smooth.loss.is_quadratic else N_SINGLES, self._single_fits
        chosen, free = self._gaining[largest(merits, count)].tolist(), self._penalty.free
        for node in set(chosen) - set(fits):
            fits[node] = self._fitter.fit(self._base.point, np.union1d(np.flatnonzero(free), node))
        return [fits[node] for node in chosen]

    def _psi_until(self, budget: float) -> list[_PsiStep]:
        """Return psi's path, down to the first support whose phi is over the budget."""
        path = self._psi_path
        for count in range(1, MAX_PSI_STEPS + 1):
            last = path[count - 1]
            if (
                last.phi > budget
                or np.mean(last.psi.point.w != 0) >= NEARLY_ALL
                or not last.psi.alpha
            ):
                break
            if count == len(path):
                psi = PsiFit(self._smooth, last.psi, self._penalty, RATIO * last.psi.alpha, ROUGH)
                solve_in_step([psi])
                path.append(_PsiStep(self._fitter, psi.now))
        return path[:count]
