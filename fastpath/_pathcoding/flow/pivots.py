"""A sweep of convex network simplex pivots, which brings profitable arcs into the forest."""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.forest import DETACHED, Forest
from fastpath._pathcoding.flow.heap import ENTRY, pop, push
from fastpath._pathcoding.flow.network import Indices, Network
from fastpath._shared.arrays import Floats, Records, as_int
from fastpath._shared.jit import inner_kernel

NEGLIGIBLE = 1e-11  # A profit below this share of a node's own path cost is rounding error.
# Taken in topological order, the long cycles of a deep graph could cost a sweep quadratic time.
# They wait until its end, when the most profitable go first and most of the rest are passed over.
SHORT = 48  # The longest climb of a cycle that is taken at once.
LONG_CYCLES = 4  # How many of the waiting cycles may pass through one vertex.
OFFER = np.dtype([("tail", "u4"), ("head", "u4"), ("cost", "f8"), ("negligible", "f8")], align=True)


class Cycles(NamedTuple):
    """The two sides of the current cycle, and the arcs put off because theirs are long."""

    sides: Indices
    waiting: Records
    by_profit: Records  # A heap of those.


def new_cycles(n_nodes: int) -> Cycles:
    """Room for a network of up to `n_nodes` nodes."""
    sides = np.empty((2, 2 * n_nodes + 2), dtype=np.uint32)
    return Cycles(sides, np.empty(2 * n_nodes + 1, OFFER), np.empty(2 * n_nodes, ENTRY))


@inner_kernel
def _trace_cycle(vertices: Records, sides: Indices, clock: int, patient: bool) -> tuple[int, int]:
    """Climb from `sides[:, 0]` until the two trails meet; return their numbers of arcs.

    Gives up, returning -1 and the number of steps, on a long cycle unless `patient`, and then at
    a vertex that has had its share of them.
    Invariant: `visit` is below `clock` except on the trails, where it is clock + position.
    """
    ground, left, right, n_left, n_right = len(vertices) - 1, sides[0, 0], sides[1, 0], 0, 0
    vertices[left].visit = vertices[right].visit = clock
    while True:
        if patient:
            vertices[left].n_cycles += 1
            vertices[right].n_cycles += 1
            vertices[ground].n_cycles = 0
            if max(vertices[left].n_cycles, vertices[right].n_cycles) > LONG_CYCLES:
                return -1, n_left + n_right
        elif max(n_left, n_right) == SHORT:
            return -1, n_left + n_right
        if left != ground:
            left, n_left = vertices[left].parent, n_left + 1
            if vertices[left].visit >= clock:
                return n_left, vertices[left].visit - clock
            sides[0, n_left], vertices[left].visit = left, clock + n_left
        if right != ground:
            right, n_right = vertices[right].parent, n_right + 1
            if vertices[right].visit >= clock:
                return vertices[right].visit - clock, n_right
            sides[1, n_right], vertices[right].visit = right, clock + n_right


@inner_kernel
def _pivot(
    vertices: Records,
    label: Floats,
    sides: Indices,
    lengths: tuple[int, int],
    cost: float,
    negligible: float,
) -> None:
    """Send the best amount round the cycle just traced, and put its new arc in the tree.

    The flow runs down side 0 to the arc's tail, and from its head up side 1. The arc that leaves
    is the one that ran empty, or else the nearest of those with the most curvature.
    """
    slope, curvature, room = cost, 0.0, np.inf
    blocking, softest, softness = (0, 0), (0, 0), 0.0
    for side in range(2):
        downward = 1.0 - 2.0 * side
        for i in range(lengths[side]):
            vertex = vertices[sides[side, i]]
            slope += downward * vertex.cost
            curvature += vertex.curvature
            if (vertex.curvature > softness) | ((vertex.curvature == softness) & (i < softest[1])):
                softest, softness = (side, i), vertex.curvature
            if (vertex.sense * downward < 0) & (vertex.sense * vertex.flow < room):
                room, blocking = vertex.sense * vertex.flow, (side, i)
    profitable = slope < -negligible and (curvature > 0 or room < np.inf)
    amount = max(min(room, -slope / curvature), 0.0) if profitable else 0.0

    for side in range(2):
        change = (1.0 - 2.0 * side) * amount
        for i in range(lengths[side] - 1, -1, -1):
            vertex = vertices[sides[side, i]]
            vertex.flow += change
            vertex.cost += change * vertex.curvature
            label[sides[side, i]] = label[vertex.parent] - vertex.cost

    if profitable:
        side, leaving = blocking if amount >= room else softest
        parent, sense = sides[1 - side, 0], 2.0 * side - 1.0
        cost, flow, curvature = sense * cost, sense * amount, 0.0
        for i in range(leaving + 1):  # Turn over the arcs between the new one and the old.
            vertex = vertices[sides[side, i]]
            label[sides[side, i]] = label[parent] - cost
            vertex.parent, parent = parent, sides[side, i]
            vertex.curvature, curvature = curvature, vertex.curvature
            vertex.sense, sense = sense, -vertex.sense
            vertex.cost, cost = cost, -vertex.cost
            vertex.flow, flow = flow, -vertex.flow


