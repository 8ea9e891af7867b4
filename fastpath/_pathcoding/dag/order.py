"""Orders of the nodes. One depth-first search sorts a DAG, finds a cycle, or breaks them all."""

import inspect

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from fastpath._pathcoding.dag.reading import EdgeList
from fastpath._shared.arrays import Bools, Ints
from fastpath._shared.inputs.match import as_text
from fastpath._shared.jit import kernel

NODES_SHOWN_OF_A_CYCLE = 12


def adjacency_matrix(edges: Ints, n_nodes: int) -> sparse.csr_array:
    """Return the boolean matrix whose row i lists the successors of node i."""
    return sparse.csr_array((np.ones(len(edges), dtype=bool), edges.T), shape=(n_nodes, n_nodes))


def first_occurrences(edges: Ints, n_nodes: int) -> Bools:
    """Mark the rows of `edges` that repeat no earlier row."""
    first = np.zeros(len(edges), dtype=bool)
    first[np.unique(edges[:, 0] * n_nodes + edges[:, 1], return_index=True)[1]] = True
    return first


def topological_order(network: EdgeList, *, compiled: bool = True) -> Ints:
    """Return the nodes with every tail before its head, or raise an error that names a cycle."""
    edges, n_nodes, _ = network
    if (edges[:, 0] < edges[:, 1]).all():
        return np.arange(n_nodes)
    rank = _depth_first_ranks(edges, n_nodes, compiled=compiled)
    backward = rank[edges[:, 0]] >= rank[edges[:, 1]]
    if backward.any():
        raise ValueError(
            f"The graph has a cycle: {_describe_cycle(network, *edges[backward.argmax()])}. "
            "Remove one of its arcs, or let DAG.orient break every cycle."
        )
    return np.argsort(rank)


def is_topological(order: Ints, network: EdgeList) -> bool:
    """Say whether `order` lists every node once, with every tail before its head."""
    if not np.array_equal(np.sort(order), np.arange(network.n_nodes)):
        return False
    return bool((np.diff(np.argsort(order)[network.edges]) > 0).all())


def is_symmetric(network: EdgeList) -> bool:
    """Say whether every arc is given both ways."""
    matrix = adjacency_matrix(network.edges, network.n_nodes)
    return not (matrix != matrix.T).nnz


def random_directions(
    network: EdgeList, directed: bool, random: np.random.RandomState, *, by_name: bool
) -> tuple[Bools, Bools]:
    """Mark the arcs that run against a random order of the nodes, and the arcs to keep.

    For a directed network the order is that of a random depth-first search, which only arcs that
    close a cycle run against.
    """
    edges, n_nodes, names = network
    rank = random.permutation(n_nodes)
    if by_name and names is not None:
        rank[np.argsort([as_text(name) for name in names], kind="stable")] = rank.copy()
    if directed:
        rank = _depth_first_ranks(rank[edges], n_nodes)[rank]
    turn = rank[edges[:, 0]] > rank[edges[:, 1]]
    # Of two opposite arcs, the one that already points the right way is the one to keep.
    unturned_first = np.argsort(turn, kind="stable")
    keep = edges[:, 0] != edges[:, 1]
    keep[unturned_first] &= first_occurrences(np.sort(edges[unturned_first]), n_nodes)
    return turn, keep


def _depth_first_ranks(edges: Ints, n_nodes: int, *, compiled: bool = True) -> Ints:
    matrix = adjacency_matrix(edges, n_nodes)
    search = _reverse_postorder if compiled else inspect.unwrap(_reverse_postorder)
    return search(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))


@kernel
def _reverse_postorder(first_arc: Ints, heads: Ints) -> Ints:
    """Rank each node before all that it reaches, except those still on the search's stack."""
    n_nodes = len(first_arc) - 1
    rank = np.empty(n_nodes, np.int64)
    stack = np.empty(n_nodes, np.int64)
    next_arc = np.empty(n_nodes, np.int64)
    for node in range(n_nodes):
        next_arc[node] = -1  # Not seen yet.
    unranked = n_nodes
    for root in range(n_nodes - 1, -1, -1):
        if next_arc[root] >= 0:
            continue
        top, stack[0], next_arc[root] = 0, root, first_arc[root]
        while top >= 0:
            node = stack[top]
            if next_arc[node] == first_arc[node + 1]:
                unranked -= 1
                rank[node] = unranked
                top -= 1
                continue
            head = heads[next_arc[node]]
            next_arc[node] += 1
            if next_arc[head] < 0:
                top += 1
                stack[top], next_arc[head] = head, first_arc[head]
    return rank


def _describe_cycle(network: EdgeList, tail: int, head: int) -> str:
    """Spell out the shortest cycle through the arc (tail, head)."""
    _, parent = breadth_first_order(adjacency_matrix(network.edges, network.n_nodes), head)
    backwards = [head, tail]
    while backwards[-1] != head:
        backwards.append(parent[backwards[-1]])
    names = network.names or range(network.n_nodes)
    steps = [repr(names[node]) for node in reversed(backwards)]
    if len(steps) > NODES_SHOWN_OF_A_CYCLE + 3:
        steps[NODES_SHOWN_OF_A_CYCLE:-2] = [f"({len(steps) - NODES_SHOWN_OF_A_CYCLE - 2} more)"]
    return " -> ".join(steps)
