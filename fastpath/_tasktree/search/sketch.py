"""A cheap stand-in for the posterior, on which thousands of partitions can be scored.

Each *unit* (a task, or a group of some level) is reduced to an estimate of its slopes, on axes
along which both the units and their errors are uncorrelated. That is exact when tasks share one X.
The sketch only proposes partitions; the marginal likelihood decides.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.jit import row_kernel
from fastpath._tasktree.inference.algebra import cholesky
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.partitions import parents_of, partition_cost

LEAST_SHARE = 1e-10  # No direction is left wholly unobserved, and none is observed exactly.
FEW_AXES = 6  # So many each have variances of their own. Of more, only those of factors do.
POOL_STEPS = 3  # Of Fisher scoring. A proposal needs no more.
LEAST_BETWEEN = 1e-3  # Of the units' variance, so that parts that look alike can still draw apart.
Estimates = tuple[Floats, Floats]  # For each unit and axis, a mean and the variance of its error.


class Sketch(NamedTuple):
    """The units of one level, and their parents at a coarser one. The best seen axis is first."""

    estimates: Floats  # (units, axes)
    errors: Floats  # The variances of `estimates`.
    parents: Ints
    parent_means: Floats
    parent_variances: Floats  # Along each axis: how far a parent may move from its mean,
    variances: Floats  # and a unit from its parent.
    n_free: int  # The axes after so many share their variances.
    axes: Floats  # Its columns are the slopes that one step along each axis stands for.
    score: float = 0.0  # Of the units as they are, with no parts below their parents.


class Grouping(NamedTuple):
    """A partition of a sketch's units, each part within one parent."""

    score: float  # Approximate log evidence, less the cost of the partition.
    labels: Ints
    homes: Ints  # Each part's parent. A unit that has moved may have another than in the sketch.
    between: Floats  # Along each axis: the variance of a part about its parent,
    within: Floats  # and that of a unit about its part.
    means: Floats  # Each part's estimate, from its units,
    errors: Floats  # and the variance of that.


def sketch_level(likelihood: Likelihood, prior: Prior, level: int, above: int) -> Sketch:
    """Sketch the groups of `level` as children of those of `above`."""
    # Slopes must not be predicted from heights, nor groups be excused as outliers.
    slopes, heights = np.flatnonzero(prior.layout.varying), prior.layout.heights
    variances = np.where(heights, prior.total_variances, prior.variances)
    loadings, scales = prior.loadings * ~heights, np.ones_like(prior.scales)
    plain = prior._replace(variances=variances, loadings=loadings, scales=scales)
    posterior = Posterior(likelihood, plain)
    covariances = plain.covariances[:, slopes[:, None], slopes]
    matrices = posterior.levels[level].precision[:, slopes[:, None], slopes]
    cholesky(factor := covariances[level, None].copy())
    root = factor[0].T
    axes = root @ np.linalg.eigh(root.T @ matrices.sum(axis=0) @ root).eigenvectors[:, ::-1]
    onto_axes = np.linalg.inv(axes)
    sizes = np.vecdot(onto_axes @ covariances, onto_axes)
    precision = np.maximum(np.einsum("nja,ja->na", matrices @ axes, axes), LEAST_SHARE)
    centres = posterior.levels[level - 1].means[:, slopes] @ onto_axes.T
    n_factors = len(loadings) * (level == len(variances) - 1)
    sketch = Sketch(
        estimates=centres[posterior.parents[level]]
        + posterior.levels[level].duals[:, slopes] @ axes / precision,
        errors=np.maximum(1 / precision - 1, LEAST_SHARE),
        parents=parents_of(prior.groups[level], prior.groups[above]),
        parent_means=posterior.levels[above].means[:, slopes] @ onto_axes.T,
        parent_variances=sizes[1:].sum(axis=0),
        variances=sizes[above + 1 : level + 1].sum(axis=0),
        n_free=min(n_factors, len(slopes) - 1) if len(slopes) > FEW_AXES else len(slopes) - 1,
        axes=axes,
    )
    parents = np.arange(len(sketch.parent_means))
    return sketch._replace(score=score_grouping(sketch, sketch.parents, parents).score)


