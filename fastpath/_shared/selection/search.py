"""The one search: all folds move in step, down the alphas or along another option."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from math import isclose
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.parallel import progress
from fastpath._shared.problem import Problem
from fastpath._shared.selection.folds import Fold
from fastpath._shared.selection.grids import Grid
from fastpath._shared.solution import Solution, Stop

Options = dict[str, float]  # The parameters besides alpha, such as gamma and l2.
# Given a fold, its problem and a solution: the held-out error, and the columns that are used.
Judge = Callable[[Fold, Problem, Solution], tuple[float, Ints]]
FoldFit = tuple[float, Ints, Solution]  # What the judge said, and of which solution.

TIE = 1e-9  # Errors this close, relatively, differ only by rounding.
CLEAR_RISE = 0.01  # A smaller share of the error may be noise that entered early.
WORTHWHILE_GAIN = 0.01  # For a tenfold fall of alpha, as a share of the error that is left.
NEGLIGIBLE_GAIN = 1e-5  # The same, as a share of the error at the top of the grid.
STRIDE = 3.0  # Between values of another option. The error is flat within that of its minimum.
STRIDE_GAIN = 5e-4  # The share of the error that a stride must gain.
MOST_STRIDES = 20  # They span ten decades.
ALPHAS_A_JOB = 4  # So many repay the sending of a job, and few are wasted past the turn.


class Move(NamedTuple):
    """A stride of a search along options, or along "alpha", which it multiplies by `factors`."""

    factors: Options
    gain: float = STRIDE_GAIN


class Trial(NamedTuple):
    """The fits of all folds at one point."""

    alpha: float
    options: Options
    error: float  # The weighted mean of `errors`; infinite if any is undefined.
    errors: Floats
    selected: Ints  # Each fold's columns, one after another.
    solutions: list[Solution]


@dataclass
class Curve:
    """The trials along one grid. Only the `best` keeps its solutions."""

    grid: Grid
    best: Trial
    trials: list[Trial] = field(default_factory=list)
    shortfalls: list[Solution] = field(default_factory=list)

    def add(self, trial: Trial) -> None:
        if is_better(trial, self.best):
            self.best = trial
        self.trials.append(trial._replace(solutions=[]))
        self.shortfalls += [s for s in trial.solutions if s.stop is not Stop.CONVERGED][:1]

    @property
    def is_falling(self) -> bool:
        """Whether the least error is the last, and still worth following."""
        if len(self.trials) < 2 or not 0 < self.best.alpha == self.trials[-1].alpha:
            return False
        first, before, last = self.trials[0], *self.trials[-2:]
        gain = (before.error - last.error) / np.log10(before.alpha / last.alpha)
        return gain > max(WORTHWHILE_GAIN * abs(last.error), NEGLIGIBLE_GAIN * abs(first.error))


def is_better(trial: Trial, other: Trial, share: float = TIE) -> bool:
    """Whether `trial` has less error, by this share of it."""
    return trial.error + share * abs(trial.error) < other.error


class Search:
    """Cross-validates `problem`. `shares` weigh the folds, and `workers` stay open meanwhile."""

    def __init__(
        self,
        problem: Problem,
        folds: list[Fold],
        shares: Floats,
        judge: Judge,
        workers: Parallel,
        verbose: int,
    ) -> None:
        self._folds, self._shares, self._judge = folds, shares / shares.sum(), judge
        self._training = [problem.on_rows(fold.train) for fold in folds]
        self._options: Options | None = None  # Those that `_training` was last given.
        self._workers, self._verbose = workers, verbose
        self._n_jobs = min(effective_n_jobs(workers.n_jobs), len(folds))

    def alpha_max(self, options: Options) -> float:
        """Return the largest `alpha_max` of any fold."""
        return max(problem.alpha_max() for problem in self._problems(options))

    def trial(self, alpha: float, options: Options, start: Trial | None = None) -> Trial:
        """Fit each fold at one point, from its solution in `start`."""
        return next(self._trials([alpha], options, start))

    def walk(self, grid: Grid, options: Options, to_beat: Trial | None = None) -> Curve:
        """Go down the grid until the error has turned, unless `to_beat` is better and lower."""
        trials, curve = self._trials(grid.alphas[:: grid.stride].tolist(), options, None), None
        label = f"Cross-validating {options}"
        for trial in progress(trials, -(-grid.n_usual // grid.stride), self._verbose, label):
            curve = curve or Curve(grid, trial)
            curve.add(trial)
            if trial.alpha > grid.alphas[grid.n_least - 1] or grid.n_least == len(grid.alphas):
                continue
            is_behind = to_beat and to_beat.alpha < trial.alpha and is_better(to_beat, curve.best)
            is_past = not is_behind and curve.best.alpha >= grid.patience * trial.alpha
            if is_past and self.is_clearly_worse(trial, curve.best):
                break
            if trial.alpha <= grid.alphas[grid.n_usual - 1] and (
                not curve.is_falling or self._training[0].separates(trial.solutions[0])
            ):
                break
        assert curve is not None
        return curve

    def fill_in(self, curve: Curve) -> None:
        """Try the alphas that the walk skipped on either side of its best."""
        best, alphas, width = curve.best, curve.grid.alphas, curve.grid.stride - 1
        above, below = alphas[alphas > best.alpha][::-1], alphas[alphas < best.alpha]
        for side in above, below[below > curve.trials[-1].alpha]:
            for trial in self._trials(side[:width].tolist(), best.options, best):
                curve.add(trial)
        curve.trials.sort(key=lambda trial: -trial.alpha)

    def climb(self, best: Trial, moves: Iterable[Move], log: Curve | None = None) -> Trial:
        """Repeat each move in turn, forwards or else backwards, while the error falls.

        Every trial is added to the `log`.
        """
        tried = [{"alpha": own.alpha} | own.options for own in (best, *(log.trials if log else ()))]
        for factors, gain in moves:
            start = best
            for power in (1, -1):
                for _ in range(MOST_STRIDES):
                    point = {"alpha": best.alpha} | best.options
                    point |= {name: point[name] * own**power for name, own in factors.items()}
                    if any(all(map(isclose, point.values(), old.values())) for old in tried):
                        break
                    tried.append(point.copy())
                    (trial,) = self._trials([point.pop("alpha")], point, best)
                    if log:
                        log.add(trial)
                    if not is_better(trial, best, gain):
                        break
                    best = trial
                if best is not start:
                    break
        return best

    def is_clearly_worse(self, trial: Trial, other: Trial) -> bool:
        """Whether its excess error is sizeable, and more than its own standard error."""
        if not is_better(other, trial, CLEAR_RISE):
            return False
        excess = trial.error - other.error
        return np.isinf(excess) or excess > self.standard_error(trial.errors - other.errors)

    def standard_error(self, values: Floats) -> float:
        """Return that of the mean of one value for each fold."""
        variance = (values - values @ self._shares) ** 2 @ self._shares
        return float(np.sqrt(variance / max(len(values) - 1, 1)))

    def _problems(self, options: Options) -> list[Problem]:
        if options != self._options:
            self._training = [problem.with_options(**options) for problem in self._training]
            self._options = options
        return self._training

    def _trials(
        self, alphas: list[float], options: Options, start: Trial | None
    ) -> Iterator[Trial]:
        """Fit the folds at each alpha in turn, as the trials are asked for."""

        def gather(alpha: float, fits: list[FoldFit]) -> Trial:
            errors, selected, solutions = map(list, zip(*fits, strict=True))
            error = float(np.fmin(np.dot(errors, self._shares), np.inf))  # NaN becomes infinite.
            return Trial(alpha, options, error, np.array(errors), np.hstack(selected), solutions)

        problems = self._problems(options)
        starts = start.solutions if start else [None] * len(problems)
        fit = _fit_in_step if self._n_jobs == 1 else self._fit_in_teams
        return map(gather, alphas, fit(self._judge, alphas, self._folds, problems, starts))

    def _fit_in_teams(
        self, judge: Judge, alphas: list[float], *by_fold: Sequence[Any]
    ) -> Iterator[list[FoldFit]]:
        """Do the work of `_fit_in_step`, with a team of folds for each worker."""
        folds, problems, starts = by_fold
        ends = np.linspace(0, len(folds), self._n_jobs + 1).astype(int)
        for first in range(0, len(alphas), ALPHAS_A_JOB):
            job = delayed(partial(_fit_at_once, judge, alphas[first : first + ALPHAS_A_JOB]))
            by_team = self._workers(
                job(folds[low:high], problems[low:high], starts[low:high])
                for low, high in pairwise(ends)
            )
            for teams in zip(*by_team, strict=True):
                yield (fits := list(chain(*teams)))
            starts = [solution for _, _, solution in fits]


def _fit_in_step(
    judge: Judge, alphas: list[float], *by_fold: Sequence[Any]
) -> Iterator[list[FoldFit]]:
    """Yield the fits at each alpha, given the folds, their problems and their starts."""
    folds, problems, solutions = by_fold
    for alpha in alphas:
        solutions = problems[0].solve_together(problems, alpha, solutions)
        yield [(*judge(*fit), fit[2]) for fit in zip(folds, problems, solutions, strict=True)]


def _fit_at_once(*arguments: Any) -> list[list[FoldFit]]:
    return list(_fit_in_step(*arguments))
