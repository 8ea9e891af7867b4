"""The base of the estimators that choose their parameters on held-out rows."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import partial, update_wrapper
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_choice, check_grid
from fastpath._shared.penalized import Arguments, AtOneAlpha, Learned, PenalizedModel, Posed
from fastpath._shared.problem import Problem
from fastpath._shared.selection.folds import Fold, make_folds
from fastpath._shared.selection.grids import Grid, alpha_grid
from fastpath._shared.selection.search import Curve, Search, Trial, is_better
from fastpath._shared.solution import Solution
from fastpath._shared.warn import warn

RESPONSES = "predict", "predict_proba", "decision_function", "score"  # What a scorer may call.


class CrossValidated(PenalizedModel[Learned]):
    """A model gives `_explore`, which says where the search goes, and `_keep_curves`."""

    _fixed_type: ClassVar[type[AtOneAlpha[Any]]]
    _fold_tol: ClassVar[float] = 1e-3  # The held-out losses of good models differ by more.

    alphas: int | ArrayLike
    eps: float | None
    cv: Any
    selection: str
    scoring: Any
    n_jobs: int | None
    verbose: int
    random_state: Any

    @property
    def best_estimator_(self) -> Any:
        """The fitted estimator at the values chosen. Fitting it again gives the same model."""
        state, names = self._state, self._fixed_type._get_param_names()
        given = {name: value for name, value in self.get_params(False).items() if name in names}
        chosen = {name[:-1]: value for name, value in state.public().items() if name[:-1] in names}
        model = self._fixed_type(**given | chosen | {"standardize": state.standardized})
        return model._adopt(self._without_search(state))

    def _explore(self, posed: Posed, search: Search) -> list[Curve]:
        """Return the curves to choose from at the given options of `posed`, the simplest first."""
        raise NotImplementedError

    def _keep_curves(self, state: Learned, curves: list[Curve], chosen: Trial) -> Learned:
        """Add what the search found to the state."""
        raise NotImplementedError

    def _listed(self) -> dict[str, list[float]]:
        given = self._open_options().items()  # Ties go to the first, so that is the strongest.
        return {
            name: check_grid(name, own)[::-1].tolist() for name, own in given if own is not None
        }

    def _without_search(self, state: Learned) -> Learned:
        return replace(state, alphas_=None, cv_loss_=None)

    def _folds(self, posed: Posed) -> list[Fold]:
        return make_folds(self.cv, posed.samples, self.random_state)

    @property
    def _is_open_ended(self) -> bool:
        """Whether the user has left the end of the grid to the search."""
        return self.eps is None and np.ndim(self.alphas) == 0

    def _grid(self, problem: Problem, usual_eps: float, prices: Floats) -> Grid:
        alpha_max, eps = problem.alpha_max(), usual_eps if self.eps is None else self.eps
        alphas = alpha_grid(self.alphas, alpha_max, eps, n_results=0)
        if self._is_open_ended:
            return Grid.open_ended(alphas, alpha_max, prices)
        return Grid.whole(alphas, alpha_max)

    def _fit(self, arguments: Arguments) -> Self:
        check_choice("selection", self.selection, ("min", "1se"))
        posed = self._pose(arguments, chooses_alpha=np.ndim(self.alphas) == 0)
        folds = self._folds(posed)
        tol = max(self.tol, self._fold_tol) if self._is_open_ended else self.tol
        rough = posed._replace(problem=posed.problem.with_options(tol=tol))
        judge = partial(self._held_out_loss, rough)
        if self.scoring is not None:
            if posed.samples.entry_folds is not None:
                raise ValueError("scoring needs rows in memory, so leave it None for a Dask frame.")
            judge = partial(self._held_out_score, rough, arguments)
        shares = np.array([posed.weights[fold.test].sum() for fold in folds])
        with Parallel(self.n_jobs, prefer="threads") as workers:
            search = Search(rough.problem, folds, shares, judge, workers, self.verbose)
            curves: list[Curve] = []
            for values in product(*(listed := self._listed()).values()):
                curves += self._explore(posed.at(dict(zip(listed, values, strict=True))), search)
            curve, chosen = self._choose(curves, search)
        self._warn_if_short(rough, [s for c in curves for s in c.shortfalls], " in a fold")
        posed, start = posed.at(chosen.options), curve.best.solutions[0]
        # Where the problem is not convex, a fit to the same rows must not depend on its start.
        solution = posed.problem.solve(chosen.alpha, None if np.isnan(start.gap) else start)
        state = self._conclude(posed, chosen.alpha, solution)
        return self._adopt(self._keep_curves(state, curves, chosen))

    def _choose(self, curves: list[Curve], search: Search) -> tuple[Curve, Trial]:
        curve = curves[0]
        for other in curves:
            curve = other if is_better(other.best, curve.best) else curve
        search.fill_in(curve)
        if np.isinf((best := curve.best).error):
            raise ValueError("scoring is NaN in some fold at every alpha. Use fewer folds.")
        self._warn_of_grid_ends(curves, curve)
        if self.selection == "min":
            return curve, best
        allowed = best.error + search.standard_error(best.errors)
        return curve, next(trial for trial in curve.trials if trial.error <= allowed)

    def _warn_of_grid_ends(self, curves: list[Curve], curve: Curve) -> None:
        alpha, alphas, alpha_max = curve.best.alpha, curve.grid.alphas, curve.grid.alpha_max
        if len(alphas) > 1 and 0 < alpha == alphas[-1] < alpha_max:
            warn_of_grid_end("alpha", alpha, "Lower eps, or give smaller alphas.")
        elif len(alphas) > 1 and alpha == alphas[0] < alpha_max:
            warn_of_grid_end("alpha", alpha, f"Give larger alphas, up to {alpha_max:.3g}.")

    def _held_out_loss(
        self, posed: Posed, fold: Fold, training: Problem, solution: Solution
    ) -> tuple[float, Ints]:
        fitted = self._predicting(posed, training, solution)
        return posed.problem.held_out(fitted, *fold), np.flatnonzero(fitted.coef.any(axis=0))

    def _held_out_score(
        self, posed: Posed, arguments: Arguments, fold: Fold, training: Problem, solution: Solution
    ) -> tuple[float, Ints]:
        """Return minus the `scoring`. A scorer sees the user's own X, y and weights."""
        fitted = self._predicting(posed, training, solution)
        state = self._describe(posed._replace(problem=training), np.nan, solution, fitted)
        model, rows = copy.copy(self)._adopt(state), posed.samples.positions[fold.test]
        rows = np.unique(rows) if np.ndim(arguments.y) == 2 else rows  # Tasks may share a row.
        given = arguments._replace(X=posed.samples.table.native, groups=None)._asdict().items()
        own = {name: _safe_indexing(whole, rows) for name, whole in given if whole is not None}
        # A scorer passes on neither tasks nor offsets, so the model is told them in advance.
        known = {name: own.pop(name) for name in ("tasks", "offset") if name in own}
        for name in RESPONSES:
            if known and (method := getattr(model, name, None)):
                setattr(model, name, update_wrapper(partial(method, **known), method))
        try:
            score = check_scoring(self, self.scoring)(model, own.pop("X"), own.pop("y"), **own)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            raise TypeError(
                "fit was given sample_weight, but scoring does not take it. Add that argument to "
                "the metric, or leave scoring=None."
            ) from error
        return -float(score), np.flatnonzero(fitted.coef.any(axis=0))


def warn_of_grid_end(name: str, value: float, advice: str) -> None:
    """Warn that the search chose the last value that the user offered."""
    warn(
        f"The best {name}, {value:.3g}, is at the end of its grid, so a better one may lie "
        f"beyond it. {advice}"
    )
