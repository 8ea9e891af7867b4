"""The duality gap of the coefficients that the user gets, on the rows that the user gave.

Take a dual point, a value for each score, and let g be the sum of `value * x` over a node's rows.
If the node's component is `S @ a`, the objective less the dual value is

    the loss's Fenchel gap + sum over nodes of (a + g)' S (a + g) / 2 + a mismatch,

where the mismatch would vanish but for the rounding of the coefficients. The solver's Gram matrices
only help to choose the dual point, so an error in them can only widen the gap.
"""

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.solution import Solution
from fastpath._tasktree.refit import Point, TreeProblem

NOTHING_LEFT = 100  # A loss within so many roundings of the scores is an exact fit.
MAX_IDLE_STEPS = 3  # After so many that do not narrow the gap, rounding is all that is left.


def solve(problem: TreeProblem, tol: float, max_iter: int) -> Solution:
    """Run Newton's method, whose first step gave the tree's mean, until the gap is within `tol`.

    The solution's `detail` is the coefficients and heights of each level's component.
    """
    point, n_iter, n_idle, narrowest = problem.point(problem.tree.nodes.duals), 1, 0, np.inf
    while True:
        fixed = problem.at(point)
        parts = _user_components(problem, point.components)
        coef, heights = (part.sum(axis=0) for part in parts)
        intercept = heights - coef @ problem.panel.units.offset
        gap = _gap(fixed, point, *_user_scores(problem, coef, intercept))
        is_idle = narrowest <= gap.width < gap.objective / 2 or gap.width <= 2 * gap.rounding
        n_idle, narrowest = n_idle + is_idle, min(gap.width, narrowest)
        if gap.is_within(tol * gap.objective) or n_iter == max_iter or n_idle > MAX_IDLE_STEPS:
            break
        if (better := fixed.step(point)) is None:
            break
        point, n_iter = better, n_iter + 1

    def evidence() -> Evidence:
        units = problem.panel.units
        terms = np.abs(coef).max(axis=(0, 1)) * np.hypot(units.offset, units.scale)
        return Evidence(
            fixed.weighted.loss, point.scores, terms, np.ones(1), n_iter < max_iter, True
        )

    stop, columns = diagnose(gap, tol * gap.objective, evidence)
    return Solution(
        coef=coef,
        intercept=intercept,
        objective=gap.objective,
        gap=gap.width,
        n_iter=n_iter,
        stop=stop,
        columns=columns,
        detail=parts,
    )


def _user_components(problem: TreeProblem, components: Floats) -> tuple[Floats, Floats]:
    """Return each level's coefficients and heights in the user's units, for every task."""
    components = components.copy()
    components[0] += problem.root
    coef, heights = problem.panel.units.to_user(components)
    heights[0] += problem.panel.base
    return coef[problem.tree.paths], heights[problem.tree.paths]


def _user_scores(problem: TreeProblem, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Return `X @ coef + intercept` for each output and entry, and a bound on its rounding.

    A large offset cancels against the intercept, so that one sum is taken in extended precision.
    """
    data, tasks, offset = problem.panel.data, problem.panel.tasks, problem.panel.units.offset
    heights = (intercept + coef @ offset.astype(np.longdouble)).astype(np.float64)
    cancelled = float(np.finfo(np.longdouble).eps) * np.abs(coef) @ np.abs(offset)
    scores = heights.take(tasks, axis=0)
    errors = (EPSILON * np.abs(heights) + cancelled).take(tasks, axis=0)
    for part in row_blocks(len(tasks), coef[0].size):
        x, own = data.X.take(data.positions[part], axis=0) - offset, coef.take(tasks[part], axis=0)
        scores[part] += np.einsum("nj,nkj->nk", x, own)
        errors[part] += EPSILON * np.einsum("nj,nkj->nk", np.abs(x), np.abs(own))
    return scores.T, errors.T


def _gap(problem: TreeProblem, point: Point, scores: Floats, errors: Floats) -> Gap:
    panel, tree = problem.weighted, problem.tree
    loss, curvature = panel.loss, panel.loss.curvature(point.scores)
    objective = problem.objective(point._replace(scores=scores))
    dual = loss.gradient(point.scores)
    if (free := tree.prior.variances[0] > 0).any():
        # The root's prior is so wide that it would magnify rounding. A Newton step removes that.
        rows = tree.likelihood.design / np.sqrt(tree.prior.noise)[:, None, None]
        rows = rows.reshape(-1, len(free))[:, free]
        hessian = rows.T @ rows + np.diag(1 / tree.prior.variances[0, free])
        steps = np.zeros_like(tree.models)
        misfit = panel.gradients(dual).sum(axis=0) + point.duals[0]
        steps[:, free] = np.linalg.lstsq(hessian, misfit[free])[0]
        dual = dual - curvature.times(panel.products(steps))

    by_task, sums = panel.gradients(dual), np.zeros_like(point.duals)
    np.add.at(sums, tree.paths, by_task)
    misfits = point.duals + sums
    excess = loss.fenchel_gap(scores, dual) + np.vdot(misfits, tree.components(misfits)) / 2
    mismatch = np.vdot(dual, scores - panel.base[:, None])
    mismatch -= np.vdot(by_task, problem.models(point.components))
    flat = float(np.vdot(curvature.diagonal, errors**2))
    rounding = float(abs(mismatch) + np.vdot(np.abs(dual), errors) + flat)
    return Gap(float(objective), float(excess), rounding, NOTHING_LEFT * flat)
