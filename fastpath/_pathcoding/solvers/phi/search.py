"""The phi fit. It depends on alpha alone, and not on which other alphas are solved.

The search goes down a *ladder* of alphas that the data fix, each rung from the best fit so far. Any
other alpha starts from the fits down to the first rung below it, and leaves the ladder as it is.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.phi.fits import PROGRESS, Fit, Fitter, best_fit
from fastpath._pathcoding.solvers.phi.proposals import MAX_PERTURBED_MEMBERS
from fastpath._pathcoding.solvers.phi.starts import PsiPath, Singles
from fastpath._pathcoding.solvers.smooth import Point, Smooth

RUNG_RATIO = 0.6  # Wider steps miss supports, and take no less time: each search is longer.
MAX_RUNGS = 40  # Down to 2e-9 of the first.
TOP_RUNGS = 2  # Searched below a guess at alpha_max, for paths that gain only as a whole.
CLOSE = 1.2  # A start from psi is searched too, if its objective is within this factor of the best.
TALL = 4  # Rows for each node, from which a fit to all nodes is cheap and leaves much over.


class _Rung(NamedTuple):
    alpha: float
    fit: Fit
    known: list[Fit]  # Every fit found up to here, first the one that costs nothing.


class LocalSearch:
    """Looks for the minimum of `smooth + alpha*phi(w)`."""

    def __init__(self, smooth: Smooth, penalty: GraphPenalty, tol: float, max_iter: int) -> None:
        self.smooth, self._tol, self._fitter = smooth, tol, Fitter(smooth, penalty, max_iter)
        self._base = self._fitter.fit(smooth.origin(), np.flatnonzero(penalty.free))
        self._singles = Singles(self._fitter, self._base)

    def alpha_max(self) -> float:
        """Return the largest gain for its cost of any support found: above it, none pays."""
        return self._ladder[0].alpha

    def solve(self, alpha: float, start: Point | None) -> Fit:
        """Return the best fit found at `alpha`: from `start` if there is one, else the ladder."""
        fitter = self._fitter
        if alpha == 0:
            fit = self._full
        elif start:
            warm = fitter.fit(start, np.flatnonzero(start.w))
            starts = [warm, self._base, *self._singles.best_at(alpha)]
            fit = fitter.descend(best_fit(starts, alpha), alpha)
        else:
            fit = self._from_ladder(alpha)
        return fitter.polished(fit, self._tol)

    @cached_property
    def _psi(self) -> PsiPath:
        return PsiPath(self._fitter, self._tol)

    @cached_property
    def _floor(self) -> float:
        """A value below which no support takes the smooth part."""
        w, _, z = self._base.point
        return self._full.smooth_value if z.size >= TALL * w.size else 0.0

    @cached_property
    def _full(self) -> Fit:
        return self._fitter.fit(self._base.point, np.arange(len(self._base.point.w)))

    @cached_property
    def _ladder(self) -> list[_Rung]:
        """The first rungs. The top one rises by Dinkelbach's iteration until no fit beats it."""
        base = self._base
        ladder = [_Rung(0.0, base, [base, *self._singles.first_to_enter()])]
        while True:
            known = ladder[-1].known
            ratios = [(base.smooth_value - f.smooth_value) / f.phi if f.phi else 0.0 for f in known]
            if max(ratios) <= ladder[0].alpha:
                return ladder
            top, first = max(ratios) * (1 + PROGRESS), known[np.argmax(ratios)]
            ladder = [_Rung(top, base, [*known, self._fitter.descend(first, top)])]
            for _ in range(TOP_RUNGS):
                ladder.append(self._rung_below(ladder[-1]))

    def _rung_below(self, above: _Rung) -> _Rung:
        fitter, alpha = self._fitter, RUNG_RATIO * above.alpha
        fit = fitter.descend(best_fit(above.known, alpha), alpha)
        if len(fit.support) <= MAX_PERTURBED_MEMBERS:
            budget = self._budget(fit, alpha)
            pruned = fitter.descend(self._psi.thresholded(alpha, budget), alpha, perturbs=False)
            start = best_fit([pruned, *self._psi.within(budget)], alpha)
            if start.objective(alpha) < CLOSE * fit.objective(alpha) and not start.matches(fit):
                fit = best_fit([fit, fitter.descend(start, alpha)], alpha)
        return _Rung(alpha, fit, [*above.known, fit])

    def _from_ladder(self, alpha: float) -> Fit:
        ladder = self._ladder
        while ladder[-1].alpha > alpha and len(ladder) < MAX_RUNGS and self._has_room(ladder[-1]):
            ladder.append(self._rung_below(ladder[-1]))
        n_above = sum(rung.alpha > alpha for rung in ladder)
        around = ladder[max(n_above - 1, 0) : n_above + 1]
        fit = best_fit([*around[-1].known, *self._singles.best_at(alpha)], alpha)
        budget = self._budget(fit, alpha)
        fit = best_fit([fit, *self._psi.within(budget), *self._psi.at(alpha, budget)], alpha)
        # Objectives are linear in alpha, so what no move beats at two rungs, none beats between.
        is_settled = n_above < len(ladder) and all(rung.fit.matches(fit) for rung in around)
        fit = around[-1].fit if is_settled else self._fitter.descend(fit, alpha)
        return fit._replace(converged=all(found.converged for found in [*around[-1].known, fit]))

    def _budget(self, fit: Fit, alpha: float) -> float:
        """Return the largest phi with which a support could beat `fit`."""
        return (fit.objective(alpha) - self._floor) / alpha

    def _has_room(self, rung: _Rung) -> bool:
        """Whether a smaller alpha could bring in more nodes."""
        return rung.fit.smooth_value > self.smooth.resolution and not rung.fit.point.w.all()
