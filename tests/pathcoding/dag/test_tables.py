"""Graphs as people save them, and graphs that only partly match a table."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

from fastpath import DAG

pytestmark = pytest.mark.filterwarnings("error")

ARCS = {("TP53", "MDM2"), ("MDM2", "AKT1")}
READERS = pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])


def file(*lines):
    return io.BytesIO("\n".join([*lines, ""]).encode())


def arcs(dag):
    return set(dag.to_networkx().edges)


@READERS
@pytest.mark.parametrize(
    "lines",
    [
        ("source,target", "TP53,MDM2", "MDM2,AKT1"),
        ("Target, Source", "MDM2,TP53", "AKT1,MDM2"),
        ("to,from", "MDM2,TP53", "AKT1,MDM2"),
        ("target,regulator,mode", "MDM2,TP53,up", "AKT1,MDM2,up"),
        ("TF,target", "TP53,MDM2", "MDM2,AKT1"),
        ("gene_a,gene_b,source", "TP53,MDM2,KEGG", "MDM2,AKT1,KEGG"),
        (",source,target,source_type", "0,TP53,MDM2,x", "1,MDM2,AKT1,x"),
        ("protein1,protein2,score", "TP53,MDM2,900", "MDM2,AKT1,700"),
        ("b,a", "TP53,MDM2", "MDM2,AKT1"),
    ],
)
def test_headers_say_which_end_is_which(read, lines):
    assert arcs(DAG.from_edges(read(file(*lines)))) == ARCS


@READERS
@pytest.mark.parametrize(
    ("source", "target", "lines"),
    [
        ("TF", "gene", ("gene,TF", "MDM2,TP53", "AKT1,MDM2")),
        ("fromNode", "toNode", ("toNode,fromNode", "MDM2,TP53", "AKT1,MDM2")),
        ("head", "tail", ("head,tail", "TP53,MDM2", "MDM2,AKT1")),
        ("gene1", "gene2", ("gene2,gene1", "MDM2,TP53", "AKT1,MDM2")),
        ("TF", "target", ("TF,target,source", "TP53,MDM2,KEGG", "MDM2,AKT1,KEGG")),
        ("u1", "u2", ("u1,u2,source,target", "TP53,MDM2,x,y", "MDM2,AKT1,x,z")),
        ("TF", "gene", ("TF,gene,site1,site2", "TP53,MDM2,0,1", "MDM2,AKT1,1,2")),
    ],
)
def test_a_table_with_another_reading_needs_its_columns_named(read, source, target, lines):
    table = read(file(*lines))
    with pytest.raises(ValueError, match="source= and target="):
        DAG.from_edges(table)
    assert arcs(DAG.from_edges(table, source=source, target=target)) == ARCS
    assert arcs(DAG.orient(table, source=source, target=target, directed=True)) == ARCS


@READERS
def test_numbers_in_a_frame_are_ids(read):
    frame = read(file("to,from,weight", "1,0,0.5", "2,1,0.1"))
    assert DAG.from_edges(frame) == DAG.grid(1, 3)


@READERS
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("from,to", "TP53,MDM2", "AKT1,"), "missing or empty, but row 1 is .'AKT1'"),
        (("from,to", "0,1", ",2"), "missing or empty, but row 1"),
        (("from,to", "1,2", "2,X"), "dtype=str"),
        (("x,y,z", "a,b,c"), "columns 'x', 'y', 'z'"),
        (("from;to", "a;b"), "columns 'from;to'"),
    ],
)
def test_a_broken_edge_list_is_refused(read, lines, message):
    with pytest.raises(ValueError, match=message):
        DAG.from_edges(read(file(*lines)))


@READERS
def test_adjacency_rows_are_matched_to_columns_by_name(read):
    frame = read(file("gene,TP53,MDM2,AKT1", "AKT1,0,0,0", "TP53,0,1,0", "MDM2,0,0,1"))
    dag = DAG.from_sparse(frame)
    assert (dag.names, arcs(dag)) == (("TP53", "MDM2", "AKT1"), ARCS)
    assert DAG.orient(frame, directed=True) == dag
    reordered = DAG.from_sparse(frame, names=["AKT1", "TP53", "MDM2"])
    assert (reordered.names[0], arcs(reordered)) == ("AKT1", ARCS)


def test_the_labels_of_an_adjacency_frame():
    numeric = pd.read_csv(file(",7157,672", "672,0,0", "7157,0,1"), index_col=0)
    assert arcs(DAG.from_sparse(numeric)) == {("7157", "672")}
    matrix = np.array([[0, 1], [0, 0]])
    for unlabelled in pd.DataFrame(matrix), pl.DataFrame(matrix), pd.DataFrame(matrix)[::-1]:
        assert DAG.from_sparse(unlabelled) == DAG.grid(1, 2)
    assert DAG.from_sparse(pd.DataFrame(matrix, ["a", "b"])).names == ("a", "b")
    with pytest.raises(ValueError, match="lack 'x', 'y'"):
        DAG.from_sparse(numeric, names="xy")
    with pytest.raises(ValueError, match=r"lack 'HLA\.A'.*check\.names"):
        DAG.from_sparse(pd.DataFrame(matrix, ["HLA-A", "B"], ["HLA.A", "B"]))
    with pytest.raises(ValueError, match="lack 'c'"):
        DAG.from_sparse(pd.crosstab(pd.Series(["a", "b"]), pd.Series(["b", "c"])))
    with pytest.raises(ValueError, match="NaN, in column '672'"):
        DAG.from_sparse(numeric.replace(1, np.nan))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DAG.from_edges([("TP53", "MDM2"), (" MDM2", "tp53")]), "'TP53', 'tp53'"),
        (lambda: DAG.from_edges([("a", "b"), ("b ", "c")]), "'b', 'b '"),
        (lambda: DAG.from_networkx(nx.DiGraph([(7157, 5), ("7157", 6)])), "7157, '7157'"),
        (lambda: DAG.from_edges([("a", "nan")]), "'nan', which looks like a missing"),
        (lambda: DAG.from_edges([("source", "target"), ("a", "b")]), "looks like a header"),
        (lambda: DAG.from_edges(pd.read_csv(file("a,b", "b,c"))), "header=None"),
        (lambda: DAG.from_edges(pd.read_csv(file("0,1", "2,3"))), "header=None"),
        (lambda: DAG.from_edges(pd.read_csv(file("sep=,", "u,v,w", "a,b,c"))), "skip any title"),
        (lambda: DAG.from_edges([(7157, 672)]), "7157 are labels"),
        (lambda: DAG.orient([("a", "b")], random_state=1), "directed=False"),
    ],
)
def test_doubtful_input_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_categorical_vouches_for_names():
    edges = pd.DataFrame({"from": ["Dl", "dl"], "to": ["dl", "nan"]})  # Three genes of the fly.
    names = pd.Categorical(["Dl", "dl", "nan"])
    dag = DAG.from_edges(edges.astype("category"))
    assert dag.names == tuple(names)
    assert dag == DAG.from_edges(edges, names=names)
    assert dag == DAG.from_networkx(dag.to_networkx(), nodelist=names)


def test_ids_that_are_not_positions_are_recognised():
    with pytest.raises(ValueError, match="1-based"):
        DAG.from_edges([(1, 2), (2, 3)], names="abc")
    with pytest.raises(ValueError, match="7157 are labels"):
        DAG.from_edges([(7157, 672)], 2)
    with pytest.raises(ValueError, match="missing or empty name, nan"):
        DAG.orient(nx.Graph([("a", np.nan)]))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_directions_do_not_depend_on_the_order_of_the_input(kind):
    edges = [(f"g{u}", f"g{v}") for u, v in nx.gnm_random_graph(20, 60, 0, directed=True).edges]
    dag = DAG.orient(kind(edges))
    assert arcs(dag) == arcs(DAG.orient(kind(edges[::-1])))
    assert dag.arbitrary_directions == (kind is nx.Graph)
    assert dag.subgraph(["g1", "g2"]).arbitrary_directions == (kind is nx.Graph)


def test_a_view_is_numbered_like_its_parent():
    graph = nx.relabel_nodes(nx.path_graph(100), "g{}".format)
    dag = DAG.orient(graph.subgraph(f"g{k}" for k in range(10)))
    assert dag.names == tuple(graph)[:10]
    assert np.sort(dag.edges).tolist() == [[k, k + 1] for k in range(9)]


def test_names_do_not_change_the_directions_of_an_edge_list():
    edges = list(nx.gnm_random_graph(20, 60, 0).edges)
    named = DAG.orient(edges, names=[f"g{-k}" for k in range(20)], directed=False)
    assert np.array_equal(named.edges, DAG.orient(edges, directed=False).edges)


def test_align_says_what_it_did():
    dag = DAG.from_networkx(nx.DiGraph([(7157, 672), (672, "myc"), (5, 672)]))
    with pytest.warns(UserWarning, match="kept 2 of 4 nodes and 1 of 3 arcs") as caught:
        aligned = dag.align(pd.Index(["672", "KRAS", "7157"]))
    assert (aligned.names, arcs(aligned)) == (("672", "KRAS", "7157"), {("7157", "672")})
    assert "Dropped: 'myc', 5. Added without arcs: 'KRAS'" in str(caught[0].message)
    with pytest.raises(ValueError, match="'MYC' differs from 'myc'"):
        dag.align(["672", "MYC"])
    assert aligned.align(aligned.names) == aligned
    with pytest.raises(ValueError, match="one kind of identifier"):
        dag.align(["TP53"])
    with pytest.raises(ValueError, match="no names"):
        DAG.grid(1, 2).align(["a", "b"])


def test_subgraph_and_to_networkx_agree_with_networkx():
    dag = DAG.orient(nx.relabel_nodes(nx.karate_club_graph(), "g{}".format))
    assert DAG.from_networkx(dag.to_networkx()).names == dag.names
    names = ["g33", "g0", "g8", "g2", "g11"]
    part = dag.subgraph(names)
    assert part.names == tuple(names)
    assert arcs(part) == set(dag.to_networkx().subgraph(names).edges) != set()
    assert dag.subgraph(set(names)).names == ("g0", "g2", "g8", "g11", "g33")
    assert arcs(DAG.grid(1, 4).subgraph([3, 2, 0])) == {(2, 3)}
    with pytest.raises(ValueError, match="no node 'G0'"):
        dag.subgraph(["G0"])
