"""MeTaG at a given alpha."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._metag.core import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, MeTaGModel
from fastpath._metag.state import MeTaGState
from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.checks import check_choice, check_flag, check_number
from fastpath._shared.multitask_predictors import MultiTaskClassifier, MultiTaskRegressor
from fastpath._shared.selection.grids import alpha_grid
from fastpath._shared.solution import Solution, worst_of


class _AtOneAlpha(MeTaGModel):
    alpha: float
    l2: float
    solver: str
    smoothing: float | None
    warm_start: bool

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit one linear model for each task.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_columns)
        y : array-like of shape (n_samples,) or (n_samples, n_tasks)
            A 2-D y has one task a column, and all tasks share X.
        tasks : array-like of shape (n_samples,), optional
            Each row's task, unless `task_column` is set or y is 2-D.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, within its task.

        Returns
        -------
        self
        """
        alpha, l2 = check_number("alpha", self.alpha), check_number("l2", self.l2)
        warm_start, solver = check_flag("warm_start", self.warm_start), self._solver()
        given, options = self._prepare(X, y, tasks, sample_weight)
        data, last = given.data, self._learned
        problem, start = options.problem(data, l2, **solver), None
        if warm_start and last and last.coef_.shape == (data.n_tasks, data.n_features):
            start = Solution(
                coef=last.coef_, intercept=last.intercept_, objective=0, gap=0, n_iter=0
            )
        return self._adopt(self._describe(given, problem, problem.solve(alpha, start)))

    def alpha_max(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the least `alpha` at which all tasks that `task_graph` connects are fused.

        The arguments are those of `fit`, and the estimator is left as it is.

        Returns
        -------
        float
            Never below the exact threshold, and as a rule within 0.01% of it.
        """
        given, options = self._prepare(X, y, tasks, sample_weight)
        return options.problem(given.data, check_number("l2", self.l2)).alpha_max()

    def fit_path(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        alphas: int | ArrayLike = 50,
        eps: float = 1e-3,
    ) -> RegularizationPath:
        """Solve for decreasing alphas, each from the last, and leave the estimator as it is.

        Parameters
        ----------
        X, y, tasks, sample_weight
            As in `fit`.
        alphas : int or array-like, default=50
            The alphas, or how many to space geometrically from `alpha_max` downwards.
        eps : float, default=1e-3
            The last alpha over the first, if `alphas` is a count.

        Returns
        -------
        RegularizationPath
            With `alphas`, `coefs`, `intercepts`, `objectives`, `dual_gaps` and `n_iters`.
        """
        solver = self._solver()
        given, options = self._prepare(X, y, tasks, sample_weight)
        problem = options.problem(given.data, check_number("l2", self.l2), **solver)
        alpha_max = 0.0 if np.ndim(alphas) else problem.alpha_max()
        grid = alpha_grid(alphas, alpha_max, eps, given.data.n_tasks * given.data.n_features)
        solutions = list(problem.path(grid))
        self._warn_if_short(worst_of(solutions), given.schema)
        return RegularizationPath(
            alphas=grid,
            coefs=np.array([solution.coef for solution in solutions]),
            intercepts=np.array([solution.intercept for solution in solutions]),
            objectives=np.array([solution.objective for solution in solutions]),
            dual_gaps=np.array([solution.gap for solution in solutions]),
            n_iters=np.array([solution.n_iter for solution in solutions]),
        )

    def _solver(self) -> dict[str, Any]:
        if check_choice("solver", self.solver, ("auto", "spg")) == "auto":
            if self.smoothing is not None:
                raise ValueError('smoothing belongs to solver="spg"; leave it at None otherwise.')
            return {}
        mu = self.smoothing
        mu = None if mu is None else check_number("smoothing", mu, strict=True)
        return {"solver": "spg", "smoothing": mu}


class MeTaGRegressor(MultiTaskRegressor[MeTaGState], _AtOneAlpha):
    """Multi-level task grouping: problem (3) of Han and Zhang, with a duality gap.

    Minimises, over components W_1, ..., W_H with rows w_hi and sums w_i, and intercepts b_i::

        (1/m) sum_i [ mean((y_i - X_i w_i - b_i)^2) + l2/2 ||w_i||^2 ]
            + sum_h lambda_h sum_{i<j} c_ij ||w_hi - w_hj||

    where m is the number of tasks and `lambda_h = alpha / level_ratio**(h-1)`. The optimum has
    one effective level, the last; `TaskTreeRegressor` finds real ones.

    Parameters
    ----------
    alpha : float, default=1e-3
        lambda_1. Useful values lie below `alpha_max(X, y, tasks)`; 0 fits each task alone.
    n_levels : int, default=3
        The number of components, H.
    level_ratio : float, default=1.2
        The paper's phi, at least 1.
    loss : {"squared", "poisson"}, default="squared"
        For counts, "poisson" replaces `(y - z)^2` by half the deviance,
        `exp(z) - y z + y log(y) - y`, and predicts `exp(z)`.
    l2 : float, default=0.0
        The strength of the ridge term.
    task_graph : array-like, sparse matrix, data frame or networkx graph, optional
        Symmetric, non-negative weights c_ij; by default all 1. A matrix is in the order of
        `tasks_`. A data frame or a graph is matched to the tasks by label.
    fit_intercept : bool, default=True
        Whether each task has its own intercept.
    intercept_l2 : float, default=0.0
        Shrinks the intercepts together, by adding `intercept_l2 / 2 * (x @ w_i + b_i - c)^2` to
        each task's loss. Here x is the mean of all rows, and c its score when all rows are fitted
        as one task. One over a task's number of rows is a good first value.
    solver : {"auto", "spg"}, default="auto"
        "auto" is a Newton method on the last level. "spg" is the paper's Algorithms 1 and 2.
    smoothing : float, optional
        A fixed mu for "spg", whose raw iterates are then returned. By default mu is lowered
        until `tol` is met.
    tol : float, default=1e-6
        Stop when `dual_gap_ <= tol * objective_`; a fit that stops short of it warns.
    max_iter : int, optional
        The most steps to take: by default 200 for "auto" and 200,000 for "spg".
    warm_start : bool, default=False
        Whether `fit` starts from the last `coef_`.
    task_column : str or int, optional
        The column of X that holds the task labels. Use it in pipelines and searches.
    unseen_tasks : {"error", "common"}, default="error"
        Whether a task that `fit` did not see is an error, or is given a typical task's model.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        The sorted task labels, or the columns of a 2-D y.
    coef_ : ndarray of shape (n_tasks, n_features)
    coef_names_ : ndarray of shape (n_features,)
        The column of X that each coefficient belongs to.
    intercept_ : ndarray of shape (n_tasks,)
    components_ : ndarray of shape (n_levels, n_tasks, n_features)
        They sum to `coef_`. The first is the tasks' mean and the last holds all variation,
        unless `smoothing` is set.
    groups_ : ndarray of shape (n_levels, n_tasks)
        Tasks share a label where their rows of that component are exactly equal.
    objective_ : float
        Zero if the fit is exact but for rounding.
    dual_gap_ : float
        An upper bound on how far `objective_` is above the optimum.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names.

    References
    ----------
    L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import MeTaGRegressor
    >>> random = np.random.default_rng(0)
    >>> X, sites = random.standard_normal((300, 2)), np.repeat(["a", "b", "c"], 100)
    >>> y = X[:, 0] * np.where(sites == "c", -2, 2) + 0.3 * random.standard_normal(300)
    >>> model = MeTaGRegressor(alpha=0.1).fit(X, y, tasks=sites)
    >>> model.groups_[-1]
    array([0, 0, 1])
    >>> model.dual_gap_ <= 1e-6 * model.objective_
    True
    """

    _losses = REGRESSION_LOSSES

    def __init__(
        self,
        alpha: float = 1e-3,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        *,
        loss: str = "squared",
        l2: float = 0.0,
        task_graph: Any = None,
        fit_intercept: bool = True,
        intercept_l2: float = 0.0,
        solver: str = "auto",
        smoothing: float | None = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self.alpha, self.n_levels, self.level_ratio = alpha, n_levels, level_ratio
        self.loss = loss
        self.l2, self.task_graph, self.fit_intercept = l2, task_graph, fit_intercept
        self.solver, self.smoothing, self.warm_start = solver, smoothing, warm_start
        self.intercept_l2, self.tol, self.max_iter = intercept_l2, tol, max_iter
        self.task_column, self.unseen_tasks = task_column, unseen_tasks


class MeTaGClassifier(MultiTaskClassifier[MeTaGState], _AtOneAlpha):
    """Multi-level task grouping for two classes, with a duality gap.

    Minimises, with y = -1 or +1 and the notation of `MeTaGRegressor`::

        (1/m) sum_i [ mean(loss(y_i, X_i w_i + b_i)) + l2/2 ||w_i||^2 ]
            + sum_h lambda_h sum_{i<j} c_ij ||w_hi - w_hj||

    Parameters
    ----------
    alpha, n_levels, level_ratio
        As in `MeTaGRegressor`.
    loss : {"logistic", "squared"}, default="logistic"
        `log(1 + exp(-y z))`, or the paper's `(y - z)^2`, whose probability is
        `(1 + tanh(z)) / 2`. Under the logistic loss, a task that has one class is given that class
        with certainty, and a warning, unless `intercept_l2` is set.
    l2 : float, default=1e-4
        The strength of the ridge term. At zero, separable classes have no logistic minimiser.
    class_weight : dict or "balanced", optional
        Multiplies `sample_weight`. "balanced" counts the rows of all tasks together.
    task_graph, fit_intercept, intercept_l2, solver, smoothing, tol, max_iter, warm_start
        As in `MeTaGRegressor`.
    task_column, unseen_tasks
        As in `MeTaGRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels; the later one is y = +1.
    tasks_, coef_, coef_names_, intercept_, components_, groups_, objective_, dual_gap_, n_iter_
        As in `MeTaGRegressor`.

    References
    ----------
    L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import MeTaGClassifier
    >>> random = np.random.default_rng(0)
    >>> X, sites = random.standard_normal((300, 2)), np.repeat(["a", "b", "c"], 100)
    >>> y = X[:, 0] * np.where(sites == "c", -2, 2) + random.standard_normal(300)
    >>> model = MeTaGClassifier(alpha=0.02).fit(X, y > 0, tasks=sites)
    >>> model.predict([[1.0, 0.0], [1.0, 0.0]], tasks=["a", "c"])
    array([ True, False])
    """

    _losses = CLASSIFICATION_LOSSES

    def __init__(
        self,
        alpha: float = 1e-3,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        *,
        loss: str = "logistic",
        l2: float = 1e-4,
        class_weight: dict[Any, float] | str | None = None,
        task_graph: Any = None,
        fit_intercept: bool = True,
        intercept_l2: float = 0.0,
        solver: str = "auto",
        smoothing: float | None = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self.alpha, self.n_levels, self.level_ratio = alpha, n_levels, level_ratio
        self.loss, self.class_weight = loss, class_weight
        self.l2, self.task_graph, self.fit_intercept = l2, task_graph, fit_intercept
        self.solver, self.smoothing, self.warm_start = solver, smoothing, warm_start
        self.intercept_l2, self.tol, self.max_iter = intercept_l2, tol, max_iter
        self.task_column, self.unseen_tasks = task_column, unseen_tasks
