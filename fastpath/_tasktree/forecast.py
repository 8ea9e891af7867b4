"""Predictions that average over what is not known of a task, and intervals about them."""

import numpy as np
from scipy import special

from fastpath._shared.arrays import EPSILON, TINY, Floats, Ints
from fastpath._shared.checks import check_number
from fastpath._shared.inputs.features import Features
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.losses import LOSSES
from fastpath._tasktree.averaging import WIDEST, averaged_scores, score_variances
from fastpath._tasktree.state import TaskTreeState, stored

FEWEST_FREEDOM = 3.0  # Student's t has no variance with two degrees of freedom.
LEAST_EXCESS = 1e-6  # Of a negative binomial's variance over its mean. It is then Poisson's.


def tail_levels(coverage: float) -> Floats:
    """Return the probabilities below an interval's two ends."""
    if check_number("coverage", coverage, strict=True) >= 1:
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9; got {coverage}.")
    return np.array([1 - coverage, 1 + coverage]) / 2


def _noise_freedom(state: TaskTreeState) -> Floats:
    """Return the degrees of freedom of each task's noise variance, and then of the common one."""
    if not LOSSES[state.loss].is_quadratic:
        return np.full(len(state.tasks_) + 1, np.inf)
    own = np.append(state.noise_strength + state.noise_freedom, np.inf)
    return np.maximum(np.minimum(own, state.noise_freedom.sum()), 1.0)


def coefficient_bounds(state: TaskTreeState, coverage: float) -> tuple[Floats, Floats]:
    """Return the bounds of the coefficients and of the intercepts, along a last axis."""
    quantiles = special.stdtrit(_noise_freedom(state)[:, None], tail_levels(coverage))
    own = quantiles[:-1].reshape(-1, *[1] * (state.intercept_.ndim - 1), 2)
    is_shared = state.common_features_ | (state.n_levels_ < len(state.intercept_components_))
    by_feature = np.where(is_shared[:, None], quantiles[-1], own[..., None, :])
    return (
        state.coef_[..., None] + state.coef_std_[..., None] * by_feature,
        state.intercept_[..., None] + state.intercept_std_[..., None] * own,
    )


class Forecast:
    """Each row under its task, or under every task if `codes` is None.

    A code is a position in `tasks_`. An unseen task has -1, or else the number of tasks plus the
    position in `homes` of the group that is declared for it.
    """

    def __init__(self, state: TaskTreeState, features: Features, codes: Ints | None) -> None:
        self.state, self.features, self.loss = state, features, LOSSES[state.loss]
        m, self.is_wide = len(state.tasks_), codes is None
        self.codes = np.tile(np.arange(m), (features.shape[0], 1)) if codes is None else codes
        self.tasks = np.where(self.codes < m, self.codes, -1)
        self.coef, self.intercept, self.levels = state.coef_, state.intercept_, None
        if self.tasks.min() < 0:
            paths, tables = state.homes()
            homes = state.units.at_origin(tables.sum(axis=0))[:, state.units.output]
            self.levels = (paths[1:] >= 0).sum(axis=0)
            self.coef = np.concatenate([self.coef, homes[..., 1:], [state.common_coef]])
            self.intercept = np.concatenate(
                [self.intercept, homes[..., 0], [state.common_intercept]]
            )

    def scores(self) -> Floats:
        """Return the scores whose predictions are the mean ones. Several classes add an axis."""
        scores, shifts = self.intercept[self.codes], self.state.class_shifts_
        for rows in self.features.blocks:
            if self.is_wide:
                scores[rows] += np.inner(self.features[rows], self.coef)
            else:
                own = self.coef.take(self.codes[rows], axis=0)
                scores[rows] += np.einsum("nj,n...j->n...", self.features[rows], own)
        if self.state.is_averaged and not self.loss.is_quadratic:
            by_output, spreads = scores.reshape(self.codes.size, -1).T, np.sqrt(self._variances())
            scores = averaged_scores(self.loss, by_output, spreads.ravel()).T.reshape(scores.shape)
        return self._shaped(scores if shifts is None else scores + shifts)

    def std(self, means: Floats) -> Floats:
        """Return the standard deviation of a new observation that has these means."""
        freedom = np.maximum(_noise_freedom(self.state)[:-1], FEWEST_FREEDOM)
        noise, doubt = map(self._shaped, self._noise_and_doubt(1 / (1 - 2 / freedom)))
        if self.loss.is_quadratic:
            return np.sqrt(noise + doubt)
        return np.sqrt(means * (noise + means * np.expm1(np.minimum(doubt, WIDEST**2))))

    def bounds(self, means: Floats, coverage: float) -> Floats:
        """Student's t for numbers, and the negative binomial with the same spread for counts."""
        levels = tail_levels(coverage)
        if not self.loss.is_quadratic:
            from scipy.stats import nbinom  # It is slow to import.

            excess = np.maximum(self.std(means) ** 2 / (means + TINY) - 1, LEAST_EXCESS)[..., None]
            return nbinom.ppf(levels, means[..., None] / excess + TINY, 1 / (1 + excess))
        noise, doubt = self._noise_and_doubt(1.0)
        quantiles = special.stdtrit(_noise_freedom(self.state), levels[1])[self.tasks]
        # How much tasks differ is learned from the known ones. Satterthwaite's rule allows for it.
        shares = np.maximum(doubt / (noise + doubt), EPSILON)[self.tasks < 0]
        freedom = max(len(self.state.tasks_) - 1, 1) / shares**2
        quantiles[self.tasks < 0] = special.stdtrit(freedom, levels[1])
        widths = self._shaped(quantiles * np.sqrt(noise + doubt))
        return np.stack([means - widths, means + widths], axis=-1)

    def _shaped(self, values: Floats) -> Floats:
        return values[:, 0] if self.is_wide and self.state.layout != "columns" else values

    def _noise_and_doubt(self, factors: Floats | float) -> tuple[Floats, Floats]:
        """Return the variances that intervals allow for: of the noise, and of the score."""
        noise = factors * self.state.noise_factor * self.state.noise_variances_
        doubt = self._variances(self.state.inflation, self.state.drift)
        return np.append(noise, noise.mean())[self.tasks], doubt

    def _variances(self, inflation: Floats | float = 1.0, drift: Floats | float = 0.0) -> Floats:
        state, covariances = self.state, stored(self.state.task_covariances, "uncertainty")
        if self.levels is not None:
            below = np.cumsum(state.prior_covariances[:0:-1], axis=0)[::-1]
            homes = (stored(state.group_covariances, "uncertainty") + below)[self.levels]
            typical = stored(state.unseen_covariance, "uncertainty")
            covariances = np.concatenate([covariances, homes, [typical]])
        covariances, variances = covariances * inflation + drift, np.empty(self.codes.shape)
        for rows in row_blocks(len(variances), self.codes[0].size + len(covariances.T)):
            x, codes = state.units.features(self.features[rows]), self.codes[rows]
            positions = np.arange(codes.size) // codes[0].size
            variances[rows].flat[:] = score_variances(covariances, codes.ravel(), x, positions)
        return variances
