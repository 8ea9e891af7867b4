"""The task tree estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastpath._shared.arrays import Floats
from fastpath._shared.losses import Poisson, Squared, read_loss
from fastpath._shared.multitask_predictors import MultiTaskClassifier, MultiTaskRegressor
from fastpath._tasktree.core import TaskTree
from fastpath._tasktree.forecast import Forecast
from fastpath._tasktree.state import TaskTreeState


class TaskTreeRegressor(TaskTree, MultiTaskRegressor[TaskTreeState]):
    """Regression for many tasks: a mixed model, with nested groups of tasks learned from the data.

    Row r has the weight s_r and belongs to task i. Given the groups and variances, it minimises::

        (sum_r s_r * loss(y_r, x_r @ w_i + b_i) / noise_variances_[i] + sum_hg |z[h, g]|^2 / 2)
        * noise_variance_ / total_weight_

    Group g of level h has the component `z[h, g] @ prior_factors_[h]`: a height and then slopes.
    `prior_mean_` and a task's components add up to its height `b_i + feature_offset_ @ w_i` and its
    slopes `w_i`. Its own slopes are divided by the square root of its `penalty_factors_`. The
    groups and the variances are chosen by marginal likelihood.

    A predicted count is the mean over what is not known of the task, and so a little more than
    `exp(x @ w_i + b_i)`. The loss is that of such predictions, and the root stays at its mean.

    Parameters
    ----------
    n_levels : int, optional
        The number of levels, counting the root and any level of single tasks. By default the data
        choose it. 1 is the random-intercept model: one set of slopes, and one noise variance.
    loss : {"squared", "poisson"}, default="squared"
        Half the squared residual, or half the Poisson deviance of `exp(score + offset)`.
    hierarchy : dict or array-like, optional
        Known groups, in place of learned ones: a dict from each task to a label or to a tuple of
        labels, coarsest first, or an array like `groups_`. The root is added, and so is a level of
        single tasks if the data support it.
    common_features : list of str or int, optional
        Columns of X, by name or position, whose coefficient is the same in all tasks. With
        intercepts, a column that is constant within every task is common too.
    fit_intercept : bool, default=True
        Give each task an intercept, shrunk towards its group's. Groups are sought among the slopes.
    cv : int, splitter, iterable or None, default=5
        If groups are found, each fold's training rows are fitted with the tree cut to each depth,
        and its other rows can refute the finer levels. The folds also make the halves behind
        `stability_`. A splitter, or a count with `groups`, is scored even if no groups are found.
    tol : float, default=1e-6
        The final fit stops when `dual_gap_ <= tol * objective_`.
    max_iter : int, default=100
        The most Newton steps for the final fit. The squared loss needs one.
    task_column : str or int, optional
        The column of X that holds the task labels, in place of the `tasks` argument.
    unseen_tasks : {"error", "common"}, default="error"
        Whether to refuse a task that `fit` did not see, or to predict it from its declared
        parent in `hierarchy`, or else as a typical task.
    random_state : int, RandomState or None, default=0
        Shuffles the folds. Nothing else is random.
    n_jobs : int, optional
        The number of folds to run at once. The result does not depend on it.
    verbose : int, default=0
        If positive, show a progress bar over the folds.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        The sorted task labels, or the columns of a 2-D y.
    coef_, coef_std_ : ndarray of shape (n_tasks, n_features)
        The coefficients, and their posterior standard deviations.
    intercept_, intercept_std_ : ndarray of shape (n_tasks,)
    coef_names_ : ndarray of shape (n_features,)
        A text column has a feature `column=value` for each value but its first.
    common_features_ : ndarray of shape (n_features,)
        Whether each feature is common to all tasks.
    n_levels_ : int
    groups_ : ndarray of shape (n_levels_, n_tasks)
        Nested group labels, coarsest first. The first level is one group. The last has one task a
        group if tasks keep slopes of their own.
    components_ : ndarray of shape (n_levels_, n_tasks, n_features)
        Constant within each level's groups; they sum to `coef_`.
    intercept_components_ : ndarray of shape (n_depths, n_tasks)
        The same for heights. The depths are the levels, and the single tasks if they are not one.
    membership_ : ndarray of shape (n_levels_, n_tasks)
        The probability that the task belongs to its group, given where the other tasks are.
    stability_ : ndarray of shape (n_levels_, n_tasks)
        How well the task's group recurs: its Jaccard index with the closest group that a half of
        the rows gives alone, in the worse of two halves. NaN for learned groups if `cv=None`.
    linkage_ : ndarray of shape (n_tasks - 1, 4)
        The tree, for `scipy.cluster.hierarchy`. A level's height is the root mean square of the
        components finer than it.
    cv_loss_ : ndarray of shape (n_cuts, n_folds)
        Held-out loss with 0, 1, ... levels between the root and the tasks. It has no columns if
        there was nothing to cross-validate.
    noise_variances_ : ndarray of shape (n_tasks,)
        For counts, the variance over the mean; all are 1 unless the counts are overdispersed.
    noise_variance_ : float
        The variance of all tasks' residuals together.
    log_likelihood_ : float
        At the fixed effects and the variances, with the components integrated out.
    prior_mean_ : ndarray of shape (1 + n_features,)
    prior_factors_ : ndarray of shape (n_depths, n_factors, 1 + n_features)
        With `F = prior_factors_[h]`, the covariance of a component at that depth is `F.T @ F`.
    penalty_factors_ : ndarray of shape (n_tasks,)
        Below 1 for a task that strays further from its group than the others do.
    feature_scale_, feature_offset_ : ndarray of shape (n_features,)
        The features' standard deviations and means.
    total_weight_ : float
        The sum of the s_r: how many rows the data are worth.
    objective_, dual_gap_ : float
        The objective above, and a bound on its distance from the optimum for this tree.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X had column names.

    References
    ----------
    The estimator is this library's own. The task groups at several levels that it looks for are
    those of L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import TaskTreeRegressor
    >>> random = np.random.default_rng(0)
    >>> tasks, X = np.repeat(np.arange(8), 50), random.standard_normal((400, 3))
    >>> y = np.where(tasks < 5, X[:, 0], -X[:, 1]) + 0.3 * random.standard_normal(400)
    >>> tree = TaskTreeRegressor().fit(X, y, tasks=tasks)
    >>> tree.groups_[1]
    array([0, 0, 0, 0, 0, 1, 1, 1])
    >>> tree.predict_interval([[1.0, 0.0, 0.0]], tasks=[0]).round(1)
    array([[0.5, 1.6]])
    """

    loss: str

    def __init__(
        self,
        n_levels: int | None = None,
        *,
        loss: str = "squared",
        hierarchy: Mapping[Any, Any] | ArrayLike | None = None,
        common_features: Any = None,
        fit_intercept: bool = True,
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 100,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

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
        """Find the tree and its variances, and solve the convex problem that they define.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_columns)
            Numbers, text or categories, and the tasks if `task_column` is set.
        y : array-like of shape (n_samples,) or (n_samples, n_tasks)
            A 2-D y has one task a column, and may have missing values. All tasks then share X.
        tasks : array-like of shape (n_samples,), optional
            Each row's task, unless `task_column` is set or y is 2-D.
        sample_weight : array-like of shape (n_samples,), optional
            Whole weights are that many copies of each row. Others count only by their ratios.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay together in the folds of `cv`.
        offset : array-like of shape (n_samples,), optional
            Added to the score. For counts, the logarithm of each row's exposure.

        Returns
        -------
        self
        """
        loss = read_loss(self.loss, (Squared(), Poisson()))
        return self._fit(X, y, tasks, sample_weight, groups, loss=loss, offset=offset)

    def predict(
        self,
        X: Any,
        tasks: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        return_std: bool = False,
    ) -> Any:
        """Predict the mean of each row's target with its task's model.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features_in_)
        tasks : array-like of shape (n_samples,), optional
            Each row's task. Required if `fit` was given `tasks`.
        offset : array-like of shape (n_samples,), optional
            As in `fit`.
        return_std : bool, default=False
            Whether to return the standard deviation of a new observation too, noise included.

        Returns
        -------
        means : ndarray of shape (n_samples,), or (n_samples, n_tasks) after a fit to a 2-D y
            For a Dask frame, a Dask series that is still to be computed.
        std : ndarray of the same shape
            Only if `return_std`.
        """
        if not return_std:
            return super().predict(X, tasks, offset=offset)
        forecast = Forecast(self._state, *self._locate(X, tasks))
        return (means := super().predict(X, tasks, offset=offset)), forecast.std(means)

    def predict_interval(
        self,
        X: Any,
        tasks: ArrayLike | None = None,
        *,
        coverage: float = 0.9,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Return an interval for a new observation at each row.

        It allows for the task's noise, the doubt about its coefficients, and any plain correlation
        between neighbouring rows. For an unseen task, it allows for how much tasks differ.

        Parameters
        ----------
        X, tasks, offset
            As in `predict`.
        coverage : float, default=0.9
            The probability that the observation lies in the interval, ends included. Counts are
            whole numbers, so their intervals cover somewhat more.

        Returns
        -------
        ndarray of shape (n_samples, 2), or (n_samples, n_tasks, 2) after a fit to a 2-D y
        """
        forecast = Forecast(self._state, *self._locate(X, tasks))
        return forecast.bounds(self.predict(X, tasks, offset=offset), coverage)


