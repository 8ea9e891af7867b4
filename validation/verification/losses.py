"""The losses and their gradients in plain numpy, for scores of shape (n_rows, n_scores)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax, xlogy

from formulations.cox import tie_terms
from formulations.losses import OF_RESIDUALS
from formulations.program import Floats, size_of, sums_by

# A change of the scores, beside their unit, over which a gradient is linear to about six digits.
NUDGE = 1e-6


@dataclass(frozen=True)
class Loss:
    """A weighted sum over rows. The squared loss and Huber's have a half.

    Its argument z is what `errors` makes of the scores: their excess over a perfect prediction,
    where there is one. That keeps the digits of a close fit to large targets.
    """

    name: str
    y: Floats  # A column for each score. The classes of the multinomial loss are indicators.
    weights: Floats
    offset: Floats
    threshold: float = np.inf

    def __post_init__(self) -> None:
        if self.name == "poisson" and self.y.min() < 0:
            raise ValueError("y must not be negative for the Poisson loss.")
        if self.name == "gamma" and self.y.min() <= 0:
            raise ValueError("y must be positive for the Gamma loss.")

    @property
    def n_scores(self) -> int:
        return self.y.shape[1]

    @property
    def infimum(self) -> float:
        """A number that the loss is never below."""
        return 0.0

    @property
    def for_oracle(self) -> Any:
        """The loss as `formulations` takes it."""
        return self if self.name == "huber" else self.name

    def natural_size(self, centre: bool) -> float:
        """Roughly the loss of a model without features."""
        if self.name not in OF_RESIDUALS:
            return size_of(self.y) if self.name == "poisson" else 1.0
        y = self.y - self.offset[:, None]
        size = size_of(y - centre * np.average(y, axis=0, weights=self.weights))
        return size * min(size, self.threshold)

    def errors(self, scores: np.ndarray) -> Floats:
        """Return z for scores without the offset, which may be in extended precision."""
        scores = scores + self.offset[:, None]
        if self.name in OF_RESIDUALS:
            scores = scores - self.y
        elif self.name in ("poisson", "gamma"):
            scores = scores - np.log(np.where(self.y > 0, self.y, 1).astype(scores.dtype))
        return scores.astype(float)

    def terms(self, z: Floats) -> Floats:
        """Each row's loss, without its weight."""
        y = self.y
        if self.name == "multinomial":
            return logsumexp(z - np.sum(y * z, axis=1, keepdims=True), axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.name == "logistic":
                terms = np.logaddexp(0, (1 - 2 * y) * z)
            elif self.name == "poisson":  # A count of zero may have a score of minus infinity.
                terms = np.where(y > 0, y * (np.expm1(z) - z), np.exp(z))
            elif self.name == "gamma":
                terms = np.expm1(-z) + z
            else:
                slopes = z.clip(-self.threshold, self.threshold)
                terms = slopes * (z - slopes / 2)
        return np.where(np.isnan(terms), np.inf, terms).sum(axis=1)

    def value(self, z: Floats) -> float:
        return float(self.weights @ self.terms(z))

    def gradient(self, z: Floats) -> Floats:
        y = self.y
        with np.errstate(over="ignore", invalid="ignore"):
            if self.name == "multinomial":
                wrong = softmax(z, axis=1) * (1 - y)
                slopes = wrong - y * wrong.sum(axis=1, keepdims=True)
            elif self.name == "logistic":
                slopes = (1 - 2 * y) * expit((1 - 2 * y) * z)
            elif self.name == "poisson":
                slopes = np.where(y > 0, y * np.expm1(z), np.exp(z))
            elif self.name == "gamma":
                slopes = -np.expm1(-z)
            else:
                slopes = z.clip(-self.threshold, self.threshold)
        return self.weights[:, None] * slopes

    def curvature_bound(self, z: Floats) -> float:
        """A bound on any row's second derivative at z, over its weight."""
        if self.name in ("poisson", "gamma", "cox"):
            slopes = self.gradient(z) / self.weights[:, None]
            return float(np.max(1 - slopes if self.name == "gamma" else slopes + self.y[:, :1]))
        return {"logistic": 0.25, "multinomial": 0.5}.get(self.name, 1.0)

    def nudge(self, z: Floats) -> float:
        """A step in z for differences of the gradient, which stand in for the Hessian."""
        return NUDGE * (min(size_of(z), self.threshold) if self.name in OF_RESIDUALS else 1.0)


@dataclass(frozen=True)
class CoxLoss(Loss):
    """Minus the log partial likelihood over the total weight. y holds events and times."""

    ties: str = "efron"
    given_weights: Floats = field(kw_only=True)  # They count as copies of the rows.

    @cached_property
    def total_weight(self) -> float:
        return float(self.given_weights.sum())

    @property
    def n_scores(self) -> int:
        return 1

    @property
    def infimum(self) -> float:
        # B + f A is at least f A, and the events' share of A is best when their scores are equal.
        _, fractions, factors = self._terms
        least = np.sum(xlogy(self._tied, self._tied)) + factors @ np.log(fractions)
        return float(least / self.total_weight)

    def errors(self, scores: np.ndarray) -> Floats:
        scores = scores + self.offset[:, None]
        return (scores - scores.mean()).astype(float)

    def value(self, z: Floats) -> float:
        own = (self.weights * self.y[:, 0]) @ (z[:, 0] - np.log(self.total_weight))
        return float(self._terms[2] @ self._log_sums(z)[1] / self.total_weight - own)

    def gradient(self, z: Floats) -> Floats:
        (time, fractions, factors), (logs, log_sums) = self._terms, self._log_sums(z)
        hazards = np.log(factors / self.total_weight) - log_sums
        starts = np.searchsorted(time, np.arange(len(self._tied)))
        in_b = np.logaddexp.accumulate(np.r_[-np.inf, np.logaddexp.reduceat(hazards, starts)])
        in_a = np.logaddexp(in_b[:-1], np.logaddexp.reduceat(hazards + np.log(fractions), starts))
        met = np.where(self.y[:, 0] > 0, in_a[self._last], in_b[self._last + 1])
        return (np.exp(logs + met) - self.weights * self.y[:, 0]).astype(float)[:, None]

    def _log_sums(self, z: Floats) -> tuple[np.ndarray, np.ndarray]:
        """The log of each row's weight * exp(z), and of each term's B + f A."""
        (time, fractions, _), happened = self._terms, self.y[:, 0] > 0
        logs = z[:, 0].astype(np.longdouble) + np.log(self.weights)
        # From the end of follow-up: a time's censored rows, its events, the time before, and so on.
        sums = np.full(2 * len(self._tied) + 1, -np.inf, np.longdouble)
        np.logaddexp.at(sums, 2 * (len(self._tied) - 1 - self._last) + happened, logs)
        log_a, log_b = sums[-2::-2], np.logaddexp.accumulate(sums)[-3::-2]
        return logs, np.logaddexp(log_b[time], log_a[time] + np.log(fractions))

    @cached_property
    def _last(self) -> NDArray[np.intp]:
        """The last time of an event at which each row is at risk; -1 if there is none."""
        events, times = self.y.T
        if not events.any():
            raise ValueError("y has no event.")
        return np.searchsorted(np.unique(times[events > 0]), times, side="right") - 1

    @cached_property
    def _tied(self) -> Floats:
        happened = self.y[:, 0] > 0
        return sums_by(self._last[happened], self.given_weights[happened])

    @cached_property
    def _terms(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        return tie_terms(self._tied, self.ties)


def row_losses(name: str, scores: Floats, y: Floats) -> Floats:
    """Each row's loss, for classes that are numbered. The squared loss has no half."""
    y = np.eye(scores.shape[1])[y.astype(int)] if name == "multinomial" else y.reshape(scores.shape)
    loss = Loss(name, y, np.ones(len(y)), np.zeros(len(y)))
    return loss.terms(loss.errors(scores)) * (2 if name in OF_RESIDUALS else 1)
