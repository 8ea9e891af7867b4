"""Exact Gaussian inference on a tree of tasks: one pass up to the root, and one back down.

The *nodes* of a level are its groups, or the single tasks. On the way up each node's component is
integrated out, which leaves a message for its parent: `targets = design @ parent + unit noise`.
The way down gives the posterior, and the derivatives of the marginal likelihood. A node's *dual* is
the vector a for which its component's posterior mean is `S @ a`, where S is the component's prior
covariance. The gradient in S is `(a a' - E[a a']) / 2`.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.groups import group_sums
from fastpath._shared.jit import row_kernel
from fastpath._tasktree.inference.algebra import cholesky, identity, times
from fastpath._tasktree.inference.model import Likelihood, Prior
from fastpath._tasktree.partitions import parents_of


class Level:
    """Nodes whose `rows` are a design beside its targets, and whose S is `factors.T @ factors`."""

    def __init__(self, rows: Floats, noise: Floats, factors: Floats) -> None:
        self.rows, self.noise, self.factors, self.message = rows, noise, factors, rows.copy()
        effects = rows[..., :-1] @ factors.mT
        self.log_det = cholesky(effects @ effects.mT, noise, self.message)
        self.gram = self.message[..., :-1].mT @ self.message
        self.precision = self.gram[..., :-1]

    def descend(self, above: Floats, parents: Ints) -> tuple[float, float]:
        """Set the `duals` and `means`, given the means `above`. Return `_descend`'s two sums."""
        self.duals, self.means = np.zeros(self.rows.shape[:2]), above.take(parents, axis=0)
        return _descend(self.message, self.factors, self.duals, self.means)

    def components(self, duals: Floats) -> Floats:
        return times(self.factors.mT, times(self.factors, duals))

    @property
    def transfer(self) -> Floats:
        """The share of a move of its parent that each node's mean follows."""
        return identity(self.rows.shape[1]) - self.factors.mT @ self.factors @ self.precision

    def covariances(self, parents: Floats | None = None) -> Floats:
        """Add a node's covariance given its parent to what it inherits. Both terms are squares."""
        effects = self.rows[..., :-1] @ self.factors.mT
        root = np.sqrt(self.noise)[:, None, None] * self.factors
        cholesky(effects.mT @ effects, self.noise, root)
        if parents is None:
            return root.mT @ root
        return root.mT @ root + (transfer := self.transfer) @ parents @ transfer.mT


class TaskScores(NamedTuple):
    """The derivatives of the marginal log likelihood in the logarithm of each task's variance."""

    gradient: Floats
    information: Floats  # Fisher's.


class Moments(NamedTuple):
    """What the derivatives of the marginal likelihood are made of."""

    observed: Floats  # For each level, the sum of `a a'`,
    expected: Floats  # the sum of its expectation,
    squared: Floats  # the sum of the squares of that expectation's diagonal,
    n_draws: Floats  # and how many equal nodes its unequal ones are worth.
    noise: TaskScores  # The information is half of the residuals' degrees of freedom.
    of_tasks: Floats  # Each task's `E[a a']`. Dividing the scales out of a gives all tasks one S.


