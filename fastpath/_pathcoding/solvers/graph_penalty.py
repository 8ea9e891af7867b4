"""A path penalty as the solvers see it: on a flat vector, with one copy of the graph an output."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from fastpath._pathcoding.flow.decomposition import path_flows
from fastpath._pathcoding.flow.linear import best_flow, cheapest_cover, flow_cost
from fastpath._pathcoding.flow.longest_paths import best_profit_through, dual_norm
from fastpath._pathcoding.flow.network import Detours, Network, subnetwork
from fastpath._pathcoding.flow.prox import in_cost_units
from fastpath._pathcoding.solvers.atoms import Atoms, Cover
from fastpath._shared.arrays import Bools, Floats, Ints


class GraphPenalty:
    """Psi or phi on a network, and the constraint `w >= 0` if `positive`."""

    def __init__(self, network: Network, positive: bool) -> None:
        self.network, self.positive, self.has_arcs = network, positive, len(network.cost) > 0
        self.own_costs = network.start + network.stop  # Of covering one node.
        self.free: Bools = self.own_costs == 0

    @classmethod
    def of_outputs(cls, network: Network, count: int, positive: bool) -> "GraphPenalty":
        """Return the sum over so many outputs.

        An arc is left out if it costs as much as to stop and start again: with gamma = 0, all do.
        """
        first_arc, tail, head, cost, start, stop = network
        useful = cost < stop[tail] + start[head]
        first_arc = np.append(0, np.cumsum(useful))[first_arc].astype(np.uint32)
        copy = np.arange(count, dtype=np.uint32)[:, None]
        copies = Network(
            np.append(np.uint32(0), first_arc[1:] + first_arc[-1] * copy),
            (tail[useful] + len(start) * copy).ravel(),
            (head[useful] + len(start) * copy).ravel(),
            *(np.tile(costs, count) for costs in (cost[useful], start, stop)),
        )
        return cls(copies, positive)

    @classmethod
    def without_arcs(cls, costs: Floats, positive: bool) -> "GraphPenalty":
        """Return the l1 norm with these weights."""
        first_arc, ends = np.zeros(len(costs) + 1, dtype=np.uint32), np.empty(0, dtype=np.uint32)
        return cls(Network(first_arc, ends, ends, costs[:0], 0 * costs, costs), positive)

    def on(self, nodes: Ints) -> "GraphPenalty":
        """Return the penalty whose paths keep to these sorted nodes."""
        return GraphPenalty(subnetwork(self.network, nodes), self.positive)

    @cached_property
    def typical_cost(self) -> float:
        """The median cost of a node that is not free."""
        return 0.0 if self.free.all() else float(np.median(self.own_costs[~self.free]))

    def free_nodes(self, alpha: float) -> Bools:
        """Mark the nodes on which the penalty does not depend."""
        return self.free if alpha else np.ones_like(self.free)

    def gains(self, gradient: Floats) -> Floats:
        """Return the rate at which each coefficient could lower the smooth part from zero."""
        return np.maximum(-gradient, 0.0) if self.positive else np.abs(gradient)

    def profits(self, gains: Floats, alpha: float) -> Floats:
        """Return, for each node, the highest `gain / alpha - cost` of a path through it."""
        gains = in_cost_units(gains, alpha)
        return best_profit_through(self.network, gains) if self.has_arcs else gains - self.own_costs

    def feasible_scale(self, gains: Floats, alpha: float) -> float:
        """Return the largest factor, up to one, at which no path gains more than its price."""
        norm = dual_norm(self.network, gains, at_least=alpha)
        return alpha / norm if norm > alpha else 1.0

    def psi(self, w: Floats) -> float:
        """Return psi(w). That of a vector of zeros and ones is phi."""
        if not self.has_arcs or not (unit := float(np.abs(w).max())):
            return float(self.own_costs @ np.abs(w))
        return unit * flow_cost(self.network, cheapest_cover(self.network, np.abs(w) / unit))

    def select(self, gains: Floats, alpha: float) -> Ints:
        """Return the gaining nodes on the paths that maximise gain minus `alpha` times cost."""
        if alpha == 0 or not gains.any():
            return np.flatnonzero(gains)
        flow = best_flow(self.network, in_cost_units(gains, alpha), np.ones(len(gains)))
        return np.flatnonzero((flow.throughput > 0) & (gains > 0))

    def with_atoms(self, cover: Cover) -> Cover:
        """Return the cover if its atoms are known and could be independent, or else a new one."""
        is_usable = cover.atoms and len(cover.atoms.costs) <= len(cover.w)
        return cover if is_usable else self.cover(cover.w)

    def cover(self, w: Floats) -> Cover:
        """Write w as a cheapest sum of atoms: each is `w / throughput` on one path."""
        if not self.has_arcs or not w.any():
            return Cover.of(Atoms.of_nodes(w, self.own_costs), len(w))
        network, unit = self.network, float(np.abs(w).max())
        flow = cheapest_cover(network, np.abs(w) / unit)
        no_detours = Detours(*np.full((2, len(w)), -1))
        paths, amounts = zip(*path_flows(network, no_detours, flow), strict=True)
        costs = np.array([_path_cost(network, path) for path in paths])
        nodes, bounds = np.concatenate(paths), np.cumsum([0, *map(len, paths)])
        nodes, bounds = nodes[w[nodes] != 0], np.append(0, np.cumsum(w[nodes] != 0))[bounds]
        atoms = Atoms(bounds, nodes, np.ones(len(nodes)), costs, unit * np.array(amounts))
        # The flow can round away a coefficient that is far smaller than the others.
        throughput = atoms.total(len(w))
        missed = Atoms.of_nodes(np.where(throughput > 0, 0.0, w), self.own_costs)
        atoms = atoms._replace(signs=w[nodes] / np.maximum(throughput, np.abs(w))[nodes])
        return Cover.of(atoms.joined(missed), len(w))._replace(w=w)


def _path_cost(network: Network, path: list[int]) -> float:
    cost = network.start[path[0]] + network.stop[path[-1]]
    for tail, head in pairwise(path):
        arcs = slice(*network.first_arc[head : head + 2])
        cost += network.cost[arcs][network.tail[arcs] == tail].min()
    return float(cost)
