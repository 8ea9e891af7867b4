"""What each task's rows say about its model, and how the models vary.

A model is a vector. It holds the height (the score at the mean of X), if intercepts are fitted,
and then the slope of each working column. With K > 2 classes each of these has K - 1 entries.
"""

from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._tasktree.inference.algebra import batches, square_roots, times


class Layout(NamedTuple):
    """What each entry of a model is."""

    heights: Bools
    varying: Bools  # Slopes that may differ between tasks.
    per_column: int  # Entries of one column share a variance, so that no class is special.


class Likelihood(NamedTuple):
    """Twice task i's loss is `|targets[i] - design[i] @ model|^2 + unexplained[i]`.

    That is exact for the squared loss. Any other is matched near the task's posterior.
    """

    design: Floats  # (n_tasks, entries, entries), upper triangular.
    targets: Floats
    unexplained: Floats
    counts: Floats  # Each task's total weight.

    @classmethod
    def about(
        cls, models: Floats, gradients: Floats, hessians: Floats, squares: Floats, counts: Floats
    ) -> "Likelihood":
        """Return the quadratics with these derivatives and squared residuals at `models`.

        The derivatives are overwritten.
        """
        for start, stop in batches(*models.shape):
            square_roots(hessians[start:stop], gradients[start:stop])
        unexplained = np.maximum(squares - np.vecdot(gradients, gradients), 0.0)
        return cls(hessians, times(hessians, models) - gradients, unexplained, counts)

    def residuals(self, models: Floats) -> Floats:
        return self.targets - times(self.design, models)


class Prior(NamedTuple):
    """The first level is the root, and the last is always the single tasks.

    A component of level h has the covariance `diag(variances[h])`. A task's own has
    `loadings @ loadings.T` on top of that, and its slopes are scaled by `sqrt(scales[i])`.
    """

    layout: Layout
    groups: Ints  # (levels, tasks)
    variances: Floats  # (levels, entries). An entry of zero has no component, and stays so.
    loadings: Floats  # (entries, factors)
    scales: Floats  # Above 1 for an outlying task.
    noise: Floats  # Each task's noise variance.
    scale_spread: float = 0.0  # The prior variance of a log scale. At zero, all scales are 1.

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
    def total_variances(self) -> Floats:
        totals = self.variances.copy()
        totals[-1] += np.vecdot(self.loadings, self.loadings)
        return totals

    @property
    def factors(self) -> Floats:
        """For each level, an F whose `F.T @ F` is its covariance."""
        n_levels, size = self.variances.shape
        factors = np.zeros((n_levels, size + self.loadings.shape[1], size))
        factors[:, :size] = np.sqrt(self.variances)[:, None] * np.eye(size)
        factors[-1, size:] = self.loadings.T
        return factors

    def uncorrelated(self) -> "Prior":
        """Return the prior with the same variances, but no factors and no outlying tasks."""
        loadings, scales = np.zeros((len(self.loadings), 0)), np.ones_like(self.scales)
        return Prior(self.layout, self.groups, self.total_variances, loadings, scales, self.noise)

    def without(self, level: int) -> "Prior":
        """Remove a level, whose variance goes to the next finer one; of the tasks, their slopes."""
        if level == len(self.groups) - 1:
            shared = self.uncorrelated()
            shared.variances[-1] *= self.layout.heights
            return shared
        variances = np.delete(self.variances, level, axis=0)
        variances[level] += self.variances[level] * (variances[level] > 0)
        return self._replace(groups=np.delete(self.groups, level, axis=0), variances=variances)
