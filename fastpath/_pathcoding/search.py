"""Where path coding's search goes: down the alphas, for each gamma and l2."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.base import PathCodingModel
from fastpath._pathcoding.problem import PathProblem
from fastpath._pathcoding.state import PathCodingState
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_grid
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.selection.cross_validated import CrossValidated, warn_of_grid_end
from fastpath._shared.selection.grids import PATIENCE, Grid
from fastpath._shared.selection.search import Curve, Search, Trial

GAMMAS = 0.0, 1.0, 4.0, 16.0, 64.0  # From the lasso to paths of dozens of nodes.
USUAL_EPS = 0.01  # For psi, as is usual for the lasso.


class PathCodingSearch(PathCodingModel, CrossValidated[PathCodingState]):
    """A path-coding model that chooses alpha, gamma and l2."""

    # Psi's gap is of first order in a fit's worst violation, and the fit's error of second.
    _fold_tol = 1e-2

    gammas: ArrayLike | None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and gamma, and fit all rows with them.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Sparse X stays sparse.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
            For a Cox model, an event flag and a time for each row.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows in training and in scoring.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold, if `cv` is a number or a splitter of groups.
        offset : array-like of shape (n_samples,), optional
            Added to `Xw + b`. For counts, the log of the exposure.

        Returns
        -------
        self
        """
        return self._fit(Arguments(X, y, sample_weight, offset, groups=groups))

    @property
    def best_estimator_(self) -> Any:
        """The fitted estimator at the values chosen. Fitting it again gives the same model."""
        model = super().best_estimator_
        if not self.refit:
            return model.set_params(max_features=None)
        return model.set_params(l2=None) if self.l2 is None else model

    def _explore(self, posed: Posed, search: Search) -> list[Curve]:
        gammas = check_grid("gammas", GAMMAS if self.gammas is None else self.gammas).tolist()
        only_rescales = not posed.problem.dag.n_arcs and self.stop_costs is None
        if only_rescales or self.start_costs is not None:
            gammas = gammas[:1] if self.gammas is None else [float(np.ravel(self.gammas)[0])]
        curves, may_give_up = [], self.gammas is None and self._is_open_ended
        for gamma in gammas:
            posed = posed.at({"gamma": gamma})
            grid = self._grid_of(posed.problem)
            if not self.convex and np.ndim(self.alphas) == 0:
                # The top stands for the empty model, but there a fold may jump to many features.
                grid.alphas[0] = max(grid.alphas[0], search.alpha_max(posed.options))
            curves.append(search.walk(grid, posed.options))
            leader = min((curve.best for curve in curves), key=lambda trial: trial.error)
            if may_give_up and search.is_clearly_worse(curves[-1].best, leader):
                break
        return curves

    def _grid_of(self, problem: PathProblem) -> Grid:
        """Return the alphas, without those whose fit to all rows has over `max_features` nodes."""
        ends = [problem.costs[name] for name in ("start_costs", "stop_costs")]
        prices = np.hstack([[], *(costs for costs in ends if costs is not None)])
        power = 1 if problem.convex else 2  # Phi's alpha goes with the square of the signal.
        grid = self._grid(problem, USUAL_EPS**power, prices)._replace(patience=PATIENCE**power)
        if self.max_features is None or self.refit:  # A refit does its own cutting.
            return grid
        alphas = grid.alphas[: grid.n_usual]
        if (count := self._n_small(problem, alphas)) == len(alphas):
            return grid._replace(alphas=alphas)
        if np.ndim(self.alphas) == 0:  # The grid is ours to space, so none of it is wasted.
            alphas = np.geomspace(alphas[0], alphas[count], int(self.alphas))  # type: ignore[arg-type]
            count = self._n_small(problem, alphas)
        if not count:
            raise ValueError(
                f"Every fit selects more than max_features={self.max_features} nodes. Give larger "
                "alphas, or fewer paths of zero cost, or set refit=True."
            )
        return Grid.whole(alphas[:count], grid.alpha_max)

    def _n_small(self, problem: PathProblem, alphas: Floats) -> int:
        """Return how many alphas come before the first whose fit is too large."""
        for count, solution in enumerate(problem.path(alphas)):
            if solution.coef[:, problem.node_columns].any(axis=0).sum() > self.max_features:
                return count
        return len(alphas)

    def _warn_of_grid_ends(self, curves: list[Curve], curve: Curve) -> None:
        if self.max_features is None or self.refit:
            super()._warn_of_grid_ends(curves, curve)
        gammas, gamma = {own.best.options["gamma"] for own in curves}, curve.best.options["gamma"]
        is_at_end = len(gammas) > 1 and gamma > 0 and gamma in (min(gammas), max(gammas))
        if is_at_end and self.gammas is not None and curve.best.alpha < curve.grid.alpha_max:
            warn_of_grid_end("gamma", gamma, "Extend gammas.")

    def _keep_curves(
        self, state: PathCodingState, curves: list[Curve], chosen: Trial
    ) -> PathCodingState:
        curves = [curve for curve in curves if curve.best.options["l2"] == chosen.options["l2"]]
        length, n_folds = max(len(curve.trials) for curve in curves), len(chosen.errors)
        alphas, errors = [], np.full((len(curves), length, n_folds), np.inf)
        for curve, own in zip(curves, errors, strict=True):
            own[: len(curve.trials)] = [trial.errors for trial in curve.trials]
            tried, grid = [trial.alpha for trial in curve.trials], curve.grid.alphas
            spare = np.append(grid[grid < tried[-1]], np.full(length, grid[-1]))
            alphas.append(np.append(tried, spare)[:length])
        return replace(
            state,
            alphas_=np.array(alphas),
            gammas_=np.array([curve.best.options["gamma"] for curve in curves]),
            cv_loss_=errors,
            frequencies_=np.bincount(chosen.selected, minlength=state.n_features_in_) / n_folds,
        )

    def _without_search(self, state: PathCodingState) -> PathCodingState:
        return replace(super()._without_search(state), gammas_=None, frequencies_=None)
