"""Dual variables of the penalty, held as one number for each pair."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastpath._metag.graph import TaskGraph
from fastpath._metag.routing import route
from fastpath._shared.arrays import Floats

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

    def at(self, points: Floats) -> "PairForces":
        """Return the forces of the same springs at other points. They may exceed their caps."""
        return replace(self, points=points, lengths=self.graph.lengths(points))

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
        """Add forces that sum at each task to `supply`; return the largest ||u_e|| / limits[e]."""
        graph = self.graph
        if not len(limits):
            return 0.0
        if graph.is_uniform:  # Pair (i, j) takes (supply_i - supply_j) / m.
            shares = supply / graph.n_tasks
            crosses, squares = graph.dots(self.points, shares), graph.dots(shares, shares)
            squared = self.sizes**2 + 2.0 * self.conductance * crosses + squares
            return float(np.sqrt(max(squared.max(), 0.0)) / limits[0])
        # The pairs of most conductance are the fused ones, which have room below their caps.
        pairs, extra = route(graph, supply, self.conductance)
        differences = self.points[graph.heads[pairs]] - self.points[graph.tails[pairs]]
        sizes = self.sizes.copy()
        sizes[pairs] = np.linalg.norm(self.conductance[pairs, None] * differences + extra, axis=1)
        return float((sizes / limits).max())
