"""The directed acyclic graph whose paths are the groups of the path coding penalties."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import InitVar, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastpath._pathcoding.dag import measures, order, reading
from fastpath._pathcoding.dag.names import Names, distinct_names, find_nodes
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_count, check_flag, check_number
from fastpath._shared.inputs.labels import lookalike_hint, show_labels
from fastpath._shared.inputs.table import is_networkx
from fastpath._shared.warn import warn

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, repr=False)
class DAG:
    """An immutable directed acyclic graph with one node for each feature.

    Build one with `from_edges`, `from_networkx`, `from_sparse`, `grid` or `orient`. Node ids need
    not be in topological order. A cycle is an error that names it. Two graphs are equal if their
    nodes, names and `edges` are.

    Attributes
    ----------
    n_nodes : int
        Nodes have the ids 0, ..., `n_nodes` - 1. Node j stands for feature j.
    n_arcs : int
        The number of distinct arcs.
    edges : ndarray of shape (n_arcs, 2)
        (tail, head) ids in the order given. Only the first copy of a repeated arc is kept.
    names : tuple or None
        The nodes' names, by which estimators match the columns of a data frame.
    topological_order : ndarray of shape (n_nodes,)
        Node ids with every tail before its head; 0, 1, 2, ... if that is such an order.
    reversed_edges : ndarray of shape (n_reversed, 2)
        The arcs that `orient` turned round, as they were given.
    dropped_edges : ndarray of shape (n_dropped, 2)
        The arcs that were left out, as they were given: repeats, and the loops that `orient` met.
    arbitrary_directions : bool
        True if the network was undirected, so that the directions, drawn by `orient` or learned by
        an estimator, say nothing of what acts on what.

    Examples
    --------
    >>> dag = DAG.from_edges([(0, 1), (1, 2), (0, 2)], n_nodes=4)
    >>> dag.count_paths()
    8
    """

    n_nodes: int
    edges: Ints
    names: tuple[Hashable, ...] | None
    topological_order: Ints
    reversed_edges: Ints
    dropped_edges: Ints
    arbitrary_directions: bool = False
    _retired: InitVar[object] = None  # Stored pickles pass one more argument.

    def __post_init__(self, _retired: object) -> None:
        for array in (self.edges, self.topological_order, self.reversed_edges, self.dropped_edges):
            array.flags.writeable = False

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        n_nodes: int | None = None,
        *,
        names: Iterable[Hashable] | None = None,
        source: str | int | None = None,
        target: str | int | None = None,
    ) -> DAG:
        """Build a graph from its arcs.

        Parameters
        ----------
        edges : array-like of shape (n_arcs, 2), or data frame
            (tail, head) rows. Numbers are always node ids. Strings are names, which are numbered
            by their place in `names`, or else in order of first appearance.
        n_nodes : int, optional
            By default the number of names, or else the largest id plus one.
        names : iterable, optional
            A distinct name for each node. Names that differ only in type, case or surrounding
            spaces, and names such as "nan", are refused unless they come as a categorical.
        source, target : str or int, optional
            The columns of the tails and of the heads. A frame needs them unless its headers are
            source and target, from and to, regulator and target, or a pair such as gene1 and gene2,
            or it has just two columns, tails first. A frame with two such readings needs them too.

        Returns
        -------
        DAG
        """
        return cls._build(reading.read_edges(edges, n_nodes, names, source, target))

    @classmethod
    def from_networkx(cls, graph: Any, *, nodelist: Iterable[Hashable] | None = None) -> DAG:
        """Build a graph from a directed networkx graph, whose nodes become `names`.

        Parameters
        ----------
        graph : networkx.DiGraph or networkx.MultiDiGraph
            Its attributes are ignored. If its nodes are the integers 0, ..., p - 1, in any order,
            they are the ids and `names` is None. Other nodes are numbered in the graph's order.
        nodelist : iterable, optional
            The nodes to keep, in the order of their ids.

        Returns
        -------
        DAG
        """
        if not is_networkx(graph):
            raise TypeError(f"graph must be a networkx graph, got {type(graph).__name__}.")
        if not graph.is_directed():
            raise ValueError("graph is undirected. DAG.orient gives its edges directions.")
        return cls._build(reading.read_networkx(graph, nodelist))

    @classmethod
    def from_sparse(cls, adjacency: Any, *, names: Iterable[Hashable] | None = None) -> DAG:
        """Build a graph from its adjacency matrix.

        Parameters
        ----------
        adjacency : sparse matrix, array or data frame of shape (n_nodes, n_nodes)
            A non-zero `adjacency[i, j]` is the arc from i to j. Its value is not a cost. A frame's
            columns name the nodes, and its rows are matched to them by its index, or by one more
            column in front.
        names : iterable, optional
            A distinct name for each node. A frame's own names may be given in another order.

        Returns
        -------
        DAG
            Its `edges` are sorted by tail and then by head.
        """
        return cls._build(reading.read_adjacency(adjacency, names))

    @classmethod
    def grid(cls, n_rows: int, n_columns: int) -> DAG:
        """Build a grid with arcs to the right and down.

        Parameters
        ----------
        n_rows, n_columns : int
            Cell (i, j) is node `i * n_columns + j`, as in a flattened array.

        Returns
        -------
        DAG
            Its `edges` list the arcs to the right and then the arcs down, each row by row.
        """
        n_nodes = check_count("n_rows", n_rows) * check_count("n_columns", n_columns)
        ids = np.arange(reading.check_size(n_nodes, 2 * n_nodes)).reshape(n_rows, n_columns)
        right = np.column_stack([ids[:, :-1].ravel(), ids[:, 1:].ravel()])
        down = np.column_stack([ids[:-1].ravel(), ids[1:].ravel()])
        return cls.from_edges(np.concatenate([right, down]), n_nodes)

    @classmethod
    def orient(
        cls,
        graph: Any,
        n_nodes: int | None = None,
        *,
        names: Iterable[Hashable] | None = None,
        directed: bool | None = None,
        random_state: int | np.random.RandomState | None = 0,
        source: str | int | None = None,
        target: str | int | None = None,
    ) -> DAG:
        """Make a DAG of an undirected or cyclic network, keeping every linked pair linked.

        Undirected edges follow a random order of the nodes. Directed arcs keep their direction
        unless they close a cycle in a random depth-first search. Loops and repeats are dropped.
        The same call gives the same directions in every process.

        Parameters
        ----------
        graph : networkx graph, sparse matrix, data frame or array-like of shape (n_edges, 2)
            Read as by `from_networkx`, `from_sparse` or `from_edges`.
        n_nodes : int, optional
            As in `from_edges`; for an edge list only.
        names : iterable, optional
            As in `from_edges` and `from_sparse`, or the `nodelist` of `from_networkx`.
        directed : bool, optional
            Whether the given directions mean anything. A networkx graph says so itself, and they do
            not where every arc is given both ways. Any other edge list or matrix needs this.
        random_state : int, RandomState or None, default=0
            Seeds the order.
        source, target : str or int, optional
            As in `from_edges`.

        Returns
        -------
        DAG
            Its `reversed_edges` and `dropped_edges` say what changed.
        """
        network = reading.read_graph(graph, n_nodes, names, source, target)
        if directed is None:
            if order.is_symmetric(network):
                directed = False
            elif is_networkx(graph):
                directed = graph.is_directed()
            else:
                raise ValueError(
                    "An edge list or a matrix does not say whether its directions mean anything. "
                    "Pass directed=True if they do, and directed=False for an undirected network."
                )
        directed, random = check_flag("directed", directed), check_random_state(random_state)
        # A networkx graph often came through a set, whose order changes with the process.
        by_name = is_networkx(graph) and names is None
        turn, keep = order.random_directions(network, directed, random, by_name=by_name)
        given = network.edges
        return replace(
            cls._build(
                network._replace(edges=np.where(turn[:, None], given[:, ::-1], given)[keep])
            ),
            reversed_edges=given[keep & turn],
            dropped_edges=given[~keep],
            arbitrary_directions=not directed,
        )

    @classmethod
    def _build(cls, network: reading.EdgeList, nodes_in_order: Ints | None = None) -> DAG:
        edges, n_nodes, names = network
        if nodes_in_order is None:
            nodes_in_order = order.topological_order(network)
        first, nothing = order.first_occurrences(edges, n_nodes), np.empty((0, 2), np.int64)
        return cls(n_nodes, edges[first], names, nodes_in_order, nothing, edges[~first])

    @classmethod
    def _restore(
        cls, n_nodes: int, edges: Any, names: Any, topological_order: Any = None, **history: Any
    ) -> DAG:
        """Rebuild a stored graph without a kernel. Kernels trust ids and order, so check both."""
        labels = None if names is None else distinct_names("names", names)
        network = reading.checked_ids(np.asarray(edges), n_nodes, labels)
        if topological_order is None or not order.is_topological(topological_order, network):
            topological_order = order.topological_order(network, compiled=False)
        return replace(cls._build(network, np.array(topological_order, np.int64)), **history)

    @property
    def n_arcs(self) -> int:
        """The number of distinct arcs."""
        return len(self.edges)

    def align(self, names: Iterable[Hashable]) -> DAG:
        """Return the graph on the columns of a table, and say in a warning what that changed.

        Nodes that are not among `names` go, with their arcs. Names that are not nodes become nodes
        without arcs. The other arcs keep their order.

        Parameters
        ----------
        names : iterable
            The columns, such as `X.columns`, in order. 7157 matches "7157".

        Returns
        -------
        DAG
        """
        if self.names is None:
            raise ValueError(
                "The nodes have no names to align. If the numbers in the edge list were labels, "
                "pass them as strings."
            )
        names = distinct_names("names", names)
        nodes = find_nodes(self.names, names)
        dropped = [self.names[node] for node in np.setdiff1d(np.arange(self.n_nodes), nodes)]
        added = [name for name, node in zip(names, nodes, strict=True) if node < 0]
        if (hint := lookalike_hint(added, dropped)) or len(added) == len(names):
            raise ValueError(
                f"The names {show_labels(added)} are not nodes, which are {show_labels(self.names)}"
                f".{hint} Use one kind of identifier, and one spelling, for both."
            )
        aligned = self._on_nodes(nodes, names)
        if dropped or added:
            warn(
                f"DAG.align kept {np.sum(nodes >= 0):,} of {self.n_nodes:,} nodes and "
                f"{aligned.n_arcs:,} of {self.n_arcs:,} arcs. Dropped: "
                f"{show_labels(dropped) or 'none'}. Added without arcs: "
                f"{show_labels(added) or 'none'}."
            )
        return aligned

    def subgraph(self, names: Iterable[Hashable]) -> DAG:
        """Return the graph on some of the nodes, with the arcs among them in their order.

        Parameters
        ----------
        names : iterable
            The nodes to keep, in the order of their new ids; a set keeps the graph's order. If the
            nodes have no names, give their ids, which become the names.

        Returns
        -------
        DAG
        """
        own = self.names or tuple(range(self.n_nodes))
        wanted = distinct_names("names", names)
        nodes = find_nodes(own, wanted)
        if absent := [name for name, node in zip(wanted, nodes, strict=True) if node < 0]:
            raise ValueError(
                f"The graph has no node {show_labels(absent)}. DAG.align adds such nodes."
                f"{lookalike_hint(absent, own)}"
            )
        nodes = np.sort(nodes) if isinstance(names, set | frozenset) else nodes
        return self._on_nodes(nodes, tuple(own[node] for node in nodes))

    def _on_nodes(self, nodes: Ints, names: Names) -> DAG:
        """Renumber these nodes in their order and drop the rest. Each -1 is a new node."""
        kept = np.flatnonzero(nodes >= 0)
        new_ids = np.full(self.n_nodes, -1)
        new_ids[nodes[kept]] = kept
        if np.count_nonzero(new_ids >= 0) < len(kept):
            raise ValueError('names has one node twice, as in 7157 and "7157".')
        edges = new_ids[self.edges]
        inside = edges[(edges >= 0).all(axis=1)]
        dag = self._build(reading.EdgeList(inside, check_count("len(names)", len(names)), names))
        return replace(dag, arbitrary_directions=self.arbitrary_directions)

    def to_networkx(self) -> nx.DiGraph:
        """Return the graph as a `networkx.DiGraph`, whose nodes are the names, or else the ids."""
        import networkx as nx

        names = self.names or range(self.n_nodes)
        graph = nx.DiGraph()
        graph.add_nodes_from(names)
        graph.add_edges_from((names[tail], names[head]) for tail, head in self.edges.tolist())
        return graph

    def hub_costs(self, strength: float = 0.5) -> Floats:
        """Return `arc_costs` that offset the bias of the penalties towards nodes of high degree.

        So many paths pass through a hub that some fit well by chance. Here the arc (u, v) costs
        `max(1, sqrt(d_u * d_v) / m) ** strength`, where d is a node's number of arcs, and m is its
        median over the nodes that have any.

        Parameters
        ----------
        strength : float, default=0.5
            With 0 every arc costs 1, as it does by default.

        Returns
        -------
        ndarray of shape (n_arcs,)
        """
        return measures.hubness(self.edges) ** check_number("strength", strength)

    def count_paths(self) -> int:
        """Count the paths, single nodes included: the number of groups in the penalties.

        Returns
        -------
        int
            Exact, however large. `math.log10` takes it even where `float` would overflow.
        """
        return measures.count_paths(self.edges, self.topological_order)

    def connected_components(self, support: ArrayLike | None = None) -> list[Ints]:
        """Split a set of nodes into the parts that the arcs among them connect, in any direction.

        Parameters
        ----------
        support : array-like or pandas.Series, optional
            Integer node ids, or a boolean or float for each node, of which the non-zero ones count.
            Named nodes need those as a Series, indexed by name. By default all nodes. An
            estimator's `coef_` is in the order of the columns: use its `connected_components`.

        Returns
        -------
        list of ndarray
            The sorted node ids of each component, the largest component first.
        """
        support = np.arange(self.n_nodes) if support is None else support
        mask = reading.read_support(support, self.n_nodes, self.names)
        return measures.components(self.edges, mask)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DAG):
            return NotImplemented
        same_nodes = (self.n_nodes, self.names) == (other.n_nodes, other.names)
        return same_nodes and np.array_equal(self.edges, other.edges)

    def __hash__(self) -> int:
        return hash((self.n_nodes, self.n_arcs))

    def __reduce__(self) -> tuple[type[DAG], tuple[Any, ...]]:
        return type(self), tuple(vars(self).values())  # Through __init__, to be read-only again.

    def __deepcopy__(self, memo: dict[int, Any]) -> DAG:
        return self  # It is immutable, and scikit-learn's clone would copy it for every fold.

    def __repr__(self) -> str:
        counts = {"reversed": len(self.reversed_edges), "dropped": len(self.dropped_edges)}
        changes = "".join(f", {count} {what}" for what, count in counts.items() if count)
        named = "" if self.names is None else "named "
        return f"<DAG of {self.n_nodes} {named}nodes and {self.n_arcs} arcs{changes}>"
