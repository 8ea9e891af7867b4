"""A lower bound on MeTaG's objective, from one tangent plane as in `path_bound`.

Here the gradient G of the smooth part must be balanced: G + outflow(U) + V = 0, where U has a row
for each pair of tasks, and V is zero unless the tasks share features. These are the dual variables
of the two penalties. The bound holds for the largest t <= 1 at which

    t ||U_e|| <= lambda a_e for each pair e,    t dual_norm(sqrt(m) ||V_:j||) <= feature_alpha.

U is known on pairs that are apart, and V on features that are in use. The rest is searched for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.program import Floats, sums_by
from validation.verification.columns import EPSILON, ROUNDING, beyond_rounding, whitening
from validation.verification.inputs import Answer
from validation.verification.pairs import SLICE, Pairs, row_norms
from validation.verification.penalty import fast_penalty

if TYPE_CHECKING:
    from validation.verification.task_statement import TaskStatement

MOST_NEWTON_STEPS = 10  # From a good start, each gains about six digits.
MOST_ROUNDS, PATIENCE = 3000, 30  # The search for U ends if its overload stays so many rounds.
WIDE = 500  # With more features, a square matrix costs too much for the digits that it keeps.
REFINEMENTS = 3  # Of a solve with a Laplacian, whose weights may span many decades.


class Tangent(NamedTuple):
    """A point as `TaskStatement.smooth` takes it."""

    z: Floats
    heights: Floats
    W: Floats


def task_bounds(problem: TaskStatement, near: Answer, slack: float) -> Iterator[float]:
    """Yield the bound at `near`, and then after a Newton step for each group of fused tasks."""
    point, pairs = Tangent(*problem.errors(near), near.coef_), problem.pairs
    if not np.isfinite(problem.smooth(*point)):
        return
    pairs = pairs.where(np.full(len(pairs.weights), problem.least_lambda > 0))
    distances = pairs.distances(near.coef_, problem.scales)
    is_apart = distances > 0
    fused, apart = pairs.where(~is_apart), pairs.where(is_apart)
    U = np.empty((len(distances), near.coef_.shape[1]))
    U[is_apart] = apart.differences(near.coef_) * problem.scales
    U[is_apart] *= (problem.least_lambda * apart.weights / distances[is_apart])[:, None]
    between = apart.outflow(U[is_apart])

    for by_group in (False, True) if is_apart.any() and not problem.feature_alpha else (False,):
        if by_group:
            point = _minimise(problem, point, fused.components, between)
        # Unless psi can take it, what a whole component of the graph asks for has nowhere to go.
        point = _minimise(problem, point, None if problem.feature_alpha else pairs.components, 0.0)
        supplies = -problem.gradient(point.z, point.W) - between
        U[~is_apart] = _flows_within(problem, fused, supplies, point.W, slack)
        yield _tangent_bound(problem, point, pairs, U)


def _tangent_bound(problem: TaskStatement, point: Tangent, pairs: Pairs, U: Floats) -> float:
    """Check all that the bound rests on, once what U leaves unbalanced has been put somewhere."""
    m, scaled = len(point.W), point.W * problem.scales
    slopes = problem.loss.gradient(point.z)[:, 0]
    # Each slope is known to the rounding of the largest.
    sizes = problem.loss.weights * np.abs(slopes / problem.loss.weights).max()
    heights = problem.intercept_l2 / m * point.heights
    in_intercepts = sums_by(problem.task, slopes) + heights
    terms = sums_by(problem.task, sizes) + np.abs(heights)
    if problem.fit_intercept and beyond_rounding(in_intercepts, terms).any():
        return 0.0

    gradient = problem.gradient(point.z, point.W)
    terms = (
        problem.task_sums(sizes, np.abs(problem.columns.centred) + problem.columns.stored)
        / problem.scales
    )
    terms += problem.l2 / m * np.abs(scaled)
    terms += pairs.traffic(U)
    V, load = np.zeros_like(gradient), 0.0
    if problem.feature_alpha:
        V = beyond_rounding(-gradient - pairs.outflow(U), terms)
        gains = np.sqrt(m) * np.linalg.norm(V, axis=0) / problem.feature_alpha
        load = problem.network.dual_norm(gains, 1.0) if np.isfinite(gains).all() else np.inf
    else:
        route, terms = pairs.router(), terms + pairs.means(terms)
        for _ in range(REFINEMENTS):
            if not (left := beyond_rounding(-gradient - pairs.outflow(U), terms / 2)).any():
                break
            U = U + pairs.weights[:, None] * pairs.differences(route(np.nan_to_num(left)))
        if beyond_rounding(gradient + pairs.outflow(U), terms).any():
            return 0.0
    t = 1 / max(1.0, load, _load(problem, pairs, U))
    return t * (problem.smooth(*point) + np.sum((pairs.outflow(U) + V) * scaled))


def _load(problem: TaskStatement, pairs: Pairs, U: Floats) -> float:
    """The largest share of a pair's capacity that U takes."""
    return np.max(row_norms(U) / (problem.least_lambda * pairs.weights), initial=0)


