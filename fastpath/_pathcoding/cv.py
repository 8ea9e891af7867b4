"""Path-coding estimators that choose alpha and gamma by cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.docstrings import fill_docstring
from fastpath._pathcoding.estimators import PathCodingClassifier, PathCodingRegressor
from fastpath._pathcoding.predictors import Classification, Regression
from fastpath._pathcoding.search import PathCodingSearch
from fastpath._shared.losses import Huber

if TYPE_CHECKING:
    import networkx as nx


@fill_docstring
class PathCodingRegressorCV(Regression, PathCodingSearch):
    """Minimise `||y - Xw - b||^2 / (2n) + alpha*penalty(w) + l2/2*||w||^2`, tuned on folds.

    This is `PathCodingRegressor` with alpha, gamma and perhaps l2 chosen by cross-validation.

    Parameters
    ----------
    {dag}
    {search}
    {gammas}
    {convex}
    {loss}
    {intercept}
    {standardize}
    {options}
    {workers}

    Attributes
    ----------
    {searched}
    {regression}
    {fitted}
    {solved}

    References
    ----------
    {references}

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((100, 10))
    >>> y = X[:, 3] - X[:, 4] + X[:, 5]
    >>> model = PathCodingRegressorCV(nx.cycle_graph(10), gammas=4, alphas=5, max_features=3)
    >>> sorted(model.fit(X, y).summary().index)
    ['x3', 'x4', 'x5']
    """

    _fixed_type = PathCodingRegressor

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        *,
        alphas: int | ArrayLike = 30,
        eps: float | None = None,
        gammas: ArrayLike | None = None,
        cv: Any = 5,
        convex: bool = True,
        loss: str | Huber = "squared",
        l2: float | ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        covariates: Any = None,
        start_costs: ArrayLike | None = None,
        arc_costs: ArrayLike | None = None,
        stop_costs: ArrayLike | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        reorient: bool = False,
        refit: bool = False,
        selection: str = "min",
        scoring: Any = None,
        max_features: int | None = None,
    ) -> None:
        self._store(locals())


@fill_docstring
class PathCodingClassifierCV(Classification, PathCodingSearch):
    """Minimise the mean logistic loss plus `alpha*penalty(w) + l2/2*||w||^2`, tuned on folds.

    This is `PathCodingClassifier` with alpha, gamma and perhaps l2 chosen by cross-validation.

    Parameters
    ----------
    {dag}
    {search}
    {gammas}
    {convex}
    {class_weight}
    {intercept}
    {standardize}
    {options}
    {workers}

    Attributes
    ----------
    {searched}
    {classification}
    {fitted}
    {solved}

    References
    ----------
    {references}

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import DAG
    >>> X = np.random.default_rng(0).standard_normal((100, 10))
    >>> y = X[:, 3] - X[:, 4] + X[:, 5] > 0
    >>> model = PathCodingClassifierCV(DAG.grid(1, 10), gammas=4, alphas=5, max_features=3)
    >>> np.flatnonzero(model.fit(X, y).coef_)
    array([3, 4, 5])
    """

    _fixed_type = PathCodingClassifier

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        *,
        alphas: int | ArrayLike = 30,
        eps: float | None = None,
        gammas: ArrayLike | None = None,
        cv: Any = 5,
        convex: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        l2: float | ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        covariates: Any = None,
        start_costs: ArrayLike | None = None,
        arc_costs: ArrayLike | None = None,
        stop_costs: ArrayLike | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        reorient: bool = False,
        refit: bool = False,
        selection: str = "min",
        scoring: Any = None,
        max_features: int | None = None,
    ) -> None:
        self._store(locals())
