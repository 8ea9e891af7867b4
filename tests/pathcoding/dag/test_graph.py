import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastpath import DAG

N = 8
networks = st.lists(st.tuples(st.integers(0, N - 1), st.integers(0, N - 1)), max_size=25)


@st.composite
def acyclic(draw):
    ids = draw(st.permutations(range(N)))
    return [(ids[min(pair)], ids[max(pair)]) for pair in draw(networks) if pair[0] != pair[1]]


def rows(array):
    return list(map(tuple, array.tolist()))


def as_networkx(edges):
    graph = nx.empty_graph(N, nx.DiGraph)
    graph.add_edges_from(edges)
    return graph


@given(acyclic(), st.sets(st.integers(0, N - 1)))
def test_agrees_with_networkx(edges, support):
    dag, graph = DAG.from_edges(edges, N), as_networkx(edges)
    assert rows(dag.edges) == list(dict.fromkeys(edges))
    assert dag.n_arcs + len(dag.dropped_edges) == len(edges)
    order = dag.topological_order.tolist()
    assert sorted(order) == list(range(N))
    assert all(order.index(tail) < order.index(head) for tail, head in edges)
    longer = [path for v in graph for path in nx.all_simple_paths(graph, v, set(graph) - {v})]
    assert dag.count_paths() == N + len(longer)

    expected = sorted(map(sorted, nx.weakly_connected_components(graph.subgraph(support))))
    mask = np.isin(np.arange(N), list(support))
    for form in (support, mask, -0.5 * mask):
        parts = [part.tolist() for part in dag.connected_components(form)]
        assert sorted(parts) == expected
        assert parts == sorted(parts, key=len, reverse=True)


@given(networks, st.integers(0, 100), st.booleans())
def test_orient_accounts_for_every_arc(edges, seed, directed):
    dag = DAG.orient(edges, N, directed=directed, random_state=seed)
    assert dag == DAG.orient(edges, N, directed=directed, random_state=seed)
    assert nx.is_directed_acyclic_graph(as_networkx(rows(dag.edges)))
    assert set(map(frozenset, rows(dag.edges))) == {frozenset(e) for e in edges if e[0] != e[1]}
    turned = rows(dag.reversed_edges)
    kept = [arc for arc in rows(dag.edges) if arc[::-1] not in turned]
    assert sorted(kept + turned + rows(dag.dropped_edges)) == sorted(edges)
    if directed:
        assert all(nx.has_path(as_networkx(edges), head, tail) for tail, head in turned)


def test_orient_reverses_one_arc_of_a_cycle_and_says_so():
    dag = DAG.orient([(0, 1), (1, 2), (2, 3), (3, 0), (1, 1)], directed=True)
    assert repr(dag) == "<DAG of 4 nodes and 4 arcs, 1 reversed, 1 dropped>"


def test_orient_sees_that_a_network_is_undirected():
    graph = nx.karate_club_graph()
    forms = (graph, graph.to_directed(), nx.to_scipy_sparse_array(graph))
    assert len({frozenset(rows(DAG.orient(form).edges)) for form in forms}) == 1
    assert DAG.orient(graph, random_state=1) != DAG.orient(graph, random_state=2)


def test_constructors_agree():
    named = DAG.from_edges([(0, 1), (2, 1)], names=np.array(["b", "a", "c"]))
    assert named.names == ("b", "a", "c")
    edges = [("b", "a"), ("c", "a")]
    assert DAG.from_edges(edges) == DAG.from_edges(pd.DataFrame(edges)) == named
    assert DAG.from_networkx(nx.MultiDiGraph(edges * 2)) == named
    with_a_stored_zero = sparse.csr_matrix(([2.0, 0.0, -1.0], ([0, 1, 2], [1, 0, 1])), (3, 3))
    assert DAG.from_sparse(with_a_stored_zero, names="bac") == named
    assert DAG.from_edges([(0.0, 1.0), (2.0, 1.0)]) == DAG.from_edges(named.edges) != named
    part = DAG.from_networkx(nx.DiGraph(edges), nodelist="ac")
    assert (part.names, rows(part.edges)) == (("a", "c"), [(1, 0)])


def test_networkx_nodes_that_are_ids_stay_ids():
    dag = DAG.from_networkx(nx.DiGraph([(2, 0), (0, 1)]))
    assert (dag.names, set(rows(dag.edges))) == (None, {(2, 0), (0, 1)})
    assert DAG.from_networkx(nx.DiGraph([(7157, 672)])).names == (7157, 672)


