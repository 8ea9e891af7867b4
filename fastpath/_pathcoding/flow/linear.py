"""Flows with linear costs: the values of phi and psi, and the prox of phi.

Node j earns `reward[j]` for each unit of throughput up to `demand[j]`; an infinite reward makes
the demand a constraint. Nodes join one at a time in topological order, and shortest augmenting
paths restore optimality after each, so a search stays near the node that joined.

Invariant: over the nodes that have joined, no residual arc v -> w is profitable, that is,
label[w] >= label[v] - cost. The difference is the arc's *slack*.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastpath._pathcoding.flow.heap import ENTRY, pop, push
from fastpath._pathcoding.flow.network import Indices, Network
from fastpath._shared.arrays import Floats, Records, as_int
from fastpath._shared.jit import bare_kernel, inner_kernel

EFFORT = 2_000_000  # Vertices that a kernel may visit before it returns: about 0.1 s.
DEAR = 100  # Times the mean cost of a unit of demand. Costs within this lose two digits at most.
END = -1  # Of a list of used arcs, or of an augmenting path.
UNLISTED = -2
THROUGH = -3  # In place of an arc: the step between a node's entry and its exit.


class LinearFlow(NamedTuple):
    """A flow, its labels, and the workspace of the search. Vertices are as in the package."""

    arc_flow: Floats
    throughput: Floats
    stop_flow: Floats
    label: Floats
    first_used: NDArray[np.int32]  # Linked lists of each node's out-arcs that have had flow.
    next_used: NDArray[np.int32]
    distance: Floats  # Infinite between searches.
    step: NDArray[np.int32]  # From a vertex towards the one searched from.
    settled: Indices
    heap: Records


def new_linear_flow(network: Network) -> LinearFlow:
    """Room for a flow on `network`."""
    n, m = len(network.start), len(network.cost)
    return LinearFlow(
        arc_flow=np.empty(m),
        throughput=np.empty(n),
        stop_flow=np.empty(n),
        label=np.empty(2 * n),
        first_used=np.empty(n, dtype=np.int32),
        next_used=np.empty(m, dtype=np.int32),
        distance=np.empty(2 * n),
        step=np.empty(2 * n, dtype=np.int32),
        settled=np.empty(2 * n, dtype=np.uint32),
        heap=np.empty(2 * m + 2 * n, ENTRY),
    )


def cheapest_cover(network: Network, demand: Floats) -> LinearFlow:
    """The cheapest flow with throughput at least `demand`, which must be of order 1.

    Demands are first rounded up to the precision of their sum. Every flow is then a multiple
    of that and every sum is exact, so the result splits into paths with nothing left over. A
    node so dear that its rounding would show in the cost keeps its demand, however small.
    """
    quantum, own_cost = np.spacing(2 * demand.sum() + 1), network.start + network.stop
    is_dear = own_cost * demand.sum() > DEAR * (own_cost @ demand)
    demand = np.where(is_dear, demand, np.ceil(demand / quantum) * quantum)
    return best_flow(network, np.where(demand > 0, np.inf, 0.0), demand)


def best_flow(network: Network, reward: Floats, demand: Floats) -> LinearFlow:
    """Minimise cost(f) - reward . min(s(f), demand)."""
    flow, node = new_linear_flow(network), 0
    while node < len(demand):
        node, _ = join_nodes(network, reward, demand, flow, node, EFFORT)
    return flow


@bare_kernel
def flow_cost(network: Network, flow: LinearFlow) -> float:
    """The sum of flow times cost over the start, inner and stop arcs."""
    total = 0.0
    for node in range(len(network.start)):
        starting = flow.throughput[node]
        if starting > 0:
            for arc in range(network.first_arc[node], network.first_arc[node + 1]):
                starting -= flow.arc_flow[arc]
                total += flow.arc_flow[arc] * network.cost[arc]
            total += starting * network.start[node] + flow.stop_flow[node] * network.stop[node]
    return total


@bare_kernel
def join_nodes(
    network: Network, reward: Floats, demand: Floats, flow: LinearFlow, node: int, effort: int
) -> tuple[int, int]:
    """Let nodes join from `node` on while `effort` lasts; return the next node and what is left."""
    first_arc, tail, _, cost, start, stop = network
    label = flow.label
    if node == 0:
        _clear(flow)
    for j in range(max(node, 0), len(start)):  # The max spares every index a test of its sign.
        arrival = -start[j]
        for arc in range(first_arc[j], first_arc[j + 1]):
            arrival = max(arrival, label[2 * tail[arc] + 1] - cost[arc])
        label[2 * j], label[2 * j + 1] = arrival, min(arrival + reward[j], stop[j])
        if arrival + reward[j] > stop[j]:
            # A path may profit by ending here: serve the node first, then find what feeds it.
            flow.throughput[j] = flow.stop_flow[j] = deficit = demand[j]
            while deficit > 0:
                source, n_settled = _search(network, reward, demand, flow, 2 * j)
                deficit -= _augment(network, demand, flow, source, deficit)
                effort -= n_settled
            if effort <= 0:
                return j + 1, effort
    return len(start), effort - len(start)


@inner_kernel
def _clear(flow: LinearFlow) -> None:
    for arc in range(len(flow.arc_flow)):
        flow.next_used[arc] = UNLISTED
        flow.arc_flow[arc] = 0.0
    for node in range(len(flow.throughput)):
        flow.throughput[node] = flow.stop_flow[node] = 0.0
        flow.first_used[node] = END
    for vertex in range(len(flow.distance)):
        flow.distance[vertex] = np.inf


@inner_kernel
def _search(
    network: Network, reward: Floats, demand: Floats, flow: LinearFlow, target: int
) -> tuple[int, int]:
    """Dijkstra's search on slacks, backwards from `target` until the ground is nearest.

    Returns the vertex at which the shortest path leaves the ground, and the number of vertices
    settled. Vertices reached without slack skip the heap: with integer costs most are.
    """
    first_arc, tail, head, cost, start, _ = network
    label, distance, step, settled = flow.label, flow.distance, flow.step, flow.settled
    distance[target], step[target], settled[0] = 0.0, END, target
    n_scanned, n_settled, heap_size = 0, 1, as_int(0)
    source, shortest = target, max(label[target] + start[target >> 1], 0.0)
    radius = 0.0

    def reach(vertex: int, slack: float, via: int) -> None:
        nonlocal n_settled, heap_size, source, shortest
        length = radius + max(slack, 0.0)
        if length < shortest and length < distance[vertex]:
            distance[vertex], step[vertex] = length, via
            if length == radius:
                settled[n_settled] = vertex
                n_settled += 1
            else:
                heap_size = push(flow.heap, heap_size, length, vertex)
            if vertex & 1 == 0:
                length += max(label[vertex] + start[vertex >> 1], 0.0)
            elif flow.stop_flow[vertex >> 1] == 0:
                length = np.inf
            if length < shortest:
                source, shortest = vertex, length

    while radius < shortest:
        if n_scanned == n_settled:
            if heap_size == 0 or flow.heap[0].key >= shortest:
                break
            length, vertex = flow.heap[0].key, flow.heap[0].index
            heap_size = pop(flow.heap, heap_size)
            if length > distance[vertex]:
                continue
            radius, settled[n_settled] = length, vertex
            n_settled += 1
        here = as_int(settled[n_scanned])
        node = here >> 1
        n_scanned += 1
        surplus = flow.throughput[node] - demand[node]
        if here & 1 == 0:
            if flow.throughput[node] > 0:
                forgone = 0.0 if surplus > 0 else reward[node]
                reach(here + 1, label[here] - label[here + 1] + forgone, THROUGH)
            own_label = label[here]
            for arc in range(first_arc[node], first_arc[node + 1]):
                other = 2 * tail[arc] + 1
                reach(other, own_label - label[other] + cost[arc], arc)
                if shortest <= radius:
                    break
        else:
            earned = reward[node] if surplus < 0 else 0.0
            reach(here - 1, label[here] - label[here - 1] - earned, THROUGH)
            _unlist_empty_arcs(flow, node)
            used = flow.first_used[node]
            while used != END:
                reach(2 * head[used], 0.0, used)
                used = flow.next_used[used]

    for i in range(n_settled):
        label[settled[i]] -= shortest - distance[settled[i]]
        distance[settled[i]] = np.inf
    for i in range(heap_size):
        distance[flow.heap[i].index] = np.inf
    return source, n_settled


@inner_kernel
def _unlist_empty_arcs(flow: LinearFlow, node: int) -> None:
    arc, flow.first_used[node] = flow.first_used[node], END
    while arc != END:
        following, flow.next_used[arc] = flow.next_used[arc], UNLISTED
        if flow.arc_flow[arc] > 0:
            flow.next_used[arc], flow.first_used[node] = flow.first_used[node], arc
        arc = following


@inner_kernel
def _next_vertex(network: Network, vertex: int, step: int) -> int:
    if step == THROUGH:
        return vertex ^ 1
    return 2 * network.head[step] if vertex & 1 else 2 * network.tail[step] + 1


@inner_kernel
def _augment(
    network: Network, demand: Floats, flow: LinearFlow, source: int, amount: float
) -> float:
    """Send up to `amount` from the ground along the path just found; return how much went."""
    if source & 1:
        amount = min(amount, flow.stop_flow[source >> 1])
    vertex = source
    while flow.step[vertex] != END:
        step, node = flow.step[vertex], vertex >> 1
        if step == THROUGH:  # The price changes where throughput meets demand.
            surplus = flow.throughput[node] - demand[node]
            if vertex & 1:
                amount = min(amount, surplus if surplus > 0 else flow.throughput[node])
            elif surplus < 0:
                amount = min(amount, -surplus)
        elif vertex & 1 == 0:
            amount = min(amount, flow.arc_flow[step])
        vertex = _next_vertex(network, vertex, step)

    if source & 1:
        flow.stop_flow[source >> 1] -= amount
    vertex = source
    while flow.step[vertex] != END:
        step, node = flow.step[vertex], vertex >> 1
        if step == THROUGH:
            change = -amount if vertex & 1 else amount
            meets_demand = change == demand[node] - flow.throughput[node]
            flow.throughput[node] = demand[node] if meets_demand else flow.throughput[node] + change
        elif vertex & 1 == 0:
            flow.arc_flow[step] -= amount
        else:
            flow.arc_flow[step] += amount
            if flow.next_used[step] == UNLISTED:
                flow.next_used[step], flow.first_used[node] = flow.first_used[node], step
        vertex = _next_vertex(network, vertex, step)
    return amount
