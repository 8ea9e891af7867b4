"""The lasso specialists, each along a given path of alphas and without an intercept.

They get X in the layout that they want, and skip their input checks where they can. They need not
prove their accuracy: each runs at the loosest tolerance that happens to reach the objectives.
"""

import logging
import os
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, lasso_path

from fastpath._shared.arrays import Floats
from validation.bench.fit_checks import mean_loss
from validation.bench.report import FIT_TOL
from validation.bench.timing import Timed, within

Peer = Callable[[Any, np.ndarray, str, Floats, float], Any]
UNLIMITED = 10**6  # Iterations.
N_ALPHAS, EPS = 30, 0.01  # The grid of a search.


def import_peers() -> None:
    """Import them now, so that no timed call pays for it."""
    # Or importing adelie ties this process, and all that it starts, to one core.
    os.environ.setdefault("OMP_PROC_BIND", "false")
    for module in "adelie", "celer":
        import_module(module)
    logging.getLogger("adelie.logger").setLevel(logging.CRITICAL)


def fastest_peer(
    X: Any, y: np.ndarray, loss: str, alphas: Floats, reference: Floats, limit: float
) -> Timed[str]:
    """The first to come within `FIT_TOL` of the objective of every row of `reference`.

    The peers take turns under a time limit that grows, and then is the best time so far, so that
    no slow one holds up the race.
    """
    import_peers()
    enough = _objectives(X, y, loss, alphas, reference) * (1 + FIT_TOL)
    untried = {name: list(tolerances) for name, (_, tolerances) in PEERS.items()}
    for seconds in limit / np.array([64, 16, 4, 1]):
        best = Timed(seconds, "")
        for name, tolerances in untried.items():
            while tolerances:
                solve = partial(PEERS[name][0], X, y, loss, alphas, tolerances[0])
                with warnings.catch_warnings(action="ignore"):  # Accuracy is judged below.
                    run = within(best.seconds, solve)
                if run is None:
                    break
                coefs = run.answer.toarray() if sparse.issparse(run.answer) else run.answer
                is_whole = len(coefs) == len(alphas)  # adelie gives up on some paths.
                if is_whole and np.all(_objectives(X, y, loss, alphas, coefs) <= enough):
                    best = Timed(run.seconds, name)
                    break
                del tolerances[0]
        if best.answer:
            return best
    return Timed(limit, "none in time")


def adelie_search(X: Floats, y: Any, early_exit: bool = False) -> tuple[Floats, Floats]:
    """Tune a lasso for classes 0, 1, ... or for records (event, time), with an intercept.

    Return the coefficients, with a column for each output, and the intercepts.
    """
    import adelie

    options: dict[str, Any] = {"progress_bar": False}
    if y.dtype.names:
        family = adelie.glm.cox(np.zeros(len(y)), y.time.copy(), 1.0 * y.event)
        options["intercept"] = False
    elif y.max() == 1:
        family = adelie.glm.binomial(1.0 * y)
    else:
        family = adelie.glm.multinomial(np.eye(y.max() + 1)[y])
    grid = {"min_ratio": EPS, "lmda_path_size": N_ALPHAS}
    search = adelie.cv_grpnet(X, family, seed=0, early_exit=early_exit, **grid, **options)
    alphas = search.lmdas[: search.best_idx + 1]
    fit = adelie.grpnet(X, family, lmda_path=alphas, early_exit=False, **options)
    return fit.betas[-1].toarray().reshape(X.shape[1], -1), fit.intercepts[-1]


def _objectives(X: Any, y: np.ndarray, loss: str, alphas: Floats, coefs: Floats) -> Floats:
    """The objective of each row of `coefs` at its alpha."""
    losses = [mean_loss(loss, scores[:, None], y) for scores in (X @ coefs.T).T]
    return losses + alphas * np.abs(coefs).sum(axis=1)


def _adelie(X: Any, y: np.ndarray, loss: str, alphas: Floats, tol: float) -> Any:
    import adelie

    family = adelie.glm.gaussian if loss == "squared" else adelie.glm.binomial
    return adelie.grpnet(
        adelie.matrix.sparse(X) if sparse.issparse(X) else X,
        family(y.astype(float)),
        lmda_path=alphas,
        tol=tol,
        irls_tol=max(tol, 1e-7),
        max_iters=UNLIMITED,
        intercept=False,
        early_exit=False,
        progress_bar=False,
    ).betas


def _celer(X: Any, y: np.ndarray, loss: str, alphas: Floats, tol: float) -> Any:
    from celer import celer_path

    path = partial(celer_path, tol=tol, prune=True, max_iter=100)
    if loss == "squared":
        return path(X, y, "lasso", alphas=alphas)[1].T
    return path(X, 2.0 * y - 1, "logreg", alphas=len(y) * alphas, use_PN=True)[1].T


def _scikit_learn(X: Any, y: np.ndarray, loss: str, alphas: Floats, tol: float) -> Any:
    if loss == "logistic":  # liblinear has no warm start.
        make = partial(LogisticRegression, l1_ratio=1, solver="liblinear", fit_intercept=False)
        return np.vstack([make(C=1 / (len(y) * a), tol=tol).fit(X, y).coef_ for a in alphas])
    tall = not sparse.issparse(X) and X.shape[0] > X.shape[1]
    gram = {"precompute": X.T @ X, "Xy": X.T @ y} if tall else {"precompute": False}
    options = {"tol": tol, "max_iter": UNLIMITED, "check_input": False, "copy_X": False}
    return lasso_path(X, y, alphas=alphas, **gram, **options)[1].T


# Each with its tolerances, loosest first. adelie's is a squared step, so it falls twice as fast.
PEERS: dict[str, tuple[Peer, Floats]] = {
    "adelie": (_adelie, np.geomspace(1e-7, 1e-16, 10)),
    "scikit-learn": (_scikit_learn, np.geomspace(1e-2, 1e-8, 13)),
    "celer": (_celer, np.geomspace(1e-2, 1e-8, 13)),
}