class Posterior:
    """The posterior under a prior. The first of its `levels` is the root."""

    def __init__(self, likelihood: Likelihood, prior: Prior) -> None:
        self.likelihood, self.prior, groups = likelihood, prior, prior.groups
        self.parents = [groups[0, :1], *map(parents_of, groups[1:-1], groups[:-2]), groups[-2]]
        self.prior_covariances, self.stretch = prior.covariances, prior.stretch
        cholesky(factors := self.prior_covariances.copy())
        self.levels = [Level(likelihood.rows, prior.noise, factors[-1] * self.stretch[:, None])]
        for h in range(len(groups) - 2, -1, -1):
            cholesky(rows := group_sums(self.levels[0].gram, self.parents[h + 1]))
            self.levels.insert(0, Level(rows, np.ones(len(rows)), factors[h : h + 1]))

        means, deviance = prior.mean[None], likelihood.unexplained @ (1 / prior.noise)
        deviance += (likelihood.counts - len(prior.mean)) @ np.log(prior.noise)
        for level, parents in zip(self.levels, self.parents, strict=True):
            squares, penalty = level.descend(means, parents)
            deviance += level.log_det + (squares if level is self.levels[-1] else penalty)
            means = level.means
        self.root, self.models = self.levels[0].means[0], means
        self.log_likelihood = -float(deviance) / 2  # But for its powers of 2 pi.

    def held(self) -> "Posterior":
        """Return the posterior of the other components, with the root held at its mean."""
        return Posterior(self.likelihood, self.prior.held_at(self.root))

    def covariances(self, doubt: Floats | None = None) -> list[Floats]:
        """Return the covariance of each node's model.

        `doubt` is that of each level's log variances. To first order it adds the spread of the
        posterior mean as they change, as in Kass and Steffey (1989).
        """
        prior, found = self.prior, [self.levels[0].covariances()]
        for h, level in enumerate(self.levels[1:], 1):
            inherited = found[-1][self.parents[h]]
            if doubt is not None:
                stretch = self.stretch if level is self.levels[-1] else 1.0
                moves = level.duals * prior.variances[h] * stretch**2
                inherited += moves[:, None] * moves[..., None] * doubt[h]
            found.append(level.covariances(inherited))
        return found

    @cached_property
    def moments(self) -> Moments:
        prior, likelihood, covariances = self.prior, self.likelihood, self.prior_covariances
        observed, expected = np.zeros((2, *covariances.shape))
        squared, n_draws = np.zeros(prior.variances.shape), np.empty(len(covariances))
        inherited, ones = np.zeros(covariances[:1].shape), np.ones(self.stretch[:1].shape)
        for h, level in enumerate(self.levels):
            inherited = inherited.take(self.parents[h], axis=0)
            leverages = level.precision @ inherited
            own, freedom = level.precision - leverages @ level.precision, np.empty(len(inherited))
            stretch = self.stretch if level is self.levels[-1] else ones
            sums = observed[h], expected[h], squared[h]
            n_draws[h] = _add_moments(level.duals, own, stretch, covariances[h], freedom, sums)
            if level is not self.levels[-1]:
                inherited = level.covariances(inherited if h else None)
        # The loop has ended on the tasks.
        residuals = likelihood.residuals(self.models)
        squares = (likelihood.unexplained + np.vecdot(residuals, residuals)) / prior.noise
        spare = np.maximum(likelihood.counts - freedom - leverages.trace(0, 1, 2), 0.0)
        noise = TaskScores((squares - spare) / 2, spare / 2)
        return Moments(observed, expected, squared, n_draws, noise, own)

    def scale_scores(self) -> TaskScores:
        half, duals = self.prior.layout.varying / 2, self.levels[-1].duals * self.stretch
        change = self.prior_covariances[-1] * (half[:, None] + half)  # Of S, with a log scale.
        work = self.moments.of_tasks @ change
        gradient = np.vecdot(duals @ change, duals) - work.trace(0, 1, 2)
        return TaskScores(gradient / 2, np.maximum(np.einsum("mjk,mkj->m", work, work), 0.0) / 2)


@row_kernel
def _descend(
    messages: Floats, factors: Floats, duals: Floats, means: Floats
) -> tuple[float, float]:
    """Move each mean on from its parent's. Return the sums of the squared residuals and a' S a."""
    squares, penalty, size = 0.0, 0.0, means.shape[1]
    for node in range(len(means)):
        message, factor = messages[node], factors[node % len(factors)]
        for j in range(size):
            residual = message[j, size]
            for k in range(size):
                residual -= message[j, k] * means[node, k]
            for k in range(size):
                duals[node, k] += message[j, k] * residual
            squares += residual * residual
        for j in range(size):
            draw = 0.0
            for k in range(size):
                draw += factor[j, k] * duals[node, k]
            for k in range(size):
                means[node, k] += factor[j, k] * draw
            penalty += draw * draw
    return squares, penalty


@row_kernel
def _add_moments(
    duals: Floats, own: Floats, stretch: Floats, covariance: Floats, freedom: Floats, sums: Any
) -> float:
    """Stretch each node's `own` E[a a'], and add up a level's moments. Return its `n_draws`.

    A node's `freedom` is how many entries of its component the rows determine.
    """
    (observed, expected, squared), total, squares = sums, 0.0, 0.0
    for node in range(len(duals)):
        determined, factors = 0.0, stretch[node % len(stretch)]
        for j in range(len(covariance)):
            for k in range(len(covariance)):
                both = factors[j] * factors[k]
                own[node, j, k] *= both
                observed[j, k] += duals[node, j] * duals[node, k] * both
                expected[j, k] += own[node, j, k]
                determined += own[node, j, k] * covariance[j, k]
            squared[j] += own[node, j, j] * own[node, j, j]
        freedom[node] = determined
        total, squares = total + determined, squares + determined * determined
    return max(total * total / squares, 1.0) if squares else 1.0
