"""MeTaG with alpha chosen by cross-validation."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._metag.core import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, MeTaGModel
from fastpath._metag.held_out import imbalance_of, score_path
from fastpath._metag.state import MeTaGState
from fastpath._shared.checks import check_grid
from fastpath._shared.inputs.task_schema import Folding
from fastpath._shared.multitask_predictors import MultiTaskClassifier, MultiTaskRegressor
from fastpath._shared.selection.folds import Samples, make_folds
from fastpath._shared.selection.grids import alpha_grid
from fastpath._shared.selection.search import Search, warn_at_grid_ends
from fastpath._shared.solution import worst_of

DEFAULT_EPS = 1e-3


class _CrossValidated(MeTaGModel):
    alphas: int | ArrayLike
    eps: float
    l2: float | ArrayLike
    cv: Any
    n_jobs: int | None
    verbose: int
    random_state: Any

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every alpha on held-out rows, then refit the best to all rows.

        Parameters
        ----------
        X, y, tasks, sample_weight
            As in `MeTaGRegressor.fit`.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold, if `cv` is a number or a splitter of groups.

        Returns
        -------
        self
        """
        ridges = check_grid("l2", self.l2).tolist()
        folding = Folding(self.cv, groups, self.random_state)
        given, options = self._prepare(X, y, tasks, sample_weight, folding)
        samples = Samples.of_tasks(given, y, groups)
        if options.loss == "poisson":  # Without its last event a task would have no intercept.
            samples = replace(samples, classes=(given.data.y > 0).astype(np.int64))
        new_tasks = self.unseen_tasks == "common"
        folds = make_folds(self.cv, samples, self.random_state, score_new_tasks=new_tasks)
        problem = options.problem(given.data, ridges[0], classify=samples.is_classification)
        top = problem.alpha_max()
        grid = alpha_grid(self.alphas, top, self.eps, len(ridges) * len(folds))

        score = partial(score_path, problem)
        shares = np.ones(len(folds))
        search = Search(score, ridges, folds, shares, self.n_jobs, self.verbose)
        is_default = np.ndim(self.alphas) == 0 and self.eps == DEFAULT_EPS and top > 0
        imbalance = imbalance_of(given, options, ridges[0], top)
        curves = search.run(np.tile(grid, (len(ridges), 1)), imbalance, extend=is_default)
        self._warn_if_short(worst_of(curves.records.flat), given.schema, " in a fold")
        above = f"All tasks fuse only at {top:.3g}."
        warn_at_grid_ends(curves, top, extended=is_default, above=above)

        setting, step = curves.best()
        alpha, l2 = float(curves.grids[setting, step]), ridges[setting]
        problem = problem.with_options(l2=l2)
        state = self._describe(given, problem, problem.solve(alpha))
        grid, cv_loss = curves.grids[setting], curves.errors[setting]
        return self._adopt(replace(state, alpha_=alpha, l2_=l2, alphas_=grid, cv_loss_=cv_loss))


