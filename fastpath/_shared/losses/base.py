"""What a solver may ask of a loss.

Scores `z`, gradients and dual points have one row for each output and one column for each sample.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.losses.curvature import Curvature, DiagonalCurvature

SMALLEST_MEAN = 1e-12  # Keeps a starting intercept finite when every target is zero.


def data_field() -> Any:
    """Declare a field that `Loss.on` fills, and that is no parameter of the loss."""
    return field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Loss(ABC):
    """A convex, non-negative function of `z + offset`. The weights are used as they are given.

    It is made from its parameters alone, and `on` gives it data.
    """

    name: ClassVar[str]
    # What solvers may ask.
    is_quadratic: ClassVar[bool] = False  # Then means and Gram matrices are sufficient statistics.
    is_half_square: ClassVar[bool] = False  # Whether it is `(y - z)^2 / 2` for z near y.
    curvature_bound: ClassVar[float] = np.inf  # On a sample's Hessian over its weight, at any z.

    targets: Floats = data_field()
    weights: Floats = data_field()
    offset: Floats | None = data_field()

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

    @staticmethod
    @abstractmethod
    def mean(z: Floats) -> Floats:
        """Return the prediction at scores that already include any offset."""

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

    def held_out(self, z: Floats, train: Ints, test: Ints) -> float:
        """Return the mean loss of the `test` samples, given the scores of all samples."""
        return self.on_rows(test).normalized().value(z[:, test])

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
    @abstractmethod
    def link(mean: Floats) -> Floats:
        """Return a finite score that predicts `mean`, or as near to it as makes no difference."""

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

    def row_losses(self, z: Floats) -> Floats:
        """Return each sample's loss, without its weight."""
        with np.errstate(over="ignore", invalid="ignore"):
            terms = self._losses(self.shifted(z))
        return terms[0] if len(terms) == 1 else terms.sum(axis=0)

    def value(self, z: Floats) -> float:
        return self._total(self.row_losses(z))

    def gradient(self, z: Floats) -> Floats:
        return self.weights * self._residuals(self.shifted(z))

    def curvature(self, z: Floats) -> Curvature:
        return DiagonalCurvature(self.weights * self._variances(self.shifted(z)))

    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            residuals = np.where(dual == 0, 0.0, dual / self.weights)
            return self._total(self._gaps(self.shifted(z), residuals).sum(axis=0))

    def null_scores(self) -> Floats:
        return self.link(self.targets @ self.weights / self.weights.sum())

    def separate(self) -> list[Self]:
        return [replace(self, targets=row[None]) for row in self.targets]

    def _total(self, terms: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(terms @ self.weights)
        return np.inf if np.isnan(total) else total