def _flows_within(
    problem: TaskStatement, fused: Pairs, supplies: Floats, W: Floats, slack: float
) -> Floats:
    """Flows on the fused pairs that carry off the supplies, within their capacities if it can be.

    This is the Douglas-Rachford method, between the (U, V) that balance and those that are
    feasible. For a feature that is not in use, V takes what the flows leave.
    """
    weights, (m, d) = fused.weights[:, None], W.shape
    U, V = np.zeros((len(weights), d)), np.zeros((m, d))
    if not len(weights) or not np.isfinite(supplies).all():
        return U
    idle = ~W.any(axis=0) & (problem.feature_alpha > 0)
    leak = 2 * weights.sum() / m  # As easy a way out as a task's own pairs.
    route, route_idle = fused.router(), fused.router(leak) if idle.any() else None
    if problem.feature_alpha:  # V is along W, and flows within groups do not change that part.
        units = W / np.where(idle, 1.0, np.linalg.norm(W, axis=0))
        V = np.where(idle, supplies, units * np.sum(supplies * units, axis=0))
    known, best, least, stale_rounds = V, U, np.inf, 0

    for _ in range(MOST_ROUNDS):
        balanced_V = np.where(idle, V, known)
        left = supplies - fused.outflow(U) - balanced_V
        potentials = route(left)
        if route_idle:
            potentials[:, idle] = route_idle(left[:, idle])
            balanced_V[:, idle] += leak * potentials[:, idle]
        balanced = U + weights * fused.differences(potentials)
        load = max(_load(problem, fused, balanced), _path_load(problem, balanced_V))
        stale_rounds = 0 if load - 1 < 0.99 * (least - 1) else stale_rounds + 1
        if load < least:
            best, least = balanced, load
        if least <= 1 + slack or stale_rounds > PATIENCE:
            break
        reflected, capacities = 2 * balanced - U, problem.least_lambda * weights
        norms = row_norms(reflected)[:, None]
        U = U + reflected * (capacities / np.maximum(norms, capacities)) - balanced
        if route_idle:
            V = V + _into_dual_ball(problem, 2 * balanced_V - V) - balanced_V
    return best


def _path_load(problem: TaskStatement, V: Floats) -> float:
    if not problem.feature_alpha:
        return 0.0
    gains = np.sqrt(len(V)) * np.linalg.norm(V, axis=0)
    return fast_penalty(problem.network).dual_norm(gains) / problem.feature_alpha


def _into_dual_ball(problem: TaskStatement, V: Floats) -> Floats:
    """The nearest feasible V, by Moreau's identity."""
    gains = np.sqrt(len(V)) * np.linalg.norm(V, axis=0)
    excess = fast_penalty(problem.network).prox(gains, problem.feature_alpha, tol=1.0)
    return V * (1 - excess / np.where(gains > 0, gains, 1.0))


def _minimise(
    problem: TaskStatement, point: Tangent, groups: NDArray[np.intp] | None, between: Floats | float
) -> Tangent:
    """Newton's method on the smooth part plus ``<between, W>``.

    It moves each intercept, and the coefficients of each group of tasks as one.
    """
    loss, task, X, m = problem.loss, problem.task, problem.columns.centred, len(point.W)
    nudge, anchor = loss.nudge(point.z), problem.intercept_l2 / m
    bends = np.maximum(loss.gradient(point.z + nudge) - loss.gradient(point.z), 0)[:, 0] / nudge
    # The best intercept for any coefficients follows from the mean row, weighted by curvature.
    masses = sums_by(task, bends) + anchor
    masses = np.where((masses > 0) & problem.fit_intercept, masses, np.inf)
    means = problem.task_sums(bends, X) / masses[:, None]
    solvers = [] if groups is None else list(_group_solvers(problem, groups, bends, means))

    best, least = point, np.inf
    for _ in range(MOST_NEWTON_STEPS):
        slopes = sums_by(task, loss.gradient(point.z)[:, 0]) + anchor * point.heights
        residuals = problem.gradient(point.z, point.W) + between
        residuals -= slopes[:, None] * means / problem.scales
        steps = np.zeros_like(point.W)
        for members, solve in solvers:
            steps[members] = solve(residuals[members].sum(axis=0))
        if not (decrement := float(np.sum(steps * residuals) + slopes @ (slopes / masses))) < least:
            break
        best, least, steps = point, decrement, steps / problem.scales
        rises = slopes / masses - np.vecdot(means, steps)
        z = point.z - (problem.times(X, steps) + rises[task])[:, None]
        point = Tangent(z, point.heights - rises, point.W - steps)
    return best


def _group_solvers(
    problem: TaskStatement, groups: NDArray[np.intp], bends: Floats, means: Floats
) -> Iterator[tuple[NDArray[np.intp], Callable[[Floats], Floats]]]:
    """Each group's tasks, and the inverse of its Hessian with the intercepts at their best."""
    X, (m, d) = problem.columns.centred, means.shape
    for members, entries in zip(_members(groups), _members(groups[problem.task]), strict=True):
        root = np.sqrt(problem.intercept_l2 / m) * means[members]
        for part in np.array_split(entries, 1 + len(entries) // max(SLICE // d, d)):
            rows = X[problem.rows[part]] - means[problem.task[part]]
            root = np.linalg.qr(np.r_[root, np.sqrt(bends[part, None]) * rows], mode="r")
        # A column that is constant within each task leaves only the rounding of its means.
        centres = np.abs(means[members]).max(axis=0) + problem.columns.stored
        centres *= ROUNDING / EPSILON * np.sqrt(bends[entries].sum()) / problem.scales
        yield members, _inverse(root / problem.scales, centres, problem.l2 * len(members) / m)


def _members(labels: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _inverse(root: Floats, centres: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """The pseudo-inverse of ``root.T @ root + ridge``."""
    if ridge and root.shape[1] > max(len(root), WIDE):
        _, lengths, axes = np.linalg.svd(root, full_matrices=False)
        return lambda r: (r - axes.T @ (lengths**2 / (lengths**2 + ridge) * (axes @ r))) / ridge
    if ridge:
        root = np.r_[root, np.sqrt(ridge) * np.eye(root.shape[1])]
    T = whitening(root, centres)
    return lambda r: T @ (T.T @ r)
