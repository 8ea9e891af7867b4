"""Exact Gaussian inference on a tree of tasks: one pass up to the root, and one back down.

The *nodes* are the groups of all levels, coarsest first, with the single tasks last. On the way
up each node's component is integrated out, which leaves a message for its parent:
`targets = design @ parent + unit noise`. The way down gives the posterior, and the derivatives of
the marginal likelihood. A node's *dual* is the vector a for which its component's posterior mean is
`S @ a`, where S is the component's prior covariance. The gradient in S is `(a a' - E[a a']) / 2`.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import vector_kernel
from fastpath._tasktree.inference import algebra
from fastpath._tasktree.inference.model import Likelihood, Prior


class Nodes(NamedTuple):
    """The passes' workspace."""

    parents: Ints
    levels: Ints
    roots: Floats  # For each level, a G whose `G @ G.T` is its covariance.
    stretch: Floats  # The factor on each entry of each node's component.
    pooled: Floats  # For each group, the square root of its children's precision,
    inherited: Floats  # and the posterior covariance of its model.
    design: Floats
    precision: Floats  # design.T @ design
    targets: Floats
    duals: Floats
    means: Floats  # Of each node's whole model.


class Moments(NamedTuple):
    """What the derivatives of the marginal likelihood are made of."""

    observed: Floats  # For each level, the sum of `a a'`,
    expected: Floats  # the sum of its expectation,
    squared: Floats  # and the sum of the squares of that expectation's diagonal.
    freedom: Floats  # For each node, how many entries of its component the rows determine.
    gradients: Floats  # (2, tasks): in the logarithms of each task's noise and scale.
    information: Floats  # Fisher's, about the same.


Tree = tuple[Likelihood, Prior, Nodes, Moments]


class Posterior:
    """The posterior under a prior. `update` follows a change to the prior's arrays."""

    def __init__(self, likelihood: Likelihood, prior: Prior) -> None:
        (n_levels, m), p = prior.groups.shape, prior.variances.shape[1]
        sizes = prior.groups.max(axis=1) + 1
        self.starts = np.concatenate([[0], sizes.cumsum()])
        self.paths = prior.groups + self.starts[:-1, None]  # Each task's node at each level.
        n, parents = int(self.starts[-1]), np.zeros(self.starts[-1], dtype=np.int64)
        parents[self.paths[1:]] = self.paths[:-1]
        roots, observed, expected = np.empty((3, n_levels, p, p))
        squared, by_task = np.empty((n_levels, p)), np.empty((2, 2, m))
        arrays = *np.empty((2, n - m, p, p)), *np.empty((2, n, p, p)), *np.empty((3, n, p))
        levels = np.arange(n_levels).repeat(sizes)
        self.nodes = Nodes(parents, levels, roots, np.ones((n, p)), *arrays)
        self.moments = Moments(observed, expected, squared, np.empty(n), *by_task)
        self.likelihood, self.prior, self._batches = likelihood, prior, algebra.batches(n, p)
        self.tree = likelihood, prior, self.nodes, self.moments
        self.update()

    def update(self) -> None:
        """Run both passes, and set the marginal `log_likelihood`, but for its powers of 2 pi."""
        _start(self.tree)
        log_det = sum(_pass_up(self.tree, *batch) for batch in reversed(self._batches))
        misfit = sum(_pass_down(self.tree, *batch) for batch in self._batches)
        self.log_likelihood = -(log_det + misfit) / 2

    def at(self, level: int) -> slice:
        """Return the nodes of a level."""
        return slice(*self.starts[level % len(self.paths) :][:2])

    @property
    def models(self) -> Floats:
        """The tasks' posterior means."""
        return self.nodes.means[len(self.nodes.pooled) :]

    def covariances(self, doubt: Floats | float = 0.0) -> Floats:
        """Return the covariance of each node's model.

        `doubt` is that of each level's log variances. To first order it adds the spread of the
        posterior mean as they change, as in Kass and Steffey (1989).
        """
        covariances, variances = np.empty_like(self.nodes.design), self.prior.variances
        doubt = doubt * variances[:, None] * variances[..., None]
        for batch in self._batches:
            _covariances(self.tree, doubt, covariances, *batch)
        return covariances

    def components(self, duals: Floats) -> Floats:
        """Multiply a vector for each node by the prior covariance of its component."""
        products = duals * self.nodes.stretch
        for level, root in enumerate(self.nodes.roots):
            products[self.at(level)] = products[self.at(level)] @ root @ root.T
        return products * self.nodes.stretch

    def held(self) -> "Posterior":
        """Return the posterior of the other components, with the root's held at its mean."""
        rows = self.likelihood._replace(targets=self.likelihood.residuals(self.nodes.means[0]))
        variances = self.prior.variances.copy()
        variances[0] = 0.0
        return Posterior(rows, self.prior._replace(variances=variances))


