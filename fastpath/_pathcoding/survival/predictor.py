"""What makes a path-coding model a Cox model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastpath._pathcoding.base import PathCodingModel
from fastpath._pathcoding.state import PathCodingState
from fastpath._pathcoding.survival.outcomes import Outcomes
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_finite, check_memory
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.targets import read_weights
from fastpath._shared.losses import Loss
from fastpath._shared.losses.cox import Cox
from fastpath._shared.penalized import Posed
from fastpath._shared.solution import Solution


@dataclass(frozen=True, kw_only=True)
class CoxState(PathCodingState):
    """A fit with its baseline hazard, as a logarithm because X = 0 can be far from any sample."""

    event_times_: Floats
    log_baseline_hazard_: Floats


class Survival(PathCodingModel):
    """A path-coding model of right-censored times."""

    _state_type = CoxState  # type: ignore[assignment]
    fit_intercept = True  # The loss ignores an intercept, but with one the solvers centre X.
    ties: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """Return the risk score `X @ coef_`: the log hazard ratio, so higher means sooner.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features_in_)
        offset : array-like of shape (n_samples,), optional
            Added to the score, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._scores(X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return Harrell's concordance index of `predict(X)`: 0.5 by chance, and at best 1."""
        match_rows(X=X, y=y, sample_weight=sample_weight, offset=offset)
        risks = self.predict(X, offset=offset)
        outcomes = Outcomes.read(y, len(risks))
        return outcomes.concordance(risks, read_weights(sample_weight, len(risks)))

    def predict_cumulative_hazard_function(
        self, X: Any, times: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> Floats:
        """Return each sample's cumulative hazard, a step function of time.

        Parameters
        ----------
        X, offset
            As in `predict`.
        times : float or array-like of shape (n_times,), optional
            By default `event_times_`, where the steps are. After the last, a curve stays level.

        Returns
        -------
        ndarray of shape (n_samples, n_times), or (n_samples,) for one time
        """
        risks, state = self.predict(X, offset=offset), cast(CoxState, self._state)
        at = state.event_times_ if times is None else check_finite("times", times)
        check_memory(16.0 * risks.size * at.size, "The curves", "Pass fewer rows or times")
        steps = np.searchsorted(state.event_times_, at, side="right")
        return Cox.mean(np.add.outer(risks, np.append(-np.inf, state.log_baseline_hazard_)[steps]))

    def predict_survival_function(
        self, X: Any, times: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> Floats:
        """Return each sample's probability of having had no event by each time.

        The arguments and the shape are those of `predict_cumulative_hazard_function`.
        """
        return np.exp(-self.predict_cumulative_hazard_function(X, times, offset=offset))

    def _read_targets(self, y: Any, weights: Floats) -> tuple[Loss, dict[str, Any]]:
        (events, times), rows = Outcomes.read(y, len(weights)), np.flatnonzero(weights)
        if not events[rows].any():
            raise ValueError("y has no event in a row of positive weight: every time is censored.")
        loss = Cox(ties=self.ties, times=times[rows])
        return loss.on(events[None, rows].astype(float), weights[rows]), {"single_target": True}

    def _reported(self, posed: Posed, solution: Solution, fitted: Solution) -> tuple[Any, ...]:
        return fitted.coef[0], 0.0, solution.objective + posed.problem.loss.infimum()

    def _keep(self, posed: Posed, solution: Solution, fitted: Solution, **fields: Any) -> CoxState:
        state, problem = super()._keep(posed, solution, fitted, **fields), posed.problem
        risks = problem.scores(fitted) - fitted.intercept[:, None]
        times, log_hazard = problem.loss.log_baseline(risks)
        return CoxState(**vars(state), event_times_=times, log_baseline_hazard_=log_hazard)
