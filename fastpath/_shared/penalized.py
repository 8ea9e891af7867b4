"""The one base of the penalised models. A fit reads its input, poses it, solves it and keeps it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_flag, check_number
from fastpath._shared.estimator import Estimator, State
from fastpath._shared.inputs.labels import Labels
from fastpath._shared.problem import Problem
from fastpath._shared.selection.folds import Samples
from fastpath._shared.selection.grids import alpha_grid
from fastpath._shared.selection.search import Options
from fastpath._shared.solution import Solution, worst_of


class Arguments(NamedTuple):
    """Those of `fit`, as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    tasks: Any = None
    groups: Any = None


class Posed(NamedTuple):
    """The problem that the input and the parameters make, and what a fit keeps of the input."""

    problem: Any  # The model's own kind of `Problem`.
    options: Options  # The problem's, as they were given or chosen.
    standardized: bool
    schema: Any
    samples: Samples
    weights: Floats  # Of the entries.
    n_rows: float  # How many rows the entries stand for.
    tasks: Labels | None = None

    @property
    def coef_shape(self) -> tuple[int, int]:
        n_models = self.problem.loss.n_outputs if self.tasks is None else len(self.tasks)
        return n_models, len(self.schema.coef_names_)

    @property
    def column_variance(self) -> float:
        """That of a typical column, in the units in which the coefficients are penalised."""
        return 1.0 if self.standardized else float(np.median(self.problem.spreads)) ** 2

    @property
    def unit_ridge(self) -> float:
        """The l2 of a standard normal prior on the coefficient of a standardised column."""
        return self.column_variance / self.n_rows

    def at(self, options: Options) -> "Posed":
        """Return the same with other options."""
        problem = self.problem.with_options(**options)
        return self._replace(problem=problem, options=self.options | options)


@dataclass(frozen=True, kw_only=True)
class PenalizedState(State):
    """The fields that every penalised model has."""

    coef_: Floats
    intercept_: Any
    objective_: float
    dual_gap_: float
    n_iter_: int
    alpha_: float
    l2_: float
    scale_: Floats
    standardized: bool
    alphas_: Floats | None = None
    cv_loss_: Floats | None = None


Learned = TypeVar("Learned", bound=PenalizedState)


class PenalizedModel(Estimator[Learned]):
    """A model gives `_pose` and `_keep`, and is solved only through its `Problem`."""

    l2: Any
    standardize: bool | str
    tol: float

    def _pose(self, arguments: Arguments, chooses_alpha: bool) -> Posed:
        """Check the parameters and the data, leaving `self` as it is."""
        raise NotImplementedError

    def _keep(self, posed: Posed, solution: Solution, fitted: Solution, **fields: Any) -> Learned:
        """Return the state of a `solution`, of which `fitted` is the version that predicts."""
        raise NotImplementedError

    def _predicting(self, posed: Posed, problem: Problem, solution: Solution) -> Solution:
        """Return the version that predicts of a solution to `problem`, which may be a fold's."""
        return solution

    def _reported(self, posed: Posed, solution: Solution, fitted: Solution) -> tuple[Any, ...]:
        """Return `coef_`, `intercept_` and `objective_`."""
        return fitted.coef, fitted.intercept, solution.objective

    def _open_options(self) -> dict[str, Any]:
        """Return the parameters besides alpha that the library chooses if they are None."""
        return {"l2": self.l2}

    def _listed(self) -> dict[str, list[float]]:
        """Return the values of each of `_open_options` that is given: here one, in a search any."""
        given = self._open_options().items()
        return {name: [check_number(name, value)] for name, value in given if value is not None}

    def _standardizes(self, chooses_alpha: bool) -> bool:
        if isinstance(self.standardize, bool | np.bool_):
            return bool(self.standardize)
        if self.standardize != "auto":
            raise ValueError(
                f'standardize must be True, False or "auto", got {self.standardize!r}.'
            )
        return chooses_alpha

    def _conclude(self, posed: Posed, alpha: float, solution: Solution) -> Learned:
        """Say what the final solution falls short of, and return its state."""
        self._warn_if_ill_posed(posed)
        fitted = self._predicting(posed, posed.problem, solution)
        self._warn_if_short(posed, [solution], f" at alpha={alpha:.3g}")
        if fitted is not solution:
            self._warn_if_short(posed, [fitted], "'s refit without shrinkage")
        return self._describe(posed, alpha, solution, fitted)

    def _describe(
        self, posed: Posed, alpha: float, solution: Solution, fitted: Solution
    ) -> Learned:
        coef, intercept, objective = self._reported(posed, solution, fitted)
        return self._keep(
            posed,
            solution,
            fitted,
            **{f"{name}_": value for name, value in posed.options.items()},
            alpha_=alpha,
            coef_=coef,
            intercept_=intercept,
            objective_=objective,
            scale_=posed.problem.scale,
            standardized=posed.standardized,
            dual_gap_=solution.gap,
            n_iter_=solution.n_iter,
        )

    def _warn_if_ill_posed(self, posed: Posed) -> None:
        """Say what the given options leave without a finite optimum, at any alpha."""

    def _warn_if_short(self, posed: Posed, solutions: list[Solution], where: str) -> None:
        if solutions:
            what, names = type(self).__name__ + where, posed.schema.coef_names_
            worst_of(solutions).warn_if_short(what, posed.problem.tol, names)


class AtOneAlpha(PenalizedModel[Learned]):
    """A model whose alpha is given, or is a share of `alpha_max`."""

    alpha: float | None
    warm_start: bool

    def _default_alpha(self, posed: Posed) -> float:
        """Return a share of `alpha_max`."""
        raise NotImplementedError

    def _fit(self, arguments: Arguments) -> Self:
        alpha = None if self.alpha is None else check_number("alpha", self.alpha)
        warm_start = check_flag("warm_start", self.warm_start)
        posed = self._pose(arguments, chooses_alpha=alpha is None)
        alpha = self._default_alpha(posed) if alpha is None else alpha
        solution = posed.problem.solve(alpha, self._last_fit(posed) if warm_start else None)
        return self._adopt(self._conclude(posed, alpha, solution))

    def _last_fit(self, posed: Posed) -> Solution | None:
        if not (last := self._learned):
            return None
        coef, intercept = np.atleast_2d(last.coef_), np.atleast_1d(last.intercept_)
        if coef.shape != posed.coef_shape:
            return None
        return Solution(coef=coef, intercept=intercept, objective=np.inf, gap=np.inf, n_iter=0)

    def _alpha_max(self, arguments: Arguments) -> float:
        return self._pose(arguments, chooses_alpha=False).problem.alpha_max()

    def _fit_path(
        self, arguments: Arguments, alphas: int | ArrayLike, eps: float
    ) -> RegularizationPath:
        posed = self._pose(arguments, chooses_alpha=False)
        self._warn_if_ill_posed(posed)
        problem, points = posed.problem, []
        worst: list[Solution] = []
        alpha_max = 0.0 if np.ndim(alphas) else problem.alpha_max()
        grid = alpha_grid(alphas, alpha_max, eps, math.prod(posed.coef_shape))
        for solution in problem.path(grid):
            fitted = self._predicting(posed, problem, solution)
            points.append((*self._reported(posed, solution, fitted), solution.gap, solution.n_iter))
            worst = [worst_of([*worst, solution, fitted])]
        self._warn_if_short(posed, worst, " on its path")
        columns = map(np.array, zip(*points, strict=True))
        return RegularizationPath(
            grid, *columns, coef_names=posed.schema.coef_names_, tasks=posed.tasks
        )
