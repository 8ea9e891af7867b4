"""A DAG with costs, and psi's dual norm by longest paths. It is linear in the size of the graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from formulations import PathGraph
from formulations.program import Floats

Path = tuple[int, ...]
Cover = Iterable[tuple[Sequence[int], float]]  # Paths, each with its weight.


@dataclass(frozen=True, eq=False)
class Network:
    """A path costs start[first] + its arcs' costs + stop[last]. Infinity forbids."""

    edges: NDArray[np.intp]
    start_costs: Floats
    arc_costs: Floats
    stop_costs: Floats

    @classmethod
    def without_arcs(cls, n_nodes: int) -> Self:
        """The network on which psi is the l1 norm."""
        return cls(np.empty((0, 2), np.intp), np.zeros(n_nodes), np.empty(0), np.ones(n_nodes))

    @property
    def n_nodes(self) -> int:
        return len(self.start_costs)

    @property
    def costs(self) -> dict[str, Any]:
        """The costs as keyword arguments."""
        return {name: getattr(self, name) for name in ("start_costs", "arc_costs", "stop_costs")}

    @cached_property
    def for_oracle(self) -> PathGraph:
        return PathGraph(self.edges, self.n_nodes, **self.costs)

    @cached_property
    def prices(self) -> Floats:
        """The cost of the cheapest path through each node: infinite if there is none."""
        before, after = self.start_costs.tolist(), self.stop_costs.tolist()
        for tail, head, cost in self._arcs:
            before[head] = min(before[head], before[tail] + cost)
        for tail, head, cost in reversed(self._arcs):
            after[tail] = min(after[tail], cost + after[head])
        return np.add(before, after)

    def path_cost(self, path: Sequence[int]) -> float:
        """Return the cost of the path through these nodes: infinite if it is not allowed."""
        arcs = sum(map(self._cost_of_arc.get, pairwise(path), repeat(np.inf)))
        return float(self.start_costs[path[0]] + arcs + self.stop_costs[path[-1]])

    def spend(self, cover: Cover) -> tuple[Floats, float]:
        """Return the flow that weighted paths pass through each node, and their total cost."""
        flow, total = np.zeros(self.n_nodes), 0.0
        for path, weight in cover:
            flow[list(path)] += weight
            total += weight * self.path_cost(path) if weight > 0 else np.inf if weight else 0.0
        return flow, total

    def dual_norm(self, gains: Floats, at_least: float = 0.0) -> float:
        """The largest ratio of a path's total gain to its cost, or `at_least` if that is more.

        This is Dinkelbach's method: the path that gains most at the best ratio so far has a better.
        """
        ratio = at_least
        while path := self._longest_path(gains, ratio or np.finfo(float).tiny):
            gain, cost = gains[list(path)].sum(), self.path_cost(path)
            if cost == 0:
                return np.inf
            if gain / cost <= ratio:
                break
            ratio = gain / cost
        return float(ratio)

    def _longest_path(self, gains: Floats, ratio: float) -> Path:
        """The path with the most gain less `ratio` times cost; empty unless that is positive."""
        gain, profits = gains.tolist(), (gains - ratio * self.start_costs).tolist()
        previous = [-1] * self.n_nodes
        for tail, head, cost in self._arcs:
            if (profit := profits[tail] - ratio * cost + gain[head]) > profits[head]:
                profits[head], previous[head] = profit, tail
        totals = profits - ratio * self.stop_costs
        path = [int(totals.argmax())] if totals.max() > 0 else [-1]
        while path[-1] >= 0:
            path.append(previous[path[-1]])
        return tuple(path[-2::-1])

    @cached_property
    def _cost_of_arc(self) -> dict[tuple[int, int], float]:
        return {(tail, head): cost for tail, head, cost in self._arcs}

    @cached_property
    def _arcs(self) -> list[tuple[int, int, float]]:
        """Each (tail, head, cost), after all the arcs into its tail. This is Kahn's algorithm."""
        leaving: list[list[tuple[int, int, float]]] = [[] for _ in range(self.n_nodes)]
        for (tail, head), cost in zip(self.edges.tolist(), self.arc_costs.tolist(), strict=True):
            leaving[tail].append((tail, head, cost))
        waiting = np.bincount(self.edges[:, 1], minlength=self.n_nodes).tolist()
        ready, arcs = [node for node, count in enumerate(waiting) if not count], []
        while ready:
            for arc in leaving[ready.pop()]:
                arcs.append(arc)
                waiting[arc[1]] -= 1
                if not waiting[arc[1]]:
                    ready.append(arc[1])
        if len(arcs) < len(self.edges):
            raise ValueError("The graph has a cycle.")
        return arcs
