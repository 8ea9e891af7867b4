"""Dual variables of the penalty, held as one number for each pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph, connect
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel

# A fused pair's length shrinks with the smoothing radius, but can stay a few times above it.
FUSED_WITHIN_RADII = 10.0


@dataclass(frozen=True)
class PairForces:
    """The force `u_e = conductance[e] * x_e` on each pair, x_e being its difference in `points`."""

    graph: TaskGraph
    caps: Floats
    points: Floats
    lengths: Floats
    conductance: Floats

    @classmethod
    def smoothed(
        cls, graph: TaskGraph, caps: Floats, points: Floats, radius: float | Floats
    ) -> "PairForces":
        """Proposition 1: the maximiser of (8), where a norm is a parabola within `radius` of 0."""
        lengths = graph.lengths(points)
        return cls(graph, caps, points, lengths, caps / np.maximum(lengths, radius))

    @cached_property
    def net_forces(self) -> Floats:
        """The net force on each task: for smoothed forces, the gradient of (8)."""
        return self.graph.net_forces(self.conductance, self.points)

    @cached_property
    def sizes(self) -> Floats:
        """Each ||u_e||."""
        return self.conductance * self.lengths

    @cached_property
    def penalty(self) -> float:
        """The exact penalty at `points`."""
        return float(self.caps @ self.lengths)

    @property
    def work(self) -> float:
        """The sum of <u_e, x_e>, which equals `penalty` if every force is at its cap."""
        return float(self.sizes @ self.lengths)

    def load(self, supply: Floats, limits: Floats) -> float:
        """Add forces that sum at each task to `supply`; return the largest ||u_e|| / limits[e].

        The graph must be connected, and `supply` must sum to zero over the tasks.
        """
        graph = self.graph
        if not len(limits):
            return 0.0
        if graph.is_uniform:  # Pair (i, j) takes (supply_i - supply_j) / m.
            shares = supply / graph.n_tasks
            crosses, squares = graph.dots(self.points, shares), graph.dots(shares, shares)
            squared = self.sizes**2 + 2.0 * self.conductance * crosses + squares
            return float(np.sqrt(max(squared.max(), 0.0)) / limits[0])
        # The spanning tree of most conductance has the fused pairs, with room below their caps.
        order = np.argsort(-self.conductance)
        tree = order[connect(graph.heads[order], graph.tails[order], graph.n_tasks)[1]]
        heads, tails, sizes = graph.heads[tree], graph.tails[tree], self.sizes.copy()
        forces = self.conductance[tree, None] * (self.points[heads] - self.points[tails])
        degrees, pair_sums = np.zeros((2, graph.n_tasks), dtype=np.int64)
        _route(heads, tails, supply.copy(), degrees, pair_sums, forces)
        sizes[tree] = np.sqrt(np.vecdot(forces, forces))
        return float((sizes / limits).max())


@bare_kernel
def _route(
    heads: Ints, tails: Ints, supply: Floats, degrees: Ints, pair_sums: Ints, forces: Floats
) -> None:
    """Add to a tree's `forces`. A leaf's one pair carries its supply, which passes to the rest."""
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
                forces[e, k] += sign * supply[leaf, k]
                supply[other, k] += supply[leaf, k]
            degrees[leaf] = 0
            degrees[other] -= 1
            pair_sums[other] -= e
            leaf = other
