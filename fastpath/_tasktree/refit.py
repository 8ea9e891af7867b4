"""The convex problem that a prior defines, Newton's method for it, and its duality gap.

It minimises `sum_i (task i's loss) / noise[i] + sum over components u of u' inv(S) u / 2`.

The gap is that of the coefficients that the user gets, on the rows that the user gave. Take a dual
point, a value for each score, and let g be the sum of `value * x` over a node's rows. If the node's
component is `S @ a`, the objective less the dual value is

    the loss's Fenchel gap + sum over nodes of (a + g)' S (a + g) / 2 + a mismatch,

where the mismatch would vanish but for the rounding of the coefficients. The solver's Gram matrices
only help to choose the dual point, so an error in them can only widen the gap.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.groups import group_sums
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.solution import Solution
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel

NOTHING_LEFT = 100  # A loss within so many roundings of the scores is an exact fit.
MAX_IDLE_STEPS = 3  # After so many that do not narrow the gap, rounding is all that is left.


class Point(NamedTuple):
    """The components that some duals give."""

    duals: list[Floats]
    penalty: float
    models: Floats
    tables: Floats  # Of each level's component, for every task.
    panel: Panel  # Its offset stands for what averaging the predictions does at this point.


def solve(
    panel: Panel, tree: Posterior, variances: Floats | None, tol: float, max_iter: int
) -> Solution:
    """Run Newton's method, whose first step gave the tree's mean, until the gap is within `tol`.

    With `variances`, the loss is that of the predictions averaged over these variances of the
    scores. The solution's `detail` is its `Point`.
    """
    duals, n_idle, narrowest = [level.duals for level in tree.levels], 0, np.inf
    for n_iter in count(1):
        point = _point(panel, tree, duals, variances)
        fit = panel.units.at_origin(point.tables.sum(axis=0))
        gap = _gap(tree, point, *_user_scores(panel, fit[..., 1:], fit[..., 0]))
        is_idle = narrowest <= gap.width < gap.objective / 2 or gap.width <= 2 * gap.rounding
        n_idle, narrowest = n_idle + is_idle, min(gap.width, narrowest)
        if gap.is_within(tol * gap.objective) or n_iter == max_iter or n_idle > MAX_IDLE_STEPS:
            break
        target = Posterior(point.panel.expand(point.models), tree.prior)
        length = panel.step_lengths(target.models - point.models).min()
        duals = [
            length * new.duals + (1 - length) * old
            for new, old in zip(target.levels, duals, strict=True)
        ]

    def evidence() -> Evidence:
        terms = np.abs(fit[..., 1:]).max(axis=(0, 1)) * np.hypot(
            panel.units.offset, panel.units.scale
        )
        scores, is_stuck = panel.scores(point.models), n_iter < max_iter
        return Evidence(point.panel.loss, scores, terms, np.ones(1), is_stuck, is_held=True)

    stop, columns = diagnose(gap, tol * gap.objective, evidence)
    return Solution(
        coef=fit[..., 1:],
        intercept=fit[..., 0],
        objective=gap.objective,
        gap=gap.width,
        n_iter=n_iter,
        stop=stop,
        columns=columns,
        detail=point,
    )


def _point(panel: Panel, tree: Posterior, duals: list[Floats], variances: Floats | None) -> Point:
    components = [level.components(own) for level, own in zip(tree.levels, duals, strict=True)]
    penalty = sum(map(np.vdot, duals, components)) / 2
    components[0] += tree.prior.mean
    by_level = list(zip(components, tree.prior.groups, strict=True))
    models = np.sum([own[labels] for own, labels in by_level], axis=0)
    tables = np.array([panel.units.to_user(own)[labels] for own, labels in by_level])
    tables[0, ..., 0] += panel.base
    fixed = panel if variances is None else panel.averaged(panel.scores(models), variances)
    return Point(duals, penalty, models, tables, fixed)


def _user_scores(panel: Panel, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Return `X @ coef + intercept` for each output and entry, and a bound on its rounding.

    A large offset cancels against the intercept, so that one sum is taken in extended precision.
    """
    data, tasks, offset = panel.data, panel.tasks, panel.units.offset
    heights = (intercept + coef @ offset.astype(np.longdouble)).astype(np.float64)
    cancelled = float(np.finfo(np.longdouble).eps) * np.abs(coef) @ np.abs(offset)
    scores = heights.take(tasks, axis=0)
    errors = (EPSILON * np.abs(heights) + cancelled).take(tasks, axis=0)
    for part in row_blocks(len(tasks), coef[0].size):
        x, own = data.X.take(data.positions[part], axis=0) - offset, coef.take(tasks[part], axis=0)
        scores[part] += np.einsum("nj,nkj->nk", x, own)
        errors[part] += EPSILON * np.einsum("nj,nkj->nk", np.abs(x), np.abs(own))
    return scores.T, errors.T


def _gap(tree: Posterior, point: Point, scores: Floats, errors: Floats) -> Gap:
    prior, working = tree.prior, point.panel.scores(point.models)
    panel = point.panel.weighted(1 / prior.noise[point.panel.tasks])
    dual, curvature = panel.loss.gradient(working), panel.loss.curvature(working)
    if prior.variances[0].all():
        # The root's prior is so wide that it would magnify rounding. A Newton step removes that.
        rows = (tree.likelihood.design.T / np.sqrt(prior.noise)).reshape(len(prior.mean), -1)
        misfit = panel.gradients(dual).sum(axis=0) + point.duals[0][0]
        step = np.linalg.lstsq(rows @ rows.T + np.diag(1 / prior.variances[0]), misfit)[0]
        dual = dual - curvature.times(panel.products(np.zeros_like(point.models) + step))

    by_task, excess = panel.gradients(dual), panel.loss.fenchel_gap(scores, dual)
    for level, labels, duals in zip(tree.levels, prior.groups, point.duals, strict=True):
        misfits = duals + group_sums(by_task, labels)
        excess += float(np.vdot(misfits, level.components(misfits))) / 2
    mismatch = np.vdot(dual, scores - panel.base[:, None]) - np.vdot(by_task, point.models)
    flat = float(np.vdot(curvature.diagonal, errors**2))
    rounding = float(abs(mismatch) + np.vdot(np.abs(dual), errors) + flat)
    return Gap(
        float(panel.loss.value(scores) + point.penalty), excess, rounding, NOTHING_LEFT * flat
    )