def score_grouping(sketch: Sketch, labels: Ints, homes: Ints) -> Grouping:
    """Fit the variances of this partition, and score it. Every parent must have a part."""
    within, between, n_free = sketch.variances.copy(), sketch.variances.copy(), sketch.n_free
    means, errors = np.empty((2, len(homes), len(within)))
    centres, spreads = np.empty((2, *sketch.parent_means.shape))
    work = np.empty((2, len(within)))
    deviance = _pool(sketch[:2], labels, within, n_free, (means, errors), work)
    deviance += _pool((means, errors), homes, between, n_free, (centres, spreads), work)
    spreads += sketch.parent_variances
    deviance += ((centres - sketch.parent_means) ** 2 / spreads + np.log(spreads)).sum()
    cost = partition_cost(labels) + partition_cost(homes)
    return Grouping(-deviance / 2 - cost, labels, homes, between, within, means, errors)


def log_odds(sketch: Sketch, grouping: Grouping) -> Floats:
    """Return how probable each part is for each unit, given the part's other units."""
    prior = 1 / np.maximum(grouping.between, LEAST_BETWEEN * sketch.variances)
    precisions, errors = prior + 1 / grouping.errors, sketch.errors + grouping.within
    shifts = prior * sketch.parent_means[grouping.homes] + grouping.means / grouping.errors
    labels, parts = grouping.labels, (shifts / precisions, 1 / precisions)
    odds, sizes = np.empty((len(labels), len(shifts))), np.bincount(labels)
    for rows in row_blocks(len(odds), shifts.size):
        _log_odds((sketch.estimates[rows], errors[rows]), labels[rows], parts, sizes, odds[rows])
    return odds


@row_kernel
def _log_odds(units: Estimates, labels: Ints, parts: Estimates, sizes: Ints, odds: Floats) -> None:
    (points, errors), (means, doubts) = units, parts
    for unit in range(len(points)):
        for part in range(len(means)):
            is_own, deviance = part == labels[unit], 0.0
            for j in range(points.shape[1]):
                gap, spread = points[unit, j] - means[part, j], errors[unit, j] + doubts[part, j]
                if is_own:  # Taking the unit out divides its residual by one less its leverage.
                    kept = max(1 - doubts[part, j] / errors[unit, j], LEAST_SHARE)
                    gap, spread = gap / kept, errors[unit, j] / kept
                deviance += gap * gap / spread + math.log(spread)
            odds[unit, part] = math.log(max(sizes[part] - is_own, 1.0)) - deviance / 2


@row_kernel
def _pool(
    children: Estimates, labels: Ints, variances: Floats, n_free: int, out: Estimates, work: Floats
) -> float:
    """Fit the variances of children about their parent, in place, by Fisher scoring.

    Fill in one estimate of each parent and its errors. Return the deviance of the differences.
    """
    (estimates, errors), (means, pooled) = children, out
    excess, information, n_axes, deviance = work[0], work[1], len(variances), 0.0
    for remaining in range(POOL_STEPS, -1, -1):
        for j in range(n_axes):
            excess[j] = information[j] = 0.0
            for label in range(len(means)):
                means[label, j] = pooled[label, j] = 0.0
        for unit in range(len(labels)):
            for j in range(n_axes):
                precision = 1 / (errors[unit, j] + variances[j])
                pooled[labels[unit], j] += precision
                means[labels[unit], j] += precision * estimates[unit, j]
        for label in range(len(means)):
            for j in range(n_axes):
                deviance += 0.0 if remaining else math.log(pooled[label, j])
                pooled[label, j] = 1 / pooled[label, j]
                means[label, j] *= pooled[label, j]
        for unit in range(len(labels)):
            for j in range(n_axes):
                precision, axis = 1 / (errors[unit, j] + variances[j]), j if j < n_free else n_free
                gap = estimates[unit, j] - means[labels[unit], j]
                expected = precision * (1 - precision * pooled[labels[unit], j])
                deviance += 0.0 if remaining else precision * gap * gap - math.log(precision)
                excess[axis] += precision * precision * gap * gap - expected
                information[axis] += expected * precision
        for j in range(n_axes if remaining and len(means) < len(labels) else 0):
            axis = j if j < n_free else n_free
            moved = variances[j] + excess[axis] / information[axis]
            variances[j] = moved if moved > 0 and information[axis] > 0 else 0.0
    return deviance
