"""Where MeTaG's search goes: to both ends of the alphas, and then down them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._metag.core import MeTaGModel
from fastpath._metag.defaults import first_strengths
from fastpath._metag.state import MeTaGState
from fastpath._shared.inputs.task_schema import Folding
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.selection.cross_validated import CrossValidated
from fastpath._shared.selection.folds import Fold, make_folds
from fastpath._shared.selection.grids import Grid
from fastpath._shared.selection.search import (
    STRIDE,
    WORTHWHILE_GAIN,
    Curve,
    Move,
    Options,
    Search,
    Trial,
    is_better,
)

USUAL_EPS = 1e-3  # By this share of `alpha_max`, the tasks are as good as separate.
JOINT_FOLD_TOL = 1e-2  # As in path coding, the gap is about the root of the true error.
JOINT_GAIN = 3e-3  # Of the error. Less is within the folds' tolerance.
# The joint model's error depends mostly on the common size of its two strengths, and more sharply
# on their ratio. Weaker penalties soon only interpolate, which is slow, so they must gain more.
SIZE = Move({"alpha": 1 / STRIDE, "feature_alpha": 1 / STRIDE}, WORTHWHILE_GAIN)
RATIO = Move({"alpha": 0.6}, JOINT_GAIN)
LENGTH = Move({"gamma": 4.0, "feature_alpha": 0.7}, JOINT_GAIN)  # Paths get dearer with gamma.
INTERCEPTS = Move({"intercept_l2": 0.1}, JOINT_GAIN)


class MeTaGSearch(MeTaGModel, CrossValidated[MeTaGState]):
    """A MeTaG model that chooses alpha, and the other strengths that are not given."""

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

    def _default_feature_alpha(self, posed: Posed) -> float:
        return first_strengths(posed)[0][1]

    def _folding(self, arguments: Arguments) -> Folding:
        return Folding(self.cv, arguments.groups, self.random_state)

    def _folds(self, posed: Posed) -> list[Fold]:
        new_tasks = self.unseen_tasks == "common"
        return make_folds(self.cv, posed.samples, self.random_state, score_new_tasks=new_tasks)

    @property
    def _fold_tol(self) -> float:  # type: ignore[override]
        return JOINT_FOLD_TOL if self._selects_features else super()._fold_tol

    def _grid_at(self, posed: Posed, options: Options) -> Grid:
        problem = posed.at(options).problem
        return self._grid(problem, USUAL_EPS, problem.graph.weights)

    def _explore(self, posed: Posed, search: Search) -> list[Curve]:
        """Return the curve at the best values of the options that are not given.

        They are tuned for one pooled model, for separate ones, and from the better of those for a
        model in between. So the search cannot end behind either.
        """
        options, names = posed.options, ("intercept_l2", "l2")
        free = [name for name in names if getattr(self, name) is None and options[name]]
        if self._selects_features:
            unlisted = self._open_options().keys() - self._listed().keys()
            return [self._explore_jointly(posed, search, {*free, *unlisted} - {"l2"})]
        grid, moves = self._grid_at(posed, options), [Move({name: STRIDE}) for name in free]
        if not (free or self._is_open_ended):
            return [search.walk(grid, options)]
        pooled = search.climb(search.trial(np.inf, options), moves)
        least = float(grid.alphas[grid.n_usual - 1])
        separate = search.climb(search.trial(least, pooled.options), moves[::-1])
        end = min(pooled, separate, key=lambda trial: trial.error)
        between = search.trial(grid.alphas[0] / STRIDE, end.options, pooled)
        between = search.climb(between, [Move({"alpha": STRIDE}), *moves[::-1]])
        best = min(end, between, key=lambda trial: trial.error)
        return [search.walk(self._grid_at(posed, best.options), best.options, best)]

    def _explore_jointly(self, posed: Posed, search: Search, free: set[str]) -> Curve:
        """Return the curve at the best `free` options, which are moved together with alpha."""
        options = posed.options
        starts = [
            (alpha, options | {"feature_alpha": strength} if "feature_alpha" in free else options)
            for alpha, strength in first_strengths(posed)
        ]
        if self._is_open_ended:
            firsts = list(starmap(search.trial, starts))
            curve = Curve(Grid.whole(np.zeros(1), 0.0), firsts[0])  # No grid holds it back.
            for first in firsts:
                curve.add(first)
            best = _climb_jointly(posed, search, curve, {*free, "alpha"}, firsts)
            own = [trial for trial in curve.trials if trial.options == best.options]
            least = min(own, key=lambda trial: trial.error)._replace(solutions=best.solutions)
            return replace(curve, best=least, trials=sorted(own, key=lambda trial: -trial.alpha))
        curve = search.walk(self._grid_at(posed, options := starts[0][1]), options)
        log = Curve(curve.grid, curve.best)
        tuned = _climb_jointly(posed, search, log, free, [curve.best]).options
        return curve if tuned == options else search.walk(self._grid_at(posed, tuned), tuned)

    def _keep_curves(self, state: MeTaGState, curves: list[Curve], chosen: Trial) -> MeTaGState:
        trials = next(curve.trials for curve in curves if curve.best.options == chosen.options)
        alphas, errors = [trial.alpha for trial in trials], [trial.errors for trial in trials]
        return replace(state, alphas_=np.array(alphas), cv_loss_=np.array(errors))


def _climb_jointly(
    posed: Posed, search: Search, log: Curve, free: set[str], starts: list[Trial]
) -> Trial:
    """Return the best trial that moves of the `free` parameters lead to from `starts`."""
    size, ratio, length, intercepts = (
        Move({name: factors[name] for name in free & factors.keys()}, gain)
        for factors, gain in (SIZE, RATIO, LENGTH, INTERCEPTS)
    )
    ends = map(partial(search.climb, moves=[size], log=log), starts)
    best = search.climb(min(ends, key=lambda trial: trial.error), [intercepts, ratio], log)
    if "gamma" in free and posed.problem.dag.n_arcs:
        # No stride reaches the multi-task lasso, and a ridge of errors often lies in between.
        plain = best.options | {"gamma": 0.0}
        if "feature_alpha" in free:
            levels = [first_strengths(posed.at(own))[0][1] for own in (plain, best.options)]
            plain["feature_alpha"] *= levels[0] / levels[1]
        log.add(lasso := search.trial(best.alpha, plain, best))
        best = lasso if is_better(lasso, best) else search.climb(best, [length], log)
    return search.climb(best, [size, ratio], log)
