"""The weighted pairs of tasks that the penalty joins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from fastpath._metag.fusion import pair_kernels
from fastpath._shared.arrays import Bools, Floats, Ints, sum_by
from fastpath._shared.groups import add_rows, group_means, members_of
from fastpath._shared.jit import bare_kernel

WORK_PER_CALL = 50_000_000  # Pairs times features: a tenth of a second, so that Ctrl-C works.
INDEXING = 8  # What finding a pair's tasks costs, in features.
FEW_FEATURES = 24  # With more, a loop over them vectorises as well as one over the tails.
TASKS_IN_CACHE = 1000  # Beyond this, neighbours are renumbered to lie close in memory,
SPARSE = 0.05  # if they have under a tenth of all pairs.


@dataclass(frozen=True)
class TaskGraph:
    """Distinct pairs with `heads < tails` and positive weights."""

    n_tasks: int
    heads: Ints
    tails: Ints
    weights: Floats

    @cached_property
    def is_complete(self) -> bool:
        """Whether every pair is present, in lexicographic order."""
        n = self.n_tasks
        has_all = len(self.heads) == n * (n - 1) // 2
        return has_all and bool((np.diff(self.heads * n + self.tails) > 0).all())

    @cached_property
    def is_uniform(self) -> bool:
        """Whether every pair is present, with one weight."""
        return self.is_complete and bool((self.weights == self.weights[:1]).all())

    def keep_pairs(self, kept: Bools) -> "TaskGraph":
        """Return the graph of the marked pairs."""
        return TaskGraph(self.n_tasks, self.heads[kept], self.tails[kept], self.weights[kept])

    def among(self, tasks: Ints) -> "TaskGraph":
        """Return the graph on these sorted tasks."""
        if len(tasks) == self.n_tasks:
            return self
        position = np.full(self.n_tasks, -1)
        position[tasks] = np.arange(len(tasks))
        heads, tails = position[self.heads], position[self.tails]
        return TaskGraph(len(tasks), heads, tails, self.weights).keep_pairs(
            (heads >= 0) & (tails >= 0)
        )

    def contracted(self, groups: Ints) -> "TaskGraph":
        """Return the graph of these groups of tasks, in which parallel pairs are added up."""
        n_groups = int(groups.max()) + 1
        size = min(len(self.heads), n_groups * (n_groups - 1) // 2)
        ends, weights = np.empty((2, size), dtype=np.int64), np.zeros(size)
        scratch = np.full(len(self.heads) + 2 * n_groups, -1)
        pairs = self.heads, self.tails, self.weights
        n = size and pair_kernels.merge_pairs(*pairs, groups, scratch, ends, weights)
        return TaskGraph(n_groups, ends[0, :n], ends[1, :n], weights[:n])

    def pieces(self, n_features: int) -> Iterator[tuple[Ints, Ints, slice]]:
        """Yield the heads, the tails and the numbers of as many pairs as one kernel call may do."""
        size = 1 + WORK_PER_CALL // (n_features + INDEXING)
        for start in range(0, len(self.heads), size):
            own = slice(start, start + size)
            yield self.heads[own], self.tails[own], own

    def dots(self, points: Floats, others: Floats) -> Floats:
        """Return the product of each pair's difference in `points` with that in `others`."""
        dots = np.zeros(len(self.heads))
        if self._goes_by_tails(points):
            pair_kernels.add_all_dots(dots, points.T.copy(), others.T.copy())
        else:
            for heads, tails, own in self.pieces(points.shape[1]):
                pair_kernels.pair_dots(heads, tails, dots[own], points, others)
        return dots

    def lengths(self, points: Floats) -> Floats:
        """Return the distance between the two tasks of each pair."""
        return np.sqrt(self.dots(points, points))

    def net_forces(self, conductance: Floats, points: Floats) -> Floats:
        """Multiply `points` by the Laplacian whose pairs have this conductance."""
        if self._goes_by_tails(points):
            out = np.zeros(points.T.shape)
            pair_kernels.add_all_forces(conductance, points.T.copy(), out)
            return out.T.copy()
        out = np.zeros(points.shape)
        for heads, tails, own in self.pieces(points.shape[1]):
            pair_kernels.add_forces(heads, tails, conductance[own], points, out)
        return out

    def hessian_product(
        self, conductance: Floats, softening: Floats, points: Floats, step: Floats
    ) -> Floats:
        """Return the net of the forces `(conductance * I - softening * x x') s` on all pairs."""
        if self._goes_by_tails(points):
            relief = softening * self.dots(points, step)
            return self.net_forces(conductance, step) - self.net_forces(relief, points)
        out = np.zeros(step.shape)
        for heads, tails, own in self.pieces(points.shape[1]):
            pairs = heads, tails, conductance[own], softening[own]
            pair_kernels.add_hessian_product(*pairs, points, step, out)
        return out

    def net_of(self, forces: Floats) -> Floats:
        """Add each pair's vector to its head, and take it from its tail."""
        at_heads, at_tails = np.zeros((2, self.n_tasks, forces.shape[1]))
        add_rows(forces, self.heads, at_heads)
        add_rows(forces, self.tails, at_tails)
        return at_heads - at_tails

    def _goes_by_tails(self, points: Floats) -> bool:
        return self.is_complete and points.shape[1] <= min(FEW_FEATURES, self.n_tasks // 4)

    def degrees(self, values: Floats) -> Floats:
        """Sum a value of each pair at both of its tasks."""
        n = self.n_tasks
        return sum_by(self.heads, values, n) + sum_by(self.tails, values, n)

    def fuse(self, points: Floats, joined: Bools) -> Floats:
        """Replace each task's point by the mean over the tasks that the joined pairs lead to."""
        groups = self.groups(joined)
        return group_means(points, groups).take(groups, axis=0)

    def groups(self, joined: Bools) -> Ints:
        """Label the sets of tasks that the joined pairs connect."""
        return connect(self.heads[joined], self.tails[joined], self.n_tasks)[0]

    def parts(self) -> Iterator[tuple[Ints, "TaskGraph"]]:
        """Yield the tasks of each connected component, and the graph on them in that order."""
        n = self.n_tasks
        labels = connect(self.heads, self.tails, n)[0]
        n_parts, order = labels.max() + 1, np.arange(n)
        if n > TASKS_IN_CACHE and len(self.heads) < SPARSE * n * n:
            ends = self.heads.astype(np.int32), self.tails.astype(np.int32)
            order = reverse_cuthill_mckee(csr_array((self.weights, ends), (n, n))).astype(np.int64)
        elif n_parts == 1:
            yield order, self
            return
        position = np.empty(n, dtype=np.int64)
        for members, pairs in zip(
            members_of(labels[order], n_parts), members_of(labels[self.heads], n_parts), strict=True
        ):
            tasks = order[members]
            position[tasks] = np.arange(len(tasks))
            heads, tails = np.sort([position[self.heads[pairs]], position[self.tails[pairs]]], 0)
            by_pair = np.lexsort([tails, heads])
            weights = self.weights[pairs[by_pair]]
            yield tasks, TaskGraph(len(tasks), heads[by_pair], tails[by_pair], weights)


def connect(heads: Ints, tails: Ints, n_nodes: int) -> tuple[Ints, Bools]:
    """Label the connected components of an edge list, in order of first appearance.

    Mark also the edges that close no cycle with earlier ones, which is Kruskal's algorithm.
    """
    labels, spans = np.arange(n_nodes), np.zeros(len(heads), dtype=bool)
    _unite(heads, tails, labels, spans)
    return labels, spans


@bare_kernel
def _unite(heads: Ints, tails: Ints, links: Ints, spans: Bools) -> None:
    # Invariant: links[i] <= i, so each set's root is its first node.
    for e in range(len(heads)):
        i, j = heads[e], tails[e]
        while links[i] != links[j]:
            if links[i] < links[j]:
                i, j = j, i
            above = links[i]
            links[i], spans[e] = links[j], above == i
            i = above
    n_labels = 0
    for i in range(len(links)):
        if links[i] == i:
            links[i] = n_labels
            n_labels += 1
        else:
            links[i] = links[links[i]]
