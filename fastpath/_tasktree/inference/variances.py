"""The variances that the marginal likelihood supports, for given groups."""

import math
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.jit import kernel
from fastpath._tasktree.inference import hyperprior
from fastpath._tasktree.inference.hyperprior import LOOSEST, TIED, Derivatives, Families
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.inference.posterior import Posterior, Tree

MAX_STEPS, MAX_HALVINGS = 200, 6
ADAPTING_STEPS = 12  # The spreads are then held, since changing them could go round in circles.
FIRST_SPREAD = 0.5
ROOT_SPREAD = 1e-3  # The root is one draw, which says little about a variance for each column.
# Near zero, these lifts make the root's variance uniform, so that it shrinks as James and Stein do,
# and the slopes' standard deviation. Equal heights are never tested for, so theirs is kept small.
ROOT_LIFT, SLOPE_LIFT, HEIGHT_LIFT = 1.0, 0.5, 0.1


class Rules(NamedTuple):
    """What is fixed about the variances of one fit."""

    floor: float  # The variance with which one task's rows measure an entry of its model.
    ceiling: float  # A variance so large that it shrinks nothing.
    least_noise: float  # If zero, the noise is held where it is.
    is_plain: bool  # One noise variance and no lift: restricted maximum likelihood.
    has_flat_root: bool
    negligible: float  # In nats: a step that gains less is not taken.


class Tuned(NamedTuple):
    """A posterior, and the log evidence of its groups, with the variances integrated out."""

    posterior: Posterior
    log_evidence: float
    rise: float  # What the tuning gained.
    noise_strength: float  # The other tasks count as so many rows towards each one's noise.
    curvature: Floats  # A Cholesky factor of the precision of the levels' entries of the point.

    @property
    def prior(self) -> Prior:
        return self.posterior.prior

    def covariances(self) -> Floats:
        """Return the covariance of each node's model, with the doubt about the variances."""
        (n_levels, size), is_held = self.prior.variances.shape, self.curvature.diagonal() == 0
        inverse = np.linalg.inv(self.curvature + np.diag(is_held)) * ~is_held
        places = np.arange(n_levels * size).reshape(n_levels, size) // self.prior.layout.per_column
        return self.posterior.covariances(inverse.T[places] @ inverse.T[places].mT)


def tune(likelihood: Likelihood, start: Prior, rules: Rules) -> Tuned:
    """Climb the marginal likelihood times the hyperprior, by Fisher scoring from `start`."""
    variances, loadings, scales, noise = (array.copy() for array in start[2:-1])
    prior = start._replace(variances=variances, loadings=loadings, scales=scales, noise=noise)
    posterior, families, unit = Posterior(likelihood, prior), _families(prior, rules), _units(prior)
    moments, columns = posterior.moments, variances.reshape(-1, prior.layout.per_column)
    free_noise = np.maximum(noise - rules.least_noise, 1e-8 * noise)
    logs = np.log(np.concatenate([columns[:, 0] + (columns[:, 0] == 0), free_noise, scales]))
    point = np.insert(logs, len(columns), (loadings.T / unit).ravel())
    n_dense, step = len(columns) + loadings.size, np.empty_like(point)
    is_free = np.zeros(len(point), dtype=bool)
    derivatives, rise = Derivatives(step.copy(), step.copy(), np.empty((n_dense, n_dense))), 0.0
    is_free[families.members], is_present = True, columns > 0

    def height_at(trial: Floats) -> float:
        columns[:] = np.exp(trial[: len(columns), None]) * is_present
        loadings.T[:] = trial[len(columns) : n_dense].reshape(loadings.T.shape) * unit
        noise[:] = rules.least_noise + np.exp(trial[n_dense : -len(noise)])
        scales[:] = np.exp(trial[-len(noise) :])
        posterior.update()
        return posterior.log_likelihood - hyperprior.penalty(families, trial)

    for n_steps in range(MAX_STEPS + 1):
        _differentiate(posterior.tree, is_free, unit, rules.least_noise, derivatives)
        if n_steps < ADAPTING_STEPS:
            seen = noise * (moments.gradients[0] + moments.information[0])
            noise_spread = hyperprior.spread_of_tasks(seen, moments.information[0])
            hyperprior.choose_spreads(families, point, derivatives, noise_spread)
        gain, narrowing = hyperprior.scoring_step(families, point, derivatives, step)
        height = posterior.log_likelihood - hyperprior.penalty(families, point)
        if not gain > rules.negligible or n_steps == MAX_STEPS:
            break
        for halvings in range(MAX_HALVINGS):
            # Scoring asks for `1 + step` times a variance, far less than `exp(step)` if it is long.
            trial = point + np.arcsinh(step / 2**halvings)
            if (reached := height_at(trial)) > height:
                point, rise = trial, rise + reached - height
                break
        else:
            height_at(point)
            break
    spread = families.spreads[families.members[families.bounds[:-1]] == n_dense].max(initial=TIED)
    return Tuned(posterior, height - narrowing, rise, float(2 / spread), derivatives.information)


