"""The groups of Mairal & Yu: the paths of a DAG, and what they cost."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, runtime_checkable

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from formulations.names import check_distinct, column_names, entry_names, positions
from formulations.program import Floats, check_non_negative, finite_array, numbers

SOURCE, SINK = "s", "t"
MAX_PATHS = 20_000


@runtime_checkable
class NumberedGraph(Protocol):
    """Anything with (tail, head) rows of node ids and a number of nodes, such as a `DAG`."""

    edges: Any
    n_nodes: int


class Arcs(NamedTuple):
    """The arcs of E', in the order of `PathGraph.network.edges`."""

    enters: sparse.csr_array  # Nodes by arcs.
    leaves: sparse.csr_array
    costs: Floats
    prices: Floats  # The cost of the cheapest path that uses each arc.


class PathGraph:
    """A DAG in which a path costs eta_g = start[first] + its arcs' costs + stop[last].

    The default costs give ``eta_g = gamma + |g|``. An infinite cost forbids what it prices.

    Parameters
    ----------
    edges : array-like of shape (n_arcs, 2), networkx.DiGraph or fastpath.DAG
        (tail, head) rows of node ids, or a graph: any object with `edges` and `n_nodes` will do.
        The nodes of a networkx graph are numbered in the order of ``list(graph)``, unless they
        are the integers from 0 already. Of two copies of an arc, the cheaper counts.
    n_nodes : int, optional
        Given with an array of edges, and only then.
    gamma : float
        The cost of starting a path, unless `start_costs` is given.
    start_costs, arc_costs, stop_costs : float or array-like, optional
        One for each node, arc and node. The defaults are `gamma`, 1 and 1. A pandas Series is
        matched by its labels: the nodes' names, or pairs of them.

    Attributes
    ----------
    n_nodes : int
    names : tuple or None
        The nodes' names, if the graph has any. Labelled input is matched to them.
    network : networkx.DiGraph
        The graph G' = (V', E'): the DAG with a source "s" and a sink "t", and the cost c_uv as
        each arc's "cost". Nodes that lie on no allowed path are left out.
    coverable : ndarray of bool
        Which nodes lie on an allowed path.

    References
    ----------
    J. Mairal and B. Yu. Path coding penalties for directed acyclic graphs. NIPS Workshop on
    Optimization for Machine Learning, 2011.

    Examples
    --------
    >>> import networkx as nx
    >>> graph = PathGraph(nx.DiGraph([("a", "b"), ("b", "c")]), gamma=2)
    >>> graph.count_paths(), graph.path_cost((0, 1, 2))
    (6, 5.0)
    """

    names: tuple[Any, ...] | None = None

    def __init__(
        self,
        edges: ArrayLike | nx.DiGraph | NumberedGraph,
        n_nodes: int | None = None,
        gamma: float = 4.0,
        *,
        start_costs: ArrayLike | None = None,
        arc_costs: ArrayLike | None = None,
        stop_costs: ArrayLike | None = None,
    ) -> None:
        edges, n_nodes, self.names = _numbered(edges, n_nodes)
        arcs = finite_array("edges", edges if np.size(edges) else np.empty((0, 2)), (None, 2))
        if not np.isin(arcs, np.arange(n_nodes)).all():
            raise ValueError(f"edges must hold node ids from 0 to {n_nodes - 1}.")
        arcs = arcs.astype(int).tolist()
        if not nx.is_directed_acyclic_graph(dag := nx.from_edgelist(arcs, nx.DiGraph)):
            raise ValueError(f"edges contain the cycle {nx.find_cycle(dag)}.")
        check_non_negative(gamma=gamma)
        nodes = range(n_nodes)
        names = self.names or nodes
        arc_names = [(names[tail], names[head]) for tail, head in arcs]
        costs = [
            *read_costs("start_costs", start_costs, gamma, names),
            *read_costs("arc_costs", arc_costs, 1.0, arc_names),
            *read_costs("stop_costs", stop_costs, 1.0, names),
        ]
        arcs = [(SOURCE, j) for j in nodes] + arcs + [(j, SINK) for j in nodes]

        network = nx.DiGraph()
        network.add_nodes_from([SOURCE, *nodes, SINK])
        for (tail, head), cost in zip(arcs, costs, strict=True):
            if cost < network.get_edge_data(tail, head, {"cost": np.inf})["cost"]:
                network.add_edge(tail, head, cost=cost)
        on_a_path = nx.descendants(network, SOURCE) & nx.ancestors(network, SINK)
        if not on_a_path:
            raise ValueError("The costs forbid every path.")
        network.remove_nodes_from(set(nodes) - on_a_path)

        self.n_nodes = n_nodes
        self.network = network
        self.coverable = np.isin(nodes, list(on_a_path))

    @cached_property
    def prices(self) -> Floats:
        """The cost of the cheapest path through each node: infinite if there is none."""
        before, after = self._distances
        return np.array([before.get(j, np.inf) + after.get(j, 0) for j in range(self.n_nodes)])

    @cached_property
    def arcs(self) -> Arcs:
        """The arcs of `network` as matrices, with their costs."""
        tails, heads, costs = zip(*self.network.edges(data="cost"), strict=True)

        def indicators(ends: tuple[int | str, ...]) -> sparse.csr_array:
            arcs = [arc for arc, end in enumerate(ends) if end not in (SOURCE, SINK)]
            where = [ends[arc] for arc in arcs], arcs
            return sparse.csr_array((np.ones(len(arcs)), where), (self.n_nodes, len(ends)))

        before, after = self._distances
        around = np.array([before[u] + after[v] for u, v in zip(tails, heads, strict=True)])
        return Arcs(indicators(heads), indicators(tails), np.array(costs), around + costs)

    @cached_property
    def _distances(self) -> tuple[dict[Any, float], dict[Any, float]]:
        """The least cost from the source to each node, and from each node to the sink."""
        distances = nx.single_source_dijkstra_path_length
        return (
            distances(self.network, SOURCE, weight="cost"),
            distances(self.network.reverse(copy=False), SINK, weight="cost"),
        )

    def count_paths(self) -> int:
        """Count the allowed paths without listing them."""
        arriving = {SOURCE: 1}
        for node in list(nx.topological_sort(self.network))[1:]:
            arriving[node] = sum(arriving[tail] for tail in self.network.predecessors(node))
        return arriving[SINK]

    def paths(self) -> list[tuple[int, ...]]:
        """List the allowed paths. More than 20,000 are refused with a ValueError."""
        if self.count_paths() > MAX_PATHS:
            raise ValueError(
                f"The graph has more than {MAX_PATHS:,} paths, too many to list. "
                "Use the arc-flow form: phi_flow or psi_flow."
            )
        return [tuple(path[1:-1]) for path in nx.all_simple_paths(self.network, SOURCE, SINK)]

    def path_cost(self, path: tuple[int, ...]) -> float:
        """Return eta_g for the path through these nodes: infinite if it is not allowed."""
        arcs = list(pairwise([SOURCE, *path, SINK]))
        if not all(self.network.has_edge(*arc) for arc in arcs):
            return np.inf
        return float(sum(self.network.edges[arc]["cost"] for arc in arcs))


