"""Turn each way of writing down a graph into one: checked (tail, head) rows of node ids."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_series
from scipy import sparse

from fastpath._pathcoding.dag import tables
from fastpath._pathcoding.dag.names import (
    Names,
    check_names,
    distinct_names,
    find_nodes,
    is_blank,
    node_positions,
    numbering_hint,
)
from fastpath._shared.arrays import Bools, Ints
from fastpath._shared.checks import check_count, check_memory
from fastpath._shared.inputs.match import Axis, match
from fastpath._shared.inputs.table import Table, is_networkx

# Ids look like labels if they imply this many nodes, and the edges touch less than this share.
MANY_NODES, FEW_TOUCHED = 1000, 0.1


class EdgeList(NamedTuple):
    """A graph whose ids are in range. It may still have cycles, loops and repeated arcs."""

    edges: Ints
    n_nodes: int
    names: Names | None


def read_graph(graph: Any, n_nodes: int | None, names: Any, source: Any, target: Any) -> EdgeList:
    """Read a networkx graph, an adjacency matrix or an edge list, whichever this is."""
    if source is not None or target is not None:
        read = read_edges(graph, n_nodes, names, source, target)
    elif is_networkx(graph):
        read = read_networkx(graph, names)
    elif sparse.issparse(graph) or (_is_frame(graph) and tables.is_adjacency(Table(graph))):
        read = read_adjacency(graph, names)
    else:
        read = read_edges(graph, n_nodes, names)
    if n_nodes not in (None, read.n_nodes):
        raise ValueError(f"n_nodes is {n_nodes}, but graph has {read.n_nodes} nodes.")
    return read


def read_edges(
    edges: Any, n_nodes: int | None, names: Any, source: Any = None, target: Any = None
) -> EdgeList:
    """Read pairs of node ids, or pairs of strings that name nodes."""
    labels, ends = None if names is None else distinct_names("names", names), []
    if _is_frame(edges) or source is not None or target is not None:
        table = Table(edges, "edges")
        columns = tables.end_columns(table, source, target)
        ends = [table.series(column) for column in columns]
        edges = table.values(columns)
    pairs = _as_pairs(edges)
    if pairs.dtype.kind in "OU":
        pairs, labels = _number_strings(pairs, labels)
    check_names(labels or (), names, *ends)
    return checked_ids(pairs, n_nodes, labels)


def checked_ids(pairs: np.ndarray, n_nodes: int | None, labels: Names | None) -> EdgeList:
    """Check (tail, head) rows of node ids against the number of nodes."""
    if pairs.dtype.kind not in "iuf":
        raise ValueError("edges must hold whole numbers or strings, with none missing.")
    if (broken := ~np.isfinite(pairs) | (pairs != pairs.round())).any():
        raise _bad_row(pairs, int(broken.any(axis=1).argmax()))

    if n_nodes is None:
        n_nodes = _implied_size(pairs) if labels is None else len(labels)
    n_nodes = check_size(n_nodes, len(pairs))
    if labels is not None and len(labels) != n_nodes:
        raise ValueError(f"There are {len(labels)} names for n_nodes={n_nodes} nodes.")
    outside = ((pairs < 0) | (pairs >= n_nodes)).any(axis=1)
    if outside.any():
        row = outside.argmax()
        raise ValueError(
            f"edges[{row}] = {pairs[row].tolist()} is out of range: node ids run from 0 to "
            f"{n_nodes - 1}.{numbering_hint(pairs, n_nodes)}"
        )
    return EdgeList(np.array(pairs, dtype=np.int64, order="C"), n_nodes, labels)


def read_networkx(graph: Any, nodelist: Iterable[Hashable] | None = None) -> EdgeList:
    """Read the part of a networkx graph on `nodelist`. Nodes 0, ..., p - 1 need no names."""
    if nodelist is not None:
        nodes = distinct_names("nodelist", nodelist)
        if absent := [node for node in nodes if node not in graph]:
            raise ValueError(
                f"nodelist has {len(absent)} nodes that are not in the graph, such as "
                f"{absent[0]!r}; the graph's first node is {next(iter(graph), None)!r}. Make the "
                "types agree, or add isolated nodes with graph.add_nodes_from."
            )
    elif all(node in graph for node in range(len(graph))):
        nodes = tuple(range(len(graph)))
    else:
        nodes = distinct_names("graph", _nodes_in_order(graph))
    ids = {node: i for i, node in enumerate(nodes)}
    pairs = graph.edges(_nodes_in_order(graph))
    edges = [(ids[tail], ids[head]) for tail, head in pairs if tail in ids and head in ids]
    names = None if nodes == tuple(range(len(nodes))) else nodes
    check_names(names or (), nodelist)
    return checked_ids(_as_pairs(edges), len(nodes), names)


def _nodes_in_order(graph: Any) -> list[Hashable]:
    """List a view's nodes as its parent does: its own order can change with the process."""
    parent = vars(graph).get("_graph")
    if parent is None or all(isinstance(node, int) for node in graph):  # Those hash alike anywhere.
        return list(graph)
    return [node for node in _nodes_in_order(parent) if node in graph]