@vector_kernel
def _start(tree: Tree) -> None:
    """Factor each level's covariance, and empty the sums."""
    _, prior, nodes, moments = tree
    for sums in nodes.roots, nodes.pooled, moments.observed, moments.expected:
        sums.fill(0.0)
    moments.squared.fill(0.0)
    nodes.targets.fill(0.0)
    if prior.loadings.size:
        np.dot(prior.loadings, prior.loadings.T, nodes.roots[-1])
    for j, varies in enumerate(prior.layout.varying):
        for level in range(len(nodes.roots)):
            nodes.roots[level, j, j] += prior.variances[level, j]
        for task in range(len(prior.scales) if varies else 0):
            nodes.stretch[len(nodes.pooled) + task, j] = math.sqrt(prior.scales[task])
    for root in nodes.roots:
        algebra.cholesky(root, 0.0)


@vector_kernel
def _pass_up(tree: Tree, start: int, stop: int) -> float:
    """Send each node's message. Return the log determinant of the covariance divided out."""
    (likelihood, prior, nodes, _), log_det = tree, 0.0
    size, n_groups = nodes.targets.shape[1], len(nodes.pooled)
    root, effects, total = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    for node in range(stop - 1, start - 1, -1):  # Invariant: all its children have been added.
        design, targets, precision = nodes.design[node], nodes.targets[node], nodes.precision[node]
        task, parent = node - n_groups, nodes.parents[node]
        if task < 0:
            algebra.square_roots(nodes.pooled[node : node + 1], nodes.targets[node : node + 1])
        rows = likelihood.design[task] if task >= 0 else nodes.pooled[node]
        weight = 1 / math.sqrt(prior.noise[task]) if task >= 0 else 1.0
        for j in range(size):
            targets[j] = weight * likelihood.targets[task, j] if task >= 0 else targets[j]
            for k in range(size):
                design[j, k] = weight * rows[j, k]
                root[j, k] = nodes.stretch[node, j] * nodes.roots[nodes.levels[node], j, k]
        np.dot(design, root, effects)
        np.dot(effects, effects.T, total)
        log_det += algebra.cholesky(total, 1.0)
        algebra.solve_columns(total, design)
        algebra.solve_lower(total, targets)
        np.dot(design.T, design, precision)
        for j in range(size if node else 0):
            for k in range(size):
                nodes.pooled[parent, j, k] += precision[j, k]
                nodes.targets[parent, k] += design[j, k] * targets[j]
    return log_det


