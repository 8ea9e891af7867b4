"""Laying a graph over X: which column belongs to which node."""

from typing import Any, NamedTuple

import numpy as np

from fastpath._pathcoding.dag.costs import check_costs
from fastpath._pathcoding.dag.graph import DAG
from fastpath._pathcoding.dag.names import find_nodes, match_nodes, numbering_hint
from fastpath._shared.arrays import Ints
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.inputs.match import Axis
from fastpath._shared.inputs.table import KEEP_NAMES, is_networkx
from fastpath._shared.warn import warn

COSTS = "start_costs", "arc_costs", "stop_costs"


class Layout(NamedTuple):
    """A graph that has a column for each node, and the costs that go with it."""

    dag: DAG
    costs: dict[str, Any]
    node_columns: Ints


def lay_out(
    graph: Any, costs: dict[str, Any], names: list[str] | None, columns: Ints, name: str = "dag"
) -> Layout:
    """Match the graph in an estimator's parameter `name` to the penalised `columns` of X."""
    dag = _as_dag(graph, len(columns), name)
    costs = {kind: _own_copy(kind, values, dag) for kind, values in costs.items()}
    own_names = None if names is None or graph is None else [names[column] for column in columns]
    given = Axis("the penalised columns of X", len(columns), own_names)
    if dag.names is None:
        way_out = f"Each node needs one column.{numbering_hint(dag.edges, len(columns))}"
    elif own_names is None or not given.is_named:
        way_out = f"Pass a frame, such as pd.DataFrame(X, columns=dag.names). {KEEP_NAMES}"
    else:
        way_out = "DAG.align makes every column a node. Path coding can take some as covariates."
        found = find_nodes(dag.names, own_names)
        if found.min() >= 0 and len(nodes := np.unique(found)) < dag.n_nodes:
            dag, costs = _keep_nodes(dag, costs, nodes)
    order = match_nodes(Axis(f"the nodes of {name}", dag.n_nodes, dag.names), given, way_out)
    return Layout(dag, costs, columns[order])


def _as_dag(graph: Any, n_columns: int, name: str) -> DAG:
    if graph is None:
        return DAG.from_edges([], n_columns)
    if is_networkx(graph) and not graph.is_directed():
        return DAG.orient(graph)
    if not isinstance(graph, DAG):
        raise TypeError(
            f"{name} must be a fastpath.DAG, an undirected networkx graph or None, got "
            f"{type(graph).__name__}. Build one with DAG.from_edges, DAG.from_networkx, "
            "DAG.from_sparse or DAG.orient."
        )
    return graph


def _own_copy(name: str, costs: Any, dag: DAG) -> Any:
    return None if costs is None else check_costs(name, costs, dag).copy()


def _keep_nodes(dag: DAG, costs: dict[str, Any], nodes: Ints) -> tuple[DAG, dict[str, Any]]:
    """Drop the other nodes, as when an imputer has dropped their columns."""
    names, kept = dag.names or (), np.isin(np.arange(dag.n_nodes), nodes)
    absent = [names[node] for node in np.flatnonzero(~kept)]
    warn(
        f"X has no penalised column for {len(absent):,} of the {dag.n_nodes:,} nodes of the graph: "
        f"{show_labels(absent)}. They are left out of dag_, to which the ids in paths_ refer."
    )
    masks = dict(zip(COSTS, (kept, kept[dag.edges].all(axis=1), kept), strict=True))
    costs = {name: None if own is None else own[masks[name]] for name, own in costs.items()}
    return dag.subgraph(names[node] for node in nodes), costs