def test_grid():
    dag = DAG.grid(2, 3)
    assert rows(dag.edges) == [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]
    assert dag.topological_order.tolist() == list(range(6))
    assert DAG.grid(1, 1).count_paths() == 1


def test_counts_do_not_overflow():
    assert DAG.from_edges(np.column_stack(np.triu_indices(200, 1))).count_paths() == 2**200 - 1


def test_a_long_shuffled_chain():
    order = np.random.default_rng(0).permutation(100_000)
    dag = DAG.from_edges(np.column_stack([order[:-1], order[1:]]))
    assert np.array_equal(dag.topological_order, order)
    assert dag.count_paths() == math.comb(100_001, 2)
    assert len(dag.connected_components()) == 1


def test_is_immutable_and_leaves_its_input_alone():
    edges = np.array([(1, 0), (1, 2)])
    dag = DAG.from_edges(edges)
    edges[0] = 2
    copy = pickle.loads(pickle.dumps(dag))
    assert {copy} == {dag} == {DAG.from_edges([(1, 0), (1, 2)])}
    with pytest.raises(ValueError, match="read-only"):
        copy.edges[0, 0] = 2
    with pytest.raises(AttributeError):
        dag.n_nodes = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DAG.from_edges([("x", "a"), ("a", "b"), ("b", "a")]), "'b' -> 'a' -> 'b'"),
        (lambda: DAG.from_edges([(0, 1), (1, 1)]), "cycle: 1 -> 1\\."),
        (lambda: DAG.from_networkx(nx.cycle_graph(500, nx.DiGraph)), r"\(487 more\)"),
        (lambda: DAG.from_edges([(0, 1), (0, 3)], 3), r"edges\[1\] = \[0, 3\] is out of range"),
        (lambda: DAG.from_edges([(-1, 1)]), "out of range"),
        (lambda: DAG.from_edges([(0, 1.5)]), "whole numbers"),
        (lambda: DAG.from_edges([(0, np.nan)]), "none missing"),
        (lambda: DAG.from_edges([(0, None)]), "none missing"),
        (lambda: DAG.from_edges([("a", 1)]), "mixes strings"),
        (lambda: DAG.from_edges([(0, 1, 2)]), "shape"),
        (lambda: DAG.from_edges([(0, 1), (2,)]), "shape"),
        (lambda: DAG.from_edges([]), "give n_nodes"),
        (lambda: DAG.from_edges([], 0), "n_nodes must be at least 1"),
        (lambda: DAG.from_edges([(0, 1)], names="aa"), "names repeats 'a'"),
        (lambda: DAG.from_edges([(0, 1)], 3, names="ab"), "2 names"),
        (lambda: DAG.from_edges([("a", "c")], names="ab"), "'c', which is not in names"),
        (lambda: DAG.from_networkx(nx.path_graph(3)), "DAG.orient"),
        (lambda: DAG.from_networkx(nx.DiGraph([(7157, 1)]), nodelist=["7157"]), "'7157'.* 7157"),
        (lambda: DAG.from_sparse(sparse.eye(2, 3)), "square"),
        (lambda: DAG.from_sparse(np.array([[0, np.nan], [0, 0]])), "NaN"),
        (lambda: DAG.orient(nx.path_graph(3), 4), "graph has 3 nodes"),
        (lambda: DAG.grid(0, 3), "n_rows"),
        (lambda: DAG.grid(2, 2).connected_components([4]), "outside the range"),
        (lambda: DAG.grid(2, 2).connected_components([1, 0, 0, 1]), "if it is a mask"),
        (lambda: DAG.grid(2, 2).connected_components([True]), "4 booleans"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_huge_id_is_refused_before_anything_is_allocated():
    with pytest.raises(MemoryError, match="without gaps"):
        DAG.from_edges([(0, 10**12)])


@given(acyclic(), st.permutations(range(N)))
def test_a_stored_order_is_checked(edges, stored):
    dag = DAG.from_edges(edges, N)
    assert DAG._restore(N, dag.edges, None).topological_order.tolist() == list(
        dag.topological_order
    )
    restored = DAG._restore(N, dag.edges, None, np.array(stored))
    order = restored.topological_order.tolist()
    assert restored == dag
    assert all(order.index(tail) < order.index(head) for tail, head in edges)
