"""The variances that the marginal likelihood supports, for given groups."""

from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints, Records
from fastpath._shared.jit import bare_kernel
from fastpath._tasktree.inference import hyperprior
from fastpath._tasktree.inference.algebra import identity
from fastpath._tasktree.inference.hyperprior import FAMILY, TIED, Derivatives, Family
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.inference.posterior import Moments, Posterior

MAX_STEPS, MAX_HALVINGS = 200, 6  # A step that still loses then is lost in the spreads' changes.
LEAST_KEPT = 0.1  # Of a variance in one step, which may ask for less than none.
OUTLOOK = 4.0  # The steps that remain are taken to gain at most so many times the next one.
ADAPTING_STEPS = 12  # The spreads are then held, since changing them could go round in circles.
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
    rules: Rules
    log_evidence: float
    noise_strength: float  # The other tasks count as so many rows towards each one's noise.
    precision: Floats  # Of the levels' entries of the point,
    places: Ints  # and the place in it of each level's variance of each entry, or -1 if it is held.

    @property
    def prior(self) -> Prior:
        return self.posterior.prior

    @property
    def likelihood(self) -> Likelihood:
        return self.posterior.likelihood

    def covariances(self) -> list[Floats]:
        """Return the covariance of each node's model, with the doubt about the variances."""
        doubt = np.zeros(np.add(self.precision.shape, 1))
        doubt[:-1, :-1] = np.linalg.inv(self.precision)
        return self.posterior.covariances(doubt[self.places[:, None], self.places[..., None]])


def tune(likelihood: Likelihood, prior: Prior, rules: Rules, needed: float = -np.inf) -> Tuned:
    """Climb the marginal likelihood times the hyperprior, by Fisher scoring from `prior`.

    Give up once the `needed` log evidence is out of reach.
    """
    coordinates, posterior = Coordinates(prior, rules), Posterior(likelihood, prior)
    families, point = coordinates.families(), coordinates.point
    for n_steps in range(MAX_STEPS + 1):
        gradient, _, precision = found = coordinates.derivatives(posterior)
        if n_steps < ADAPTING_STEPS:
            of_noise = hyperprior.spread_of_tasks(posterior.moments.noise, posterior.prior.noise)
            hyperprior.choose_spreads(families, point, found, of_noise)
        narrowing = hyperprior.add_hyperprior(families, point, found, step := np.empty_like(point))
        step[: len(precision)] = np.linalg.solve(precision, gradient[: len(precision)])
        height = posterior.log_likelihood - hyperprior.penalty(families, point)
        is_worthwhile = step @ gradient / 2 > max(rules.negligible, (needed - height) / OUTLOOK)
        if not is_worthwhile or n_steps == MAX_STEPS:
            break
        for halvings in range(MAX_HALVINGS):
            trial = point + coordinates.move(step / 2**halvings)
            moved = Posterior(likelihood, coordinates.prior(trial))
            if moved.log_likelihood - hyperprior.penalty(families, trial) > height:
                point, posterior = trial, moved
                break
        else:
            break
    evidence = height - (narrowing + np.linalg.slogdet(precision).logabsdet) / 2
    of_tasks = families["spread"][families["start"] >= len(precision)]
    strength = float(2 / (of_tasks[0] if rules.least_noise else TIED))
    return Tuned(posterior, rules, evidence, strength, precision, coordinates.places)


