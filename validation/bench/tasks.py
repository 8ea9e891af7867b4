"""The joint model beside Clarabel and the multi-task lasso, and the task tree beside gpboost."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import MultiTaskLassoCV
from sklearn.preprocessing import scale

import formulations
from fastpath import MeTaGRegressor, MeTaGRegressorCV, PathCodingRegressorCV, TaskTreeRegressor
from validation import datasets
from validation.bench import workloads
from validation.bench.conic_peers import clarabel_solve
from validation.bench.fit_checks import own_error
from validation.bench.lasso_peers import EPS, N_ALPHAS
from validation.bench.options import Options
from validation.bench.penalties import GAMMA
from validation.bench.report import FIT_TOL, Row, duration, time_ratio
from validation.bench.searches import loss_cells, timed_fit
from validation.bench.timing import Timed, best_time, fastest, once, within

JOINT_ALPHA, FEATURE_ALPHA = 0.005, 0.5  # The fit has partly fused tasks and a few paths.


def joint_fit(options: Options) -> Iterator[Row]:
    """One fit to eight tasks of 25 rows on a 20 x 40 grid. Clarabel is timed on its solve alone."""
    X, Y, dag = workloads.related_tasks(200)
    rows = X, Y[np.arange(200), np.arange(200) % 8], np.arange(200) % 8
    strengths = {"alpha": JOINT_ALPHA, "n_levels": 1, "feature_alpha": FEATURE_ALPHA}
    model = MeTaGRegressor(feature_graph=dag, gamma=GAMMA, **strengths)  # type: ignore[arg-type]
    seconds, work = best_time(partial(model.fit, *rows)).seconds, "joint fit, 8 tasks x 25 x 800"
    if options.alone:
        yield Row(work, {"fastpath": duration(seconds)}, own_error(model), FIT_TOL)
        return
    graph = formulations.PathGraph(dag.edges, dag.n_nodes, gamma=GAMMA)
    program = formulations.metag(*rows, feature_graph=graph, **strengths)  # type: ignore[arg-type]
    peer = clarabel_solve(program.problem, FIT_TOL)
    error = max(model.objective_ / (program.unit * peer.answer) - 1, own_error(model))
    yield Row(work, time_ratio(seconds, "Clarabel", peer.seconds), error, FIT_TOL)


def joint_search(options: Options) -> Iterator[Row]:
    """The default search on eight tasks that share 100 rows, against `MultiTaskLassoCV`."""
    X, Y, dag = workloads.related_tasks(1100)
    work = "joint search, 8 tasks sharing 100 x 800"
    if (run := timed_fit(MeTaGRegressorCV(feature_graph=dag), options, X[:100], Y[:100])) is None:
        yield Row.unfinished(work, options.limit)
        return
    lasso = partial(MultiTaskLassoCV(alphas=N_ALPHAS, eps=EPS).fit, X[:100], Y[:100])
    runs = [run] if options.alone else [run, fastest(partial(once, lasso))]
    ours, *peer = (Timed(s, np.mean((fit.predict(X[100:]) - Y[100:]) ** 2) / 2) for s, fit in runs)
    yield Row(work, loss_cells(ours, "scikit-learn", *peer), own_error(run.answer), FIT_TOL)


def joint_on_genes(options: Options) -> Iterator[Row]:
    """The default search on cohorts with planted walks, against one search that pools them."""
    from validation.reproduce.joint import planted

    X, _, network = datasets.load_scanb_target(options.data, "five classes")
    X, y, cohorts, dag, n = planted(scale(X), network, 0.5, 0)
    assert cohorts is not None
    work = f"joint search, {np.max(cohorts) + 1} cohorts, {n} tumours x {X.shape[1]:,}"
    joint = timed_fit(MeTaGRegressorCV(feature_graph=dag), options, X[:n], y[:n], cohorts[:n])
    if not joint or not (pooled := timed_fit(PathCodingRegressorCV(dag), options, X[:n], y[:n])):
        yield Row.unfinished(work, options.limit)
        return
    errors = joint.answer.predict(X[n:], cohorts[n:]) - y[n:], pooled.answer.predict(X[n:]) - y[n:]
    ours = Timed(joint.seconds, np.mean(errors[0] ** 2) / 2)
    peer = Timed(pooled.seconds, np.mean(errors[1] ** 2) / 2)
    yield Row(work, loss_cells(ours, "our psi, pooled", peer), own_error(joint.answer), FIT_TOL)


def tree(n_tasks: int, n_rows: int, n_features: int, options: Options) -> Iterator[Row]:
    """The default tree on tasks in ten groups, against random intercepts and slopes."""
    from validation.reproduce.mixed_models import _gpboost

    whole = datasets.clustered_tasks(n_tasks, 2 * n_rows, n_features)
    # Copies, since gpboost misreads a strided array.
    train, test = (datasets.TaskRows(*(part[k::2].copy() for part in whole)) for k in (0, 1))
    work = f"task tree, {n_tasks:,} tasks x {n_rows} x {n_features}"

    def fit_and_predict() -> tuple[np.ndarray, float]:
        model = TaskTreeRegressor().fit(*train)
        return model.predict(test.X, test.tasks), own_error(model)

    TaskTreeRegressor().fit(*datasets.clustered_tasks(30, 15, 2))  # Loads the kernels.
    if (run := within(options.limit, fit_and_predict)) is None:
        yield Row.unfinished(work, options.limit)
        return
    (predicted, error), peer = run.answer, None
    ours = Timed(run.seconds, np.mean((predicted - test.y) ** 2) / 2)
    if not options.alone:
        import gpboost  # noqa: F401  # Here, so that the timed call does not pay for it.

        if theirs := within(options.limit, partial(_gpboost, "squared", train, test)):
            peer = Timed(theirs.seconds, np.mean((theirs.answer - test.y) ** 2) / 2)
    cells = loss_cells(ours, "gpboost", peer)
    if not (peer or options.alone):
        cells |= {"peer": "gpboost", "its time": f"over {duration(options.limit)}"}
    yield Row(work, cells, error, FIT_TOL)
