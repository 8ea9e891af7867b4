"""The searches that users run, with no options, beside the lasso specialists' own searches.

Both sides have five folds and 30 alphas down to 0.01 of the largest, and end with a fit to all the
training rows. The peers get standardised columns in the layout that they want, free of charge.
With five classes, adelie's penalty is a group lasso over each gene's coefficients.
"""

import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from fastpath import DAG, PathCodingClassifierCV, PathCodingCoxCV, PathCodingRegressorCV
from validation import datasets
from validation.bench import workloads
from validation.bench.fit_checks import cox_loss, fitted_psi_error, mean_loss, own_error
from validation.bench.lasso_peers import EPS, N_ALPHAS, adelie_search, import_peers
from validation.bench.options import Options
from validation.bench.report import FIT_TOL, Cells, Row, duration, time_ratio
from validation.bench.timing import Timed, fastest, once, within
from validation.datasets.public import Folder

N_TRAIN, N_SPLITS = 300, 3
N_DRAWS, ALL_GAMMAS = 12, (0, 1, 4, 16, 64)
# The graph and the target of each.
TUMOUR_CASES = {
    "lasso-2": ("no graph", "two classes"),
    "lasso-5": ("no graph", "five classes"),
    "network-2": ("network", "two classes"),
    "network-5": ("network", "five classes"),
    "network-cox": ("network", "survival"),
    "undirected-2": ("undirected network", "two classes"),
}


class Split(NamedTuple):
    """In the order of `train_test_split`."""

    X: Any
    X_test: Any
    y: Any
    y_test: Any


def on_tumours(name: str, options: Options) -> Iterator[Row]:
    """Means over three splits of the SCAN-B tumours, against adelie's lasso."""
    graph, target = TUMOUR_CASES[name]
    splits, network = tumour_splits(options.data, target)
    dag = {"no graph": None, "network": DAG.orient(network), "undirected network": network}[graph]
    model = (PathCodingCoxCV if target == "survival" else PathCodingClassifierCV)(dag)
    work, results = f"{target}, {graph}", []
    for X, X_test, y, y_test in splits:
        if (run := timed_fit(model, options, X, y)) is None:
            yield Row.unfinished(work, options.limit)
            return
        fit = run.answer
        if target == "survival":
            loss, error = cox_loss(fit.predict(X_test), y_test), own_error(fit)
        else:
            scores = fit.decision_function(X_test).reshape(len(y_test), -1)
            loss = mean_loss("logistic", scores, y_test)
            error = fitted_psi_error(fit, X, y, "logistic")
        results.append((run.seconds, loss, error))
    seconds, losses, errors = np.transpose(results)
    peer = None if options.alone else _adelie_on_tumours(options.data, target)
    cells = loss_cells(Timed(seconds.mean(), losses.mean()), "adelie", peer)
    yield Row(work, cells, errors.max(), FIT_TOL)


def on_sparse_grid(options: Options) -> Iterator[Row]:
    """10,000 sparse rows on a 150 x 150 grid, against scikit-learn's `LassoCV`."""
    X, y, dag = workloads.planted_paths(12_000, (150, 150), "sparse", "squared", n_paths=20)
    X, X_test, y, y_test = X[:10_000], X[10_000:], y[:10_000], y[10_000:]
    work = "numbers, grid, sparse 10,000 x 22,500"
    if (run := timed_fit(PathCodingRegressorCV(dag), options, X, y)) is None:
        yield Row.unfinished(work, options.limit)
        return

    def with_loss(run: Timed[Any]) -> Timed[float]:
        return Timed(run.seconds, mean_loss("squared", run.answer.predict(X_test)[:, None], y_test))

    lasso = LassoCV(alphas=N_ALPHAS, eps=EPS, copy_X=False)
    peer = None if options.alone else with_loss(fastest(lambda: once(lambda: lasso.fit(X, y))))
    cells = loss_cells(with_loss(run), "scikit-learn", peer)
    yield Row(work, cells, fitted_psi_error(run.answer, X, y, "squared"), FIT_TOL)


def against_whole_grid(_: Options) -> Iterator[Row]:
    """The default search skips alphas and gammas. Here it stands beside one that tries them all."""
    X, y, dag = workloads.planted_paths(2000, (20, 20), "correlated", "squared", n_paths=2)
    models = PathCodingRegressorCV(dag), PathCodingRegressorCV(dag, eps=EPS, gammas=ALL_GAMMAS)
    results = np.empty((N_DRAWS, 2, 3))
    for draw, result in enumerate(results):
        rows = Split(*train_test_split(X, y, train_size=100, random_state=draw))
        for model, own in zip(models, result, strict=True):
            with warnings.catch_warnings(action="ignore"):
                seconds = once(partial(model.fit, rows.X, rows.y)).seconds
            loss = mean_loss("squared", model.predict(rows.X_test)[:, None], rows.y_test)
            own[:] = seconds, loss, fitted_psi_error(model, rows.X, rows.y, "squared")
    ours, whole = (Timed(*means[:2]) for means in results.mean(axis=0))
    work = f"numbers, grid, 100 x 400, {N_DRAWS} splits"
    yield Row(work, loss_cells(ours, "our whole grid", whole), results[..., 2].max(), FIT_TOL)


def timed_fit(model: Any, options: Options, *data: Any) -> Timed[Any] | None:
    """Time `fit`. What it says of its grid is not shown, and its accuracy is checked afterwards."""
    with warnings.catch_warnings(action="ignore"):
        return within(options.limit, partial(model.fit, *data))


@cache
def tumour_splits(folder: Folder, target: str) -> tuple[list[Split], Any]:
    """Standardised genes with tumour grade 3, the subtype or survival; and the network."""
    X, y, network = datasets.load_scanb_target(folder, target)
    X, strata = scale(X), y.event if target == "survival" else y
    split = partial(train_test_split, X, y, train_size=N_TRAIN, stratify=strata)
    splits = [Split(*split(random_state=seed)) for seed in range(N_SPLITS)]
    return splits, network


@cache
def _adelie_on_tumours(folder: Folder, target: str) -> Timed[float]:
    """Its mean time and held-out loss, with or without its early stop, whichever is faster."""
    import_peers()
    loss = cox_loss if target == "survival" else partial(mean_loss, "logistic")
    results = []
    for X, X_test, y, y_test in tumour_splits(folder, target)[0]:
        search = partial(adelie_search, np.asfortranarray(X), y)
        runs = (fastest(partial(once, partial(search, stops))) for stops in (False, True))
        seconds, (coef, intercept) = min(runs, key=lambda run: run.seconds)
        scores = X_test @ coef + intercept
        results.append((seconds, loss(scores[:, 0] if target == "survival" else scores, y_test)))
    return Timed(*np.mean(results, axis=0))


def loss_cells(ours: Timed[float], name: str, peer: Timed[float] | None = None) -> Cells:
    """Compare two times, whose answers are held-out losses."""
    loss: Cells = {"held-out loss": f"{ours.answer:.4f}"}
    if peer is None:
        return {"fastpath": duration(ours.seconds), **loss}
    return time_ratio(ours.seconds, name, peer.seconds) | loss | {"its loss": f"{peer.answer:.4f}"}
