"""How good phi's search is: against the global optimum, and against the lasso on spectra."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

import formulations
from fastpath import DAG, PathCodingClassifier, PathCodingRegressor, PathCodingRegressorCV
from validation.datasets.spectra import load_spectra
from validation.reproduce.settings import Settings, print_table

SHARES = np.array([0.7, 0.2, 0.05, 0.01])  # Of the alpha at which the best single column enters.
MATCH = 1e-6  # The relative excess that counts as none.


def excess_over_optimum(seed: int, loss: str, n_nodes: int) -> list[float]:
    """Draw a problem with correlated columns in unlike units; return the excess at each alpha."""
    random, n_rows = np.random.default_rng(seed), 30 if loss == "squared" else 100
    pairs = np.transpose(np.triu_indices(n_nodes, 1))
    dag = (
        DAG.grid(1, n_nodes),
        DAG.grid(3, n_nodes // 3),
        DAG.from_edges(pairs[random.random(len(pairs)) < 0.2], n_nodes),
    )[seed % 3]
    lags = np.abs(np.subtract.outer(range(n_nodes), range(n_nodes)))
    correlation = random.choice([0.5, 0.8, 0.95]) ** (lags if seed % 2 else lags > 0)
    X = random.multivariate_normal(np.zeros(n_nodes), correlation, n_rows, method="cholesky")
    true = random.choice(n_nodes, random.integers(2, 7), replace=False)
    signal = X[:, true] @ (random.choice([-1, 1], len(true)) * random.uniform(0.5, 1.5, len(true)))
    noise = random.choice([0.1, 0.3, 1.0]) if loss == "squared" else 1.0
    y = signal / signal.std() + noise * random.standard_normal(n_rows)
    y, X = y if loss == "squared" else 1.0 * (y > 0), X * 10 ** random.uniform(-1, 1, n_nodes)

    gamma, unit = random.choice([0.0, 1.0, 4.0, 16.0]), y.var() if loss == "squared" else 1.0
    alphas = SHARES * unit * np.max(np.corrcoef(y, X.T)[0, 1:] ** 2) / (2 * (gamma + 1))
    kind = PathCodingRegressor if loss == "squared" else PathCodingClassifier
    found = kind(dag, gamma=gamma, convex=False, l2=0).fit_path(X, y, alphas=alphas).objectives
    graph = formulations.PathGraph(dag.edges, n_nodes, gamma=gamma)
    optima = [
        formulations.phi_fit(graph, X, y, alpha, loss=loss).solve().objective for alpha in alphas
    ]
    return list(found / optima - 1)


def run_exact(settings: Settings) -> None:
    """Print how often the search reaches the optimum that the oracle finds."""
    rows = []
    for loss, n_nodes, n_runs in ("squared", 15, 50), ("logistic", 9, 5):
        draw = partial(excess_over_optimum, loss=loss, n_nodes=n_nodes)
        excess = np.ravel(settings.repeat(draw, f"phi, {loss}", n_runs))
        matched = f"{np.mean(excess < MATCH):.1%}"
        rows.append([loss, n_nodes, len(excess), matched, f"{max(excess.max(), 0):.1%}"])
    header = ["loss", "nodes", "fits", "at the optimum", "largest excess"]
    print_table("Phi's search on correlated columns", header, rows)


def run_spectra(settings: Settings) -> None:
    """Print the error of cross-validated models on held-out spectra of gasoline, in raw units."""
    X, y = load_spectra(settings.data)
    chain, folds = DAG.grid(1, X.shape[1]), KFold(5, shuffle=True, random_state=0)
    models = {
        "lasso": PathCodingRegressorCV(cv=folds, standardize=False),
        "phi, gamma 4": PathCodingRegressorCV(
            chain, gammas=4, cv=folds, convex=False, standardize=False
        ),
    }
    rows = []
    for name, model in models.items():
        results = settings.repeat(partial(_one_split, model, X, y), name, n_runs=15)
        error, n_selected, n_bands, seconds = np.mean(results, axis=0)
        rows.append([name, f"{error:.4f}", f"{n_selected:.1f}", f"{n_bands:.1f}", f"{seconds:.1f}"])
    header = ["model", "test MSE", "wavelengths", "bands", "CPU seconds"]
    print_table("Octane from 401 wavelengths", header, rows)


def _one_split(model: Any, X: Any, y: Any, seed: int) -> tuple[float, int, int, float]:
    """Hold out one of five folds; five seeds in a row hold out each row once."""
    train, test = list(KFold(5, shuffle=True, random_state=seed // 5).split(X))[seed % 5]
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        selected = model.fit(X[train], y[train]).coef_ != 0
    seconds, error = time.process_time() - start, np.mean((model.predict(X[test]) - y[test]) ** 2)
    return error, selected.sum(), np.sum(np.diff(1 * selected, prepend=0) == 1), seconds
