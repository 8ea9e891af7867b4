"""Counting a graph's paths, parts and hubs."""

import numpy as np
from scipy.sparse import csgraph

from fastpath._pathcoding.dag.order import adjacency_matrix
from fastpath._shared.arrays import Bools, Floats, Ints


def count_paths(edges: Ints, topological_order: Ints) -> int:
    """Return the exact number of paths, single nodes included."""
    n_nodes = len(topological_order)
    matrix = adjacency_matrix(edges, n_nodes)
    ending_at = [1] * n_nodes
    total = 0
    for node in topological_order.tolist():
        # A count can have thousands of digits, so it is let go once it has been passed on.
        count, ending_at[node] = ending_at[node], 0
        total += count
        for head in matrix.indices[matrix.indptr[node] : matrix.indptr[node + 1]].tolist():
            ending_at[head] += count
    return total


def components(edges: Ints, mask: Bools) -> list[Ints]:
    """Return the connected parts of the marked nodes, the largest first."""
    nodes = np.flatnonzero(mask)
    if not nodes.size:
        return []
    inside = edges[mask[edges].all(axis=1)]
    matrix = adjacency_matrix(inside, len(mask))
    labels = csgraph.connected_components(matrix, directed=False)[1][nodes]
    order = np.argsort(labels, kind="stable")
    parts = np.split(nodes[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted(parts, key=len, reverse=True)


def hubness(edges: Ints) -> Floats:
    """Return the geometric mean degree of each arc's ends over the median degree, or at least 1."""
    degrees = np.bincount(edges.ravel())
    median = np.median(degrees[degrees > 0]) if len(edges) else 1.0
    return np.maximum(np.sqrt(degrees[edges].prod(axis=1)) / median, 1.0)
