"""How sure the groups are: from parts of the rows, and from the other tasks."""

import numpy as np
from scipy.special import softmax

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.selection.folds import Fold
from fastpath._tasktree.inference.model import Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.partitions import first_members, parents_of
from fastpath._tasktree.search.propose import propose
from fastpath._tasktree.search.sketch import log_odds, score_grouping, sketch_level

STANDARD_ERRORS = 2.0  # How much worse on held-out rows a tree must be for a level to go.
SMALLER_HALF = 0.35  # The share of the weight that makes a half: two of five folds.


def fold_losses(panel: Panel, models: Floats, priors: list[Prior], fold: Fold) -> Floats:
    """Fit a fold's training rows under each prior, by one Newton step from the whole fit's models.

    Return each task's total held-out loss under each prior, and then its held-out weight.
    """
    train, test = (panel.weighted(np.bincount(own, minlength=len(panel.tasks))) for own in fold)
    likelihood = train.expand(models)
    fits = (train.towards(models, Posterior(likelihood, prior).models) for prior in priors)
    return np.array([*(test.task_losses(panel.scores(fit)) for fit in fits), test.counts])


def supported_depth(folds: list[Floats], *, shared_rows: bool) -> int:
    """Return the largest depth that `fold_losses` do not show to be worse than the best one.

    The test is one-sided on purpose. Where tasks have many rows, even obvious groups barely improve
    prediction, so held-out rows can refute a level but cannot be asked to confirm it. Tasks that
    share their rows get no such benefit of the doubt: their noise is often correlated, which the
    evidence mistakes for groups.
    """
    table = np.hstack(folds)
    losses, weights = table[:-1], table[-1]
    excess = losses - losses[np.argmin(losses.sum(axis=1))]
    totals = excess.sum(axis=1)
    errors = np.linalg.norm(excess - np.outer(totals, weights / weights.sum()), axis=1)
    doubt = 0.0 if shared_rows else STANDARD_ERRORS * errors
    return int(np.flatnonzero(totals <= doubt)[-1])


def stability(panel: Panel, cloud: Prior, found: Posterior, folds: list[Fold]) -> Floats | float:
    """Return the `recurrence` of each task's groups in the worse of two halves of the rows.

    Each half is clustered alone, into as many parts as each level has, from the prior of one cloud.
    """
    if not folds:
        return np.nan
    groups, models = found.prior.groups[1:-1], found.models
    first, weights = np.zeros(len(panel.tasks), dtype=bool), panel.loss.weights
    for fold in folds:
        first[fold.test] = True
        if weights @ first >= SMALLER_HALF * weights.sum():
            break
    agreements = []
    for half in first, ~first:
        sketch = sketch_level(panel.weighted(1.0 * half).expand(models), cloud, 1, 0)
        halves = (propose(sketch, count=labels.max() + 1) for labels in groups)
        agreements.append(recurrence(groups, np.array([own.labels for own in halves if own])))
    has_mates = [np.bincount(labels)[labels] > 1 for labels in groups]  # Being alone always recurs.
    return np.minimum(*agreements) * has_mates


def membership(posterior: Posterior) -> Floats:
    """Return, for each level and task, the probability of its group given the other tasks'.

    A coarser group has the probability of the finest groups within it.
    """
    groups, chances = posterior.prior.groups, np.ones(posterior.prior.groups.shape)
    if (depth := posterior.prior.depth) and posterior.prior.tasks_deviate:
        sketch = sketch_level(posterior.likelihood, posterior.prior, depth + 1, depth - 1)
        grouping = score_grouping(sketch, groups[-2], parents_of(groups[-2], groups[-3]))
        finest = softmax(log_odds(sketch, grouping), axis=1)
        for level, labels in enumerate(groups[1:-1], 1):
            chances[level] = np.vecdot(labels[:, None] == labels[first_members(groups[-2])], finest)
    return np.minimum(chances, 1.0)


def recurrence(groups: Ints, other: Ints) -> Floats:
    """For each level and task, the Jaccard index of its group with the closest group of `other`."""
    closest, base = np.zeros(groups.shape), other.max(initial=0) + 1
    for level, labels in enumerate(groups):
        best = np.zeros(labels.max() + 1)
        for rival in other:
            pairs, common = np.unique(labels * base + rival, return_counts=True)
            ours, theirs = np.divmod(pairs, base)
            either = np.bincount(labels)[ours] + np.bincount(rival)[theirs] - common
            np.maximum.at(best, ours, common / either)
        closest[level] = best[labels]
    return closest
