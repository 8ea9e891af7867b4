"""Cox regression with a path coding penalty, at a given alpha or tuned on folds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.docstrings import fill_docstring
from fastpath._pathcoding.estimators import PathCodingAtOneAlpha
from fastpath._pathcoding.search import PathCodingSearch
from fastpath._pathcoding.survival.predictor import Survival

if TYPE_CHECKING:
    import networkx as nx


@fill_docstring
class PathCodingCox(Survival, PathCodingAtOneAlpha):
    """Minimise `-log(partial likelihood of Xw) / n + alpha*penalty(w) + l2/2*||w||^2`.

    This is Cox's proportional hazards model with psi or phi of Mairal & Yu, which select features
    along paths of a graph. y has an event flag and a time for each row: a record array as in
    scikit-survival, or two columns in either order. With sample weights, which count as copies of
    the rows, n is their sum.

    Parameters
    ----------
    {dag}
    {strengths}
    {convex}
    {ties}
    {standardize}
    {options}
    {warm_start}

    Attributes
    ----------
    {survival}
    {fitted}
    {solved}

    References
    ----------
    {references}

    D. R. Cox, "Regression Models and Life-Tables", J. R. Stat. Soc. B 34(2), 1972.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import DAG
    >>> random = np.random.default_rng(0)
    >>> X = random.standard_normal((200, 10))
    >>> death = random.exponential(np.exp(X[:, 4] - X[:, 3] - X[:, 5]))
    >>> y = np.rec.fromarrays([death < 2, np.minimum(death, 2)], names="event,time")
    >>> model = PathCodingCox(DAG.grid(1, 10), alpha=0.05).fit(X, y)
    >>> model.paths_[0].nodes
    (3, 4, 5)
    >>> model.predict_survival_function(X[:2], times=[0.5, 1, 1.5]).shape
    (2, 3)
    """

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        alpha: float | None = None,
        gamma: float = 4.0,
        convex: bool = True,
        *,
        ties: str = "efron",
        l2: float | None = None,
        positive: bool = False,
        covariates: Any = None,
        start_costs: ArrayLike | None = None,
        arc_costs: ArrayLike | None = None,
        stop_costs: ArrayLike | None = None,
        standardize: bool | str = "auto",
        tol: float = 1e-6,
        max_iter: int = 200,
        warm_start: bool = False,
        reorient: bool = False,
        refit: bool = False,
        max_features: int | None = None,
    ) -> None:
        self._store(locals())


@fill_docstring
class PathCodingCoxCV(Survival, PathCodingSearch):
    """Minimise `-log(partial likelihood of Xw) / n + alpha*penalty(w) + l2/2*||w||^2`, on folds.

    This is `PathCodingCox` with alpha, gamma and perhaps l2 chosen by cross-validation. A number of
    folds is stratified by the event flag. With L minus the log partial likelihood at the fit to a
    fold's training rows, its loss is `(L(all rows) - L(training rows)) / weight of held-out rows`.

    Parameters
    ----------
    {dag}
    {search}
    {gammas}
    {convex}
    {ties}
    {standardize}
    {options}
    {workers}

    Attributes
    ----------
    {searched}
    {survival}
    {fitted}
    {solved}

    References
    ----------
    {references}

    P. J. M. Verweij and H. C. van Houwelingen, "Cross-validation in survival analysis", Statistics
    in Medicine 12(24), 1993.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import DAG
    >>> random = np.random.default_rng(0)
    >>> X = random.standard_normal((200, 10))
    >>> death = random.exponential(np.exp(X[:, 4] - X[:, 3] - X[:, 5]))
    >>> y = np.rec.fromarrays([death < 2, np.minimum(death, 2)], names="event,time")
    >>> model = PathCodingCoxCV(DAG.grid(1, 10), gammas=4, alphas=8, selection="1se").fit(X, y)
    >>> model.paths_[0].nodes
    (3, 4, 5)
    """

    _fixed_type = PathCodingCox

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        *,
        alphas: int | ArrayLike = 30,
        eps: float | None = None,
        gammas: ArrayLike | None = None,
        cv: Any = 5,
        convex: bool = True,
        ties: str = "efron",
        l2: float | ArrayLike | None = None,
        positive: bool = False,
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
