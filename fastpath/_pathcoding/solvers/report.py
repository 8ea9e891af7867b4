"""What the user is told of a psi fit: its objective, its gap, and why it stopped."""

import numpy as np

from fastpath._pathcoding.solvers.data import FitData
from fastpath._pathcoding.solvers.psi import PsiFit
from fastpath._shared.arrays import Floats
from fastpath._shared.diagnosis import Evidence, diagnose
from fastpath._shared.solution import Stop


def report(fit: PsiFit, data: FitData, coef: Floats) -> tuple[float, float, Stop, tuple[int, ...]]:
    """Return those, and the columns to blame. A rough objective may be high by at most the gap."""
    smooth, penalty, now, gap, blamed = fit.smooth, fit.penalty, fit.now, fit.gap, fit.unresolved
    if data.span.doubts and (rows := smooth.span.unresolved(now.dual)).size:
        rows -= len(data.span.sizes) - len(data.covariates)  # The intercept comes first.
        blamed = np.union1d(blamed, data.covariates[rows[rows >= 0]])
        gap = gap._replace(excess=np.inf)

    def evidence() -> Evidence:
        columns = np.arange(coef.shape[1])
        terms = np.abs(coef * data.design.scale).max(axis=0) * data.design.raw_norms(columns)
        spreads = np.zeros(len(columns))
        spreads[smooth.features.columns] = smooth.features.norms * ~penalty.free_nodes(fit.alpha)
        # An intercept that runs off by itself, as for counts that are all zero, does no harm.
        is_held = (smooth.l2 > 0 and not len(data.covariates)) or not coef.any()
        return Evidence(smooth.loss, now.point.z, terms, spreads, fit.is_stuck, is_held, blamed)

    objective, width = gap.objective, min(gap.width, gap.objective)
    if not fit.accuracy.is_rough and penalty.has_arcs and objective:
        # The solver's own cover may be dearer than the cheapest. The gap keeps its share.
        objective = min(now.value + fit.alpha * penalty.psi(now.point.w), objective)
        width *= objective / gap.objective
    return objective, width, *diagnose(gap, fit.allowed, evidence)
