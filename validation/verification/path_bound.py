"""A lower bound on a path-coding objective, from one tangent plane.

The smooth part S lies above its tangent at any point v, and above its infimum. So for t in [0, 1]

    S(w) + alpha psi(w) >= t (S(v) - g.v) + (1 - t) inf S + [t g.w + alpha psi(w)],

where g is the gradient at v. The bracket is never negative if g is zero along all that is not
penalised, and t times g's dual norm is at most alpha. This is weak duality, with the conjugate of
the loss known at a gradient and at zero. It is tight if v is the optimum.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from formulations.program import Floats
from validation.verification.columns import beyond_rounding, whitening
from validation.verification.inputs import Answer
from validation.verification.penalty import cheapest_cover

if TYPE_CHECKING:
    from validation.verification.path_statement import PathStatement

MOST_NEWTON_STEPS = 10  # From a good start, each gains about six digits.
MOST_ENTRIES = 50_000_000  # Of the dense matrix that Newton's method needs: 400 MB.
TIED = 1e-9  # Flows that differ by less than this share differ by rounding.
FLAT = 1e-9  # Differences of gradients cannot tell curvatures below this share of the largest.

Direction = tuple[int, list[int], Floats, float]  # A score, columns, their steps, and the cost.


def path_bounds(problem: PathStatement, near: Answer) -> Iterator[float]:
    """Yield the bound at `near`, and then at the best point that has the same paths."""
    z, coef = problem.errors(near), near.coef_
    if not np.isfinite(problem.smooth(z, coef)):
        return
    directions = _unpenalised(problem, coef)
    yield _tangent_bound(problem, *_minimise(problem, z, coef, directions))
    if along_paths := _along_paths(problem, coef):
        yield _tangent_bound(problem, *_minimise(problem, z, coef, directions + along_paths))


def _tangent_bound(problem: PathStatement, z: Floats, coef: Floats) -> float:
    loss, slopes = problem.loss, problem.loss.gradient(z)
    size = np.sqrt(np.sum(slopes**2 / loss.weights[:, None]))
    terms = size * (problem.columns.sizes + problem.columns.stored) + problem.ridges * np.abs(coef)
    gradient = beyond_rounding(problem.gradient(z, coef), terms)
    in_intercept = problem.fit_intercept and beyond_rounding(slopes.sum(axis=0), size).any()
    if in_intercept or gradient[:, problem.covariates].any() or not np.isfinite(gradient).all():
        return loss.infimum
    gains = problem.gains(gradient) * (True if problem.support is None else problem.support)
    norm = max(problem.network.dual_norm(row, problem.alpha) for row in gains)
    t = problem.alpha / norm if norm else 1.0
    return t * (problem.smooth(z, coef) - np.sum(gradient * coef)) + (1 - t) * loss.infimum


def _unpenalised(problem: PathStatement, coef: Floats) -> list[Direction]:
    """The covariates, and the nodes that cost nothing and that no constraint holds."""
    prices = problem.network.prices
    free = (prices == 0) if problem.alpha else (prices < np.inf)
    free = free & ((coef[:, problem.nodes] != 0) | (not problem.positive))
    free &= True if problem.support is None else problem.support
    return [
        (k, [j], np.ones(1), 0.0)
        for k, nodes in enumerate(free)
        for j in (*problem.covariates, *problem.nodes[nodes])
    ]


def _along_paths(problem: PathStatement, coef: Floats) -> list[Direction]:
    """The moves along which psi is linear: a path's weight, or a node with flow to spare."""
    network, nodes, directions = problem.network, problem.nodes, []
    for k, demand in enumerate(problem.demands(coef) if problem.alpha else ()):
        flow = network.spend(cover := cheapest_cover(network, demand))[0]
        paths = [(list(path), x) for path, x in cover if x > TIED * flow[list(path)].max()]
        flow = network.spend(paths)[0]
        spare = (demand < (1 - TIED) * flow) | (network.prices == 0)
        for path, _ in paths:
            if columns := [nodes[node] for node in path if not spare[node]]:
                steps = np.sign(coef[k, columns]) / problem.scales[columns]
                directions.append((k, columns, steps, problem.alpha * network.path_cost(path)))
        spare &= (network.prices > 0) & ((demand > 0) | (not problem.positive))
        directions += [(k, [j], np.ones(1), 0.0) for j in nodes[spare]]
    return directions


def _minimise(
    problem: PathStatement, z: Floats, coef: Floats, directions: list[Direction]
) -> tuple[Floats, Floats]:
    """Newton's method on the smooth part plus the directions' costs, and on the intercepts."""
    loss, ridges = problem.loss, np.tile(problem.ridges, len(coef))
    if z.size * len(directions) > MOST_ENTRIES:
        return z, coef
    D, A, costs = _as_matrices(problem, directions)
    ridge_rows = (sparse.diags_array(np.sqrt(ridges)) @ D).tocsr()
    ridge_rows = ridge_rows[np.diff(ridge_rows.indptr) > 0].toarray()
    # In these variables a unit step moves the scores by one, however alike the columns are.
    roots = np.sqrt(loss.weights).repeat(len(coef))[:, None]
    centres = abs(D).T @ np.tile(np.abs(problem.columns.centres), len(coef))
    T = whitening(np.r_[roots * A, ridge_rows], centres)
    if not T.size:
        return z, coef
    Q, R, nudge, slopes = A @ T, ridge_rows @ T, loss.nudge(z), loss.gradient(z)
    bends = [(loss.gradient(z + nudge * q.reshape(z.shape)) - slopes).ravel() for q in Q.T]
    if not np.isfinite(hessian := np.array(bends) @ Q / nudge + R.T @ R).all():
        return z, coef
    inverse = np.linalg.pinv((hessian + hessian.T) / 2, FLAT, hermitian=True)

    best, least = (z, coef), np.inf
    for _ in range(MOST_NEWTON_STEPS):
        residual = T.T @ (A.T @ loss.gradient(z).ravel() + D.T @ (ridges * coef.ravel()) + costs)
        if not np.abs(residual).max() < least:
            break
        best, least, step = (z, coef), np.abs(residual).max(), inverse @ residual
        z, coef = z - (Q @ step).reshape(z.shape), coef - (D @ (T @ step)).reshape(coef.shape)
    return best


def _as_matrices(
    problem: PathStatement, directions: list[Direction]
) -> tuple[sparse.csr_array, Floats, Floats]:
    """What each direction, then each intercept, adds to flat coefficients, scores and costs."""
    X, n_scores = problem.columns.centred, problem.loss.n_scores
    (n_rows, width), count = X.shape, len(directions) + problem.fit_intercept * n_scores
    rows = [k * width + j for k, columns, _, _ in directions for j in columns]
    which = [number for number, direction in enumerate(directions) for _ in direction[1]]
    steps = [step for direction in directions for step in direction[2]]
    D = sparse.csr_array((steps, (rows, which)), (n_scores * width, count), dtype=float)
    A = np.zeros((n_rows, n_scores, count))
    for k in range(n_scores):
        used = np.flatnonzero(np.diff((block := D[k * width : (k + 1) * width]).indptr))
        product = X[:, used] @ block[used]
        A[:, k] = product.toarray() if sparse.issparse(product) else product
    if problem.fit_intercept:
        A[:, :, len(directions) :] = np.eye(n_scores)
    costs = np.r_[[direction[3] for direction in directions], np.zeros(count - len(directions))]
    return D, A.reshape(n_rows * n_scores, count), costs
