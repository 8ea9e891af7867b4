"""The prior of the variances themselves, and Fisher scoring under it.

A *point* lists each level's log variance for each column, the loadings, and the logarithms of each
task's noise and scale. They come in *families*, such as the slopes of one level. A family's members
are Gaussian about their mean, or about zero, with a *spread* that the marginal likelihood chooses
too. So columns and tasks get variances of their own only as far as the rows show a difference.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import TINY, Floats, Records
from fastpath._shared.jit import bare_kernel, inner_kernel
from fastpath._tasktree.inference.posterior import TaskScores

TIED, LOOSEST = 1e-8, 16.0  # Spreads. The loosest allows variances that differ by thousands.
NEARLY_TIED = 0.01  # The share of their own estimates that members keep when they look alike.
COLUMN_SPREAD, COLUMN_DRAWS = 2.0, 2.0  # The columns' is as if so many more had shown this one.
SIGNIFICANT = 2.0  # Tasks are taken to be alike unless they differ by so many standard errors.
# A few outlying rows pass for unequal noise. So the test of it is trusted only up to this spread,
# at which the other tasks count as ten rows of each. A wider one must show in the tasks themselves.
MOST_INFERRED = 0.2
MEAN_VARIANCE = 4.0  # Of a family's mean log variance, before the rows are seen.
FLATTEST = 1e-4  # With no lift, this much curvature ends a variance's fall towards zero.


class Family(NamedTuple):
    """The entries `start:stop` of a point.

    Their mean c has the penalty `lift * log(1 + floor / exp(c)) + exp(c) / ceiling`. The first term
    keeps a variance that the rows cannot measure off zero, where the likelihood often peaks by
    chance. The second keeps it finite where classes separate.
    """

    start: int
    stop: int
    has_mean: bool
    lift: float = 0.0
    floor: float = 0.0
    ceiling: float = np.inf
    spread: float = 0.5  # The first.
    loosest: float = LOOSEST


FAMILY = np.dtype(list(Family.__annotations__.items()), align=True)


class Derivatives(NamedTuple):
    """Of the marginal log likelihood. The tasks' entries, which come last, are taken one by one."""

    gradient: Floats
    diagonal: Floats  # Of Fisher's information.
    information: Floats  # Among the levels' entries.


@bare_kernel
def spread_of_tasks(scores: TaskScores, variances: Floats) -> float:
    """Return the variance of the tasks' log variances, by the score test of their being equal.

    A task shows its variance times a gamma variable, whose shape is its information.
    """
    (gradients, information), shown, total, excess, weight = scores, TINY, 0.0, 0.0, 0.0
    for i, own in enumerate(information):
        shown, total = shown + variances[i] * (gradients[i] + own), total + own
    for i, own in enumerate(information):
        gradient = variances[i] * (gradients[i] + own) * total / shown - own
        excess, weight = excess + gradient * gradient - own, weight + own * (own + 2)
    # The estimate `excess / weight` of their squared variation has the variance `2 / weight`.
    is_clear = excess > SIGNIFICANT * math.sqrt(2 * weight) > 0
    return math.log1p(excess / weight - 2 * SIGNIFICANT**2 / excess) if is_clear else 0.0


@inner_kernel
def _scatter(family: Records, point: Floats) -> tuple[float, float]:
    """Return a family's mean, and its sum of squares about it."""
    mean = squares = 0.0
    for j in range(family.start, family.stop if family.has_mean else 0):
        mean += point[j] / (family.stop - family.start)
    for j in range(family.start, family.stop):
        squares += (point[j] - mean) * (point[j] - mean)
    return mean, squares


@bare_kernel
def penalty(families: Records, point: Floats) -> float:
    """Return minus the log density of a point, up to the terms that `add_hyperprior` returns."""
    total = 0.0
    for family in families:
        mean, squares = _scatter(family, point)
        total += family.lift * math.log1p(family.floor * math.exp(-mean))
        total += math.exp(mean) / family.ceiling + squares / (2 * family.spread)
    return total


@bare_kernel
def choose_spreads(families: Records, point: Floats, found: Derivatives, of_noise: float) -> None:
    """Take MacKay's step in the spreads of the levels' families, and set those of the tasks'."""
    for family in families:
        n, squares = family.stop - family.start, _scatter(family, point)[1]
        known = determined = TINY
        for own in found.diagonal[family.start : family.stop]:
            known += own / n
            determined += (1 - 1 / (1 + family.spread * own)) * (1 - family.has_mean / n)
        if family.start >= len(found.information):  # It is never less than its members show.
            spread = max(
                min(of_noise, MOST_INFERRED) if family.has_mean else family.spread, squares / n
            )
        else:
            draws = family.has_mean * COLUMN_DRAWS
            spread = (squares + draws * COLUMN_SPREAD) / (determined + draws)
        family.spread = min(max(spread, NEARLY_TIED / max(known, 1.0)), family.loosest)


@bare_kernel
def add_hyperprior(families: Records, point: Floats, found: Derivatives, step: Floats) -> float:
    """Add the hyperprior's derivatives to those found, and fill in the tasks' part of `step`.

    Return twice the log of how much narrower the posterior is than the prior, which is Laplace's
    cost of integrating the point out, but for the log determinant of the levels' matrix.
    """
    (gradient, diagonal, matrix), narrowing = found, 0.0
    for family in families:
        start, stop, spread, lift = family.start, family.stop, family.spread, family.lift
        n, mean = stop - start, _scatter(family, point)[0]
        above, below = (
            math.exp(mean) / family.ceiling,
            family.floor / (family.floor + math.exp(mean)),
        )
        bend = lift * below * (1 - below) + above + (1 / MEAN_VARIANCE if lift else FLATTEST)
        for j in range(start, stop):
            gradient[j] += (lift * below - above) / n - (point[j] - mean) / spread
        if start < len(matrix):
            for j in range(start, stop):
                for k in range(start, stop):
                    matrix[j, k] += (j == k) / spread + family.has_mean * (
                        bend / n - 1 / spread
                    ) / n
            narrowing += n * math.log(spread) + family.has_mean * math.log(
                n * MEAN_VARIANCE / spread
            )
            continue
        shift = 0.0  # The tasks' matrix is diagonal, but for a term of rank one for the mean.
        for j in range(start, stop):
            shift += family.has_mean * gradient[j] / (1 + spread * diagonal[j])
            bend += diagonal[j] / (1 + spread * diagonal[j])
            narrowing += math.log1p(spread * diagonal[j])
        for j in range(start, stop):
            step[j] = (spread * gradient[j] + shift / bend) / (1 + spread * diagonal[j])
    return narrowing
