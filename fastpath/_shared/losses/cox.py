"""Cox's partial likelihood, with Breslow's treatment of ties.

The *risk set* of a time holds the samples that are followed at least that long. Each event draws
one of them, in proportion to `weight * exp(z)`. As risk sets are nested, a draw is a walk: at each
set it picks a sample that is in no later set, or is carried on to the next. All formulas here are
in those probabilities, so that none overflows however far apart the scores are.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import rel_entr, xlogy

from fastpath._shared.arrays import EPSILON, Bools, Floats, Ints, Matrix
from fastpath._shared.losses.base import Loss, data_field
from fastpath._shared.losses.curvature import DENSE_SLICE, Curvature

_ROUNDING = (
    16 * EPSILON
)  # How far outside its domain a dual point may be, beside the events' weight.


class RiskSets(NamedTuple):
    """One set for each time of an event, and one for the earliest time of all."""

    times: Floats
    events: Floats  # The total weight of the events at each time.
    last: Ints  # The last set that each sample is in.
    order: Ints  # The samples by time.
    starts: Ints  # Set k is `order[starts[k]:]`.

    def totals(self, values: Floats) -> Floats:
        """Sum the last axis over the samples whose last set is the same."""
        return np.add.reduceat(values.take(self.order, axis=-1), self.starts, axis=-1)


class _Walk(NamedTuple):
    """Logarithms of the sum of `weight * exp(z)` over each set, and of the walk's probabilities."""

    log_sizes: Floats
    log_picks: Floats  # Of each sample, at its last set.
    log_carries: Floats  # From each set to the next.


@dataclass(frozen=True)
class Cox(Loss):
    """Minus the log partial likelihood, less its infimum. `targets` is 1 at an event, else 0."""

    name: ClassVar[str] = "cox"

    times: Floats = data_field()
    n_copies: float = 1.0  # How many samples a weight of one stands for. For `infimum`.

    @cached_property
    def risk_sets(self) -> RiskSets:
        """The samples, arranged by time."""
        order = np.argsort(self.times, kind="stable")
        times = np.union1d(self.times[self._events > 0], self.times.min())
        last = np.searchsorted(times, self.times, side="right") - 1
        events = np.bincount(last, self._events, len(times)).astype(float)
        return RiskSets(times, events, last, order, np.searchsorted(self.times[order], times))

    @cached_property
    def _events(self) -> Floats:
        return self.weights * self.targets[0]

    def value(self, z: Floats) -> float:
        if not np.isfinite(z).all():
            return np.inf
        sets, happened = self.risk_sets, self._events > 0
        ties = np.log(self.weights[happened] / sets.events[sets.last[happened]])
        return max(float(self._events[happened] @ (ties - self._walk(z).log_picks[happened])), 0.0)

    def infimum(self) -> float:
        """Return the constant that `value` leaves out. Without ties or weights, it is zero."""
        events = self.risk_sets.events
        return float(xlogy(events, events * self.n_copies).sum())

    def gap_unit(self, objective: float) -> float:
        # Weights below one make the infimum negative, and so can bring `objective_` nearer zero.
        return min(objective, abs(objective + self.infimum()))

    def gradient(self, z: Floats) -> Floats:
        return (self.curvature(z).expected - self._events)[None]

    def curvature(self, z: Floats) -> "CoxCurvature":
        return CoxCurvature(self.risk_sets, self._walk(z))

    def fenchel_gap(self, z: Floats, dual: Floats) -> float:
        """Return the relative entropy between the walk of `dual` and that of z.

        A dual point gives the weight that picks each sample, and so the weight carried into each
        set. It is in the domain if neither is negative, and nothing is carried into the first.
        """
        sets, walk = self.risk_sets, self._walk(z)
        picked, carried = dual[0] + self._events, sets.totals(dual[0])[::-1].cumsum()[::-1]
        if not min(picked.min(), carried.min(), -carried[0]) >= -_ROUNDING * sets.events.sum():
            return np.inf
        picked, carried = np.maximum(picked, 0.0), np.maximum(carried[1:], 0.0)
        present = sets.totals(picked) + np.append(carried, 0.0)
        with np.errstate(invalid="ignore"):
            in_picks = rel_entr(picked, present[sets.last]) - picked * walk.log_picks
        in_carries = rel_entr(carried, present[:-1]) - carried * walk.log_carries
        return float(in_picks[picked > 0].sum() + in_carries.sum())

    @staticmethod
    def mean(z: Floats) -> Floats:
        """Return the hazard relative to that at z = 0."""
        with np.errstate(over="ignore"):
            return np.exp(z)

    def null_scores(self) -> Floats:
        return np.zeros(1)

    def log_baseline(self, z: Floats) -> tuple[Floats, Floats]:
        """Return the times of events, and the log of Breslow's cumulative hazard at z = 0."""
        sets = self.risk_sets
        happened = sets.events > 0
        jumps = np.log(sets.events[happened]) - self._walk(z).log_sizes[happened]
        return sets.times[happened], np.logaddexp.accumulate(jumps)

    def on_rows(self, rows: Ints | Bools | slice) -> Self:
        return replace(super().on_rows(rows), times=self.times[rows])

    def held_out(self, z: Floats, train: Ints, test: Ints) -> float:
        """Return what the `test` samples add to the loss of the `train` samples, for their weight.

        This is Verweij and van Houwelingen's measure. Alone, a few samples make poor risk sets.
        """
        both = np.concatenate([train, test])
        added = self.on_rows(both).value(z[:, both]) - self.on_rows(train).value(z[:, train])
        return added / float(self.weights[test].sum())

    def strata(self) -> Ints:
        return self.targets[0].astype(np.int64)

    def _walk(self, z: Floats) -> _Walk:
        sets, scores = self.risk_sets, self.shifted(z)[0]
        top = scores.max()
        with np.errstate(divide="ignore"):
            logs = scores - top + np.log(self.weights / self.weights.max())
        sizes = np.logaddexp.accumulate(logs[sets.order[::-1]])[::-1][sets.starts]
        unit = top + np.log(self.weights.max())
        return _Walk(sizes + unit, logs - sizes[sets.last], np.diff(sizes))


