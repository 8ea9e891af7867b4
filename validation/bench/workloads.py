"""Seeded problems for whole fits. The benchmarks and their peers all draw them from here."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.neighbors import kneighbors_graph

from fastpath import DAG, PathCodingClassifier, PathCodingRegressor
from fastpath._shared.arrays import Floats

ESTIMATORS = {"squared": PathCodingRegressor, "logistic": PathCodingClassifier}
PATH_LENGTH, ENTRIES_PER_SPARSE_ROW, CORRELATION = 10, 50, 0.5
DENSE_ALPHA = 0.02  # Below the noise in X'y / n with 1,000 rows, so that much of it is selected.
DENSE_GRID_ALPHA, DENSE_CHAIN_ALPHA = 0.5, 0.7  # Their proxes keep 90% and 77% of the nodes.


class Regression(NamedTuple):
    """Data with a column of X for each node of a grid."""

    X: Any
    y: np.ndarray
    dag: DAG


def planted_paths(
    n_rows: int, shape: tuple[int, int], columns: str, loss: str, n_paths: int
) -> Regression:
    """A response to walks on a grid, with unit noise or as logistic draws.

    `columns` is "independent", "correlated" (each with the next) or "sparse".
    """
    random = np.random.default_rng(0)
    X = _design(n_rows, shape[0] * shape[1], columns, random)
    scores = X @ _walks(shape, n_paths, random)
    if loss == "squared":
        return Regression(X, scores + random.standard_normal(n_rows), DAG.grid(*shape))
    return Regression(X, random.binomial(1, expit(scores)), DAG.grid(*shape))


def dense_solution(side: int) -> Regression:
    """1,000 rows on a square grid, to be fitted at `DENSE_ALPHA`."""
    return planted_paths(1000, (side, side), "correlated", "squared", n_paths=5)


def many_classes() -> Regression:
    """500 rows on a 30 x 30 grid, drawn from a softmax of 15 classes with a walk each."""
    random = np.random.default_rng(0)
    X = _design(500, 900, "correlated", random)
    scores = X @ np.transpose([_walks((30, 30), 1, random) for _ in range(15)])
    return Regression(X, (scores + random.gumbel(size=scores.shape)).argmax(1), DAG.grid(30, 30))


def related_tasks(n_rows: int) -> Regression:
    """Eight columns of y on a 20 x 40 grid. Of two walks, one differs between two groups."""
    random = np.random.default_rng(0)
    X = _design(n_rows, 800, "correlated", random)
    walks = [_walks((20, 40), 1, random) for _ in range(2)]
    coef = walks[0] + np.outer(np.repeat([0.5, 1.5], 4), walks[1])
    return Regression(X, X @ coef.T + random.standard_normal((n_rows, 8)), DAG.grid(20, 40))


def neighbour_graph(places: Floats) -> Any:
    """Unit links from each place to its ten nearest, made symmetric."""
    graph = kneighbors_graph(places, 10)
    return graph.maximum(graph.T)


def _design(n_rows: int, n_columns: int, columns: str, random: np.random.Generator) -> Any:
    """Standard normal entries, stored by column."""
    if columns == "sparse":
        rows = np.repeat(np.arange(n_rows, dtype=np.int32), ENTRIES_PER_SPARSE_ROW)
        where = rows, random.integers(n_columns, size=len(rows), dtype=np.int32)
        return sparse.csc_matrix((random.standard_normal(len(rows)), where), (n_rows, n_columns))
    X = random.standard_normal((n_columns, n_rows))
    if columns == "correlated":
        X[1:] *= np.sqrt(1 - CORRELATION**2)
        X = lfilter([1.0], [1.0, -CORRELATION], X, axis=0)
    return np.asfortranarray(X.T)


def _walks(shape: tuple[int, int], n_paths: int, random: np.random.Generator) -> Floats:
    """Coefficients of either sign and of size 0.7 to 1.3, on random walks right and down."""
    coef = np.zeros(shape)
    for _ in range(n_paths):
        steps = np.eye(2, dtype=int)[random.integers(2, size=PATH_LENGTH)]
        cells = random.integers(np.subtract(shape, PATH_LENGTH)) + steps.cumsum(axis=0)
        coef[*cells.T] = random.choice([-1, 1], len(cells)) * random.uniform(0.7, 1.3, len(cells))
    return coef.ravel()
