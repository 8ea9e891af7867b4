"""Whole fits against Clarabel on the cvxpy form."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy.special import expit

import formulations
from fastpath import MeTaGRegressor
from validation import datasets
from validation.bench import workloads
from validation.bench.conic_peers import clarabel_metag, clarabel_solve
from validation.bench.fit_checks import metag_error, metag_objective, psi_error
from validation.bench.options import Options
from validation.bench.path_checks import PathChecker
from validation.bench.penalties import GAMMA
from validation.bench.report import FIT_TOL, Cells, Figure, Row, duration
from validation.bench.timing import best_time, fastest

METAG_ALPHAS = (1e-4, 7e-4, 1.2e-3, 1e-2)
SCREEN_MARGIN = 1.001  # Keeps the paths that are tight at the optimum, though the fit is inexact.


def metag_fit(_: Options) -> Iterator[Row]:
    """All of `fit`, input checks included, against Clarabel's solve time on the one-level form."""
    rows, ratios, errors = datasets.han_zhang(150).train, [], []
    for alpha in METAG_ALPHAS:
        model = MeTaGRegressor(alpha, n_levels=1, fit_intercept=False, tol=FIT_TOL)
        seconds = best_time(partial(model.fit, rows.X, rows.y, tasks=rows.tasks)).seconds
        peer_seconds, coef = clarabel_metag(rows, alpha, FIT_TOL)
        ours, theirs = (metag_objective(rows, W, np.zeros(32), alpha) for W in (model.coef_, coef))
        ratios.append(peer_seconds / seconds)
        errors.append(float(np.max([ours / theirs - 1, metag_error(rows, model)])))
        work = f"MeTaG, 32 tasks x 100, alpha {alpha:g} ({model.groups_[-1].max() + 1} groups)"
        yield Row(work, _against_clarabel(seconds, peer_seconds), errors[-1], FIT_TOL)
    cells: Cells = {"faster by": Figure(geometric_mean(ratios))}
    yield Row("MeTaG, geometric mean of the four", cells, float(np.max(errors)), FIT_TOL)


def psi_fit(_: Options) -> Iterator[Row]:
    """One fit from zero. Clarabel runs again on the paths that are tight at the optimum.

    No screen could leave it less, so the second figure is the least that fastpath gains.
    """
    for loss in ("squared", "logistic"):
        X, y, dag = workloads.planted_paths(200, (50, 50), "correlated", loss, n_paths=2)
        model = workloads.ESTIMATORS[loss](dag, gamma=GAMMA, tol=FIT_TOL)
        alpha = 0.2 * model.alpha_max(X, y)
        seconds = best_time(partial(model.set_params(alpha=alpha).fit, X, y)).seconds
        checker, coef = PathChecker(dag, GAMMA), model.coef_.ravel()
        scores = X @ coef + model.intercept_
        correlations = X.T @ (y - (scores if loss == "squared" else expit(scores))) / len(y)
        times = []
        for part, kept in (
            (dag, slice(None)),
            checker.screen(SCREEN_MARGIN * np.abs(correlations) / alpha),
        ):
            graph = formulations.PathGraph(part.edges, part.n_nodes, gamma=GAMMA)
            program = formulations.psi_fit(graph, X[:, kept], y, alpha, loss=loss)
            times.append(fastest(partial(clarabel_solve, program.problem, FIT_TOL)).seconds)
        yield Row(
            f"psi, {loss}, 200 x 2,500 ({np.count_nonzero(coef)} non-zeros)",
            _against_clarabel(seconds, times[0]) | {"told the support": Figure(times[1] / seconds)},
            psi_error(checker, X, y, loss, alpha, coef, model.intercept_),
            FIT_TOL,
        )


def _against_clarabel(seconds: float, peer_seconds: float) -> Cells:
    return {
        "fastpath": duration(seconds),
        "Clarabel": duration(peer_seconds),
        "faster by": Figure(peer_seconds / seconds),
    }
