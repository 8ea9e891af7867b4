"""Passes over the DAG in topological order: best paths, screening and the dual norm."""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.network import Indices, Network, empty_like
from fastpath._shared.arrays import EPSILON, Floats, Ints, as_int
from fastpath._shared.jit import bare_kernel, inner_kernel

SMALLEST_RATIO = float(np.finfo(float).tiny)  # Below this, ratios lose digits or vanish.


@inner_kernel
def best_arrival(network: Network, exit_label: Floats, node: int) -> float:
    """The highest profit of reaching `node`, given the labels at its predecessors' exits."""
    best = -network.start[node]
    for arc in range(network.first_arc[node], network.first_arc[node + 1]):
        best = max(best, exit_label[network.tail[arc]] - network.cost[arc])
    return best


@bare_kernel
def label_exits(network: Network, gain: Floats, exit_label: Floats) -> tuple[int, float]:
    """Fill `exit_label`; return the last node and the profit of the most profitable path."""
    last, best_profit = -1, -np.inf
    for j in range(len(network.start)):
        exit_label[j] = best_arrival(network, exit_label, j) + gain[j]
        if exit_label[j] - network.stop[j] > best_profit:
            last, best_profit = j, exit_label[j] - network.stop[j]
    return last, best_profit


@bare_kernel
def trace_path(network: Network, exit_label: Floats, node: int, path: Ints) -> tuple[int, float]:
    """Write the best path that ends at `node` into `path`, backwards; return its size and cost."""
    size, total_cost = 0, network.stop[node]
    while True:
        path[size] = node
        size += 1
        best_arc, best = -1, -network.start[node]
        for arc in range(network.first_arc[node], network.first_arc[node + 1]):
            if exit_label[network.tail[arc]] - network.cost[arc] > best:
                best_arc, best = as_int(arc), exit_label[network.tail[arc]] - network.cost[arc]
        if best_arc < 0:
            return size, total_cost + network.start[node]
        total_cost += network.cost[best_arc]
        node = as_int(network.tail[best_arc])


@bare_kernel
def _label_onward(network: Network, gain: Floats, onward: Floats) -> None:
    _, tail, head, cost, _, _ = network
    for arc in range(len(cost) - 1, -1, -1):
        onward[tail[arc]] = max(onward[tail[arc]], gain[head[arc]] + onward[head[arc]] - cost[arc])


def best_profit_through(network: Network, gain: Floats) -> Floats:
    """For each node, the highest total gain minus cost of a path through it."""
    exit_label, onward = np.empty(len(gain)), -network.stop
    label_exits(network, gain, exit_label)
    _label_onward(network, gain, onward)
    return exit_label + onward


def dual_norm(network: Network, gain: Floats, at_least: float = 0.0) -> float:
    """The largest ratio of a path's total `gain` (>= 0) to its cost, or `at_least` if that is more.

    Dinkelbach's steps end only on a ratio at which no path shows a profit. Rounding is monotone,
    so the best profit found is at least that computed along any one path, whatever the others cost.
    The result is thus too small by at most the relative rounding error of one path's sums.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        alone = np.max(gain / (network.start + network.stop), where=gain != 0, initial=0.0)
    if not alone < np.inf:  # A gain on a free path, or one that is not a number.
        return np.inf
    ratio = max(float(alone), at_least, SMALLEST_RATIO if gain.any() else 0.0)
    if ratio == 0 or len(network.cost) == 0:
        return ratio
    exit_label, path = np.empty(len(gain)), np.empty(len(gain), dtype=np.int64)
    nudge = EPSILON
    while ratio < np.inf:
        last, profit = label_exits(network, gain / ratio, exit_label)
        if profit <= 0:
            break
        size, cost = trace_path(network, exit_label, last, path)
        # The profit may be a dear path's rounding error, which hides that of a cheap one.
        better = float(gain[path[:size]].sum()) / cost
        ratio, nudge = (better, nudge) if better > ratio else (ratio * (1 + nudge), 2 * nudge)
    return ratio


class Screen(NamedTuple):
    """Workspace of `screen`, whose result fills the front of `room`, `kept` and `kept_gain`."""

    exit_label: Floats
    onward: Floats  # The highest profit of going on from a node's exit to the ground.
    position: Indices  # Of a node among the kept ones.
    room: Network
    kept: Indices
    kept_gain: Floats


def new_screen(network: Network) -> Screen:
    """Room to screen `network` any number of times."""
    n = len(network.start)
    position, kept = np.empty((2, n), dtype=np.uint32)
    exit_label, onward, kept_gain = np.empty((3, n))
    return Screen(exit_label, onward, position, empty_like(network), kept, kept_gain)


@inner_kernel
def screen(network: Network, gain: Floats, work: Screen) -> int:
    """Keep the nodes and arcs that lie on a profitable path, and return the number of nodes.

    The prox of psi has a dual with one variable 0 <= k_j <= gain_j for each node and one
    constraint, sum of k_j <= cost, for each path. A node's own path caps k_j, and a path that
    makes no profit from the capped gains has a constraint that can never bind.
    """
    first_arc, tail, _, cost, start, stop = network
    exit_label, onward = work.exit_label, work.onward
    any_profit = False
    for j in range(len(start)):
        cap = start[j] + stop[j]
        exit_label[j] = best_arrival(network, exit_label, j) + min(gain[j], cap)
        onward[j] = -stop[j]
        any_profit |= (exit_label[j] > stop[j]) | (gain[j] > cap)
    if not any_profit:
        return 0

    n_kept = as_int(0)
    for j in range(len(start) - 1, -1, -1):
        cap = start[j] + stop[j]
        if exit_label[j] + onward[j] > 0 or gain[j] > cap:
            from_entry = min(gain[j], cap) + onward[j]
            for arc in range(first_arc[j], first_arc[j + 1]):
                onward[tail[arc]] = max(onward[tail[arc]], from_entry - cost[arc])
            onward[j] = from_entry
            n_kept += 1
            work.kept[len(start) - n_kept] = j
        else:
            exit_label[j] = -np.inf
    _copy_kept(network, gain, work, n_kept)
    return n_kept


@inner_kernel
def _copy_kept(network: Network, gain: Floats, work: Screen, n_kept: int) -> None:
    """Move the kept nodes from the back of `work.kept` to its front, with their useful arcs."""
    first_arc, tail, _, cost, start, stop = network
    room, n_arcs = work.room, 0
    room.first_arc[0] = 0
    for i in range(n_kept):
        j = work.kept[len(start) - n_kept + i]
        work.kept[i], work.position[j], work.kept_gain[i] = j, i, gain[j]
        for arc in range(first_arc[j], first_arc[j + 1]):
            # Written whether kept or not: a branch here is unpredictable.
            room.tail[n_arcs], room.head[n_arcs] = work.position[tail[arc]], i
            room.cost[n_arcs] = cost[arc]
            n_arcs += work.exit_label[tail[arc]] - cost[arc] + work.onward[j] > 0
        room.first_arc[i + 1], room.start[i], room.stop[i] = n_arcs, start[j], stop[j]
