"""Losses for numbers and for counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, xlogy

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.checks import check_number
from fastpath._shared.losses.base import SMALLEST_MEAN, RowLoss

_BRENT_STEPS = 5000  # Twice the halvings from the largest float to the least, for any outlier.


class Squared(RowLoss):
    """`(y - z)^2 / 2`."""

    name: ClassVar[str] = "squared"
    is_quadratic: ClassVar[bool] = True
    is_half_square: ClassVar[bool] = True
    is_coercive: ClassVar[bool] = True
    curvature_bound: ClassVar[float] = 1.0

    def null_scores(self) -> Floats:
        return (self.targets - self.shifted(np.zeros(1))) @ self.weights / self.weights.sum()

    def saturated_log_likelihood(self) -> float:
        return float(-self.weights.sum() * np.log(2 * np.pi) / 2)

    def _losses(self, z: Floats) -> Floats:
        return 0.5 * (z - self.targets) ** 2

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        return 0.5 * (z - self.targets - residuals) ** 2

    def _variances(self, z: Floats) -> Floats:
        return np.ones_like(z)


@dataclass(frozen=True)
class Huber(RowLoss):
    """A loss for targets with outliers: squared up to `threshold`, and linear beyond it.

    With `r = |y - z|`, it is `r^2 / 2` up to the threshold t, and then `t * (r - t / 2)`. MeTaG,
    whose squared loss has no half, uses twice that.

    Parameters
    ----------
    threshold : float
        In the units of y. About 1.35 standard deviations of the noise is usual.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import Huber, PathCodingRegressor
    >>> X = np.random.default_rng(0).standard_normal((100, 1))
    >>> y = np.append(2 * X[:-1, 0], 1000)
    >>> PathCodingRegressor(alpha=1e-4, loss=Huber(0.5)).fit(X, y).coef_.round(1)
    array([2.])
    """

    name: ClassVar[str] = "huber"
    is_half_square: ClassVar[bool] = True
    is_coercive: ClassVar[bool] = True
    curvature_bound: ClassVar[float] = 1.0

    threshold: float

    def __post_init__(self) -> None:
        check_number("threshold", self.threshold, strict=True)

    def null_scores(self) -> Floats:
        def centre(errors: Floats) -> float:
            def slope(level: float) -> float:
                return (level - errors).clip(-self.threshold, self.threshold) @ self.weights

            ends, resolution = (errors.min(), errors.max()), EPSILON * self.threshold
            return brentq(slope, *ends, xtol=resolution, maxiter=_BRENT_STEPS)

        return np.array([centre(row) for row in self.targets - self.shifted(np.zeros(1))])

    def _losses(self, z: Floats) -> Floats:
        slopes = self._residuals(z)
        return slopes * (z - self.targets - 0.5 * slopes)

    def _residuals(self, z: Floats) -> Floats:
        return (z - self.targets).clip(-self.threshold, self.threshold)

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        slopes, given = self._residuals(z), residuals.clip(-self.threshold, self.threshold)
        gaps = (slopes - given) * (z - self.targets - 0.5 * (slopes + given))
        return np.where(abs(residuals) <= self.threshold * (1 + 2 * EPSILON), gaps, np.nan)

    def _variances(self, z: Floats) -> Floats:
        return np.where(abs(z - self.targets) <= self.threshold, 1.0, 0.0)


class Poisson(RowLoss):
    """Half the Poisson deviance, `exp(z) - y*z + y*log(y) - y`."""

    name: ClassVar[str] = "poisson"

    def check_targets(self, targets: Floats) -> None:
        if targets.min() < 0:
            raise ValueError(f'y must not be negative with loss="poisson", got {targets.min()}.')

    @staticmethod
    @np.errstate(over="ignore")
    def mean(z: Floats) -> Floats:
        return np.exp(z)

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.log(np.where(mean > 0, mean, SMALLEST_MEAN))

    def null_scores(self) -> Floats:
        offsets = self.shifted(np.zeros_like(self.weights))
        exposure = np.exp(offsets - offsets.max()) @ self.weights
        return self.link(self.targets @ self.weights / exposure) - offsets.max()

    def saturated_log_likelihood(self) -> float:
        (y,) = self.targets
        return float(self.weights @ (xlogy(y, y) - y - gammaln(y + 1)))

    def _losses(self, z: Floats) -> Floats:
        return _half_deviances(self.targets, z)

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        counts = self.targets + residuals
        # A prediction of almost nothing has the residual -y, give or take its last digit.
        rounded_below_zero = (counts < 0) & (counts >= -2 * EPSILON * self.targets)
        return _half_deviances(np.where(rounded_below_zero, 0.0, counts), z)

    def _variances(self, z: Floats) -> Floats:
        return self.mean(z)


class Gamma(RowLoss):
    """Half the Gamma deviance under a log link, `y*exp(-z) + z - log(y) - 1`."""

    name: ClassVar[str] = "gamma"
    is_coercive: ClassVar[bool] = True
    mean = staticmethod(Poisson.mean)
    link = staticmethod(Poisson.link)

    def check_targets(self, targets: Floats) -> None:
        if targets.min() <= 0:
            raise ValueError(f'y must be positive with loss="gamma", got {targets.min()}.')

    def null_scores(self) -> Floats:
        logs = self._log_ratios(self.shifted(np.zeros(1)))
        top = logs.max(axis=1)
        return top + np.log(np.exp(logs - top[:, None]) @ self.weights / self.weights.sum())

    @cached_property
    def _log_targets(self) -> Floats:
        return np.log(self.targets)

    def _log_ratios(self, z: Floats) -> Floats:
        return self._log_targets - z

    def _losses(self, z: Floats) -> Floats:
        return np.expm1(ratios := self._log_ratios(z)) - ratios

    @np.errstate(over="ignore")
    def _residuals(self, z: Floats) -> Floats:
        return -np.expm1(self._log_ratios(z))

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        ratios = np.where(residuals <= 1 + 2 * EPSILON, np.maximum(1 - residuals, 0.0), np.nan)
        return _half_deviances(ratios, self._log_ratios(z))

    def _variances(self, z: Floats) -> Floats:
        return self.mean(self._log_ratios(z))


def _half_deviances(counts: Floats, z: Floats) -> Floats:
    """Written in the log ratio of prediction to count, so that large counts do not cancel."""
    is_zero = counts == 0
    ratio = z - np.log(counts + is_zero)
    return np.where(is_zero, np.exp(z), counts * (np.expm1(ratio) - ratio))
