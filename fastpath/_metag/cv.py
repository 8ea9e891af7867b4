"""MeTaG with alpha chosen by cross-validation."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from fastpath._metag.docstrings import fill_docstring
from fastpath._metag.estimators import MeTaGClassifier, MeTaGRegressor
from fastpath._metag.search import MeTaGSearch
from fastpath._metag.state import MeTaGState
from fastpath._shared.losses import Huber
from fastpath._shared.multitask_predictors import MultiTaskClassifier, MultiTaskRegressor


@fill_docstring
class MeTaGRegressorCV(MultiTaskRegressor[MeTaGState], MeTaGSearch):
    """`MeTaGRegressor` at the alpha, l2 and intercept_l2 of least cross-validated loss.

    Parameters
    ----------
    {loss}
    {search}
    {standardize}
    {levels}
    {options}
    {features}
    {workers}

    Attributes
    ----------
    {searched}
    {fitted}
    {selected}
    {solved}

    References
    ----------
    {references}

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

    _fixed_type = MeTaGRegressor

    def __init__(
        self,
        *,
        loss: str | Huber = "squared",
        alphas: int | ArrayLike = 30,
        eps: float | None = None,
        l2: float | ArrayLike | None = None,
        cv: Any = 5,
        selection: str = "min",
        scoring: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        task_graph: Any = None,
        feature_graph: Any = None,
        feature_alpha: float | ArrayLike | str | None = None,
        gamma: float | ArrayLike | None = None,
        fit_intercept: bool = True,
        intercept_l2: float | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self._store(locals())


@fill_docstring
class MeTaGClassifierCV(MultiTaskClassifier[MeTaGState], MeTaGSearch):
    """`MeTaGClassifier` at the alpha, l2 and intercept_l2 of least cross-validated loss.

    Parameters
    ----------
    {classes}
    {search}
    {standardize}
    {levels}
    {options}
    {features}
    {workers}

    Attributes
    ----------
    {searched}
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
    >>> from fastpath import MeTaGClassifierCV
    >>> random = np.random.default_rng(0)
    >>> X, sites = random.standard_normal((300, 2)), np.repeat(["a", "b", "c"], 100)
    >>> y = X[:, 0] * np.where(sites == "c", -2, 2) + random.standard_normal(300)
    >>> model = MeTaGClassifierCV().fit(X, y > 0, tasks=sites)
    >>> np.sign(model.coef_[:, 0])
    array([ 1.,  1., -1.])
    """

    _fixed_type = MeTaGClassifier

    def __init__(
        self,
        *,
        loss: str = "logistic",
        class_weight: dict[Any, float] | str | None = None,
        alphas: int | ArrayLike = 30,
        eps: float | None = None,
        l2: float | ArrayLike | None = None,
        cv: Any = 5,
        selection: str = "min",
        scoring: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        n_levels: int = 3,
        level_ratio: float = 1.2,
        task_graph: Any = None,
        feature_graph: Any = None,
        feature_alpha: float | ArrayLike | str | None = None,
        gamma: float | ArrayLike | None = None,
        fit_intercept: bool = True,
        intercept_l2: float | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        task_column: str | int | None = None,
        unseen_tasks: str = "error",
    ) -> None:
        self._store(locals())
