"""Carrying leftover forces between tasks along a spanning tree, so that none is left."""

import numpy as np

from fastpath._metag.graph import TaskGraph
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel


def route(graph: TaskGraph, supply: Floats, preference: Floats) -> tuple[Ints, Floats]:
    """Return pairs and forces on them that add up, as in `TaskGraph.net_forces`, to `supply`.

    The pairs are the spanning tree of greatest `preference`. The graph must be connected, and
    `supply` must sum to zero over the tasks.
    """
    n = graph.n_tasks
    pairs, forces = np.empty(n - 1, dtype=np.int64), np.empty((n - 1, supply.shape[1]))
    _kruskal(graph.heads, graph.tails, np.argsort(-preference), np.arange(n), pairs)
    degrees, pair_sums = np.zeros((2, n), dtype=np.int64)
    _peel_leaves(graph.heads[pairs], graph.tails[pairs], supply.copy(), degrees, pair_sums, forces)
    return pairs, forces


@bare_kernel
def _kruskal(heads: Ints, tails: Ints, order: Ints, links: Ints, pairs: Ints) -> None:
    count = 0
    for e in order:
        i, j = heads[e], tails[e]
        while links[i] != i:
            links[i] = links[links[i]]
            i = links[i]
        while links[j] != j:
            links[j] = links[links[j]]
            j = links[j]
        if i != j:
            links[max(i, j)], pairs[count] = min(i, j), e
            count += 1
            if count == len(pairs):
                return


@bare_kernel
def _peel_leaves(
    heads: Ints, tails: Ints, supply: Floats, degrees: Ints, pair_sums: Ints, forces: Floats
) -> None:
    """A leaf's one pair must carry all of its supply, which passes to the task at the other end."""
    # Invariant: `pair_sums[i]` adds up the numbers of task i's `degrees[i]` remaining pairs.
    for e in range(len(heads)):
        for task in (heads[e], tails[e]):
            degrees[task] += 1
            pair_sums[task] += e
    for leaf in range(len(degrees)):
        while degrees[leaf] == 1:
            e = pair_sums[leaf]
            other, sign = (tails[e], 1.0) if heads[e] == leaf else (heads[e], -1.0)
            for k in range(supply.shape[1]):
                forces[e, k] = sign * supply[leaf, k]
                supply[other, k] += supply[leaf, k]
            degrees[leaf] = 0
            degrees[other] -= 1
            pair_sums[other] -= e
            leaf = other