@vector_kernel
def _pass_down(tree: Tree, start: int, stop: int) -> float:
    """Find each node's mean, and add up the moments. Return the rest of the deviance."""
    (likelihood, prior, nodes, moments), deviance = tree, 0.0
    size, (heights, varying, _), level = nodes.targets.shape[1], prior.layout, -1
    expected, work = np.empty((size, size)), np.empty((size, size))
    none = np.zeros(nodes.roots.shape)
    covariance = np.empty((size, size))  # Of the level's components, not stretched.
    for node in range(start, stop):
        if nodes.levels[node] != level:
            level = nodes.levels[node]
            np.dot(nodes.roots[level], nodes.roots[level].T, covariance)
        task, parent, stretch = node - len(nodes.pooled), nodes.parents[node], nodes.stretch[node]
        dual, mean, precision = nodes.duals[node], nodes.means[node], nodes.precision[node]
        for j in range(size):
            dual[j], mean[j] = 0.0, nodes.means[parent, j] if node else 0.0
        for j in range(size):
            residual = nodes.targets[node, j]
            for k in range(size):
                residual -= nodes.design[node, j, k] * mean[k]
            for k in range(size):
                dual[k] += nodes.design[node, j, k] * residual
            deviance += residual**2 if task >= 0 else 0.0

        np.dot(precision, nodes.inherited[parent] if node else none[0], work)
        np.dot(work, precision, expected)
        leverage = freedom = by_scale = of_scale = 0.0
        for j in range(size):
            leverage, component = leverage + work[j, j], 0.0
            for k in range(size):
                expected[j, k] = (precision[j, k] - expected[j, k]) * stretch[j] * stretch[k]
                moments.expected[level, j, k] += expected[j, k]
                moments.observed[level, j, k] += dual[j] * stretch[j] * dual[k] * stretch[k]
                component += stretch[j] * covariance[j, k] * stretch[k] * dual[k]
            moments.squared[level, j] += expected[j, j] ** 2
            mean[j] += component
            deviance += dual[j] * component if task < 0 else 0.0
            by_scale += dual[j] * component * varying[j]
        np.dot(expected, covariance, work)
        for j in range(size):
            freedom, by_scale = freedom + work[j, j], by_scale - work[j, j] * varying[j]
            for k in range(size if varying[j] else 0):  # A scale also moves covariances of heights.
                across = expected[j, k] * expected[0, 0] * covariance[j, 0] * covariance[k, 0]
                of_scale += varying[k] * (work[j, k] * work[k, j] + heights[0] * across / 2)
        moments.freedom[node] = freedom
        if task < 0:
            _covariances(tree, none, nodes.inherited, node, node + 1)
            continue

        count, noise = likelihood.counts[task], prior.noise[task]
        squares = likelihood.unexplained[task]
        deviance += squares / noise + count * math.log(noise)
        for j in range(size):
            residual = likelihood.targets[task, j]
            for k in range(size):
                residual -= likelihood.design[task, j, k] * mean[k]
            squares += residual**2
        spare = max(count - leverage - freedom, 0.0)
        moments.gradients[:, task] = (squares / noise - spare) / 2, by_scale / 2
        moments.information[:, task] = spare / 2, max(of_scale, 0.0) / 2
    return deviance


@vector_kernel
def _covariances(tree: Tree, doubt: Floats, covariances: Floats, start: int, stop: int) -> None:
    """Add a node's covariance given its parent to what it inherits. Both terms are squares."""
    likelihood, prior, nodes, _ = tree
    size = nodes.targets.shape[1]
    root, first, second = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    for node in range(start, stop):
        own, dual, stretch = covariances[node], nodes.duals[node], nodes.stretch[node]
        task, level = node - len(nodes.pooled), nodes.levels[node]
        weight = 1 / math.sqrt(prior.noise[task]) if task >= 0 else 1.0
        for j in range(size):
            for k in range(size):
                root[k, j] = stretch[j] * nodes.roots[level, j, k]
                first[k, j] = weight * root[k, j]
        np.dot(first, (likelihood.design[task] if task >= 0 else nodes.pooled[node]).T, second)
        np.dot(second, second.T, first)
        algebra.cholesky(first, 1.0)
        np.dot(root.T, root, second)
        algebra.solve_columns(first, root)
        np.dot(root.T, root, own)
        np.dot(second, nodes.precision[node], first)
        for j in range(size):
            first[j, j] -= 1.0  # Minus the share of a move of the parent that the node follows.
            for k in range(size):
                moves = dual[j] * dual[k] * (stretch[j] * stretch[k]) ** 2 * doubt[level, j, k]
                second[j, k] = covariances[nodes.parents[node], j, k] + moves if node else 0.0
        np.dot(first, second, root)
        np.dot(root, first.T, second)
        own += second
