"""The prior of the variances themselves, and Fisher scoring under it.

A *point* lists each level's log variance for each column, the loadings, and the logarithms of each
task's noise and scale. They come in *families*, such as the slopes of one level. A family's members
are Gaussian about their mean, or about zero, with a *spread* that the marginal likelihood chooses
too. So columns and tasks get variances of their own only as far as the rows show a difference.
"""

import math
from typing import NamedTuple

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import kernel
from fastpath._tasktree.inference.algebra import cholesky, solve_lower

TIED, LOOSEST = 1e-8, 16.0  # Spreads. The loosest allows variances that differ by thousands.
NEARLY_TIED = 0.01  # The share of their own estimates that members keep when they look alike.
COLUMN_SPREAD, COLUMN_DRAWS = 2.0, 2.0  # The columns' is as if so many more had shown this one.
SIGNIFICANT = 2.0  # Tasks are taken to be alike unless they differ by so many standard errors.
# A few outlying rows pass for unequal noise. So the test of it is trusted only up to this spread,
# at which the other tasks count as ten rows of each. A wider one must show in the tasks themselves.
MOST_INFERRED = 0.2
MEAN_VARIANCE = 4.0  # Of a family's mean log variance, before the rows are seen.
FLATTEST = 1e-4  # With no lift, this much curvature ends a variance's fall towards zero.


class Families(NamedTuple):
    """Family f is `members[bounds[f]:bounds[f + 1]]`. Entries of a point in no family are held.

    A family's mean c has the penalty `lift * log(1 + floor / exp(c)) + exp(c) / ceiling`. The first
    term keeps a variance that the rows cannot measure off zero, where the likelihood often peaks by
    chance. The second keeps it finite where classes separate.
    """

    members: Ints
    bounds: Ints
    spreads: Floats
    has_mean: Floats  # 1 or 0.
    lifts: Floats
    floors: Floats
    ceilings: Floats
    loosest: Floats


class Derivatives(NamedTuple):
    """Of the marginal log likelihood. The tasks' entries, which come last, are taken one by one."""

    gradient: Floats
    diagonal: Floats  # Of Fisher's information.
    information: Floats  # Among the levels' entries. `scoring_step` overwrites it with a factor.


def spread_of_tasks(seen: Floats, information: Floats) -> float:
    """Return the variance of the tasks' log variances, by the score test of their being equal.

    Task i shows `seen[i]`, which is its variance times a gamma variable of shape `information[i]`.
    """
    gradients = seen * (information.sum() / max(seen.sum(), 1e-100)) - information
    excess, weight = gradients @ gradients - information.sum(), information @ (information + 2)
    # The estimate `excess / weight` of their squared variation has the variance `2 / weight`.
    is_clear = excess > SIGNIFICANT * math.sqrt(2 * weight) > 0
    return math.log1p(excess / weight - 2 * SIGNIFICANT**2 / excess) if is_clear else 0.0


@kernel
def _family(families: Families, family: int, point: Floats) -> tuple[Ints, float, float]:
    """Return a family's members, their mean, and their sum of squares about it."""
    members = families.members[families.bounds[family] : families.bounds[family + 1]]
    mean = squares = 0.0
    for j in members:
        mean += families.has_mean[family] * point[j] / len(members)
    for j in members:
        squares += (point[j] - mean) ** 2
    return members, mean, squares


@kernel
def penalty(families: Families, point: Floats) -> float:
    """Return minus the log density of a point, up to the terms that `scoring_step` returns."""
    total = 0.0
    for family, spread in enumerate(families.spreads):
        _, mean, squares = _family(families, family, point)
        total += families.lifts[family] * math.log1p(families.floors[family] * math.exp(-mean))
        total += math.exp(mean) / families.ceilings[family] + squares / (2 * spread)
    return total


@kernel
def choose_spreads(families: Families, point: Floats, found: Derivatives, of_noise: float) -> None:
    """Take MacKay's step in the spreads of the levels' families, and set those of the tasks'."""
    for family, spread in enumerate(families.spreads):
        members, _, squares = _family(families, family, point)
        n, has_mean = len(members), families.has_mean[family]
        known = determined = 1e-300
        for j in members:
            known += found.diagonal[j] / n
            determined += (1 - 1 / (1 + spread * found.diagonal[j])) * (1 - has_mean / n)
        if members[0] >= len(found.information):  # It is never less than its members show.
            spread = max(min(of_noise, MOST_INFERRED) if has_mean else spread, squares / n)
        else:
            draws = has_mean * COLUMN_DRAWS
            spread = (squares + draws * COLUMN_SPREAD) / (determined + draws)
        least = NEARLY_TIED / max(known, 1.0)
        families.spreads[family] = min(max(spread, least), families.loosest[family])


@kernel
def scoring_step(
    families: Families, point: Floats, derivatives: Derivatives, step: Floats
) -> tuple[float, float]:
    """Fill in Fisher's step. Return its expected gain, and the cost of integrating the point out.

    That cost is Laplace's: the log of how much narrower the posterior is than the prior.
    """
    (gradient, diagonal, matrix), gain, narrowing = derivatives, 0.0, 0.0
    step.fill(0.0)
    for family, spread in enumerate(families.spreads):
        (members, mean, _), has_mean = _family(families, family, point), families.has_mean[family]
        n, lift = len(members), families.lifts[family]
        above = math.exp(mean) / families.ceilings[family]
        below = families.floors[family] / (families.floors[family] + math.exp(mean))
        bend = lift * below * (1 - below) + above + (1 / MEAN_VARIANCE if lift else FLATTEST)
        for j in members:
            step[j] = gradient[j] - (point[j] - mean) / spread + (lift * below - above) / n
        if members[0] < len(matrix):
            for j in members:
                matrix[j, j] += 1 / spread
                for k in members:
                    matrix[j, k] += has_mean * (bend / n - 1 / spread) / n
            narrowing += n * math.log(spread) + has_mean * math.log(n * MEAN_VARIANCE / spread)
            continue
        shift = 0.0  # The tasks' matrix is diagonal, but for a term of rank one for the mean.
        for j in members:
            shift += has_mean * step[j] / (1 + spread * diagonal[j])
            bend += diagonal[j] / (1 + spread * diagonal[j])
            narrowing += math.log1p(spread * diagonal[j])
        for j in members:
            solved = (spread * step[j] + shift / bend) / (1 + spread * diagonal[j])
            gain, step[j] = gain + solved * step[j], solved
    narrowing += cholesky(matrix, 0.0)
    solve_lower(matrix, step[: len(matrix)])
    for j in range(len(matrix)):
        gain += step[j] ** 2
    for j in range(len(matrix) - 1, -1, -1):  # Back substitution.
        step[j] = step[j] / matrix[j, j] if matrix[j, j] > 0 else 0.0
        for k in range(j):
            step[k] -= matrix[j, k] * step[j]
    return gain / 2, narrowing / 2
