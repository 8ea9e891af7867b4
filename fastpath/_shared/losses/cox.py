"""Cox's partial likelihood, with Efron's or Breslow's rule for tied times.

At an event time, let d be the number of events, A their sum of `exp(z)`, and B that sum over the
others still at risk. Breslow's term is `d log(B + A)`, and Efron's is the sum of `log(B + A j/d)`
over `j = 1, ..., d`. The loss adds up those terms, and subtracts the scores of the events.

A weight counts as so many copies of its sample. If d is then no whole number, Efron's sum runs over
the j below d, and what is left of d multiplies `log(B + A)`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from fastpath._shared.arrays import EPSILON, Bools, Floats, Ints, Matrix, sum_by
from fastpath._shared.checks import check_choice
from fastpath._shared.losses import risk_kernels as kernels
from fastpath._shared.losses.base import NO_DATA, Loss
from fastpath._shared.losses.curvature import DENSE_SLICE, Curvature
from fastpath._shared.losses.regression import Poisson
from fastpath._shared.losses.risk_tree import RiskTree, build_tree

_OWN_ROUNDINGS = 16  # What a solver's arithmetic may add to the one rounding a sample of a sum.
_FOLDS_KEPT = 32  # More than a search usually has, and a bound on memory if it leaves one out.
# Gives an argument the one type that the kernels are compiled for, and copies it only if need be.
_for_kernel = partial(np.require, dtype=np.float64, requirements="CW")


@dataclass(frozen=True)
class Cox(Loss):
    """Minus the log partial likelihood, less its infimum. `targets` is 1 at an event, else 0."""

    name: ClassVar[str] = "cox"
    mean = staticmethod(Poisson.mean)  # The hazard, relative to that at z = 0.

    ties: str = "efron"
    times: Floats = field(default=NO_DATA, kw_only=True, repr=False, compare=False)
    n_copies: float = 1.0  # How many samples a weight of one stands for.

    def __post_init__(self) -> None:
        check_choice("ties", self.ties, ["efron", "breslow"])

    def value(self, z: Floats) -> float:
        return self.fenchel_gap(z, np.zeros(z.shape))

    def infimum(self) -> float:
        """Return the constant that `value` leaves out. Without ties or weights, it is zero."""
        tree = self._tree
        events = tree.whole + sum_by(tree.owners, tree.masses, len(tree.left))
        breslow = xlogy(events, events * self.n_copies).sum()
        return float(breslow + tree.masses @ np.log(tree.fractions))

    def gap_unit(self, objective: float) -> float:
        # Weights below one make the infimum negative, and so can bring `objective_` nearer zero.
        return min(objective, abs(objective + self.infimum()))

    def gradient(self, z: Floats) -> Floats:
        return kernels.descend(self._tree, self._choices(z))[0][None]

    def curvature(self, z: Floats) -> "CoxCurvature":
        return CoxCurvature(self._tree, self._choices(z))

    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        """Return the relative entropy between the draws of `dual` and those of z.

        No float sums to exactly zero, so `dual` may miss the domain by the rounding error of a sum.
        The gap is charged for that.
        """
        gap, outside = kernels.relative_entropy(self._tree, self._choices(z), _for_kernel(dual[0]))
        if outside:
            gap += outside * np.abs(z).max()
        return float(gap) if gap < np.inf and outside <= self._rounding else np.inf

    def null_scores(self) -> Floats:
        return np.zeros(1)

    def log_baseline(self, z: Floats) -> tuple[Floats, Floats]:
        """Return the times of events, and the log of the cumulative hazard at z = 0.

        Each term `log(B + A j/d)` of the likelihood adds `1 / (B + A j/d)` to the hazard.
        """
        tree = self._tree
        left, right, _, tops, sums = self._choices(z)
        sizes = tree.fractions * left[tree.owners] + right[tree.owners]
        draws = tree.whole + sum_by(tree.owners, tree.masses / sizes, len(tree.left))
        jumps = draws / sums / self.weights.max()
        nodes = np.flatnonzero(jumps)[::-1]
        return tree.times[nodes], np.logaddexp.accumulate(np.log(jumps[nodes]) - tops[nodes])

    def on_rows(self, rows: Ints | Bools | slice) -> Self:
        return replace(super().on_rows(rows), times=self.times[rows])

    def normalized(self) -> Self:
        return replace(super().normalized(), n_copies=self.n_copies * float(self.weights.sum()))

    def held_out(self, z: Floats, train: Ints, test: Ints) -> float:
        """Return what the `test` samples add to the loss of the `train` samples, for their weight.

        This is Verweij and van Houwelingen's measure. Alone, a few samples make poor risk sets.
        """
        both, key = np.concatenate([train, test]), (train.tobytes(), test.tobytes())
        if (losses := self._folds.get(key)) is None:
            losses = self.on_rows(both), self.on_rows(train)
            if len(self._folds) < _FOLDS_KEPT:
                self._folds[key] = losses
        added = losses[0].value(z.take(both, axis=1)) - losses[1].value(z.take(train, axis=1))
        return added / float(self.weights[test].sum())

    def strata(self) -> Ints:
        return self.targets[0].astype(np.int64)

    @cached_property
    def _tree(self) -> RiskTree:
        n_copies = self.n_copies if self.ties == "efron" else 0.0
        return build_tree(self.times, self.weights, self.weights * self.targets[0], n_copies)

    @cached_property
    def _rounding(self) -> float:
        """The most that rounding can add to a sum of the gradient's entries."""
        return (len(self.weights) + _OWN_ROUNDINGS) * EPSILON * (self.weights @ self.targets[0])

    @cached_property
    def _folds(self) -> dict[tuple[bytes, bytes], tuple[Self, Self]]:
        return {}

    def _choices(self, z: Floats) -> Floats:
        return kernels.choose(self._tree, _for_kernel(self.shifted(z)[0]))


class CoxCurvature(Curvature):
    """The covariance of the draws. By the law of total variance, it is a sum over the nodes.

    Each adds the variance of its choices times the squared contrast between its two sides.
    """

    def __init__(self, tree: RiskTree, choices: Floats) -> None:
        self._tree, self._choices = tree, choices
        self._variances = kernels.descend(tree, choices)[1]

    @cached_property
    def diagonal(self) -> Floats:  # type: ignore[override]
        return kernels.spread(self._tree, self._choices[:2] ** 2, 1.0, self._variances[None])

    def times(self, direction: Floats) -> Floats:
        """Return H times each row. Constants give zero."""
        forces = kernels.contrast(
            self._tree, self._choices, self._variances, _for_kernel(direction)
        )
        return kernels.spread(self._tree, self._choices, -1.0, forces)

    def root(self, blocks: list[Floats]) -> Floats:
        scales = np.sqrt(self._variances)
        return kernels.contrast(self._tree, self._choices, scales, _for_kernel(blocks[0]))

    def gram(self, blocks: list[Matrix]) -> Floats:
        (block,) = blocks
        size, n_samples = block.shape
        height = max(DENSE_SLICE // n_samples, 1)
        if size <= height and not sparse.issparse(block):
            return (root := self.root(blocks)) @ root.T
        gram = np.empty((size, size))
        for start in range(0, size, height):
            rows = block[start : start + height]
            rows = rows.toarray() if sparse.issparse(rows) else rows
            gram[:, start : start + height] = block @ self.times(rows).T
        return (gram + gram.T) / 2
