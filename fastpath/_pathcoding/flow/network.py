"""The graph and its costs, laid out for the kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel, inner_kernel

# Unsigned, so that indexing with one compiles without a test for negative values.
Indices = NDArray[np.uint32]


class Network(NamedTuple):
    """A DAG numbered in topological order, with finite costs.

    The arcs into node j are `first_arc[j]:first_arc[j + 1]`. Start and stop costs are *closed*:
    `start[j]` is the cheapest way to reach j, through other nodes if need be, and `stop[j]` the
    cheapest way to finish from it. That changes no penalty, as covering more is harmless, and
    makes every node a path of its own.
    """

    first_arc: Indices
    tail: Indices
    head: Indices
    cost: Floats
    start: Floats
    stop: Floats


class Detours(NamedTuple):
    """The neighbours through which closed start and stop costs are reached; -1 for none."""

    before: Ints
    after: Ints


def build_network(
    tail: Ints, head: Ints, cost: Floats, start: Floats, stop: Floats
) -> tuple[Network, Detours, Ints]:
    """Close the costs of a topologically numbered DAG, and drop the nodes on no allowed path.

    Returns the network, its detours, and the given number of each node that it kept.
    """
    allowed = np.isfinite(cost)
    # The conversion is a stable counting sort, which takes linear time.
    incidence = sparse.coo_array((allowed, (head, np.arange(len(head)))), (len(start), len(head)))
    by_head = incidence.tocsr().nonzero()[1]
    first_arc = np.append(0, np.bincount(head[by_head], minlength=len(start)).cumsum())
    indices = (each.astype(np.uint32) for each in (first_arc, tail[by_head], head[by_head]))
    whole = Network._make([*indices, cost[by_head], start.copy(), stop.copy()])
    before, after = np.full(len(start), -1), np.full(len(start), -1)
    _close_costs(whole, before, after)
    nodes = np.flatnonzero(np.isfinite(whole.start) & np.isfinite(whole.stop))
    renumbered = np.full(len(start) + 1, -1)  # The spare last entry maps -1 to itself.
    renumbered[nodes] = np.arange(len(nodes))
    detours = Detours(renumbered[before[nodes]], renumbered[after[nodes]])
    return whole if len(nodes) == len(start) else subnetwork(whole, nodes), detours, nodes


def subnetwork(network: Network, nodes: Ints) -> Network:
    """The network induced by `nodes`, which must be increasing."""
    position = np.full(len(network.start), -1, dtype=np.int32)
    position[nodes] = np.arange(len(nodes))
    first_arc = np.zeros(len(nodes) + 1, dtype=np.uint32)
    arcs = np.empty(len(network.cost), dtype=np.int64)
    arcs = arcs[: _list_arcs(network, nodes, position, first_arc, arcs)]
    tail, head = (position[ends[arcs]].view(np.uint32) for ends in (network.tail, network.head))
    costs = network.cost[arcs], network.start[nodes], network.stop[nodes]
    return Network(first_arc, tail, head, *costs)


@bare_kernel
def _list_arcs(
    network: Network, nodes: Ints, position: NDArray[np.int32], first_arc: Indices, arcs: Ints
) -> int:
    """List the arcs between `nodes`, count them by head in `first_arc`, and return their number."""
    count = 0
    for i in range(len(nodes)):
        for arc in range(network.first_arc[nodes[i]], network.first_arc[nodes[i] + 1]):
            arcs[count] = arc
            count += position[network.tail[arc]] >= 0
        first_arc[i + 1] = count
    return count


def empty_like(network: Network) -> Network:
    """Room for any part of `network`."""
    return Network(*map(np.empty_like, network))


@inner_kernel
def leading_part(room: Network, n_nodes: int) -> Network:
    """A view of the first `n_nodes` nodes of `room` and their arcs."""
    n_arcs = room.first_arc[n_nodes]
    return Network(
        room.first_arc[: n_nodes + 1],
        room.tail[:n_arcs],
        room.head[:n_arcs],
        room.cost[:n_arcs],
        room.start[:n_nodes],
        room.stop[:n_nodes],
    )


@bare_kernel
def _close_costs(network: Network, before: Ints, after: Ints) -> None:
    _, tail, head, cost, start, stop = network
    for arc in range(len(cost)):
        if start[tail[arc]] + cost[arc] < start[head[arc]]:
            start[head[arc]] = start[tail[arc]] + cost[arc]
            before[head[arc]] = tail[arc]
    for arc in range(len(cost) - 1, -1, -1):
        if cost[arc] + stop[head[arc]] < stop[tail[arc]]:
            stop[tail[arc]] = cost[arc] + stop[head[arc]]
            after[tail[arc]] = head[arc]
