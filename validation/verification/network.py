"""A model's graph of features and each node's column, worked out from what the user gave."""

from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from formulations.graph import read_costs
from formulations.names import as_text, positions
from validation.verification.longest_paths import Network
from validation.verification.report import Check


class NodeLayout(NamedTuple):
    """The nodes that have data, in order, and the arcs among them."""

    columns: NDArray[np.intp]  # The column that belongs to each node.
    network: Network
    checks: tuple[Check, ...]


def read_network(
    graph: Any,
    labels: list[Any] | None,
    n_columns: int,
    gamma: float,
    costs: dict[str, Any],
    fitted_dag: Any,
    *,
    reorient: bool = False,
) -> NodeLayout:
    """Match nodes to columns by name if the graph has names, and otherwise in order.

    Only the directions are taken from `fitted_dag`, and only if the model may choose them.
    """
    names, n_nodes, edges, is_directed = _given_graph(graph, n_columns)
    present, columns = _match(names, n_nodes, labels, n_columns)
    every = names or range(n_nodes)
    arc_names = [(every[tail], every[head]) for tail, head in edges.tolist()]
    inside = present[edges[:, 0]] & present[edges[:, 1]]
    start_costs = read_costs("start_costs", costs.get("start_costs"), gamma, every)[present]
    arc_costs = read_costs("arc_costs", costs.get("arc_costs"), 1.0, arc_names)[inside]
    stop_costs = read_costs("stop_costs", costs.get("stop_costs"), 1.0, every)[present]
    edges, checks = (np.cumsum(present) - 1)[edges[inside]], []
    if fitted_dag is not None:
        own_names = names and [names[j] for j in np.flatnonzero(present)]
        checks.append(_follow(fitted_dag, edges, own_names, n_columns, not is_directed or reorient))
    elif not is_directed:
        raise ValueError("The model's graph is undirected: give it the DAG to check against.")
    return NodeLayout(columns, Network(edges, start_costs, arc_costs, stop_costs), tuple(checks))


def _match(
    names: list[Any] | None, n_nodes: int, labels: list[Any] | None, n_columns: int
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which nodes have a column, and those columns."""
    if names is None or (labels is None and n_nodes == 1):
        if n_columns != n_nodes:
            raise ValueError(f"X has {n_columns} columns for the graph's {n_nodes} nodes.")
        return np.ones(n_nodes, dtype=bool), np.arange(n_columns)
    if labels is None:
        raise ValueError(
            "The graph's nodes have names, but the columns of X have none, so their order is "
            "unknown. Pass a data frame, such as pd.DataFrame(X, columns=dag.names)."
        )
    nodes = positions("The graph's nodes", names, labels, spare=True)
    if len(set(nodes)) < n_columns:
        raise ValueError("Two columns of X have the same name.")
    return np.isin(np.arange(n_nodes), nodes), np.argsort(nodes)


def _follow(
    fitted_dag: Any, edges: NDArray[np.intp], names: list[Any] | None, n_nodes: int, may_turn: bool
) -> Check:
    """Turn `edges` as the fitted graph has them, if they may be, and check that it is the same."""
    same = fitted_dag.n_nodes == n_nodes
    if names is not None:
        same &= list(map(as_text, fitted_dag.names or ())) == list(map(as_text, names))
    fitted_arcs = set(map(tuple, fitted_dag.edges.tolist()))
    if may_turn:
        turned = [(head, tail) in fitted_arcs for tail, head in edges.tolist()]
        edges[turned] = edges[turned, ::-1]
    same &= fitted_arcs == set(map(tuple, edges.tolist()))
    if not same and not nx.is_directed_acyclic_graph(nx.DiGraph(edges.tolist())):
        edges.sort(axis=1)  # The check has failed, and any directions will do for the rest.
    detail = f"it is {'' if same else 'not '}{'an orientation of ' * may_turn}the given graph"
    return Check("dag_", same, detail)


def _given_graph(dag: Any, n_columns: int) -> tuple[list[Any] | None, int, NDArray[np.intp], bool]:
    """The nodes' names if they have any, their number, the edges, and whether those are arcs."""
    if dag is None:
        return None, n_columns, np.empty((0, 2), dtype=np.intp), True
    if not isinstance(dag, nx.Graph):
        return None if dag.names is None else list(dag.names), dag.n_nodes, dag.edges, True
    ids = range(len(dag))
    names = None if set(dag) == set(ids) else list(dag)
    number = dict(zip(names or ids, ids, strict=True))
    pairs = dict.fromkeys((number[u], number[v]) for u, v in dag.edges() if u != v)
    return names, len(dag), np.array(list(pairs), dtype=np.intp).reshape(-1, 2), dag.is_directed()
