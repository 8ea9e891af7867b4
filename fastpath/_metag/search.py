"""Where MeTaG's search goes: to both ends of the alphas, and then down them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._metag.core import MeTaGModel
from fastpath._metag.state import MeTaGState
from fastpath._shared.checks import check_grid
from fastpath._shared.inputs.task_schema import Folding
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.selection.cross_validated import CrossValidated
from fastpath._shared.selection.folds import Fold, make_folds
from fastpath._shared.selection.grids import Grid
from fastpath._shared.selection.search import STRIDE, Curve, Options, Search, Trial

USUAL_EPS = 1e-3


class MeTaGSearch(MeTaGModel, CrossValidated[MeTaGState]):
    """A MeTaG model that chooses alpha, l2 and intercept_l2."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose the parameters on held-out rows, and fit all rows with them.

        Parameters
        ----------
        X, y, tasks, sample_weight, offset
            As in `MeTaGRegressor.fit`.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold, if `cv` is a number or a splitter of groups.

        Returns
        -------
        self
        """
        return self._fit(Arguments(X, y, sample_weight, offset, tasks, groups))

    def _read_options(self) -> dict[str, Any]:
        return {} if self.l2 is None else {"l2": float(check_grid("l2", self.l2)[0])}

    def _folding(self, arguments: Arguments) -> Folding:
        return Folding(self.cv, arguments.groups, self.random_state)

    def _folds(self, posed: Posed) -> list[Fold]:
        new_tasks = self.unseen_tasks == "common"
        return make_folds(self.cv, posed.samples, self.random_state, score_new_tasks=new_tasks)

    def _explore(self, posed: Posed, search: Search) -> list[Curve]:
        names = "intercept_l2", "l2"
        free = [name for name in names if getattr(self, name) is None and posed.options[name]]
        if self.l2 is None:
            return [self._tune(posed, search, posed.options, free)]
        ridges = check_grid("l2", self.l2)[::-1].tolist()
        return [self._tune(posed, search, posed.options | {"l2": l2}, free) for l2 in ridges]

    def _tune(self, posed: Posed, search: Search, options: Options, free: list[str]) -> Curve:
        """Return the curve at the best values of the `free` options.

        They are tuned for one pooled model, for separate ones, and from the better of those for a
        model in between. So the search cannot end behind either.
        """

        def grid_at(options: Options) -> Grid:
            problem = posed.at(options).problem
            return self._grid(problem, USUAL_EPS, problem.graph.weights)

        grid = grid_at(options)
        if not (free or self._is_open_ended):
            return search.walk(grid, options)
        pooled = search.climb(search.trial(np.inf, options), free)
        least = float(grid.alphas[grid.n_usual - 1])
        separate = search.climb(search.trial(least, pooled.options), free[::-1])
        end = min(pooled, separate, key=lambda trial: trial.error)
        between = search.trial(grid.alphas[0] / STRIDE, end.options, pooled)
        between = search.climb(between, ["alpha", *free[::-1]])
        best = min(end, between, key=lambda trial: trial.error)
        return search.walk(grid_at(best.options), best.options, best)

    def _keep_curves(self, state: MeTaGState, curves: list[Curve], chosen: Trial) -> MeTaGState:
        trials = next(curve.trials for curve in curves if curve.best.options == chosen.options)
        alphas, errors = [trial.alpha for trial in trials], [trial.errors for trial in trials]
        return replace(state, alphas_=np.array(alphas), cv_loss_=np.array(errors))
