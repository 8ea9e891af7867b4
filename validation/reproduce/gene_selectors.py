"""The logistic regressions of the breast-cancer experiment, each tuned by its log loss.

Both classes get the same total weight. Each function returns coefficients and an intercept.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fastpath import DAG, PathCodingClassifierCV
from fastpath._shared.arrays import Floats, Ints

# The paper's objective: the columns as they are given, and no ridge.
_search = partial(
    PathCodingClassifierCV,
    alphas=12,
    eps=0.03,
    l2=0,
    standardize=False,
    class_weight="balanced",
    tol=1e-4,
)


def ridge(X: Floats, y: Ints, dag: DAG, n_folds: int) -> tuple[Floats, float]:
    """Solved in the span of the rows, where the optimum lies."""
    basis = np.linalg.svd(X, full_matrices=False).Vh
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    search = GridSearchCV(
        model, {"C": np.geomspace(1e-5, 1, 11)}, scoring="neg_log_loss", cv=n_folds
    )
    best = search.fit(X @ basis.T, y).best_estimator_
    return best.coef_[0] @ basis, best.intercept_[0]


def lasso(X: Floats, y: Ints, dag: DAG, n_folds: int) -> tuple[Floats, float]:
    """Path coding without arcs."""
    model = _search(cv=n_folds).fit(X, y)
    return model.coef_[0], model.intercept_[0]


def elastic_net(X: Floats, y: Ints, dag: DAG, n_folds: int) -> tuple[Floats, float]:
    """The lasso with the better of two ridge terms."""
    model = _search(l2=(0.1, 1.0), cv=n_folds).fit(X, y)
    return model.coef_[0], model.intercept_[0]


def pairs(X: Floats, y: Ints, dag: DAG, n_folds: int) -> tuple[Floats, float]:
    """The latent group norm, with l-infinity, whose groups are linked pairs and unlinked genes.

    That is psi on two copies of the genes, where paths go from the first copy to the second.
    """
    p = dag.n_nodes
    unlinked = np.where(np.isin(np.arange(p), dag.edges), np.inf, 0.0)
    model = _search(
        DAG.from_edges(dag.edges + np.array([0, p]), 2 * p),
        start_costs=np.r_[np.zeros(p), unlinked],
        stop_costs=np.r_[np.full(p, np.inf), np.ones(p)],
        cv=n_folds,
    ).fit(np.hstack([X, X]), y)
    return model.coef_.reshape(2, p).sum(axis=0), model.intercept_[0]


def psi(X: Floats, y: Ints, dag: DAG, n_folds: int, reorient: bool = False) -> tuple[Floats, float]:
    """Path coding on the network."""
    model = _search(dag, gammas=(1, 4, 16), cv=n_folds, reorient=reorient).fit(X, y)
    return model.coef_[0], model.intercept_[0]


SELECTORS: dict[str, Callable[[Floats, Ints, DAG, int], tuple[Floats, float]]] = {
    "ridge": ridge,
    "lasso": lasso,
    "elastic net": elastic_net,
    "pairs": pairs,
    "psi": psi,
    "psi, learned directions": partial(psi, reorient=True),
}
