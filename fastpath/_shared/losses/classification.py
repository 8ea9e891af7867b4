"""Losses for classes. They work with the probability of error, which keeps its digits near zero."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.losses.base import SMALLEST_MEAN, RowLoss
from fastpath._shared.losses.curvature import Curvature, SoftmaxCurvature

SIMPLEX_ROUNDING = 1e-13  # How far rounding may take the sum of a sample's probabilities from 1.


class Logistic(RowLoss):
    """`log(1 + exp(z)) - y*z` for y in {0, 1}."""

    name: ClassVar[str] = "logistic"
    curvature_bound: ClassVar[float] = 0.25

    @staticmethod
    def mean(z: Floats) -> Floats:
        return expit(z)

    @staticmethod
    def link(mean: Floats) -> Floats:
        return logit(np.clip(mean, SMALLEST_MEAN, 1 - SMALLEST_MEAN))

    def strata(self) -> Ints:
        return self.targets[0].astype(np.int64)

    @cached_property
    def _wrong_way(self) -> Floats:
        """The direction in which each score makes its sample less likely."""
        return 1.0 - 2.0 * self.targets

    def _losses(self, z: Floats) -> Floats:
        return _softplus(self._wrong_way * z)

    def _residuals(self, z: Floats) -> Floats:
        return self._wrong_way * expit(self._wrong_way * z)

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        errors, wrong = self._wrong_way * residuals, self._wrong_way * z
        cross_entropy = _softplus(wrong) - errors * wrong
        # log1p keeps the digits of a small error. At an error of one, its factor is zero.
        return cross_entropy + _xlogx(errors) + (1 - errors) * np.log1p((errors == 1) - errors)

    def _variances(self, z: Floats) -> Floats:
        odds = np.exp(-np.abs(z))
        return odds / (1 + odds) ** 2


class Multinomial(RowLoss):
    """`log(sum(exp(z))) - y.z` for one-hot y, with one output for each class."""

    name: ClassVar[str] = "multinomial"
    curvature_bound: ClassVar[float] = 0.5

    @staticmethod
    def mean(z: Floats) -> Floats:
        odds = np.exp(z - z.max(axis=0))
        return odds / odds.sum(axis=0)

    @staticmethod
    def link(mean: Floats) -> Floats:
        logs = np.log(np.maximum(mean, SMALLEST_MEAN))
        return logs - logs.mean(axis=0)

    def curvature(self, z: Floats) -> Curvature:
        return SoftmaxCurvature(self.mean(self.shifted(z)), self.weights)

    def strata(self) -> Ints:
        return self.targets.argmax(axis=0)

    def learnable_from(self, rows: Ints) -> Self:
        return replace(self, targets=self.targets[self.targets[:, rows].any(axis=1)])

    def separate(self) -> list[Self]:
        return [self]

    @cached_property
    def _others(self) -> Floats:
        return 1.0 - self.targets

    def _losses(self, z: Floats) -> Floats:
        return self.targets * _surprises(z)

    def _residuals(self, z: Floats) -> Floats:
        errors = self.mean(z) * self._others
        return errors - self.targets * np.minimum(errors.sum(axis=0), 1.0)

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        shares = self.targets + residuals
        gaps = shares * _surprises(z) + _xlogx(shares)
        return np.where(np.abs(residuals.sum(axis=0)) <= SIMPLEX_ROUNDING, gaps, np.nan)

    def _variances(self, z: Floats) -> Floats:
        probabilities = self.mean(z)
        return probabilities * (1 - probabilities)


def _softplus(z: Floats) -> Floats:
    """Return `log(1 + exp(z))`, several times faster than `np.logaddexp`."""
    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))


def _xlogx(x: Floats) -> Floats:
    """Return `x log(x)`, which is zero at zero and NaN below, faster than `xlogy`."""
    return x * np.log(x + (x == 0))


def _surprises(z: Floats) -> Floats:
    """Return minus the log of each class's probability."""
    below_top = z.max(axis=0) - z
    return below_top + np.log(np.exp(-below_top).sum(axis=0))
