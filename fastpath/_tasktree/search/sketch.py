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
from fastpath._shared.jit import vector_kernel
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.partitions import parents_of, partition_cost

LEAST_SHARE = 1e-10  # No direction is left wholly unobserved, and none is observed exactly.
FEW_AXES = 6  # So many each have variances of their own. Of more, only those of factors do.
POOL_STEPS = 3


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
    loadings, scales = prior.loadings * ~heights[:, None], np.ones_like(prior.scales)
    plain = prior._replace(variances=variances, loadings=loadings, scales=scales)
    posterior = Posterior(likelihood, plain)
    nodes, units = posterior.nodes, posterior.at(level)
    roots, matrices = (m[:, slopes[:, None], slopes] for m in (nodes.roots, nodes.precision[units]))
    turn = np.linalg.eigh(roots[level].T @ matrices.sum(axis=0) @ roots[level]).eigenvectors
    axes = roots[level] @ turn[:, ::-1]
    onto_axes = np.linalg.inv(axes)
    sizes, means = np.square(onto_axes @ roots).sum(axis=2), nodes.means[:, slopes] @ onto_axes.T
    precision = np.maximum(np.einsum("nja,ja->na", matrices @ axes, axes), LEAST_SHARE)
    n_factors = loadings.shape[1] * (level == len(variances) - 1)
    sketch = Sketch(
        estimates=means[nodes.parents[units]] + nodes.duals[units, slopes] @ axes / precision,
        errors=np.maximum(1 / precision - 1, LEAST_SHARE),
        parents=parents_of(prior.groups[level], prior.groups[above]),
        parent_means=means[posterior.at(above)],
        parent_variances=sizes[1:].sum(axis=0),
        variances=sizes[above + 1 : level + 1].sum(axis=0),
        n_free=min(n_factors, len(slopes) - 1) if len(slopes) > FEW_AXES else len(slopes) - 1,
        axes=axes,
    )
    parents = np.arange(len(sketch.parent_means))
    return sketch._replace(score=score_grouping(sketch, sketch.parents, parents).score)


def score_grouping(sketch: Sketch, labels: Ints, homes: Ints) -> Grouping:
    """Fit the variances of this partition, and score it. Every parent must have a part."""
    within, between = sketch.variances.copy(), sketch.variances.copy()
    parts, families = (np.empty((2, len(own), len(within))) for own in (homes, sketch.parent_means))
    deviance = _pool(sketch.estimates, sketch.errors, labels, within, sketch.n_free, parts)
    deviance += _pool(parts[0], parts[1], homes, between, sketch.n_free, families)
    spreads = families[1] + sketch.parent_variances
    deviance += ((families[0] - sketch.parent_means) ** 2 / spreads + np.log(spreads)).sum()
    cost = partition_cost(labels) + partition_cost(homes)
    return Grouping(-deviance / 2 - cost, labels, homes, between, within, *parts)


def log_odds(sketch: Sketch, grouping: Grouping) -> Floats:
    """Return how probable each part is for each unit, given the part's other units."""
    odds = np.empty((len(grouping.labels), len(grouping.homes)))
    for rows in row_blocks(len(odds), grouping.means.size):
        _log_odds(sketch, grouping, rows.start, odds[rows])
    return odds


@vector_kernel
def _log_odds(sketch: Sketch, grouping: Grouping, first: int, odds: Floats) -> None:
    sizes = np.bincount(grouping.labels)
    for unit in range(first, first + len(odds)):
        for part, home in enumerate(grouping.homes):
            is_own, deviance = part == grouping.labels[unit], 0.0
            for j, seen in enumerate(sketch.estimates[unit]):
                prior = 1 / max(grouping.between[j], 1e-3 * sketch.variances[j])
                error, known = (
                    sketch.errors[unit, j] + grouping.within[j],
                    1 / grouping.errors[part, j],
                )
                shift = prior * sketch.parent_means[home, j] + known * grouping.means[part, j]
                doubt = 1 / (prior + max(known - is_own / error, 0.0))
                gap = seen - (shift - is_own * seen / error) * doubt
                deviance += gap**2 / (error + doubt) + math.log(error + doubt)
            odds[unit - first, part] = math.log(max(sizes[part] - is_own, 1)) - deviance / 2


@vector_kernel
def _pool(
    estimates: Floats, errors: Floats, labels: Ints, variances: Floats, n_free: int, out: Floats
) -> float:
    """Fit the variances of children about their parent, in place, by Fisher scoring.

    Fill in one estimate of each parent and its errors. Return the deviance of the differences.
    """
    means, pooled, n_axes, deviance = out[0], out[1], len(variances), 0.0
    for remaining in range(POOL_STEPS, -1, -1):
        out.fill(0.0)
        excess, information = np.zeros(n_axes), np.zeros(n_axes)
        for unit, label in enumerate(labels):
            for j in range(n_axes):
                pooled[label, j] += 1 / (errors[unit, j] + variances[j])
                means[label, j] += estimates[unit, j] / (errors[unit, j] + variances[j])
        for label in range(len(means)):
            for j in range(n_axes):
                deviance += 0.0 if remaining else math.log(pooled[label, j])
                pooled[label, j] = 1 / pooled[label, j]
                means[label, j] *= pooled[label, j]
        for unit, label in enumerate(labels):
            for j in range(n_axes):
                precision = 1 / (errors[unit, j] + variances[j])
                gap = estimates[unit, j] - means[label, j]
                expected = precision * (1 - precision * pooled[label, j])
                deviance += 0.0 if remaining else precision * gap**2 - math.log(precision)
                excess[min(j, n_free)] += (precision * gap) ** 2 - expected
                information[min(j, n_free)] += expected * precision
        for j in range(n_axes if remaining and len(means) < len(labels) else 0):
            step = excess[min(j, n_free)] / max(information[min(j, n_free)], 1e-300)
            variances[j] = max(variances[j] + step, 0.0)
    return deviance
