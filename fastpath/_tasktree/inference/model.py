"""What each task's rows say about its model, and how the models vary.

A model is a vector. It holds the height (the score at the mean of X), if intercepts are fitted,
and then the slope of each working column. With K > 2 classes each of these has K - 1 entries.
"""

from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._tasktree.inference.algebra import cholesky, identity, times


class Layout(NamedTuple):
    """What each entry of a model is."""

    heights: Bools
    varying: Bools  # Slopes that may differ between tasks.
    per_column: int  # Entries of one column share a variance, so that no class is special.


class Likelihood(NamedTuple):
    """Twice task i's loss is `|targets - design @ model|^2 + unexplained[i]`.

    That is exact for the squared loss. Any other is matched near the task's centre.
    """

    rows: Floats  # For each task, the upper triangular design, and the targets as a last column.
    unexplained: Floats
    counts: Floats  # Each task's total weight.
    centres: Floats

    @classmethod
    def about(
        cls, centres: Floats, gradients: Floats, hessians: Floats, squares: Floats, counts: Floats
    ) -> "Likelihood":
        """Return the quadratics with these derivatives and squared residuals at `centres`."""
        cholesky(rows := np.concatenate([hessians, -gradients[..., None]], axis=2))
        unexplained = np.maximum(squares - np.vecdot(rows[..., -1], rows[..., -1]), 0.0)
        rows[..., -1] += times(rows[..., :-1], centres)
        return cls(rows, unexplained, counts, centres)

    @property
    def design(self) -> Floats:
        return self.rows[..., :-1]

    def residuals(self, models: Floats) -> Floats:
        return self.rows[..., -1] - times(self.design, models)


class Prior(NamedTuple):
    """The first level is the root, and the last is always the single tasks.

    A component of level h has the covariance `diag(variances[h])`. A task's own has
    `loadings.T @ loadings` on top of that, and its slopes are scaled by `sqrt(scales[i])`.
    """

    layout: Layout
    groups: Ints  # (levels, tasks)
    mean: Floats  # Of the root.
    variances: Floats  # (levels, entries). An entry of zero has no component, and stays so.
    loadings: Floats  # (factors, entries)
    scales: Floats  # Above 1 for an outlying task.
    noise: Floats  # Each task's noise variance.
    scale_spread: float = 0.0  # The prior variance of a log scale. At zero, the scales are held.

    @property
    def depth(self) -> int:
        """The number of levels between the root and the tasks."""
        return len(self.groups) - 2

    @property
    def tasks_deviate(self) -> bool:
        """Whether tasks have slopes of their own, beside their heights."""
        return bool(self.variances[-1, self.layout.varying].any())

    @property
    def n_levels(self) -> int:
        """The number of levels that have slopes."""
        return self.depth + 1 + self.tasks_deviate

    @property
    def covariances(self) -> Floats:
        """Of each level's components, before any scale."""
        covariances = self.variances[:, None] * identity(len(self.mean))
        covariances[-1] += self.loadings.T @ self.loadings
        return covariances

    @property
    def total_variances(self) -> Floats:
        totals = self.variances.copy()
        totals[-1] += np.square(self.loadings).sum(axis=0)
        return totals

    @property
    def stretch(self) -> Floats:
        """The factor on each entry of each task's own component: one row for all, if it is 1."""
        scales = self.scales if (self.scales != 1).any() else self.scales[:1]
        return np.where(self.layout.varying, np.sqrt(scales)[:, None], 1.0)

    def held_at(self, root: Floats) -> "Prior":
        """Return the prior of the other components, if the root is known."""
        return self._replace(mean=root, variances=np.vstack([0 * root, self.variances[1:]]))

    def uncorrelated(self) -> "Prior":
        """Return the prior with the same variances, but no factors and no outlying tasks."""
        plain = self._replace(variances=self.total_variances, loadings=self.loadings[:0])
        return plain._replace(scales=np.ones_like(self.scales), scale_spread=0.0)

    def without(self, level: int) -> "Prior":
        """Remove a level, whose variance goes to the next finer one; of the tasks, their slopes."""
        if level == len(self.groups) - 1:
            shared = self.uncorrelated()
            shared.variances[-1] *= self.layout.heights
            return shared
        variances = np.delete(self.variances, level, axis=0)
        variances[level] += self.variances[level] * (variances[level] > 0)
        return self._replace(groups=np.delete(self.groups, level, axis=0), variances=variances)