def read_adjacency(adjacency: Any, names: Iterable[Hashable] | None) -> EdgeList:
    """Read a square matrix whose non-zero (i, j) entries are the arcs from i to j."""
    labels = None if names is None else distinct_names("names", names)
    if _is_frame(adjacency):
        adjacency, own = tables.adjacency_values(Table(adjacency, "adjacency"))
        if own and labels and adjacency.shape == (len(own), len(own)):
            nodes = Axis.named("the nodes of adjacency", own).as_text()
            order = match(Axis.named("names", labels).as_text(), nodes, "To rename, pass an array.")
            adjacency = adjacency[np.ix_(order, order)]
        labels = labels or own
    check_names(labels or (), names)
    try:
        matrix = sparse.coo_array(adjacency, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"adjacency must be a square matrix of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"adjacency must be a square matrix, got shape {matrix.shape}.")
    if (missing := np.isnan(matrix.data)).any():
        column = int(matrix.col[missing.argmax()])
        where = labels[column] if labels and column < len(labels) else column
        raise ValueError(f"adjacency contains NaN, in column {where!r}; an absent arc is a zero.")
    n_nodes = check_size(matrix.shape[0], matrix.nnz)
    return checked_ids(np.column_stack(matrix.tocsr().nonzero()), n_nodes, labels)


def read_support(support: Any, n_nodes: int, names: Names | None) -> Bools:
    """Read a boolean mask, a vector of coefficients or distinct node ids as a mask."""
    values = np.asarray(list(support) if isinstance(support, set | frozenset) else support)
    if values.ndim == 1 and (values.dtype.kind in "iu" or not values.size):
        if ((values < 0) | (values >= n_nodes)).any():
            raise ValueError(f"support has node ids outside the range 0 to {n_nodes - 1}.")
        counts = np.bincount(values.astype(np.int64), minlength=n_nodes)
        if counts.max() > 1:
            raise ValueError(
                f"support repeats node id {counts.argmax()}. Pass `support != 0` if it is a mask."
            )
        return counts > 0
    if values.shape != (n_nodes,) or values.dtype.kind not in "bf" or np.isnan(values).any():
        raise ValueError(
            f"support must be node ids, or {n_nodes} booleans or coefficients without NaN; "
            f"got shape {values.shape} and dtype {values.dtype}."
        )
    if names is not None and not is_pandas_like_series(support):
        raise ValueError(
            "The nodes have names and support has not, so it may not be in the order of dag.names, "
            "as coef_ need not be. Use model.connected_components(), or pass node ids or a Series "
            "indexed by name."
        )
    positions = node_positions("support", support, n_nodes, names)
    return (values if positions is None else values[positions]) != 0


def check_size(n_nodes: int, n_arcs: int) -> int:
    """Return `n_nodes` as an int, if a graph of this size can be built."""
    n_nodes = check_count("n_nodes", n_nodes)
    check_memory(
        64 * (n_nodes + n_arcs),
        f"A graph of {n_nodes:,} nodes and {n_arcs:,} arcs",
        "Number the nodes from 0 without gaps, pass ids that are labels as strings",
    )
    return n_nodes


def _implied_size(pairs: np.ndarray) -> int:
    if not pairs.size:
        raise ValueError("edges is empty, so give n_nodes.")
    n_nodes = check_size(int(pairs.max(initial=0)) + 1, len(pairs))
    if n_nodes > MANY_NODES and (n_touched := len(np.unique(pairs))) < FEW_TOUCHED * n_nodes:
        raise ValueError(
            f"edges mentions {n_touched:,} nodes, but its ids make a graph of {n_nodes:,}."
            f"{numbering_hint(pairs, 0)} If they are positions, give n_nodes."
        )
    return n_nodes


def _is_frame(graph: Any) -> bool:
    return is_into_dataframe(graph) and min(graph.shape) > 0


def _as_pairs(edges: Any) -> np.ndarray:
    expected = "edges must have shape (n_arcs, 2), one (tail, head) row for each arc"
    if sparse.issparse(edges):
        raise TypeError(f"{expected}. For an adjacency matrix use DAG.from_sparse.")
    try:
        rows = edges if hasattr(edges, "__array__") else list(edges)
        pairs = np.asarray(rows)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}: {error}") from error
    if pairs.shape in [(0,), (0, 2)]:
        return np.empty((0, 2), dtype=np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"{expected}; got shape {pairs.shape}.")
    # numpy would turn the numbers and NaNs of a mixed list into strings.
    return np.array(rows, dtype=object) if pairs.dtype.kind == "U" else pairs


def _number_strings(pairs: np.ndarray, names: Names | None) -> tuple[np.ndarray, Names | None]:
    """Replace strings by their places in `names`, by default in order of first appearance."""
    ends = pairs.ravel().tolist()
    if blanks := [place for place, end in enumerate(ends) if is_blank(end)]:
        raise _bad_row(pairs, blanks[0] // 2)
    others = [end for end in ends if not isinstance(end, str)]
    if len(others) == len(ends):
        return np.array(ends).reshape(-1, 2), names
    if others:
        raise ValueError(
            f"edges mixes strings with other values, such as {others[0]!r}. Read both columns as "
            "text, with dtype=str."
        )
    if names is None:
        names = distinct_names("edges", dict.fromkeys(ends))
        if ends and tables.is_header(ends[:2]) and not set(ends[:2]) & set(ends[2:]):
            raise ValueError(
                f"The first row of edges, {ends[:2]}, looks like a header. Read it as one, or "
                "list the nodes in names."
            )
    ids = find_nodes(names, ends)
    if (ids < 0).any():
        raise ValueError(f"edges mentions {ends[ids.argmin()]!r}, which is not in names.")
    return ids.reshape(-1, 2), names


def _bad_row(pairs: np.ndarray, row: int) -> ValueError:
    return ValueError(
        f"edges must hold whole numbers or strings, with none missing or empty, but row {row} is "
        f"{pairs[row].tolist()}. Drop such rows, and list nodes without an edge in names. pandas "
        'reads the name "NA" as missing, unless keep_default_na=False.'
    )
