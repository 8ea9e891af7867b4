"""Local search over trees: add, redraw and remove levels while the score rises."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastpath._shared.arrays import TINY, Ints
from fastpath._tasktree.inference.model import Prior
from fastpath._tasktree.inference.shape import enrich, evidence
from fastpath._tasktree.inference.variances import Rules, Tuned, tune
from fastpath._tasktree.partitions import first_members, parents_of, partition_cost, renumber
from fastpath._tasktree.search.propose import propose
from fastpath._tasktree.search.sketch import Grouping, Sketch, score_grouping, sketch_level

LEVEL_COST = 3.0  # In nats: a level must make the data 20 times as likely.
DEVIATIONS_COST = 1.0  # Tasks that differ but form no groups are a lesser claim.
FEW_DEVIATIONS = 30.0  # So few slopes, in all tasks together, cannot show that they are shared.
SKETCH_SLACK = 3.0  # How far short a move may fall on the sketch and still be scored exactly.
MAX_MOVES = 30
LEAST_START = 0.1  # A new variance starts at no less than this share of one task's error.
# So much information on a log variance puts it 3 standard errors from zero. Chance alone gives
# about one for each slope.
WELL_MEASURED = 9.0


def score(tuned: Tuned) -> float:
    """Return the log evidence, less the nats that it takes to describe the tree."""
    groups = tuned.prior.groups
    costs = [partition_cost(parents_of(finer, level)) for level, finer in pairwise(groups[1:])]
    return evidence(tuned) - sum(costs) - LEVEL_COST * tuned.prior.depth


def climb(tuned: Tuned) -> Tuned:
    """Take the first move that raises the exact score, until none does."""
    tried = {tuned.prior.groups.tobytes()}
    for _ in range(MAX_MOVES):
        for prior in _moves(tuned):
            if _has_real_groups(prior.groups) and (key := prior.groups.tobytes()) not in tried:
                tried.add(key)
                candidate = enrich(tune(tuned.likelihood, prior, tuned.rules))
                if score(candidate) > score(tuned):
                    tuned = candidate
                    break
        else:
            break
    return tuned


def resize(tuned: Tuned, n_levels: int) -> Tuned:
    """Add the best levels, or remove the least useful, until there are `n_levels`."""
    while (prior := tuned.prior).n_levels != n_levels:
        if prior.n_levels < n_levels:
            options = [option for _, option in _additions(tuned)]
        else:
            options = [prior.without(level) for level in range(1, prior.n_levels)]
        tuned = max(
            (enrich(tune(tuned.likelihood, own, tuned.rules)) for own in options), key=score
        )
    return tuned


def weigh_deviations(tuned: Tuned) -> tuple[Tuned, float]:
    """Take away the tasks' own slopes unless they earn their keep.

    If they go, also return the weight that intervals give them all the same. It is full if the
    tasks differ by one standard error more than chance would have them, or if they are few.
    """
    prior = tuned.prior
    slopes, information = prior.layout.varying, tuned.posterior.scale_scores().information
    if not prior.tasks_deviate or information.sum() > WELL_MEASURED + slopes.sum():
        return tuned, 0.0
    needed = evidence(tuned) - (LEVEL_COST if prior.depth else DEVIATIONS_COST)
    shared = tune(tuned.likelihood, prior.without(prior.depth + 1), tuned.rules, needed)
    if evidence(shared) < needed:
        return tuned, 0.0
    observed, expected, squared = (sums[-1] for sums in shared.posterior.moments[:3])
    errors = (observed - expected).diagonal() @ slopes / np.sqrt(2 * squared @ slopes + TINY)
    errors += FEW_DEVIATIONS / (slopes.sum() * len(prior.noise))
    return shared, float(np.clip(errors, 0.0, 1.0))


def _moves(tuned: Tuned) -> Iterator[Prior]:
    """Yield the neighbouring trees that look promising on a sketch."""
    prior = tuned.prior
    for level in range(prior.depth, 0, -1):
        sketch = sketch_level(tuned.likelihood, prior, level + 1, level - 1)
        labels = parents_of(prior.groups[level + 1], prior.groups[level])
        current = score_grouping(sketch, labels, parents_of(labels, sketch.parents))
        if (redrawn := propose(sketch)) is not None:
            yield _with_level(prior.without(level), tuned.rules, level, sketch, redrawn)
        if current.score - sketch.score < LEVEL_COST + SKETCH_SLACK:
            yield prior.without(level)
    for gain, grown in _additions(tuned):
        if gain > LEVEL_COST - SKETCH_SLACK:
            yield grown


def _additions(tuned: Tuned) -> list[tuple[float, Prior]]:
    """Return the best new level for each place where one fits, with its gain, largest first."""
    prior, additions = tuned.prior, []
    for level in range(1, len(prior.groups)):
        sketch = sketch_level(tuned.likelihood, prior, level, level - 1)
        if (grouping := propose(sketch)) is not None:
            grown = _with_level(prior, tuned.rules, level, sketch, grouping)
            additions.append((grouping.score - sketch.score, grown))
    return sorted(additions, key=lambda addition: -addition[0])


def _with_level(
    prior: Prior, rules: Rules, level: int, sketch: Sketch, grouping: Grouping
) -> Prior:
    """Insert a grouping of the groups of `level` above them. Moved ones get new ancestors."""
    if level == len(prior.groups) - 1:  # Factors and outliers may have stood in for the groups.
        prior = prior.uncorrelated()
    units = prior.groups[level]
    relatives = first_members(prior.groups[level - 1])[grouping.homes[grouping.labels[units]]]
    coarser = [*prior.groups[:level, relatives], grouping.labels[units]]
    groups = np.vstack([*map(renumber, coarser), prior.groups[level:]])
    variances = np.insert(prior.variances, level, prior.variances[level], axis=0)
    variances[level : level + 2] /= 2
    slopes = np.array([grouping.between, grouping.within]) @ np.square(sketch.axes.T)
    # Columns start with equal variances, since few groups cannot tell theirs apart.
    starts = slopes.mean(axis=1, keepdims=True) + LEAST_START * rules.floor
    variances[level : level + 2, prior.layout.varying] = starts
    return prior._replace(groups=groups, variances=variances)


def _has_real_groups(groups: Ints) -> bool:
    """A level that only sets lone tasks apart shows outliers, which heavy tails account for."""
    counts = [np.count_nonzero(np.bincount(labels) > 1) for labels in groups[:-1]]
    return bool((np.diff(counts) > 0).all())