def _units(prior: Prior) -> Floats:
    """Heights' loadings share a unit, as do slopes'. With one each, a factor would cost nothing."""
    unit = np.ones(len(prior.loadings))
    for kind in prior.layout[:2] if prior.loadings.size else ():
        unit[kind] = math.sqrt(prior.total_variances[-1] @ kind / max(kind.sum(), 1))
    return unit


def _families(prior: Prior, rules: Rules) -> Families:
    (n_levels, m), per_column = prior.groups.shape, prior.layout.per_column
    present, heights = prior.variances[:, ::per_column] > 0, prior.layout.heights[::per_column]
    width, ceiling = len(heights), rules.ceiling
    # A row has the members, and then has_mean, the lift, the floor, the ceiling and the loosest.
    shrunk = (~(heights | rules.has_flat_root)).nonzero()[0]
    rows = [(shrunk, 1, ROOT_LIFT, ceiling, ceiling, ROOT_SPREAD)]
    for level, count in enumerate(prior.groups[1:].max(axis=1) + 1, 1):
        for kind, lift in (heights, HEIGHT_LIFT * (not rules.is_plain)), (~heights, SLOPE_LIFT):
            members = level * width + (present[level] & kind).nonzero()[0]
            rows.append((members, 1, lift, rules.floor * count / m, ceiling, LOOSEST))
    loadings = n_levels * width + prior.loadings.T.ravel().nonzero()[0]
    tasks = n_levels * width + prior.loadings.size + np.arange(m)
    rows.append((loadings, 0, 0.0, 0.0, np.inf, LOOSEST))
    if rules.least_noise:
        rows.append((tasks, 1, 0.0, 0.0, np.inf, TIED if rules.is_plain else LOOSEST))
    if prior.scale_spread:
        rows.append((tasks + m, 0, 0.0, 0.0, np.inf, LOOSEST))
    rows = [row for row in rows if len(row[0])]
    members = np.concatenate([tasks[:0], *(row[0] for row in rows)])
    table = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 5).T.copy()
    spreads = np.minimum(table[-1], FIRST_SPREAD)
    spreads[-1:] = prior.scale_spread or spreads[-1:]
    return Families(members, np.cumsum([0, *(len(row[0]) for row in rows)]), spreads, *table)


@kernel
def _differentiate(
    tree: Tree, is_free: Bools, unit: Floats, least: float, out: Derivatives
) -> None:
    """Turn the moments into derivatives in the point.

    An entry of a level changes its covariance by `size * (x y' + y x')`, where x is an axis, and y
    is the same axis or a factor's loadings. The information is that of a number of equal nodes, but
    for each variance's own, which is exact.
    """
    (_, prior, nodes, moments), (gradient, diagonal, information) = tree, out
    n_levels, p = prior.variances.shape
    gradient.fill(0.0)
    information.fill(0.0)
    for level in range(n_levels):
        total = squares = 1e-150
        for node, freedom in enumerate(moments.freedom):
            if nodes.levels[node] == level:
                total, squares = total + freedom, squares + freedom**2
        n_nodes = max(total**2 / squares, 1.0)  # Unequal nodes are worth fewer equal ones.
        n_factors = prior.loadings.shape[1] if level == n_levels - 1 else 0
        vectors, sizes = np.zeros((p + n_factors, p)), np.empty(p * (1 + n_factors))
        places, partners = np.empty((2, len(sizes)), dtype=np.int64)
        for j in range(p):
            vectors[j, j], partners[j], sizes[j] = 1.0, j, prior.variances[level, j] / 2
            places[j] = (level * p + j) // prior.layout.per_column
            for factor in range(n_factors):
                vectors[p + factor, j], entry = prior.loadings[j, factor], (1 + factor) * p + j
                partners[entry], sizes[entry] = p + factor, unit[j]
                places[entry] = n_levels * p // prior.layout.per_column + entry - p
        expected = np.dot(np.dot(vectors, moments.expected[level]), vectors.T)
        observed = np.dot(np.dot(vectors, moments.observed[level]), vectors.T)
        for y in range(p, len(vectors)):  # Shrunk loadings need large scores, which pin them down.
            expected[y, y] = max(expected[y, y], observed[y, y])
        for a, place in enumerate(places):
            x, y = a % p, partners[a]
            gradient[place] += sizes[a] * (observed[x, y] - expected[x, y])
            for b in range(len(places) if is_free[place] else 0):
                u, v = b % p, partners[b]
                both = (expected[x, u] * expected[y, v] + expected[x, v] * expected[y, u]) / n_nodes
                both = max(both, 2 * moments.squared[level, a]) if a == b and a < p else both
                information[place, places[b]] += is_free[places[b]] * sizes[a] * sizes[b] * both
    for place in range(len(information)):
        diagonal[place] = information[place, place]
    for task, noise in enumerate(prior.noise):
        for kind, share in enumerate((1 - least / noise, 1.0)):
            place = len(information) + kind * len(prior.noise) + task
            gradient[place] = share * moments.gradients[kind, task]
            diagonal[place] = share**2 * moments.information[kind, task]
