"""`verify` reads tables, labels and graphs by itself, and says whose fault a difference is."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import formulations
from fastpath import (
    DAG,
    MeTaGClassifier,
    MeTaGRegressor,
    PathCodingClassifier,
    PathCodingCox,
    PathCodingRegressor,
    PathCodingRegressorCV,
    PathPenalty,
)
from validation import verify, verify_coef, verify_prox

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((60, 5))
Y = X @ [2, 2, 0, -1, 0] + RANDOM.standard_normal(60)
COLUMNS = dict(zip("caebd", X.T, strict=True))
CHAIN = DAG.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")])
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def failed(report):
    return {check.name for check in report.checks if not check.passed}


@FRAMES
def test_a_fit_that_matched_columns_wrongly_fails(frame):
    table = frame(COLUMNS)
    assert verify(PathCodingRegressor(CHAIN, 0.1).fit(table, Y), table, Y).ok
    by_position = PathCodingRegressor(DAG.from_edges(CHAIN.edges), 0.1).fit(table, Y)
    by_position.dag, by_position.dag_ = CHAIN, CHAIN
    assert {"optimal", "objective_"} <= failed(verify(by_position, table, Y))


@FRAMES
@pytest.mark.parametrize(
    "labels",
    [["z", "x", "y"], [2**60 + 1, 2**60, 7], np.array(["2021", "2019", "2020"], "datetime64[us]")],
)
def test_tasks_and_their_graph_are_matched_by_label(frame, labels):
    table = frame(COLUMNS | {"site": np.tile(labels, 20)})
    graph = nx.path_graph(labels)
    model = MeTaGClassifier(0.02, task_column="site", task_graph=graph)
    classes = np.where(Y > 0, "up", "down")
    assert verify(model.fit(table, classes), table, classes).ok
    model.tasks_ = model.tasks_[::-1]
    assert "optimal" in failed(verify(model, table, classes))


@FRAMES
def test_the_columns_of_y_name_the_tasks(frame):
    y = frame({"q": Y, "p": Y + X[:, 2], "r": -Y})
    weights = pd.DataFrame([[0, 1, 5], [1, 0, 0], [5, 0, 0]], list("pqr"), list("pqr"))
    model = MeTaGRegressor(0.05, task_graph=weights).fit(X, y)
    assert verify(model, X, y).ok
    assert verify_coef(model, X, y, coef=model.coef_, intercept=model.intercept_).ok


@pytest.mark.parametrize("graph", [CHAIN, nx.cycle_graph("abcde")])
def test_learned_directions_must_orient_the_given_graph(graph):
    table, costs = pd.DataFrame(COLUMNS), np.arange(1.0, len(graph.edges) + 1)
    model = PathCodingRegressor(graph, 0.02, arc_costs=costs, reorient=True).fit(table, Y)
    assert verify(model, table, Y).ok
    model.dag_ = DAG.from_edges([(0, 2), (1, 3)], 5)
    assert "dag_" in failed(verify(model, table, Y))


def test_a_node_without_a_column_takes_its_costs_with_it():
    table = pd.DataFrame(COLUMNS).drop(columns="b")
    model = PathCodingRegressor(CHAIN, 0.05, start_costs=[1, 9, 2, 3, 4], arc_costs=[7, 8, 1, 2])
    with pytest.warns(UserWarning, match="no penalised column"):
        model.fit(table, Y)
    assert verify(model, table, Y).ok


@pytest.mark.filterwarnings("ignore:The best")
def test_a_refit_and_a_chosen_ridge_are_checked():
    model = PathCodingRegressorCV(alphas=[0.2, 0.1], gammas=1, l2=[0.01, 0.1], cv=2, refit=True)
    assert verify(model.fit(X, Y), X, Y).ok
    model.coef_ = model.shrunk_coef_
    assert "refit" in failed(verify(model, X, Y))


def test_offsets_and_survival_times_are_read_as_fit_reads_them():
    outcomes = pl.DataFrame({"days": np.ceil(np.exp(-Y / 3)), "died": X[:, 4] < 1})
    for model, y in (PathCodingCox(alpha=0.02), outcomes), (PathCodingRegressor(alpha=0.1), Y):
        assert verify(model.fit(X, y, offset=X[:, 2]), X, y, offset=X[:, 2]).ok
        assert "optimal" in failed(verify(model, X, y))


def test_a_local_solution_is_told_its_distance_to_the_global_one():
    twins = np.c_[X[:, 0], X[:, 0] + 0.3 * X[:, 2]]
    y = 3 * twins[:, 0] + 0.1 * X[:, 4]
    model = PathCodingRegressor(alpha=0.2, convex=False, fit_intercept=False)
    slopes = twins.T @ y / np.sum(twins**2, axis=0)
    best, local = (verify_coef(model, twins, y, coef=slopes * keep) for keep in np.eye(2))
    assert best.ok
    assert local.ok
    assert abs(best.global_difference) < 1e-8
    assert local.global_difference == pytest.approx(1 - best.objective / local.objective)
    assert local.global_difference > 0.1


def test_a_worse_oracle_is_not_held_against_the_fit(monkeypatch):
    fit = formulations.psi_fit

    def hampered(*arguments, **options):
        program = fit(*arguments, **options)
        return replace(program, constraints=[*program.constraints, program["coef"][0] == 0])

    monkeypatch.setattr(formulations, "psi_fit", hampered)
    model = PathCodingRegressor(alpha=0.1).fit(X, Y)
    assert verify(model, X, Y).ok
    assert verify(model, X, Y).evidence == "bound"
    assert verify_coef(model, X, Y, coef=0.999 * model.coef_, intercept=0).verdict == "FAILED"
    report = verify(model, X, Y, evidence="oracle")
    assert failed(report) == {"oracle"}
    assert str(report).startswith("UNDECIDED")
    assert "the worse of the two" in str(report)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model": PathCodingRegressor}, TypeError, "got the class PathCodingRegressor"),
        ({"X": X[:, 0]}, ValueError, "X must be a table"),
        ({"X": X[:, 1:]}, ValueError, "X has 4 columns, but fit was given 5"),
        ({"X": np.full(X.shape, "a")}, ValueError, "X must hold numbers"),
        ({"y": Y[1:]}, ValueError, "y has 59 rows, but X has 60"),
        ({"y": None}, ValueError, "y has shape"),
        ({"sample_weight": -np.ones(60)}, ValueError, "sample_weight must not be negative"),
        ({"offset": Y[1:]}, ValueError, "offset has shape"),
        ({"tasks": Y > 0}, ValueError, "path coding has no tasks"),
        ({"tol": -1}, ValueError, "tol must be"),
    ],
)
def test_wrong_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        verify(**{"model": PathCodingRegressor(alpha=0.1).fit(X, Y), "X": X, "y": Y} | changes)


def test_verify_prox_wants_a_penalty():
    with pytest.raises(TypeError, match="PathPenalty, got DAG"):
        verify_prox(CHAIN, X[0], 1.0, X[0])


def test_labelled_coefficients_are_matched_by_name():
    table, sites = pd.DataFrame(COLUMNS), np.tile(["z", "x", "y"], 20)
    fit = PathCodingRegressor(CHAIN, 0.05).fit(table, Y)
    coef = pd.Series(fit.coef_, table.columns).sort_index()
    for given in coef, coef.to_dict(), coef.to_frame():
        assert verify_coef(fit, table, Y, coef=given, intercept=fit.intercept_).ok
    with pytest.raises(ValueError, match="lack the name 'c', although 'C' looks like it"):
        verify_coef(fit, table, Y, coef=coef.rename(str.upper), intercept=0)
    with pytest.raises(ValueError, match="columns of X have none"):
        verify_coef(PathCodingRegressor(alpha=0.05), X, Y, coef=coef, intercept=0)

    fit = MeTaGRegressor(0.01).fit(table, Y, sites)
    coef = pd.DataFrame(fit.coef_, fit.tasks_, table.columns).iloc[::-1, ::-1]
    intercept = pd.Series(fit.intercept_, fit.tasks_).iloc[[1, 0, 2]]
    assert verify_coef(fit, table, Y, sites, coef=coef, intercept=intercept).ok


def test_labelled_costs_and_signals_are_matched_by_name():
    table, costs = pd.DataFrame(COLUMNS), pd.Series([1, 9, 2, 3, 4], list("abcde"))
    fit = PathCodingRegressor(CHAIN, 0.05, start_costs=costs.to_numpy()).fit(table, Y)
    assert verify(fit.set_params(start_costs=costs[::-1]), table, Y).ok
    penalty = PathPenalty(CHAIN)
    w = pd.Series(penalty.prox(costs.to_numpy(), 0.5), costs.index)
    assert verify_prox(penalty, costs[::-1], 0.5, w.iloc[[1, 0, 2, 3, 4]]).ok


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": PathCodingRegressor()}, "leaves alpha open"),
        ({"model": PathCodingRegressor(CHAIN, 0.1), "X": X}, "columns of X have none"),
        (
            {"X": pd.DataFrame(COLUMNS).add_prefix("x"), "model": PathCodingRegressor(CHAIN, 0.1)},
            "lack",
        ),
        ({"y": pd.Series(Y)[::-1]}, "index of y"),
        (
            {"X": pl.DataFrame(COLUMNS | {"d": np.arange(60).astype("M8[D]")})},
            "'d' is of type Date",
        ),
        ({"offset": np.arange(60).astype("m8[s]")}, "durations"),
        ({"model": MeTaGRegressor(0.1), "tasks": ["Leeds", "leeds "] * 30}, "look alike"),
        ({"model": MeTaGRegressor(0.1), "tasks": np.full(60, 2e7, "float32")}, "float"),
        (
            {
                "model": PathCodingCox(alpha=0.1),
                "intercept": None,
                "y": pd.DataFrame({"days": Y**2, "CNSR": Y > 0}),
            },
            "CNSR",
        ),
    ],
)
def test_input_that_could_be_misread_is_refused(changes, message):
    clean = {"model": PathCodingRegressor(alpha=0.1), "X": pd.DataFrame(COLUMNS), "y": Y}
    with pytest.raises(ValueError, match=message):
        verify_coef(**clean | {"coef": np.zeros(5), "intercept": 0} | changes)


@pytest.mark.parametrize(
    "model",
    [
        PathCodingRegressor(),
        PathCodingClassifier(alpha=0.02, convex=False),
        PathCodingClassifier(refit=True),
        MeTaGRegressor(),
        MeTaGClassifier(),
    ],
)
def test_what_the_library_chose_is_checked_with_scales_from_the_data(model):
    raw, y = X * [1, 100, 0.01, 1, 5], Y > 0 if "Class" in str(model) else Y
    data = {"tasks": np.arange(60) % 3} if "MeTaG" in str(model) else {}
    model.fit(raw, y, **data).scale_ = np.ones(5)
    assert verify(model, raw, y, **data).ok
    assert "objective_" in failed(verify(model.set_params(standardize=False), raw, y, **data))


def test_a_ridge_that_is_left_open_is_named():
    fit = MeTaGClassifier(0.02).fit(X, Y > 0, tasks := np.arange(60) % 3)
    report = verify_coef(
        MeTaGClassifier(0.02), X, Y > 0, tasks, coef=fit.coef_, intercept=fit.intercept_
    )
    assert report.ok
    assert f"l2={fit.l2_:.6g}" in report.notes[-1]
