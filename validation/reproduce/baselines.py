"""The plainest tuned models, from other packages. Each sees standardised columns.

Each takes training and test rows, and returns means, probabilities of classes, or risk scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LassoCV, LogisticRegression, PoissonRegressor, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

from fastpath._shared.arrays import Floats
from validation.bench.lasso_peers import adelie_search, import_peers
from validation.reproduce.trials import Data

RIDGES = np.geomspace(1e-3, 1e5, 17)  # Beside the sum of the rows' losses.

Baseline = Callable[[str, Data, Data], Floats]


def lasso(loss: str, train: Data, test: Data) -> Floats:
    """scikit-learn's for numbers, and adelie's for classes and times."""
    if loss == "squared":
        folds = KFold(5, shuffle=True, random_state=0)
        return LassoCV(cv=folds, max_iter=10_000).fit(train.X, train.y).predict(test.X)
    import_peers()

    def scores(y: Any) -> Floats:
        coef, intercept = adelie_search(np.asfortranarray(train.X), y)
        return (test.X @ coef + intercept)[:, 0]

    if loss == "cox":
        return scores(train.y)
    if train.y.max() == 1:
        return expit(np.outer(scores(train.y), [-1, 1]))
    # adelie's multinomial penalty is a group lasso, so each class is set against the rest.
    chances = np.column_stack([expit(scores(train.y == k)) for k in np.unique(train.y)])
    return chances / chances.sum(axis=1, keepdims=True)


def pooled_ridge(loss: str, train: Data, test: Data) -> Floats:
    """One model that ignores the tasks. Tasks that share their rows keep their own means."""
    if train.tasks is not None:
        return _ridge(loss, train.X, train.y, test.X)
    means = train.y.mean(axis=0)
    return means + _ridge(loss, train.X, (train.y - means).mean(axis=1), test.X)[:, None]


def separate_ridge(loss: str, train: Data, test: Data) -> Floats:
    """A model for each task, all of one strength."""
    if train.tasks is None:
        return _ridge(loss, train.X, train.y, test.X)
    n_tasks = train.tasks.max() + 1
    if loss != "squared":  # Intercepts are penalised too, as a task may have one class only.
        return _ridge(loss, _blocks(train, n_tasks), train.y, _blocks(test, n_tasks))
    tasks = [train.take(np.flatnonzero(train.tasks == task)) for task in range(n_tasks)]
    searches = (RidgeCV(RIDGES, store_cv_results=True).fit(*rows[:2]) for rows in tasks)
    best = np.nansum(np.vstack([search.cv_results_ for search in searches]), axis=0).argmin()
    models = [RidgeCV(RIDGES[[best]]).fit(*rows[:2]) for rows in tasks]
    coef, intercept = np.array([m.coef_ for m in models]), np.array([m.intercept_ for m in models])
    return np.vecdot(test.X, coef[test.tasks]) + intercept[test.tasks]


def _ridge(loss: str, X: Any, y: Floats, X_test: Any) -> Floats:
    if loss == "squared":
        return RidgeCV(RIDGES).fit(X, y).predict(X_test)
    if loss == "poisson":
        grid, folds = {"alpha": RIDGES[2::2] / len(y)}, KFold(5, shuffle=True, random_state=0)
        return GridSearchCV(PoissonRegressor(), grid, cv=folds).fit(X, y).predict(X_test)
    grid, folds = {"C": 1 / RIDGES[2::2]}, StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss", cv=folds)
    return search.fit(X, y).predict_proba(X_test)


def _blocks(rows: Data, n_tasks: int) -> Any:
    """Give each task its own copy of the columns, and of a constant."""
    X = np.column_stack([np.ones(len(rows.X)), rows.X])
    columns = np.add.outer(np.asarray(rows.tasks) * X.shape[1], np.arange(X.shape[1]))
    starts = X.shape[1] * np.arange(len(X) + 1)
    return sparse.csr_matrix((X.ravel(), columns.ravel(), starts), (len(X), n_tasks * X.shape[1]))


FOR_ONE_TASK: dict[str, Baseline] = {"lasso": lasso}
FOR_TASKS: dict[str, Baseline] = {"pooled ridge": pooled_ridge, "separate ridge": separate_ridge}
