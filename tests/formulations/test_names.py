"""The oracle pairs labelled input by name, and refuses what it would have to guess."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import formulations as oracle
from formulations import PathGraph, solver

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.standard_normal((30, 4)), columns=list("dcba"))
Y = X.a + X.c + 0.1 * RANDOM.standard_normal(30)
SITES = np.tile(["York", "Bath", "Hull"], 10)
NAMED = PathGraph(nx.DiGraph([("a", "c"), ("b", "d")]))
NUMBERED = PathGraph([(3, 1), (2, 0)], 4)  # The same, by the columns of X.


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "state",
    [
        lambda graph, X: oracle.psi_fit(graph, X, Y, 0.05),
        lambda graph, X: oracle.phi_fit(graph, X, Y, 0.01, support=[0, 1, 0, 1]),
        lambda graph, X: oracle.metag(X, Y, SITES, 0.1, feature_graph=graph, feature_alpha=0.05),
    ],
)
def test_columns_are_matched_to_nodes(state, frame):
    by_name, by_position = state(NAMED, frame(X)).solve(), state(NUMBERED, X.to_numpy()).solve()
    assert_allclose(by_name.objective, by_position.objective, rtol=1e-7)
    assert_allclose(by_name["coef"], by_position["coef"], atol=1e-4)


def test_labelled_vectors_and_costs_are_matched_to_nodes():
    w = pd.Series([0, 2, 0, 2], list("dcba"))
    assert_allclose(oracle.psi_flow(NAMED, w).solve().objective, 2 * (4 + 2))
    graph = PathGraph(
        nx.DiGraph([("a", "c"), ("b", "d")]),
        start_costs=pd.Series([9, 8, 7, 1], list("dcba")),
        arc_costs={("b", "d"): 5, ("a", "c"): 0.5},
    )
    assert_allclose(oracle.psi_flow(graph, w).solve().objective, 2 * (1 + 0.5 + 1))


def test_a_task_graph_is_matched_to_the_tasks():
    graph = nx.path_graph(["Hull", "Bath", "York"])
    expected = oracle.metag(X, Y, SITES, 0.01, task_graph=[[0, 1, 1], [1, 0, 0], [1, 0, 0]]).solve()
    for given in graph, nx.to_pandas_adjacency(graph).iloc[::-1]:
        found = oracle.metag(X, Y, SITES, 0.01, task_graph=given).solve()
        assert_allclose(found.objective, expected.objective)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oracle.psi_fit(NAMED, X.to_numpy(), Y, 1), "columns of X have none"),
        (lambda: oracle.psi_fit(NAMED, X.rename(columns={"a": "A "}), Y, 1), "'A ' looks like it"),
        (lambda: oracle.psi_fit(NAMED, X, Y[::-1], 1), "index of y"),
        (lambda: oracle.metag(X, Y, pd.Series(SITES)[::-1], 1), "index of tasks"),
        (lambda: oracle.metag(X, Y, [7, "7"] * 15, 1), "look alike"),
        (lambda: oracle.metag(X, Y, [0.0, np.nan] * 15, 1), "missing"),
        (lambda: oracle.metag(X, Y, SITES, 1, task_graph=nx.path_graph(3)), "lack the name 'Bath'"),
        (
            lambda: oracle.metag(pl.DataFrame({"d": np.arange(30).astype("M8[D]")}), Y, SITES, 1),
            "dates",
        ),
        (lambda: oracle.metag(X.assign(a=pd.Categorical([1, 2] * 15)), Y, SITES, 1), "categor"),
        (
            lambda: oracle.psi_fit(
                NAMED, X, pd.DataFrame({"alive": Y > 0, "t": Y**2}), 1, loss="cox"
            ),
            "alive",
        ),
        (lambda: PathGraph(nx.DiGraph([("a", "b"), ("b ", "c")])), "look alike"),
    ],
)
def test_doubtful_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ["gamma", "start_costs", "arc_costs"])
def test_a_cvxpy_parameter_is_refused_by_name(name):
    with pytest.raises(TypeError, match=f"{name} must be a number .* not a cvxpy Parameter"):
        PathGraph([(0, 1)], 2, **{name: cp.Parameter(value=1.0)})


def test_costs_as_matlab_stores_them():
    graph = PathGraph(
        [(0, 1)], 2, start_costs=[[3.0], [4.0]], stop_costs=sparse.csc_array([[0, 2]])
    )
    assert [graph.path_cost(path) for path in [(0,), (0, 1)]] == [3, 6]


def test_infeasible_is_believed_only_if_it_holds_without_the_cost(monkeypatch):
    program, run, lies = oracle.psi_prox(NUMBERED, [5.0] * 4, 1.0), solver._run, iter([True])
    expected = program.solve().objective
    with pytest.raises(oracle.OracleError, match="cannot all be met"):
        program.solve([cp.norm(program["coef"] - 9) <= 1, program["coef"] <= 0])
    infeasible = solver.Attempt(np.inf, 0.0, 0.0, {})
    monkeypatch.setattr(solver, "_run", lambda *a: infeasible if next(lies, False) else run(*a))
    assert_allclose(program.solve().objective, expected, rtol=1e-7)
