"""MeTaG at a given alpha."""

from __future__ import annotations

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from fastpath._metag.core import MeTaGModel
from fastpath._metag.defaults import noise_alpha
from fastpath._metag.docstrings import fill_docstring
from fastpath._metag.state import MeTaGState
from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.checks import check_choice, check_number
from fastpath._shared.losses import Huber
from fastpath._shared.multitask_predictors import MultiTaskClassifier, MultiTaskRegressor
from fastpath._shared.penalized import Arguments, AtOneAlpha, Posed
from fastpath._shared.selection.noise_level import noise_level_alpha

DEFAULT_FOLDS = 3  # The fewest that still train on most rows.


class _AtOneAlpha(MeTaGModel, AtOneAlpha[MeTaGState]):
    solver: str
    smoothing: float | None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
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
        offset : array-like of shape (n_samples,), optional
            Added to each row's score. For counts, the log of the exposure.

        Returns
        -------
        self
        """
        arguments = Arguments(X, y, sample_weight, offset, tasks)
        if self._selects_features and "feature_alpha" not in self._listed():
            return self._adopt(self._short_search()._fit(arguments).best_estimator_._state)
        return self._fit(arguments)

    def alpha_max(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the least `alpha` at which all tasks that `task_graph` connects are fused.

        The arguments are those of `fit`, and the estimator is left as it is. Like a given alpha,
        it refers to standardised columns only if `standardize=True`.

        Returns
        -------
        float
            Never below the exact threshold, and as a rule within 0.01% of it.
        """
        return self._alpha_max(Arguments(X, y, sample_weight, offset, tasks))

    def fit_path(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        alphas: int | ArrayLike = 50,
        eps: float = 1e-3,
        offset: ArrayLike | None = None,
    ) -> RegularizationPath:
        """Solve for decreasing alphas, each from the last, and leave the estimator as it is.

        Like a given alpha, these refer to standardised columns only if `standardize=True`.

        Parameters
        ----------
        X, y, tasks, sample_weight, offset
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
        return self._fit_path(Arguments(X, y, sample_weight, offset, tasks), alphas, eps)

    def _solver_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"solver": check_choice("solver", self.solver, ("auto", "spg"))}
        if self.solver == "spg" and self._selects_features:
            raise ValueError('solver="spg" cannot select features: leave solver="auto".')
        if self.smoothing is not None:
            if self.solver != "spg":
                raise ValueError('smoothing belongs to solver="spg"; leave it at None otherwise.')
            options["smoothing"] = check_number("smoothing", self.smoothing, strict=True)
        return options

    def _short_search(self) -> Any:
        """No rule of thumb suits both strengths of the joint model, so a search sets them."""
        from fastpath._metag import cv  # It imports this module.

        self._solver_options()
        kind = cv.MeTaGClassifierCV if is_classifier(self) else cv.MeTaGRegressorCV
        names, own = kind._get_param_names(), self.get_params(deep=False)
        search = kind(cv=DEFAULT_FOLDS, **{name: own[name] for name in names if name in own})
        if self.alpha is not None:
            search.set_params(alphas=[check_number("alpha", self.alpha)])
        return search

    def _default_alpha(self, posed: Posed) -> float:
        problem = posed.problem
        if not (alpha_max := problem.alpha_max()):
            return 1.0  # Every alpha has the same solution.
        return noise_level_alpha(problem, alpha_max, 2 * noise_alpha(posed), posed.n_rows)


@fill_docstring
class MeTaGRegressor(MultiTaskRegressor[MeTaGState], _AtOneAlpha):
    """Multi-level task grouping: problem (3) of Han and Zhang, with a duality gap.

    Minimises, over components W_1, ..., W_H with rows w_hi and sums w_i, and intercepts b_i::

        (1/m) sum_i [ mean((y_i - X_i w_i - b_i)^2) + l2/2 ||w_i||^2 ]
            + sum_h lambda_h sum_{{i<j}} c_ij ||w_hi - w_hj||

    where m is the number of tasks and `lambda_h = alpha / level_ratio**(h-1)`. The optimum has
    one effective level, the last; `TaskTreeRegressor` finds real ones.

    The joint model adds `feature_alpha * psi(s)`, where s_j is the root mean square of feature j's
    coefficients over the tasks and psi is `PathPenalty`'s. Tasks then share a few paths.

    Parameters
    ----------
    {alpha}
    {levels}
    {loss}
    {standardize}
    {options}
    {features}
    {solver}

    Attributes
    ----------
    {fitted}
    {selected}
    {solved}

    References
    ----------
    {references}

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

    def __init__(
        self,
        alpha: float | None = None,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        *,
        loss: str | Huber = "squared",
        l2: float | None = None,
        task_graph: Any = None,
        feature_graph: Any = None,
        feature_alpha: float | str | None = None,
        gamma: float | None = None,
        fit_intercept: bool = True,
        intercept_l2: float | None = None,
        solver: str = "auto",
        smoothing: float | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self._store(locals())


@fill_docstring
class MeTaGClassifier(MultiTaskClassifier[MeTaGState], _AtOneAlpha):
    """Multi-level task grouping for two classes, with a duality gap.

    Minimises, with y = -1 or +1 and the notation of `MeTaGRegressor`::

        (1/m) sum_i [ mean(loss(y_i, X_i w_i + b_i)) + l2/2 ||w_i||^2 ]
            + sum_h lambda_h sum_{{i<j}} c_ij ||w_hi - w_hj||

    Parameters
    ----------
    {alpha}
    {levels}
    {classes}
    {standardize}
    {options}
    {features}
    {solver}

    Attributes
    ----------
    {classification}
    {fitted}
    {selected}
    {solved}

    References
    ----------
    {references}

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

    def __init__(
        self,
        alpha: float | None = None,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        *,
        loss: str = "logistic",
        l2: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        task_graph: Any = None,
        feature_graph: Any = None,
        feature_alpha: float | str | None = None,
        gamma: float | None = None,
        fit_intercept: bool = True,
        intercept_l2: float | None = None,
        solver: str = "auto",
        smoothing: float | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self._store(locals())
