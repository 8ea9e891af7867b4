"""Regression and classification with a path coding penalty at a given alpha."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.base import PathCodingModel
from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.docstrings import fill_docstring
from fastpath._pathcoding.predictors import Classification, Regression
from fastpath._pathcoding.state import PathCodingState
from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.losses import Huber
from fastpath._shared.penalized import Arguments, AtOneAlpha, Posed
from fastpath._shared.selection.noise_level import NOISE_SHARE, noise_level_alpha

if TYPE_CHECKING:
    import networkx as nx


class PathCodingAtOneAlpha(PathCodingModel, AtOneAlpha[PathCodingState]):
    """A path-coding model at one alpha and one gamma."""

    def _pose(self, arguments: Arguments, chooses_alpha: bool) -> Posed:
        if self.max_features is not None and not self.refit:
            raise ValueError("max_features needs refit=True, or a CV estimator to choose alpha.")
        return super()._pose(arguments, chooses_alpha)

    def _default_alpha(self, posed: Posed) -> float:
        """Take the share of `alpha_max` that suits psi; phi's alpha goes with its square."""
        psi = posed.problem.with_options(convex=True)
        alpha_max, top = posed.problem.alpha_max(), psi.alpha_max()
        if not (alpha_max and top):
            return 1.0  # Every alpha has the same solution.
        # Noise correlates with the best of p columns by `sqrt(2 log(2p) / n)`. The paths' costs
        # are taken to discount that as they do the correlations of the data.
        chance = np.sqrt(2 * np.log(2 * psi.dag.n_nodes) * posed.column_variance / posed.n_rows)
        noise_alpha = chance * top / (psi.with_options(gamma=0.0).alpha_max() or top)
        share = noise_level_alpha(psi, top, noise_alpha, posed.n_rows) / top
        return alpha_max * (share if self.convex else min((share / NOISE_SHARE) ** 2 / 2, share))

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Sparse X stays sparse.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
            For a Cox model, an event flag and a time for each row.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.
        offset : array-like of shape (n_samples,), optional
            Added to `Xw + b`. For counts, the log of the exposure.

        Returns
        -------
        self
        """
        return self._fit(Arguments(X, y, sample_weight, offset))

    def alpha_max(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the least alpha at which no path of positive cost is selected.

        For phi, it is the most that any support found by the search gains for its cost. The
        arguments are those of `fit`, and the estimator is left as it is. Like a given alpha, it
        refers to standardised columns only if `standardize=True`.
        """
        return self._alpha_max(Arguments(X, y, sample_weight, offset))

    def fit_path(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        alphas: int | ArrayLike = 30,
        eps: float = 0.01,
        offset: ArrayLike | None = None,
    ) -> RegularizationPath:
        """Solve for decreasing alphas, each from the last. The estimator is left as it is.

        Like a given alpha, these refer to standardised columns only if `standardize=True`.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `fit`.
        alphas : int or array-like, default=30
            The values, or how many to space geometrically down from `alpha_max`.
        eps : float, default=0.01
            The ratio of the smallest alpha to the largest, if `alphas` is a count.

        Returns
        -------
        RegularizationPath
            With `alphas`, `coefs`, `intercepts`, `objectives`, `dual_gaps` and `n_iters`.
        """
        return self._fit_path(Arguments(X, y, sample_weight, offset), alphas, eps)


@fill_docstring
class PathCodingRegressor(Regression, PathCodingAtOneAlpha):
    """Minimise `||y - Xw - b||^2 / (2n) + alpha*penalty(w) + l2/2*||w||^2`.

    The penalty is psi or phi of Mairal & Yu, which select features along paths of a graph. With
    sample weights the loss is a weighted mean. Each column of a 2-D y has its own w and paths, and
    the objectives are summed.

    Parameters
    ----------
    {dag}
    {strengths}
    {convex}
    {loss}
    {intercept}
    {standardize}
    {options}
    {warm_start}

    Attributes
    ----------
    {regression}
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
    >>> y = X[:, 3] - X[:, 4] + X[:, 5]
    >>> model = PathCodingRegressor(DAG.grid(1, 10), alpha=0.1).fit(X, y)
    >>> model.paths_[0].nodes
    (3, 4, 5)
    """

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        alpha: float | None = None,
        gamma: float = 4.0,
        convex: bool = True,
        *,
        loss: str | Huber = "squared",
        l2: float | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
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
class PathCodingClassifier(Classification, PathCodingAtOneAlpha):
    """Minimise the mean logistic loss of `Xw + b`, plus `alpha*penalty(w) + l2/2*||w||^2`.

    The penalty is psi or phi of Mairal & Yu, which select features along paths of a graph. With
    more than two classes the loss is multinomial, and each class has its own w, penalty and paths.

    Parameters
    ----------
    {dag}
    {strengths}
    {convex}
    {class_weight}
    {intercept}
    {standardize}
    {options}
    {warm_start}

    Attributes
    ----------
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
    >>> y = np.where(X[:, 3] - X[:, 4] + X[:, 5] > 0, "ill", "well")
    >>> model = PathCodingClassifier(DAG.grid(1, 10), alpha=0.05).fit(X, y)
    >>> model.paths_[0].nodes
    (3, 4, 5)
    """

    def __init__(
        self,
        dag: DAG | nx.Graph | None = None,
        alpha: float | None = None,
        gamma: float = 4.0,
        convex: bool = True,
        *,
        class_weight: dict[Any, float] | str | None = None,
        l2: float | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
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
