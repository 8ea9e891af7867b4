"""Paths of 50 alphas against the lasso specialists: on their own problem, and on a graph."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastpath import DAG
from fastpath._shared.arrays import Floats
from validation.bench import workloads
from validation.bench.fit_checks import psi_error
from validation.bench.lasso_peers import fastest_peer
from validation.bench.options import Options
from validation.bench.path_checks import PathChecker
from validation.bench.penalties import GAMMA
from validation.bench.report import FIT_TOL, Cells, Row, duration, time_ratio
from validation.bench.timing import Timed, within
from validation.bench.workloads import Regression


class Workload(NamedTuple):
    """The arguments of `workloads.planted_paths`."""

    n_rows: int
    shape: tuple[int, int]
    columns: str
    loss: str
    n_paths: int

    def __str__(self) -> str:
        size = f"{self.n_rows:,} x {self.shape[0] * self.shape[1]:,}"
        return f"{size}, {self.columns}, {self.loss}"


WORKLOADS = {
    f"{name}-{loss}": Workload(n_rows, shape, columns, loss, n_paths)
    for name, n_rows, shape, columns, n_paths in [
        ("wide", 200, (100, 200), "correlated", 2),
        ("tall", 20_000, (25, 40), "correlated", 5),
        ("sparse", 20_000, (200, 250), "sparse", 20),
        ("tall900", 15_000, (30, 30), "independent", 5),
        ("sparse22500", 10_000, (150, 150), "sparse", 20),
    ]
    for loss in ("squared", "logistic")
}
LASSO_CASES = [*list(WORKLOADS)[:6], "sparse22500-squared"]
GRID_CASES = [name for name in WORKLOADS if name.startswith(("wide", "tall900", "sparse22500"))]
CHECK_EVERY = 7  # On a graph, a check costs more than the fit that it checks.

_peers: dict[str, Timed[str]] = {}  # By workload, as a grid's row shares its peer with the lasso's.


def without_graph(name: str, options: Options) -> Iterator[Row]:
    """With no arcs and gamma 0, psi is the l1 norm."""
    workload = WORKLOADS[name]
    data = _as_lasso(workloads.planted_paths(*workload))
    yield _compare(str(workload), data, workload.loss, 0, options)


def on_grid(name: str, options: Options) -> Iterator[Row]:
    """The psi path on a grid, against the peer's lasso path on the same data."""
    workload = WORKLOADS[name]
    data = workloads.planted_paths(*workload)
    yield _compare(str(workload), data, workload.loss, GAMMA, options)


def _compare(name: str, data: Regression, loss: str, gamma: float, options: Options) -> Row:
    (X, y, dag), checker = data, PathChecker(data.dag, gamma)
    _path(Regression(X[:50], y[:50], dag), loss, gamma, 3, 0.3)  # Loads the kernels for such an X.
    run = within(options.limit, lambda: _path(data, loss, gamma))
    if run is None:
        return Row.unfinished(name, options.limit)
    seconds, (alphas, coefs) = run
    errors = [
        psi_error(checker, X, y, loss, alphas[k], coefs[k], None)
        for k in range(0, len(alphas), CHECK_EVERY if gamma else 1)
    ]
    cells: Cells = {"fastpath": duration(seconds)}
    if not options.alone:
        if name not in _peers:
            lasso = run.answer if gamma == 0 else _path(_as_lasso(data), loss, 0)
            _peers[name] = fastest_peer(X, y, loss, *lasso, options.limit)
        cells = time_ratio(seconds, _peers[name].answer, _peers[name].seconds)
    work = f"{name} ({np.count_nonzero(coefs[-1]):,} non-zeros)"
    return Row(work, cells, float(np.max(errors)), FIT_TOL)


def _path(
    data: Regression, loss: str, gamma: float, n_alphas: int = 50, eps: float = 0.01
) -> tuple[Floats, Floats]:
    """The alphas and coefficients. fastpath must find the largest alpha; the peers are told it."""
    model = workloads.ESTIMATORS[loss](data.dag, gamma=gamma, fit_intercept=False, tol=FIT_TOL)
    path = model.fit_path(data.X, data.y, alphas=n_alphas, eps=eps)
    return path.alphas, path.coefs.reshape(n_alphas, -1)


def _as_lasso(data: Regression) -> Regression:
    return data._replace(dag=DAG.from_edges([], data.dag.n_nodes))
