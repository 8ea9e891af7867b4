"""An approximate inverse of Newton's matrix, from nested sets of tightly coupled tasks.

That matrix is close to `blockdiag(A_i) + L (x) I`, with A_i the curvature of task i's loss and L
a weighted Laplacian. Moving a set S of tasks as one meets the curvature `A_S + cut(S) I`, which is
far less than its members meet alone if they are nearly fused. The preconditioner is

    sum_i (A_i + degree_i I)^-1  +  sum_S [(A_S + cut(S) I)^-1 - (A_S + covered(S) I)^-1],

each term acting on the sum over its set. `covered(S)` adds up the cuts of the largest sets inside
S, so the bracket is what they miss, and is positive semidefinite.
"""

from typing import NamedTuple

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph, connect
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel, row_kernel

WORTH_A_BLOCK = 2.0  # The least ratio covered / cut for which a set gets its bracket.
# A node waits for a later round if its hold on its partner is this weak beside the partner's best.
# Otherwise its loss would anchor a set that can well move without it.
WEAK_HOLD, PATIENT_ROUNDS = 0.03, 40
JITTER, SCRAMBLE, PRIME = 1e-7, 40503, 65521  # A hash of a pair changes its weight by under 1%.


class NestedSets(NamedTuple):
    """A forest of the terms, each before its parent. The tasks come first, and a root has -1.

    A set has two nodes: that of `covered`, whose sign is negative, and above it that of its cut.
    """

    parents: Ints
    shifts: Floats
    signs: Floats


def nested_sets(graph: TaskGraph, conductance: Floats) -> NestedSets:
    """Find the sets that are held together harder than they are held, by Boruvka's algorithm."""
    coarse = TaskGraph(graph.n_tasks, graph.heads, graph.tails, conductance)
    parents: list[Ints] = []
    cuts, n_nodes, n = [], 0, graph.n_tasks
    while len(coarse.heads):
        partners, (best, cut) = np.arange(n), np.zeros((2, n))
        weak = WEAK_HOLD if len(parents) < PATIENT_ROUNDS else 0.0
        _find_partners(coarse.heads, coarse.tails, coarse.weights, weak, best, partners, cut)
        coarse = coarse.contracted(merged := connect(np.arange(n), partners, n)[0])
        n_nodes, n = n_nodes + n, coarse.n_tasks
        parents.append(merged + n_nodes)
        cuts.append(cut)
    found = np.concatenate([*parents, np.full(n, -1)]), np.concatenate([*cuts, np.zeros(n)])
    size, slots = 3 * graph.n_tasks, np.empty(n_nodes + n, dtype=np.int64)
    above, shifts, signs = np.empty(size, dtype=np.int64), np.empty(size), np.ones(size)
    size = _prune(*found, np.zeros(len(slots)), slots, graph.n_tasks, above, shifts, signs)
    return NestedSets(above[:size], shifts[:size], signs[:size])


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
        weight = weights[e] * (1.0 + JITTER * ((e * e % PRIME + e) * SCRAMBLE % PRIME))
        if weight >= best[i]:
            best[i], partners[i] = weight, j
        if weight >= best[j]:
            best[j], partners[j] = weight, i
    for i in range(len(partners)):
        if best[i] < weak * best[partners[i]]:
            partners[i] = i


@bare_kernel
def _prune(
    parents: Ints,
    cuts: Floats,
    covered: Floats,
    slots: Ints,
    n_tasks: int,
    new_parents: Ints,
    shifts: Floats,
    signs: Floats,
) -> int:
    """Write out the tasks, and the sets that are worth a bracket. Count their nodes."""
    size = 0
    for node in range(len(parents)):
        is_kept = node < n_tasks or covered[node] > WORTH_A_BLOCK * cuts[node]
        slots[node] = size if is_kept else -1
        if is_kept and node >= n_tasks:
            new_parents[size], shifts[size], signs[size] = size + 1, covered[node], -1.0
            size += 1
        if is_kept:
            shifts[size], size = cuts[node], size + 1
        if parents[node] >= 0:
            covered[parents[node]] += cuts[node] if is_kept else covered[node]
    for node in range(len(parents) - 1, -1, -1):
        above = slots[parents[node]] if parents[node] >= 0 else -1
        if slots[node] < 0:  # A set that goes hands its members to its parent.
            slots[node] = above
        else:
            new_parents[slots[node] + (node >= n_tasks)] = above
    return size


@row_kernel
def sum_up(parents: Ints, of_tasks: Floats, of_sets: Floats) -> None:
    """Add to each set's row those of its tasks. Task i's is `of_tasks[i % len(of_tasks)]`."""
    m = len(parents) - len(of_sets)
    for node in range(len(parents)):
        if parents[node] >= 0:
            own = of_tasks[node % len(of_tasks)] if node < m else of_sets[node - m]
            total = of_sets[parents[node] - m]
            for k in range(len(own)):
                total[k] += own[k]


@row_kernel
def pass_down(parents: Ints, signs: Floats, rows: Floats) -> None:
    """Give each node's row its sign, and add to it those of all nodes above."""
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] >= 0:
            for k in range(rows.shape[1]):
                rows[node, k] = signs[node] * rows[node, k] + rows[parents[node], k]
