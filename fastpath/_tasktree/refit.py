"""The convex problem that a prior defines, Newton's method for it, and its duality gap.

The gap is that of the coefficients that the user gets, on the rows that the user gave. Take a dual
point, a value for each score, and let g be the sum of `value * x` over a node's rows. If the node's
component is `S @ a`, the objective less the dual value is

    the loss's Fenchel gap + sum over nodes of (a + g)' S (a + g) / 2 + a mismatch,

where the mismatch would vanish but for the rounding of the coefficients. The solver's Gram matrices
only help to choose the dual point, so an error in them can only widen the gap.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.newton import Direction, backtrack
from fastpath._shared.solution import Solution
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel

ROUNDING = 1e-14  # Of the objective. A step that seems to lose less may still narrow the gap.
NOTHING_LEFT = 100  # A loss within so many roundings of the scores is an exact fit.
MAX_IDLE_STEPS = 3  # After so many that do not narrow the gap, rounding is all that is left.


class Point(NamedTuple):
    """Each node's component, and the dual that its prior covariance turns into it."""

    duals: Floats
    components: Floats
    scores: Floats


@dataclass(frozen=True)
class TreeProblem:
    """Minimise `sum_i (task i's loss) / noise[i] + sum over components u of u' inv(S) u / 2`.

    The root's prior is centred on `root`. With `variances`, the loss is that of the predictions
    averaged over these variances of the scores.
    """

    panel: Panel
    tree: Posterior  # Gives the nodes and their prior.
    root: Floats
    variances: Floats | None = None

    @cached_property
    def weighted(self) -> Panel:
        return self.panel.weighted(1 / self.tree.prior.noise[self.panel.tasks])

    def models(self, components: Floats) -> Floats:
        return self.root + components[self.tree.paths].sum(axis=0)

    def point(self, duals: Floats) -> Point:
        components = self.tree.components(duals)
        return Point(duals, components, self.panel.scores(self.models(components)))

    def at(self, point: Point) -> "TreeProblem":
        """Return the problem in which an offset stands for what averaging does at this point."""
        if self.variances is None:
            return self
        return TreeProblem(self.panel.averaged(point.scores, self.variances), self.tree, self.root)

    def objective(self, point: Point) -> float:
        return self.weighted.loss.value(point.scores) + np.vdot(point.duals, point.components) / 2

    def step(self, point: Point) -> Point | None:
        """Go towards the posterior mean under the loss's expansion, while the objective falls."""
        likelihood = self.panel.expand(self.models(point.components))
        likelihood = likelihood._replace(targets=likelihood.residuals(self.root))
        target = self.point(Posterior(likelihood, self.tree.prior).nodes.duals)
        change = Point(*map(np.subtract, target, point))
        slope = np.vdot(self.weighted.loss.gradient(point.scores), change.scores)
        slope += np.vdot(point.duals, change.components)

        def move(length: float) -> Point:
            return target if length == 1 else self.point(point.duals + length * change.duals)

        value = self.objective(point)
        found = backtrack(self.objective, value, Direction(move, -float(slope)), ROUNDING * value)
        return None if found is None else found[0]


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
        is_stuck = n_iter < max_iter
        return Evidence(fixed.weighted.loss, point.scores, terms, np.ones(1), is_stuck, True)

    stop, columns = diagnose(gap, tol * gap.objective, evidence)
    ending: dict[str, Any] = {"n_iter": n_iter, "stop": stop, "columns": columns, "detail": parts}
    return Solution(
        coef=coef, intercept=intercept, objective=gap.objective, gap=gap.width, **ending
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
    if tree.prior.variances[0].all():
        # The root's prior is so wide that it would magnify rounding. A Newton step removes that.
        rows = (tree.likelihood.design.T / np.sqrt(tree.prior.noise)).reshape(len(problem.root), -1)
        misfit = panel.gradients(dual).sum(axis=0) + point.duals[0]
        step = np.linalg.lstsq(rows @ rows.T + np.diag(1 / tree.prior.variances[0]), misfit)[0]
        dual = dual - curvature.times(panel.products(np.zeros_like(tree.models) + step))

    by_task, sums = panel.gradients(dual), np.zeros_like(point.duals)
    np.add.at(sums, tree.paths, by_task)
    misfits = point.duals + sums
    excess = loss.fenchel_gap(scores, dual) + np.vdot(misfits, tree.components(misfits)) / 2
    mismatch = np.vdot(dual, scores - panel.base[:, None])
    mismatch -= np.vdot(by_task, problem.models(point.components))
    flat = float(np.vdot(curvature.diagonal, errors**2))
    rounding = float(abs(mismatch) + np.vdot(np.abs(dual), errors) + flat)
    return Gap(float(objective), float(excess), rounding, NOTHING_LEFT * flat)