class Coordinates:
    """The free parameters of a prior, as a point."""

    def __init__(self, start: Prior, rules: Rules) -> None:
        self.start, self.rules, (heights, _, per_column) = start, rules, start.layout
        self.is_free, self.is_loaded = start.variances > 0, start.loadings != 0
        self.is_free[0] &= ~(heights | rules.has_flat_root)
        (levels, entries), (factors, loaded) = self.is_free.nonzero(), self.is_loaded.nonzero()
        logs = np.log(start.variances[self.is_free][::per_column])
        self.places = np.full(self.is_free.shape, -1)
        self.places[self.is_free] = places = np.arange(len(entries)) // per_column
        # Heights' loadings share a unit, as do slopes'. With one each, a factor would cost nothing.
        kinds = heights[loaded, None] == heights[loaded]
        self.units = np.sqrt(kinds @ start.total_variances[-1, loaded] / kinds.sum(axis=1))
        ranks, last = np.arange(len(loaded)), np.full(len(loaded), start.depth + 1)
        of_loadings = len(logs) + ranks, last, loaded, len(heights) + factors
        self.terms = np.concatenate([[places, levels, entries, entries], of_loadings], axis=1)

        free_noise = np.maximum(start.noise - rules.least_noise, EPSILON * start.noise)
        noise = np.log(free_noise if rules.least_noise else [])
        scales = np.log(start.scales if start.scale_spread else [])
        parts = logs, start.loadings[self.is_loaded] / self.units, noise, scales
        self.point, ends = np.concatenate(parts), [0, *accumulate(map(len, parts))]
        self.logs, self.loadings, self.noise, self.scales = starmap(slice, pairwise(ends))

    def families(self) -> Records:
        prior, rules, ceiling = self.start, self.rules, self.rules.ceiling
        (heights, _, per_column), m = prior.layout, len(prior.noise)
        stop = int(self.is_free[0].sum()) // per_column
        found = [Family(0, stop, True, ROOT_LIFT, ceiling, ceiling, ROOT_SPREAD, ROOT_SPREAD)]
        for labels, is_free in zip(prior.groups[1:], self.is_free[1:], strict=True):
            floor = rules.floor * (labels.max() + 1) / m
            for kind, lift in (heights, HEIGHT_LIFT * (not rules.is_plain)), (~heights, SLOPE_LIFT):
                start, stop = stop, stop + int((is_free & kind).sum()) // per_column
                found.append(Family(start, stop, True, lift, floor, ceiling))
        tie = {"spread": TIED, "loosest": TIED} if rules.is_plain else {}
        found += [
            Family(self.loadings.start, self.loadings.stop, False),
            Family(self.noise.start, self.noise.stop, True, **tie),
            Family(self.scales.start, self.scales.stop, False, spread=prior.scale_spread),
        ]
        return np.array([family for family in found if family.start < family.stop], FAMILY)

    def move(self, step: Floats) -> Floats:
        """Scoring asks for `1 + step` times a variance: far less than `exp(step)` if it is long."""
        move = np.where(step < 0, np.log1p(np.maximum(step, LEAST_KEPT - 1)), np.arcsinh(step))
        move[self.loadings] = np.arcsinh(step[self.loadings])
        return move

    def prior(self, point: Floats) -> Prior:
        start, least = self.start, self.rules.least_noise
        variances, loadings = start.variances.copy(), start.loadings.copy()
        variances[self.is_free] = np.exp(point[self.logs]).repeat(start.layout.per_column)
        loadings[self.is_loaded] = point[self.loadings] * self.units
        noise = least + np.exp(point[self.noise]) if least else start.noise
        scales = np.exp(point[self.scales]) if start.scale_spread else start.scales
        return start._replace(variances=variances, loadings=loadings, noise=noise, scales=scales)

    def derivatives(self, posterior: Posterior) -> Derivatives:
        prior, moments, n = posterior.prior, posterior.moments, self.loadings.stop
        gradient, diagonal = np.zeros((2, len(self.point)))
        found = Derivatives(gradient, diagonal, np.zeros((n, n)))
        vectors = np.concatenate([identity(len(prior.mean)), prior.loadings])
        sizes = np.concatenate([prior.variances[self.is_free] / 2, self.units])
        observed, expected = vectors @ np.array(moments[:2]) @ vectors.T
        _add_terms(self.terms, sizes, Moments(observed, expected, *moments[2:]), found)
        if self.rules.least_noise:
            free = 1 - self.rules.least_noise / prior.noise
            gradient[self.noise] = free * moments.noise.gradient
            diagonal[self.noise] = free**2 * moments.noise.information
        if prior.scale_spread:
            gradient[self.scales], diagonal[self.scales] = posterior.scale_scores()
        return found


@bare_kernel
def _add_terms(terms: Ints, sizes: Floats, moments: Moments, found: Derivatives) -> None:
    """Turn the moments into derivatives in the levels' entries of the point.

    A term is a place in the point, and changes a level's covariance by `size * (x y' + y x')`. Here
    x is an axis, and y is the same axis or, numbered after those, a factor's loadings. The
    information is that of a number of equal nodes, but for each variance's own, which is exact.
    """
    (observed, expected, squared, n_draws, _, _), (gradient, diagonal, information) = moments, found
    for y in range(squared.shape[1], expected.shape[1]):
        # Shrunk loadings need large scores, which pin them down.
        expected[-1, y, y] = max(expected[-1, y, y], observed[-1, y, y])
    for a in range(len(sizes)):
        place, level, x, y = terms[0, a], terms[1, a], terms[2, a], terms[3, a]
        own = expected[level]
        gradient[place] += sizes[a] * (observed[level, x, y] - own[x, y])
        for b in range(len(sizes)):
            u, v = terms[2, b], terms[3, b]
            both = (own[x, u] * own[y, v] + own[x, v] * own[y, u]) / n_draws[level]
            both = max(both, 2 * squared[level, x]) if a == b and x == y else both
            information[place, terms[0, b]] += (terms[1, b] == level) * sizes[a] * sizes[b] * both
        diagonal[place] = information[place, place]