class TaskTreeClassifier(TaskTree, MultiTaskClassifier[TaskTreeState]):
    """Logistic regression for many tasks, with nested groups of tasks learned from the data.

    Given the groups and the variances, it minimises the objective of `TaskTreeRegressor` with::

        loss = -log(the probability of the row's class)

    Two classes have one score, the log odds of the later label. More have a score each, which sum
    to zero, and a softmax. A task need not have every class. Predicted probabilities are means over
    what is not known of the task, as the regressor's counts are.

    Parameters
    ----------
    n_levels, hierarchy, common_features, fit_intercept, cv, tol, max_iter
        As for `TaskTreeRegressor`.
    class_weight : dict or "balanced", optional
        Multiplies each class's odds in predictions, by adding `class_shifts_` to the scores. The
        coefficients stay those of the rows as they are. "balanced" counts all tasks together.
    task_column, unseen_tasks, random_state, n_jobs, verbose
        As for `TaskTreeRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels; after a fit to a 2-D y, the numbers of its columns. The other attributes are
        those of `TaskTreeRegressor`, with noise variances of 1. With more than two classes, the
        coefficients and intercepts, their components and deviations have an axis of classes after
        that of the tasks, and `prior_mean_` and `prior_factors_` have one before their last.

    References
    ----------
    As for `TaskTreeRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import TaskTreeClassifier
    >>> random = np.random.default_rng(0)
    >>> tasks, X = np.repeat(np.arange(6), 50), random.standard_normal((300, 2))
    >>> y = np.digitize(3 * X[:, 0] + random.logistic(size=300), [-1, 1])
    >>> tree = TaskTreeClassifier().fit(X, y, tasks=tasks)
    >>> tree.coef_.shape
    (6, 3, 2)
    >>> tree.predict([[-2.0, 0.0], [2.0, 0.0]], tasks=[0, 5])
    array([0, 2])
    """

    def __init__(
        self,
        n_levels: int | None = None,
        *,
        hierarchy: Mapping[Any, Any] | ArrayLike | None = None,
        common_features: Any = None,
        fit_intercept: bool = True,
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 100,
        class_weight: dict[Any, float] | str | None = None,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit as `TaskTreeRegressor.fit` does, to a y of class labels."""
        return self._fit(X, y, tasks, sample_weight, groups, class_weight=self.class_weight)