class CoxCurvature(Curvature):
    """The sum over events of `diag(p) - outer(p, p)`, where p is the event's draw from its set."""

    def __init__(self, sets: RiskSets, walk: _Walk) -> None:
        self._sets, self._picks, self._carries = (
            sets,
            np.exp(walk.log_picks),
            np.exp(walk.log_carries),
        )
        expected = self._picks * _carry(self._carries, sets.events)[sets.last]
        self._shares = expected / (expected.sum() or 1.0)
        # The weight of events that picks each sample, with the drift of its sum taken out.
        self.expected: Floats = self._shares * sets.events.sum()

    @cached_property
    def diagonal(self) -> Floats:  # type: ignore[override]
        squares = self._picks**2 * _carry(self._carries**2, self._sets.events)[self._sets.last]
        return np.maximum(self.expected - squares, 0.0)[None]

    def times(self, direction: Floats) -> Floats:
        """Return H times each row. Constants give zero, and each result sums to zero."""
        sets, centred = self._sets, direction - (direction @ self._shares)[:, None]
        means = _carry(self._carries, sets.totals(self._picks * centred), backwards=True)
        drawn = _carry(self._carries, sets.events * means).take(sets.last, axis=1)
        product = self.expected * centred - self._picks * drawn
        return product - product.sum(axis=1, keepdims=True) * self._shares

    def gram(self, blocks: list[Matrix]) -> Floats:
        (block,) = blocks
        size, n_samples = block.shape
        gram, height = np.empty((size, size)), max(DENSE_SLICE // n_samples, 1)
        for start in range(0, size, height):
            rows = block[start : start + height]
            rows = rows.toarray() if sparse.issparse(rows) else rows
            gram[:, start : start + height] = block @ self.times(rows).T
        return (gram + gram.T) / 2


def _carry(carries: Floats, values: Floats, *, backwards: bool = False) -> Floats:
    """Add to each entry of the last axis what is carried from the one before it, or after it."""
    bands = np.ones((2, len(carries) + 1))
    bands[0, 1:] = -carries
    return linalg.lapack.dtbtrs(bands, values.T, trans="N" if backwards else "T", diag="U")[0].T
