"""Finding the nested sets, by rounds of Boruvka's algorithm."""

from typing import NamedTuple

import numpy as np

from fastpath._metag.graph import TaskGraph, unite
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel

WORTH_A_BLOCK = 2.0  # The least ratio covered / cut for which a set gets its bracket.
# A node waits for a later round if its hold on its partner is this weak beside the partner's best.
# Otherwise its loss would anchor a set that can well move without it.
WEAK_HOLD, PATIENT_ROUNDS = 0.03, 40


class NestedSets(NamedTuple):
    """A tree whose nodes are the tasks and then the sets, each before the set that holds it.

    The last node is the set of all tasks, whose cut is zero. It is its own parent.
    """

    parents: Ints
    cuts: Floats
    covered: Floats


def nested_sets(graph: TaskGraph, conductance: Floats) -> NestedSets:
    """Return the sets of a connected graph that are held together harder than they are held."""
    coarse = TaskGraph(graph.n_tasks, graph.heads, graph.tails, conductance)
    parents: list[Ints] = []
    cuts, n_nodes, n = [], 0, graph.n_tasks
    while n > 1:
        partners, merged, (best, cut) = np.arange(n), np.arange(n), np.zeros((2, n))
        weak = WEAK_HOLD if len(parents) < PATIENT_ROUNDS else 0.0
        _find_partners(coarse.heads, coarse.tails, coarse.weights, weak, best, partners, cut)
        n_nodes, n = n_nodes + n, unite(np.arange(n), partners, merged)
        parents.append(merged + n_nodes)
        cuts.append(cut)
        if n > 1:
            coarse = coarse.contracted(merged, n)
    covered = np.zeros(n_nodes + 1)
    sets = NestedSets(
        np.concatenate([*parents, [n_nodes]]), np.concatenate([*cuts, [0.0]]), covered
    )
    n_kept = _prune(sets, graph.n_tasks, np.empty(n_nodes + 1, dtype=np.int64))
    return NestedSets(sets.parents[:n_kept], sets.cuts[:n_kept], sets.covered[:n_kept])


@bare_kernel
def _find_partners(
    heads: Ints,
    tails: Ints,
    weights: Floats,
    weak: float,
    best: Floats,
    partners: Ints,
    cuts: Floats,
) -> None:
    """Find the neighbour that holds each node hardest, and add up each node's weights."""
    for e in range(len(heads)):
        i, j = heads[e], tails[e]
        cuts[i] += weights[e]
        cuts[j] += weights[e]
        # Fused pairs tie. Broken by position, ties would string a whole chain into one set.
        weight = weights[e] * (1.0 + 1e-7 * ((e * e * 40503 + e * 2654435761) >> 7 & 65535))
        if weight >= best[i]:
            best[i], partners[i] = weight, j
        if weight >= best[j]:
            best[j], partners[j] = weight, i
    for i in range(len(partners)):
        if best[i] < weak * best[partners[i]]:
            partners[i] = i


@bare_kernel
def _prune(sets: NestedSets, n_tasks: int, numbers: Ints) -> int:
    """Fill in `covered`, and move the sets that are worth a block to the front. Count them."""
    parents, cuts, covered = sets
    root, n_kept = len(parents) - 1, 0
    for node in range(root):
        is_kept = node < n_tasks or covered[node] >= WORTH_A_BLOCK * cuts[node]
        covered[parents[node]] += cuts[node] if is_kept else covered[node]
        numbers[node] = n_kept if is_kept else -1
        n_kept += is_kept
    numbers[root] = n_kept
    for node in range(root - 1, -1, -1):  # A set that goes hands its members to its parent.
        if numbers[parents[node]] < 0:
            parents[node] = parents[parents[node]]
    for node in range(root + 1):
        slot = numbers[node]
        if slot >= 0:
            parents[slot] = numbers[parents[node]]
            cuts[slot], covered[slot] = cuts[node], covered[node]
    return n_kept + 1
