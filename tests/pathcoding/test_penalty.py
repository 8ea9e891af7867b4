"""PathPenalty against the oracle and against cases that can be worked out by hand."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import formulations
from fastpath import DAG, PathPenalty

KINDS = ["plain", "ties", "costs", "free", "forbidden"]


def random_case(kind, seed, p=24):
    """A shuffled random DAG, its costs, and a signal."""
    rng = np.random.default_rng(seed)
    edges = rng.permutation(p)[np.argwhere(np.triu(rng.random((p, p)) < 0.15, 1))]
    u = 2 * rng.standard_normal(p)
    costs = {"gamma": 2.0}
    if kind == "ties":
        u = np.round(u)
    elif kind != "plain":
        sizes = {"start_costs": p, "arc_costs": len(edges), "stop_costs": p}
        costs = {name: rng.exponential(1.5, size) for name, size in sizes.items()}
        for values in costs.values():
            if kind != "costs":
                values[rng.random(len(values)) < 0.3] = 0.0 if kind == "free" else np.inf
    return DAG.from_edges(edges, p), formulations.PathGraph(edges, p, **costs), costs, u


def prox_objective(penalty, u, alpha, w):
    return 0.5 * np.sum((u - w) ** 2) + alpha * penalty.value(w)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("convex", [True, False])
class TestAgainstOracle:
    def test_value_and_paths(self, convex, kind, seed):
        dag, graph, costs, u = random_case(kind, seed)
        w = u * (np.abs(u) > 0.8) * graph.coverable
        penalty = PathPenalty(dag, convex=convex, **costs)
        exact = (formulations.psi_flow if convex else formulations.phi_flow)(graph, w).solve()
        assert exact.objective > 0
        assert penalty.value(w) == pytest.approx(exact.objective, rel=1e-8)

        cover, cost = np.zeros(len(w)), 0.0
        for nodes, weight in penalty.paths(w):
            cover[list(nodes)] += weight
            cost += weight * graph.path_cost(nodes)
        assert cost == pytest.approx(exact.objective, rel=1e-8)
        assert (cover >= (np.abs(w) if convex else w != 0)).all()

    @pytest.mark.parametrize("positive", [False, True])
    def test_prox(self, convex, kind, seed, positive):
        dag, graph, costs, u = random_case(kind, seed)
        penalty = PathPenalty(dag, convex=convex, **costs)
        w = penalty.prox(u, 0.5, positive=positive)
        program = formulations.psi_prox if convex else formulations.phi_prox
        exact = program(graph, u, 0.5, positive=positive).solve()
        assert 0 < np.count_nonzero(w) < len(w) or not np.allclose(w, u)
        assert prox_objective(penalty, u, 0.5, w) == pytest.approx(exact.objective, rel=1e-8)
        assert not positive or w.min() >= 0
        if convex:
            np.testing.assert_allclose(w, exact["coef"], atol=1e-4)


@pytest.mark.parametrize("kind", ["plain", "ties", "costs", "forbidden"])
def test_dual_norm_matches_oracle_and_is_where_the_prox_vanishes(kind):
    dag, graph, costs, u = random_case(kind, 0)
    penalty = PathPenalty(dag, **costs)
    norm = penalty.dual_norm(u)
    assert norm == pytest.approx(formulations.psi_dual_norm(graph, u).solve().objective, rel=1e-8)
    assert not penalty.prox(u, norm).any()
    assert penalty.prox(u, norm * (1 - 1e-8)).any()


def test_dual_norm_is_infinite_on_a_free_path():
    dag = DAG.from_edges([(0, 1), (1, 2)], 4)
    costs = {"start_costs": [0, 1, 1, 1], "arc_costs": 0, "stop_costs": [1, 1, 0, 1]}
    assert PathPenalty(dag, **costs).dual_norm([0, 1e-30, 0, 5]) == np.inf
    assert PathPenalty(dag, **costs).dual_norm([0, 0, 0, 5]) == 2.5


def test_two_paths_of_three_nodes_as_on_the_slides():
    dag = DAG.from_edges([(0, 1), (1, 2), (3, 4), (4, 5), (1, 4), (5, 6)])
    w = [1.0, -2.0, 3.0, 1.0, 1.0, 1.0, 0.0]
    phi = PathPenalty(dag, gamma=4.0, convex=False)
    assert phi.value(w) == (4 + 3) + (4 + 3)
    assert phi.paths(w) == [((0, 1, 2), 1.0), ((3, 4, 5), 1.0)]


def test_without_arcs_the_proxes_are_thresholding():
    u = np.random.default_rng(0).standard_normal(50)
    dag = DAG.from_edges([], 50)
    soft = np.sign(u) * np.maximum(np.abs(u) - 0.6, 0)
    np.testing.assert_allclose(PathPenalty(dag, 2.0).prox(u, 0.2), soft, rtol=1e-13)
    np.testing.assert_array_equal(PathPenalty(dag, 2.0, False).prox(u, 0.2), u * (u**2 > 1.2))


def test_a_node_on_no_allowed_path():
    dag = DAG.from_edges([(0, 1)], 3)
    penalty = PathPenalty(dag, start_costs=[1, np.inf, np.inf])
    assert penalty.value([0, 2, 0]) == 6
    assert penalty.paths([0, 2, 0]) == [((0, 1), 2.0)]
    assert penalty.value([0, 0, 1]) == np.inf
    assert penalty.prox([0, 5, 100], 1.0).tolist() == [0, 2, 0]
    with pytest.raises(ValueError, match="node 2, which is on no allowed path"):
        penalty.paths([0, 0, 1])


@pytest.mark.parametrize("convex", [True, False])
def test_no_allowed_path_at_all(convex):
    penalty = PathPenalty(DAG.grid(2, 2), convex=convex, stop_costs=np.inf)
    assert not penalty.prox(np.ones(4), 1e-3).any()
    assert penalty.value(np.zeros(4)) == 0
    assert penalty.paths(np.zeros(4)) == []


@pytest.mark.parametrize("convex", [True, False])
def test_batches_equal_single_calls_for_any_n_jobs(convex, capsys):
    penalty = PathPenalty(DAG.grid(10, 10), 2.0, convex)
    u = np.random.default_rng(0).standard_normal((6000, 100))
    w = penalty.prox(u, 0.7)
    assert 0.01 < np.mean(w != 0) < 0.9
    np.testing.assert_array_equal(w[::400], [penalty.prox(row, 0.7) for row in u[::400]])
    np.testing.assert_array_equal(w, penalty.prox(u, 0.7, n_jobs=2, verbose=1))
    assert "100%" in capsys.readouterr().err
    assert penalty.prox(u[:0], 0.7).shape == (0, 100)


@pytest.mark.parametrize("convex", [True, False])
def test_any_real_array_works_and_is_left_alone(convex):
    penalty = PathPenalty(DAG.grid(3, 3), 1.0, convex)
    u = np.array([9.0, -7, 0, 1, 4, 0, 0, 1, -3])
    u.flags.writeable = False
    w = penalty.prox(u, 1.5)
    assert 0 < np.count_nonzero(w) < 6
    for same in (u.astype(np.int8), u.astype(np.float32), np.repeat(u, 2)[::2], list(u)):
        np.testing.assert_array_equal(penalty.prox(same, 1.5), w)
    np.testing.assert_array_equal(penalty.prox(u, 0), u)


def test_a_tolerance_below_rounding_error_warns():
    u = np.random.default_rng(0).standard_normal((20, 100))
    with pytest.warns(ConvergenceWarning, match="relative duality gap"):
        PathPenalty(DAG.grid(10, 10)).prox(u, 0.3, tol=1e-300)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": -1}, "gamma must be finite and at least 0"),
        ({"arc_costs": [1, -1, 1, 1]}, "arc_costs must not be negative or NaN, got -1.0 at arc 1"),
        ({"stop_costs": np.nan}, "stop_costs must not be negative or NaN"),
        ({"start_costs": [1, 2]}, r"start_costs .* expected shape \(4,\), got \(2,\)"),
        ({"start_costs": 1e300}, "start_costs must be 0, infinite, or between"),
        ({"arc_costs": "cheap"}, "arc_costs must be a real number"),
        ({"convex": "False"}, "convex must be True or False"),
        ({"dag": [(0, 1)]}, "dag must be a DAG, got list"),
    ],
)
def test_bad_penalties(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PathPenalty(**{"dag": DAG.grid(2, 2), **options})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda psi: psi.prox([1, np.nan, 0, 0], 1), r"u contains NaN or infinity, .* \[1\]"),
        (lambda psi: psi.prox(np.ones((4, 3)), 1), r"u must have shape \(4,\) or \(n_signals, 4\)"),
        (lambda psi: psi.prox(np.ones(4), -1), "alpha must be finite and at least 0"),
        (lambda psi: psi.paths(np.ones((2, 4))), r"w must have shape \(4,\),"),
        (lambda psi: psi.value(np.ones((1, 2, 4))), r"w must have shape \(4,\) or"),
        (lambda psi: psi.dual_norm([np.inf, 0, 0, 0]), "k contains NaN or infinity"),
        (lambda psi: PathPenalty(psi.dag, convex=False).dual_norm(np.ones(4)), "not a norm"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(ValueError, match=message):
        call(PathPenalty(DAG.grid(2, 2)))


def test_a_graph_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setenv("FASTPATH_MAX_MEMORY_GB", "0.001")
    with pytest.raises(MemoryError, match=r"limit of 0\.001 GB"):
        PathPenalty(DAG.grid(100, 100))
