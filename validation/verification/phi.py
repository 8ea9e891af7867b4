"""Verifying a fit with phi, which is not convex: a local solution is all that can be shown."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

import formulations
from formulations import OracleError
from formulations.losses import dense
from formulations.supports import MOST_COEFFICIENTS
from validation.verification.inputs import Answer
from validation.verification.path_statement import PathStatement
from validation.verification.penalty import by_oracle
from validation.verification.report import SMALLEST_SCALE, Check, Report
from validation.verification.verdict import Standard, decide

PHI_NOTE = "phi is not convex. These checks show a local solution; another support may be better"
# Unless it is least squares, each support that the exact search tries is a cone program. With this
# many coefficients the search takes about a second.
MOST_CONIC_COEFFICIENTS = 8


def verify_phi(problem: PathStatement, answer: Answer, standard: Standard) -> Report:
    """Compare with the best fit on the same support, and with an exact proximal-gradient step."""
    on_support, tol = replace(problem, support=answer.coef_[:, problem.nodes] != 0), standard.tol
    report = decide(on_support, answer, standard.by_the_oracle_alone("phi"))
    if (first := report.checks[0]).name == "optimal":
        checks = first._replace(name="optimal on its support"), *report.checks[1:]
        report = replace(report, checks=checks)

    floor = SMALLEST_SCALE * problem.loss.natural_size(problem.fit_intercept)
    scale = max(abs(report.oracle_objective), floor)
    moved = _proximal_step(problem, answer)
    gain = (report.objective - problem.objective(moved, by_oracle)) / scale
    detail = f"an exact proximal-gradient step gains {max(gain, 0):.1e}"
    if gain > tol:
        report = replace(report, causes=tuple(problem.differences(answer, moved)))

    is_quick = standard.force or (problem.loss.name == "squared" and not problem.positive)
    note, most = f"{PHI_NOTE}, and the oracle cannot tell.", MOST_CONIC_COEFFICIENTS
    if problem.loss.n_scores * len(problem.nodes) <= (MOST_COEFFICIENTS if is_quick else most):
        with suppress(OracleError):  # Some support may have no finite best fit.
            best = problem.program().solve().objective
            difference = (report.objective - best) / max(scale, abs(report.objective))
            report = replace(report, global_difference=float(difference))
            note = "No other support is better: this is phi's global optimum."
            if difference > tol:
                note = f"{PHI_NOTE}. One is: the global optimum is {best:.10g}."
    return report.extended([Check("stationary", bool(gain <= tol), detail)], [note])


def _proximal_step(problem: PathStatement, answer: Answer) -> Answer:
    """A step of length 1/(2L) in the nodes' scaled coefficients, by phi's prox."""
    nodes, loss, z = problem.nodes, problem.loss, problem.errors(answer)
    scales, means = problem.scales[nodes], problem.columns.means[nodes]
    X = (dense("X", problem.columns.X)[:, nodes] - means) / scales
    W = answer.coef_[:, nodes] * scales
    L = loss.curvature_bound(z) * np.linalg.norm(np.sqrt(loss.weights)[:, None] * X, 2) ** 2
    step = 1 / (2 * (L + problem.l2)) if L + problem.l2 > 0 else 1.0
    graph, moved = problem.network.for_oracle, answer.coef_.copy()
    for k, u in enumerate(W - step * (loss.gradient(z).T @ X + problem.l2 * W)):
        prox = formulations.phi_prox(graph, u, step * problem.alpha, positive=problem.positive)
        moved[k, nodes] = prox.solve()["coef"] / scales
    return Answer(moved, answer.intercept_ - (moved - answer.coef_)[:, nodes] @ means)