class MeTaGRegressorCV(MultiTaskRegressor[MeTaGState], _CrossValidated):
    """`MeTaGRegressor` at the alpha with the least cross-validated loss.

    Minimises the objective of `MeTaGRegressor` along a path of alphas in each fold, and then on
    all rows at the best of them.

    Parameters
    ----------
    loss : {"squared", "poisson"}, default="squared"
        As in `MeTaGRegressor`. Held-out rows are scored by the same loss.
    alphas : int or array-like, default=30
        The alphas to try, or how many to space geometrically from `alpha_max` downwards.
    eps : float, default=1e-3
        The last alpha over the first, if `alphas` is a count. At the default, the grid goes on
        downwards until the held-out loss has turned.
    l2 : float or array-like, default=0.0
        The strength of the ridge term, or several to choose from.
    cv : int, splitter or iterable of (train, test) indices, default=5
        Counted folds are shuffled and stratified by task. A task's only rows stay in training.
    n_jobs : int, optional
        The number of joblib workers. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int, RandomState or None, default=0
        Shuffles counted folds.
    n_levels, level_ratio, task_graph, fit_intercept, intercept_l2
        As in `MeTaGRegressor`.
    tol, max_iter, task_column, unseen_tasks
        As in `MeTaGRegressor`.

    Attributes
    ----------
    alpha_, l2_ : float
        The values chosen.
    alphas_ : ndarray of shape (n_alphas,)
        The grid, decreasing.
    cv_loss_ : ndarray of shape (n_alphas, n_folds)
        The weighted mean loss of each fold's held-out rows, at `l2_`.
    tasks_, coef_, coef_names_, intercept_, components_, groups_, objective_, dual_gap_, n_iter_
        As in `MeTaGRegressor`, for the refit to all rows.

    References
    ----------
    L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import MeTaGRegressorCV
    >>> random = np.random.default_rng(0)
    >>> X, sites = random.standard_normal((300, 2)), np.repeat(["a", "b", "c"], 100)
    >>> y = X[:, 0] * np.where(sites == "c", -2, 2) + random.standard_normal(300)
    >>> model = MeTaGRegressorCV().fit(X, y, tasks=sites)
    >>> model.coef_[:, 0].round()
    array([ 2.,  2., -2.])
    """

    _losses = REGRESSION_LOSSES

    def __init__(
        self,
        *,
        loss: str = "squared",
        alphas: int | ArrayLike = 30,
        eps: float = DEFAULT_EPS,
        l2: float | ArrayLike = 0.0,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        task_graph: Any = None,
        fit_intercept: bool = True,
        intercept_l2: float = 0.0,
        tol: float = 1e-6,
        max_iter: int | None = None,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self.loss = loss
        self.alphas, self.eps, self.l2, self.cv = alphas, eps, l2, cv
        self.n_jobs, self.verbose, self.random_state = n_jobs, verbose, random_state
        self.n_levels, self.level_ratio, self.task_graph = n_levels, level_ratio, task_graph
        self.fit_intercept, self.intercept_l2 = fit_intercept, intercept_l2
        self.tol, self.max_iter = tol, max_iter
        self.task_column, self.unseen_tasks = task_column, unseen_tasks


class MeTaGClassifierCV(MultiTaskClassifier[MeTaGState], _CrossValidated):
    """`MeTaGClassifier` at the alpha and `l2` with the least cross-validated loss.

    Parameters
    ----------
    loss, class_weight
        As in `MeTaGClassifier`. Held-out rows are scored by the same loss and weights.
    l2 : float or array-like, default=(1e-4, 1e-3, 1e-2)
        The strength of the ridge term, or several to choose from.
    alphas, eps, cv, n_jobs, verbose, random_state
        As in `MeTaGRegressorCV`. Counted folds are stratified by task and class.
    n_levels, level_ratio, task_graph, fit_intercept, intercept_l2
        As in `MeTaGRegressor`.
    tol, max_iter, task_column, unseen_tasks
        As in `MeTaGRegressor`.

    Attributes
    ----------
    alpha_, l2_, alphas_, cv_loss_
        As in `MeTaGRegressorCV`.
    classes_
        As in `MeTaGClassifier`.
    tasks_, coef_, coef_names_, intercept_, components_, groups_, objective_, dual_gap_, n_iter_
        As in `MeTaGClassifier`, for the refit to all rows.

    References
    ----------
    L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import MeTaGClassifierCV
    >>> random = np.random.default_rng(0)
    >>> X, sites = random.standard_normal((300, 2)), np.repeat(["a", "b", "c"], 100)
    >>> y = X[:, 0] * np.where(sites == "c", -2, 2) + random.standard_normal(300)
    >>> model = MeTaGClassifierCV(l2=0.01, alphas=10).fit(X, y > 0, tasks=sites)
    >>> np.sign(model.coef_[:, 0])
    array([ 1.,  1., -1.])
    """

    _losses = CLASSIFICATION_LOSSES

    def __init__(
        self,
        *,
        loss: str = "logistic",
        class_weight: dict[Any, float] | str | None = None,
        alphas: int | ArrayLike = 30,
        eps: float = DEFAULT_EPS,
        l2: float | ArrayLike = (1e-4, 1e-3, 1e-2),
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        task_graph: Any = None,
        fit_intercept: bool = True,
        intercept_l2: float = 0.0,
        tol: float = 1e-6,
        max_iter: int | None = None,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self.loss, self.class_weight = loss, class_weight
        self.alphas, self.eps, self.l2, self.cv = alphas, eps, l2, cv
        self.n_jobs, self.verbose, self.random_state = n_jobs, verbose, random_state
        self.n_levels, self.level_ratio, self.task_graph = n_levels, level_ratio, task_graph
        self.fit_intercept, self.intercept_l2 = fit_intercept, intercept_l2
        self.tol, self.max_iter = tol, max_iter
        self.task_column, self.unseen_tasks = task_column, unseen_tasks
