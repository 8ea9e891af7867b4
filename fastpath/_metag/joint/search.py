"""Where the joint model's search goes: from stride to stride, while the held-out error falls.

A grid over alpha, `feature_alpha` and gamma would take hundreds of fits. But the error depends
mostly on the ratio of the two strengths and on their common size, and little on how those two
combine. So each is moved in turn, from where the noise level suggests.
"""

from collections.abc import Sequence

import numpy as np

from fastpath._metag.defaults import discount
from fastpath._metag.joint.problem import JointProblem
from fastpath._shared.selection.grids import Grid
from fastpath._shared.selection.search import (
    MOST_STRIDES,
    STRIDE,
    Curve,
    Options,
    Search,
    Trial,
    is_better,
)
from fastpath._shared.solution import Solution, Stop

GAMMAS = 0.0, 4.0, 16.0, 64.0  # From the multi-task lasso to paths of dozens of nodes.
FINE_STRIDE = 1.7  # On wide data, a factor of four can take all tasks from fused to far apart.
GAIN = 3e-3  # The share of the error that a stride must gain. Less is within the fits' tolerance.

Point = dict[str, float]  # The options and "alpha".


class CompassSearch:
    """Moves the `free` ones among alpha and the options."""

    def __init__(self, search: Search, problem: JointProblem, free: Sequence[str]) -> None:
        self._search, self._problem, self._free = search, problem, set(free)
        if not len(problem.graph.heads):
            self._free -= {"alpha"}
        if problem.dag is None or not problem.dag.n_arcs:
            self._free -= {"gamma"}
        self._tried: dict[tuple[float, ...], Trial] = {}
        self._shortfalls: list[Solution] = []

    def best_from(self, alpha: float, options: Options) -> Trial:
        """Return the best trial that strides lead to."""
        best = self._try(options | {"alpha": alpha}, None)
        strengths = {"alpha", "feature_alpha"} & self._free
        best = self._follow(best, strengths, STRIDE)
        best = self._follow(best, {"intercept_l2"}, STRIDE**2)
        best = self._settle(best, strengths)
        turned = self._follow(best, {"gamma"}, STRIDE)
        return best if turned is best else self._settle(turned, strengths)

    def _settle(self, best: Trial, strengths: set[str]) -> Trial:
        """Move the strengths' ratio and their common size in turn, until one of them stays."""
        alone = {"alpha"} & strengths or strengths
        for _ in range(MOST_STRIDES):
            if (moved := self._follow(best, alone, FINE_STRIDE)) is best:
                break
            if (best := self._follow(moved, strengths, STRIDE)) is moved:
                break
        return best

    def curve(self, best: Trial) -> Curve:
        """Return the alphas that were tried with the options of `best`, and the best of them."""
        own = [trial for trial in self._tried.values() if trial.options == best.options]
        own.sort(key=lambda trial: -trial.alpha)
        best = min(own, key=lambda trial: trial.error)._replace(solutions=best.solutions)
        # The search was free to go on either way, so neither end of these is a grid's.
        grid = Grid.whole(np.array([best.alpha]), best.alpha)
        return Curve(grid, best, own, self._shortfalls)

    def _follow(self, start: Trial, names: set[str], stride: float) -> Trial:
        """Move down while the error falls or cannot change, or else up while it falls."""
        if not names or names - self._free:
            return start
        best = start
        for factor in (1 / stride, stride):
            last = best
            for _ in range(MOST_STRIDES):
                if (point := self._moved(last, names, factor)) is None:
                    break
                last = self._try(point, best)
                if last.solutions and is_better(last, best, GAIN):
                    best = last
                elif factor > 1 or not self._is_saturated(last, names):
                    break
            if best is not start:
                break
        return best

    def _moved(self, trial: Trial, names: set[str], factor: float) -> Point | None:
        point = trial.options | {"alpha": trial.alpha}
        if names != {"gamma"}:
            return point | {name: factor * point[name] for name in names}
        place = GAMMAS.index(point["gamma"]) + (1 if factor > 1 else -1)
        if not 0 <= place < len(GAMMAS):
            return None
        if "feature_alpha" in self._free:  # It keeps its share of `feature_alpha_max`.
            old, new = (discount(self._problem, g) for g in (point["gamma"], GAMMAS[place]))
            point["feature_alpha"] *= new / old
        return point | {"gamma": GAMMAS[place]}

    def _is_saturated(self, trial: Trial, names: set[str]) -> bool:
        """Whether the strengths are so high that a stride down has changed nothing yet."""
        if "feature_alpha" in names:
            return not trial.selected.size and self._problem.feature_alpha_max() > 0
        lengths = (self._problem.graph.lengths(s.coef) for s in trial.solutions)
        is_fused = bool(trial.solutions) and not any(map(np.any, lengths))
        return names == {"alpha"} and is_fused and trial.selected.size > 0

    def _try(self, point: Point, start: Trial | None) -> Trial:
        """Fit the folds. A point that was tried before comes back without its solutions."""
        key = tuple(float(f"{point[name]:.9g}") for name in sorted(point))
        if key in self._tried:
            return self._tried[key]
        options = {name: value for name, value in point.items() if name != "alpha"}
        trial = self._search.trial(point["alpha"], options, start)
        self._tried[key] = trial._replace(solutions=[])
        self._shortfalls += [s for s in trial.solutions if s.stop is not Stop.CONVERGED][:1]
        return trial
