"""Nested partitions of the tasks.

`groups[h, i]` is task i's group at level h. Level 0 is one group, each level refines the one before
it, and groups are numbered in the order of their first tasks.
"""

from collections import deque
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.groups import members_of

CONCENTRATIONS = np.geomspace(1e-3, 1e6, 19)  # Those that `partition_cost` tries.


def renumber(labels: Ints) -> Ints:
    """Number the distinct labels 0, 1, ... in the order in which they first appear."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def first_members(labels: Ints) -> Ints:
    """Return the first member of each group."""
    return np.unique(labels, return_index=True)[1]


def parents_of(finer: Ints, coarser: Ints) -> Ints:
    """Return the coarser group that holds each finer group."""
    parents = np.empty(finer.max() + 1, dtype=np.int64)
    parents[finer] = coarser
    return parents


def partition_cost(labels: Ints) -> float:
    """Return the nats that it takes to say which items share a label.

    The code is a Chinese restaurant process, at its best concentration. Charging this
    keeps a search among many partitions from finding groups in noise.
    """
    sizes = np.bincount(labels)
    return _least_cost(len(labels), len(sizes)) - gammaln(sizes).sum()


@lru_cache(1024)
def _least_cost(n_items: int, n_labels: int) -> float:
    costs = gammaln(CONCENTRATIONS + n_items) - gammaln(CONCENTRATIONS)
    return (costs - n_labels * np.log(CONCENTRATIONS)).min()


def linkage_matrix(groups: Ints, components: Floats) -> Floats:
    """Return the tree as a linkage matrix, a group of k children being k - 1 merges of one height.

    A level's height is the root mean square, over tasks, of all components finer than it.
    """
    m = groups.shape[1]
    squares = np.sum(components.reshape(len(groups), -1) ** 2, axis=1) / m
    finer, clusters, sizes = np.arange(m), np.arange(m), [1] * m
    merges = []
    for level in range(len(groups) - 1, -1, -1):
        height = np.sqrt(squares[level + 1 :].sum())
        # Invariant: `clusters` holds the linkage's number for the finer group of each task.
        delegates = first_members(finer)
        merged = []
        for children in members_of(groups[level, delegates]):
            # A queue keeps the merges balanced, because SciPy walks a linkage by recursion.
            queue = deque(clusters[delegates[children]])
            while len(queue) > 1:
                left, right = sorted([queue.popleft(), queue.popleft()])
                queue.append(len(sizes))
                sizes.append(sizes[left] + sizes[right])
                merges.append((left, right, height, sizes[-1]))
            merged.append(queue[0])
        finer, clusters = groups[level], np.array(merged)[groups[level]]
    return np.array(merges, dtype=np.float64).reshape(m - 1, 4)
