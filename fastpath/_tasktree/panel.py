"""The tasks' rows in working columns, with their loss."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from fastpath._shared.arrays import TINY, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._tasktree.averaging import averaged_scores, score_variances
from fastpath._tasktree.inference.algebra import GRAM_ROUNDING
from fastpath._tasktree.inference.model import Likelihood
from fastpath._tasktree.units import Units

MATRICES_PER_TASK = 18  # How many of a model's size squared the search holds at its peak.
LEAST_VARIANCE = 1e-12  # Of a count, whose predicted mean can underflow.
FURTHEST = 50.0  # A score that moves so far has left its curvature behind altogether.


@dataclass(frozen=True)
class Panel:
    """`data` gives X and each entry's row and task. `loss` gives its target, weight and offset."""

    data: TaskData
    loss: RowLoss
    units: Units
    rows: TaskRows  # The entries in working columns.
    tasks: Ints  # Of each entry.
    base: Floats  # Each output's score under a model of zeros.

    @classmethod
    def of(cls, data: TaskData, loss: RowLoss, units: Units, *, centred: bool = True) -> Self:
        """Give a loss these entries. Several outputs are the indicators of classes."""
        m, size, n_outputs = data.n_tasks, units.width * len(units.contrasts), units.n_outputs
        what = f"A tree of {m} tasks with {size} coefficients each"
        check_memory(8.0 * MATRICES_PER_TASK * m * size**2, what, "Use fewer features")
        classes = np.arange(n_outputs)[:, None]
        targets = data.y[None] if n_outputs == 1 else 1.0 * (classes == data.y)
        loss = loss.on(targets, data.weights, data.offset)
        base = loss.null_scores() if centred and units.has_intercept else np.zeros(n_outputs)
        rows = TaskRows(replace(data, X=units.features(data.X)), data.weights, centred=False)
        return cls(data, loss, units, rows, data.entry_tasks, base)

    @property
    def has_counts(self) -> bool:
        """Whether the variance grows with the mean, so that the targets may exceed it."""
        return self.loss.curvature_bound == np.inf

    @property
    def counts(self) -> Floats:
        """Each task's total weight."""
        return self.data.task_sums(self.loss.weights)

    def weighted(self, factors: Floats | Ints) -> Self:
        """Multiply each entry's weight."""
        return replace(self, loss=replace(self.loss, weights=self.loss.weights * factors))

    def averaged(self, scores: Floats, variances: Floats) -> Self:
        """Let an offset stand for what averaging the predictions does at these scores."""
        shifts = averaged_scores(self.loss, scores, np.sqrt(variances)) - scores
        return replace(self, loss=replace(self.loss, offset=self.loss.shifted(shifts)))

    def products(self, models: Floats) -> Floats:
        """Return what each task's model adds to the score of each output and entry."""
        if self.units.n_outputs == 1:
            return self.rows.times(models)
        tables = models.reshape(len(models), self.units.width, -1) @ self.units.contrasts
        return np.vstack([self.rows.times(own.copy()) for own in tables.transpose(2, 0, 1)])

    def scores(self, models: Floats) -> Floats:
        return self.base[:, None] + self.products(models)

    def step_lengths(self, steps: Floats) -> Floats:
        """Return how much of each task's Newton step the loss's expansion can vouch for.

        A link's curvature changes by at most a factor of exp(r) if no score moves by over r, nor
        any two apart. So the loss falls along a step of `log(1 + r) / r`. For one count that is
        predicted far too low, that step ends exactly on it.
        """
        if self.loss.is_quadratic:
            return np.ones((len(steps), 1))
        moves = np.ptp(np.vstack([self.products(steps), np.zeros(len(self.tasks))]), axis=0)
        reach = np.maximum.reduceat(moves, self.data.bounds[:-1])[:, None] + TINY
        return np.log1p(reach) / reach

    def towards(self, centres: Floats, targets: Floats) -> Floats:
        """Go from the centres of quadratics towards models that were fitted to them."""
        return centres + self.step_lengths(targets - centres) * (targets - centres)

    def variances(self, covariances: Floats) -> Floats:
        """Return the variance of each entry's score, given that of each task's model."""
        return score_variances(covariances, self.tasks, self.rows.data.X, self.data.positions)

    def task_losses(self, scores: Floats) -> Floats:
        return self.data.task_sums(self.loss.weights * self.loss.row_losses(scores))

    def curvatures(self, scores: Floats) -> Floats:
        """Return each entry's Hessian in the contrasts of its scores: (contrasts, contrasts, n)."""
        contrasts, curvature = self.units.contrasts, self.loss.curvature(scores)
        if len(scores) == 1:
            return curvature.diagonal[None]
        found = np.array([contrasts @ curvature.times(row[:, None]) for row in contrasts])
        # Where a class is nearly certain, cancellation could leave the matrix indefinite.
        return found + GRAM_ROUNDING * np.eye(len(found))[..., None] * self.loss.weights

    def bounded(self, gradient: Floats, curvatures: Floats) -> Floats:
        """Add curvature until no entry's quadratic has its minimum further away than `FURTHEST`.

        A badly predicted row has a slope but hardly any curvature. Its quadratic would promise far
        more than its whole loss, and the variances would grow to collect that.
        """
        downhill = self.units.contrasts @ gradient
        squares = np.square(downhill).sum(axis=0) + TINY
        ahead = np.einsum("an,abn,bn->n", downhill, curvatures, downhill) / squares
        lacking = np.maximum(np.sqrt(squares) / FURTHEST - ahead, 0.0)
        return curvatures + np.eye(len(curvatures))[..., None] * lacking

    def gradients(self, by_score: Floats) -> Floats:
        """Turn a gradient in the scores into one in each task's model."""
        sums = [self.rows.transposed_times(own[None]) for own in self.units.contrasts @ by_score]
        return np.stack(sums, axis=2).reshape(self.data.n_tasks, -1)

    def hessians(self, curvatures: Floats) -> Floats:
        """Turn `curvatures` into a Hessian in each task's model."""
        m, width, depth = self.data.n_tasks, self.units.width, len(curvatures)
        sums = np.empty((m, width, depth, width, depth))
        for a, b in combinations_with_replacement(range(depth), 2):
            grams = self.rows.reweighted(np.maximum(curvatures[a, b], 0.0)).grams
            if a != b:
                grams = grams - self.rows.reweighted(np.maximum(-curvatures[a, b], 0.0)).grams
            sums[:, :, a, :, b] = sums[:, :, b, :, a] = grams
        return sums.reshape(m, width * depth, -1)

    def pearson(self, gradient: Floats, curvatures: Floats) -> Floats:
        """Return each task's sum of squared residuals over their variances, in the first output."""
        least = LEAST_VARIANCE * self.loss.weights + TINY
        return self.data.task_sums(gradient[0] ** 2 / np.maximum(curvatures[0, 0], least))

    def expand(self, models: Floats, *, bounded: bool = False) -> Likelihood:
        """Return the loss's second-order expansion about these models."""
        scores = self.scores(models)
        gradient, curvatures = self.loss.gradient(scores), self.curvatures(scores)
        curvatures = self.bounded(gradient, curvatures) if bounded else curvatures
        derivatives = self.gradients(gradient), self.hessians(curvatures)
        squares = self.pearson(gradient, curvatures)
        return Likelihood.about(models, *derivatives, squares, self.counts)