def groups(graph: PathGraph) -> tuple[sparse.csc_array, Floats]:
    """The matrix N and the costs eta: N[j, g] is one if node j is on path g, which costs eta[g]."""
    paths = graph.paths()
    nodes = np.concatenate(paths)
    starts = np.cumsum([0, *map(len, paths)])
    N = sparse.csc_array((np.ones(len(nodes)), nodes, starts), (graph.n_nodes, len(paths)))
    return N, np.array([graph.path_cost(path) for path in paths])


def check_graph(graph: object) -> None:
    """Refuse a graph that has no costs."""
    if not isinstance(graph, PathGraph):
        raise TypeError(
            f"graph must be a PathGraph, got {type(graph).__name__}. Give its paths their costs "
            "with PathGraph(graph, gamma=...)."
        )


def on_nodes(graph: PathGraph, name: str, values: Any) -> Any:
    """Put the last axis of `values` into the order of the nodes, if it has labels."""
    check_graph(graph)
    return in_order(name, values, graph.names or range(graph.n_nodes))


def node_vector(graph: PathGraph, name: str, values: ArrayLike) -> Floats:
    """Return a finite number for each node."""
    return finite_array(name, on_nodes(graph, name, values), (graph.n_nodes,))


def node_columns(graph: PathGraph, X: Any, n_columns: int) -> NDArray[np.intp]:
    """The column of X that belongs to each node: by name if the graph has names."""
    check_graph(graph)
    if graph.names is None:
        if n_columns != graph.n_nodes:
            raise ValueError(f"X has {n_columns} columns for the graph's {graph.n_nodes} nodes.")
        return np.arange(n_columns)
    if (labels := column_names(X)) is None:
        raise ValueError(
            "The graph's nodes have names, but the columns of X have none, so their order is "
            "unknown. Pass a data frame, or PathGraph(edges, n_nodes) with column numbers as edges."
        )
    return positions("The columns of X", labels, graph.names)


def read_costs(name: str, costs: Any, default: float, names: Sequence[Any]) -> Floats:
    """Return a cost for each of the nodes or arcs that have these names."""
    costs = costs.toarray() if sparse.issparse(costs) else costs
    array = numbers(name, default if costs is None else in_order(name, costs, names))
    if array.ndim == 2 and 1 in array.shape:  # MATLAB has no vectors, nor has scipy's loadmat.
        array = array.ravel()
    if array.shape not in ((), (len(names),)):
        raise ValueError(f"{name} has shape {array.shape}, expected a number or ({len(names)},).")
    check_non_negative(**{name: array})
    return np.broadcast_to(array, len(names))


def in_order(name: str, values: Any, names: Sequence[Any]) -> Any:
    """Put the last axis of `values` into the order of `names`, if both are more than numbers."""
    labels = entry_names(values)
    entries = list(values.values()) if isinstance(values, Mapping) else values
    if labels is None or (isinstance(names, range) and set(labels) != set(names)):
        return entries
    return numbers(name, entries)[..., positions(f"The labels of {name}", labels, names)]


def _numbered(graph: Any, n_nodes: int | None) -> tuple[Any, int, tuple[Any, ...] | None]:
    """The arcs as pairs of node ids, the number of nodes, and their names."""
    if not isinstance(graph, nx.Graph | NumberedGraph):
        if n_nodes is None:
            raise TypeError("n_nodes must be given with an array of edges.")
        return graph, n_nodes, None
    if n_nodes is not None:
        raise TypeError("A graph has its own n_nodes. Pass gamma by name.")
    if not isinstance(graph, nx.Graph):
        names = getattr(graph, "names", None)
        return graph.edges, graph.n_nodes, None if names is None else tuple(names)
    if not graph.is_directed():
        raise ValueError("The graph is undirected. Direct it first, as fastpath.DAG.orient does.")
    check_distinct("The graph's nodes", list(graph))
    ids = range(len(graph))
    names = None if set(graph) == set(ids) else tuple(graph)
    number = dict(zip(names or ids, ids, strict=True))
    return [(number[tail], number[head]) for tail, head in graph.edges()], len(graph), names
