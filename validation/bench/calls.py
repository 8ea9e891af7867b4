"""Whole calls that no other package offers, so that only their times are given."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

from fastpath import (
    DAG,
    Huber,
    MeTaGRegressor,
    MeTaGRegressorCV,
    PathCodingClassifier,
    PathCodingClassifierCV,
    PathCodingRegressor,
    PathCodingRegressorCV,
    StabilitySelection,
)
from validation import datasets
from validation.bench import workloads
from validation.bench.fit_checks import fitted_psi_error, metag_objective, own_error
from validation.bench.options import Options
from validation.bench.penalties import GAMMA
from validation.bench.report import FIT_TOL, Row, duration
from validation.bench.searches import timed_fit, tumour_splits
from validation.bench.timing import fastest, once, within

PANELS = ("exam", "sleepstudy", "cheese", "oj_tropicana", "parkinsons", "sarcos", "computer_survey")


def panels(options: Options) -> Iterator[Row]:
    """The default search on each regression panel, in its own units."""
    for name in PANELS:
        X, y, tasks = datasets.load_panel(options.data, name)
        work = f"`MeTaGRegressorCV`, {name}, {tasks.max() + 1} tasks x {X.shape[1]}"
        yield fit_row(work, MeTaGRegressorCV(), options, (X, y, tasks), own_error)


def stability(options: Options) -> Iterator[Row]:
    """100 halves of 300 tumours, with and without the network."""
    ((X, _, y, _), *_), network = tumour_splits(options.data, "two classes")
    for name, dag in ("no graph", None), ("network", DAG.orient(network)):
        selector = StabilitySelection(PathCodingClassifier(dag))
        yield fit_row(f"`StabilitySelection`, tumour grade, {name}", selector, options, (X, y))


def phi_search(options: Options) -> Iterator[Row]:
    """The default search with the non-convex penalty, which has no duality gap."""
    ((X, _, y, _), *_), network = tumour_splits(options.data, "two classes")
    model = PathCodingClassifierCV(DAG.orient(network), convex=False)
    yield fit_row("search with phi, tumour grade, network", model, options, (X, y))


def losses(options: Options) -> Iterator[Row]:
    """The default search on 300 rows and a 30 x 30 grid, under each loss for numbers."""
    X, y, dag = workloads.planted_paths(300, (30, 30), "correlated", "squared", n_paths=2)
    random, means = np.random.default_rng(0), np.exp(y / y.std())
    cases: list[tuple[str, Any, Any]] = [
        ("squared", "squared", y),
        ("Huber", Huber(1.35), y + random.standard_t(2, len(y))),
        ("Poisson", "poisson", random.poisson(3 * means)),
        ("Gamma", "gamma", random.gamma(4, means)),
    ]
    for name, loss, target in cases:
        model = PathCodingRegressorCV(dag, loss=loss)
        yield fit_row(f"search, 300 x 900, {name} loss", model, options, (X, target), own_error)


def inputs(options: Options) -> Iterator[Row]:
    """One fit on 20,000 rows and a 20 x 20 grid, with X in several forms."""
    import pandas as pd

    X, y, dag = workloads.planted_paths(20_000, (20, 20), "correlated", "squared", n_paths=2)
    forms = {"float64": X, "float32": X.astype(np.float32), "pandas": pd.DataFrame(X)}
    for name, table in forms.items():
        work = f"psi fit, 20,000 x 400, {name}"
        yield fit_row(work, PathCodingRegressor(dag, 0.05), options, (table, y), own_error)


def warm_start(_: Options) -> Iterator[Row]:
    """A fit from zero, and the same from the solution at an alpha that is a tenth larger."""
    X, y, dag = workloads.dense_solution(32)
    alpha = workloads.DENSE_ALPHA
    for start in "zero", "a warm start":
        model = PathCodingRegressor(dag, warm_start=start != "zero")

        def refit(model: Any = model) -> Any:
            model.set_params(alpha=1.1 * alpha).fit(X, y)
            return once(partial(model.set_params(alpha=alpha).fit, X, y))

        seconds, error = fastest(refit).seconds, fitted_psi_error(model, X, y, "squared")
        work = f"psi fit, 1,000 x 1,024, from {start}"
        yield Row(work, {"fastpath": duration(seconds)}, error, FIT_TOL)


def psi_dense(options: Options) -> Iterator[Row]:
    """One fit from zero with thousands of non-zeros."""
    X, y, dag = workloads.dense_solution(100)
    model = PathCodingRegressor(dag, workloads.DENSE_ALPHA, GAMMA)
    check = partial(fitted_psi_error, X=X, y=y, loss="squared")
    yield fit_row("psi fit, 1,000 x 10,000, a third non-zero", model, options, (X, y), check)


def psi_classes(options: Options) -> Iterator[Row]:
    """One multinomial fit from zero, at 0.03 of the largest alpha."""
    X, y, dag = workloads.many_classes()
    model = PathCodingClassifier(dag, gamma=GAMMA)
    model.set_params(alpha=0.03 * model.alpha_max(X, y))
    check = partial(fitted_psi_error, X=X, y=y, loss="logistic")
    yield fit_row("psi fit, 15 classes, 500 x 900", model, options, (X, y), check)


def metag_clustering(options: Options) -> Iterator[Row]:
    """Convex clustering: a task for each point, whose two rows observe its coordinates."""
    points = make_blobs(5000, centers=10, random_state=0)[0]
    n, graph = len(points), workloads.neighbour_graph(points)
    rows = datasets.TaskRows(np.tile(np.eye(2), (n, 1)), points.ravel(), np.arange(n).repeat(2))
    model = MeTaGRegressor(n_levels=1, task_graph=graph, fit_intercept=False, tol=FIT_TOL)
    alphas = np.geomspace(10, 0.01, 20) / n  # From about one group a cluster to hardly any fusion.
    work = "MeTaG path, 20 alphas, 5,000 tasks, 10 neighbours"
    if (run := within(options.limit, partial(model.fit_path, *rows, alphas=alphas))) is None:
        yield Row.unfinished(work, options.limit)
        return
    seconds, path = run
    pairs = zip(path.coefs, alphas, strict=True)
    objectives = [metag_objective(rows, W, np.zeros(n), alpha, graph) for W, alpha in pairs]
    error = float(np.max(1 - (path.objectives - path.dual_gaps) / objectives))
    yield Row(work, {"fastpath": duration(seconds)}, error, FIT_TOL)


def fit_row(
    work: str,
    model: Any,
    options: Options,
    data: tuple[Any, ...],
    check: Callable[[Any], float] | None = None,
) -> Row:
    """Time `model.fit(*data)`, and find its error by `check`."""
    if (run := timed_fit(model, options, *data)) is None:
        return Row.unfinished(work, options.limit)
    error = check(run.answer) if check else None
    return Row(work, {"fastpath": duration(run.seconds)}, error, FIT_TOL)