@inner_kernel
def _offer(
    vertices: Records, label: Floats, cycles: Cycles, arc: Records, clock: int, n_waiting: int
) -> tuple[int, int]:
    """Pivot on a profitable arc, or let it wait; `n_waiting` is negative if it has waited."""
    cycles.sides[0, 0], cycles.sides[1, 0] = arc.tail, arc.head
    lengths = _trace_cycle(vertices, cycles.sides, clock, n_waiting < 0)
    if lengths[0] >= 0:
        _pivot(vertices, label, cycles.sides, lengths, arc.cost, arc.negligible)
    elif 0 <= n_waiting < len(cycles.by_profit):
        loss = label[arc.head] + arc.cost - label[arc.tail]
        n_waiting = push(cycles.by_profit, n_waiting, loss, n_waiting)
    return clock + 2 + lengths[0] + lengths[1], n_waiting


@inner_kernel
def _hang(vertex: Records, parent: int, cost: float, curvature: float) -> None:
    vertex.parent, vertex.sense, vertex.cost, vertex.flow = parent, curvature == 0, cost, 0.0
    vertex.curvature = curvature


@inner_kernel
def sweep(
    network: Network, gain: Floats, forest: Forest, cycles: Cycles, careful: bool
) -> tuple[int, int]:
    """Pivot on the profitable arcs at each node in topological order.

    Returns the work done, and the number of cycles that were put off as long.

    Nodes without flow hang from their best predecessor, so a whole new path enters at once, and
    the first pivot moves some flow. Labels go stale after it and only suggest arcs:
    each pivot prices its own cycle exactly. Afterwards every vertex is in the tree.

    Only a `careful` sweep uses the true curvature of a cycle and is sure to descend. Otherwise
    curvatures anticipate the Newton step, which takes far fewer rounds on graphs with hubs.
    """
    first_arc, tail, _, cost, start, stop = network
    _, waiting, by_profit = cycles
    ground = 2 * len(gain)
    vertices, label = forest.vertices[: ground + 1], forest.label
    for i in range(ground + 1):
        vertices[i].visit, vertices[i].n_cycles, forest.order[i] = 0, 0, ground - i
        if careful and i < ground:
            vertices[i].curvature = forest.weight[i >> 1] * (vertices[i].sense == 0)
    clock, n_waiting, negligible = as_int(1), as_int(0), 0.0

    def offer(source: int, target: int, price: float) -> None:
        nonlocal clock, n_waiting
        if label[source] - price - label[target] > negligible:
            arc = waiting[n_waiting]
            arc.tail, arc.head, arc.cost, arc.negligible = source, target, price, negligible
            clock, n_waiting = _offer(vertices, label, cycles, arc, clock, n_waiting)

    for node in range(len(gain)):
        entry, exit_ = 2 * node, 2 * node + 1
        negligible = NEGLIGIBLE * (start[node] + stop[node])
        arrival, best_arc = -start[node], -1
        for arc in range(first_arc[node], first_arc[node + 1]):
            profit = label[2 * tail[arc] + 1] - cost[arc]
            best_arc = as_int(arc) if profit > arrival else best_arc
            arrival = max(arrival, profit)
        source = ground if best_arc < 0 else 2 * tail[best_arc] + 1
        price = start[node] if best_arc < 0 else cost[best_arc]

        if vertices[entry].parent == DETACHED:
            earning = forest.weight[node] * gain[node]
            _hang(vertices[entry], source, price, 0.0)
            _hang(vertices[exit_], entry, -earning, forest.weight[node])
            label[entry], label[exit_] = arrival, arrival + earning
        else:
            if arrival > label[entry]:
                offer(source, entry, price)
                # A hub may need many new arcs, and would otherwise get one in each sweep.
                for arc in range(first_arc[node], first_arc[node + 1]):
                    offer(2 * tail[arc] + 1, entry, cost[arc])
            offer(entry, exit_, 0.0)
        before = clock
        offer(exit_, ground, stop[node])
        if clock > before:  # Extending a path to here may make it worth starting one.
            offer(ground, entry, start[node])

    n_long = n_waiting
    while n_waiting > 0:
        clock, _ = _offer(vertices, label, cycles, waiting[by_profit[0].index], clock, as_int(-1))
        n_waiting = pop(by_profit, n_waiting)
    return clock - 1, n_long
