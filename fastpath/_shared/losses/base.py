"""What a solver may ask of a loss.

Scores `z`, gradients and dual points have one row for each output and one column for each sample.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.losses.curvature import Curvature, DiagonalCurvature

SMALLEST_MEAN = 1e-12  # Keeps a starting intercept finite when every target is zero.
NO_DATA: Any = None  # Until `Loss.on` gives it.


@dataclass(frozen=True)
class Loss(ABC):
    """A convex, non-negative function of `z + offset`. The weights are used as they are given.

    It is made from its parameters alone, and `on` gives it data.
    """

    name: ClassVar[str]
    # What solvers may ask.
    is_quadratic: ClassVar[bool] = False  # Then means and Gram matrices are sufficient statistics.
    is_half_square: ClassVar[bool] = False  # Whether it is `(y - z)^2 / 2` for z near y.
    is_coercive: ClassVar[bool] = False  # Whether it grows without end in every direction.
    curvature_bound: ClassVar[float] = np.inf  # On a sample's Hessian over its weight, at any z.

    # Data is keyword-only, and takes no part in comparisons.
    targets: Floats = field(default=NO_DATA, kw_only=True, repr=False, compare=False)
    weights: Floats = field(default=NO_DATA, kw_only=True, repr=False, compare=False)
    offset: Floats | None = field(default=None, kw_only=True, repr=False, compare=False)

    @classmethod
    def parameter_names(cls) -> list[str]:
        """Return the names of the fields that are not data."""
        return [each.name for each in fields(cls) if not each.kw_only]

    def on(self, targets: Floats, weights: Floats, offset: Floats | None = None) -> Self:
        """Return the loss of these samples."""
        return replace(self, targets=targets, weights=weights, offset=offset)

    def check_targets(self, targets: Floats) -> None:  # noqa: B027
        """Refuse finite numbers at which the loss is not defined."""

    @property
    def n_outputs(self) -> int:
        """The number of scores that each sample has."""
        return len(self.targets)

    @abstractmethod
    def value(self, z: Floats) -> float:
        """Return the loss, which is infinite where it overflows."""

    @abstractmethod
    def gradient(self, z: Floats) -> Floats:
        """Return the gradient in z."""

    @abstractmethod
    def curvature(self, z: Floats) -> Curvature:
        """Return the Hessian in z, as an operator."""

    @abstractmethod
    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        """Return `loss(z) + conjugate(dual) - <dual, z>`, the loss's share of a duality gap.

        It is zero at `dual = gradient(z)`, and infinite outside the conjugate's domain.
        """

    @abstractmethod
    def null_scores(self) -> Floats:
        """Return the best constant score of each output, kept finite."""

    def gap_unit(self, objective: float) -> float:
        """Return what a relative gap is a share of, at this objective."""
        return objective

    def shifted(self, z: Floats) -> Floats:
        """Return the scores with the offset added."""
        return z if self.offset is None else z + self.offset

    def on_rows(self, rows: Ints | Bools | slice) -> Self:
        """Return the loss of these samples alone."""
        offset = None if self.offset is None else self.offset[..., rows]
        targets = np.ascontiguousarray(self.targets[:, rows])
        return replace(self, targets=targets, weights=self.weights[rows], offset=offset)

    def normalized(self) -> Self:
        """Return the weighted mean in place of the weighted sum."""
        return replace(self, weights=self.weights / self.weights.sum())

    @abstractmethod
    def held_out(self, z: Floats, train: Ints, test: Ints) -> float:
        """Return the mean loss of the `test` samples, given the scores of all samples."""

    def strata(self) -> Ints:
        """Return the class of each sample, which folds keep in proportion."""
        return np.zeros(len(self.weights), dtype=np.int64)

    def learnable_from(self, rows: Ints) -> Self:
        """Return the loss without the outputs of which these samples have no example."""
        return self

    def separate(self) -> list[Self]:
        """Split into losses that share no score."""
        return [self]


class RowLoss(Loss):
    """A weighted sum over samples.

    A new loss of this kind gives its formulas for one sample, at scores with the offset added.
    """

    @staticmethod
    def mean(z: Floats) -> Floats:
        """Return the prediction at scores that already include any offset."""
        return z

    @staticmethod
    def link(mean: Floats) -> Floats:
        """Return a finite score that predicts `mean`, or as near to it as makes no difference."""
        return mean

    @abstractmethod
    def _losses(self, z: Floats) -> Floats:
        """Return terms whose sum over the outputs is each sample's loss."""

    @abstractmethod
    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        """Return the Fenchel gap between z and these derivatives; NaN if no score has them."""

    @abstractmethod
    def _variances(self, z: Floats) -> Floats:
        """Return the second derivative in each score."""

    def _residuals(self, z: Floats) -> Floats:
        """Return the derivative in each score. This one holds under a canonical link."""
        return self.mean(z) - self.targets

    @np.errstate(over="ignore", invalid="ignore")
    def row_losses(self, z: Floats) -> Floats:
        """Return each sample's loss, without its weight."""
        terms = self._losses(self.shifted(z))
        return terms[0] if len(terms) == 1 else terms.sum(axis=0)

    @np.errstate(over="ignore", invalid="ignore")
    def value(self, z: Floats) -> float:
        return _total(self._losses(self.shifted(z)), self.weights)

    @np.errstate(over="ignore", invalid="ignore")
    def held_out(self, z: Floats, train: Ints, test: Ints) -> float:
        terms, weights = self._losses(self.shifted(z)).take(test, axis=1), self.weights[test]
        return _total(terms, weights / weights.sum())

    def gradient(self, z: Floats) -> Floats:
        return self.weights * self._residuals(self.shifted(z))

    def curvature(self, z: Floats) -> Curvature:
        return DiagonalCurvature(self.weights * self._variances(self.shifted(z)))

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        residuals = dual / self.weights
        residuals[dual == 0] = 0.0  # Where the weight is zero too.
        return _total(self._gaps(self.shifted(z), residuals), self.weights)

    def null_scores(self) -> Floats:
        return self.link(self.targets @ self.weights / self.weights.sum())

    def saturated_log_likelihood(self) -> float:
        """Return that of an exact fit, at unit noise. Less the loss, it is that of any fit."""
        return 0.0

    def separate(self) -> list[Self]:
        return [replace(self, targets=row[None]) for row in self.targets]


def _total(terms: Floats, weights: Floats) -> float:
    total: float = sum(terms.dot(weights).tolist())
    return np.inf if math.isnan(total) else total
