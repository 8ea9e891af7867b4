"""A starting forest for the prox of psi on a deep network, from a first-order estimate.

From zero flow, the first sweep follows the most profitable paths, which run the whole depth of the
network, and rounds are spent on breaking them up: the more, the deeper it is. Chambolle and Pock's
primal-dual method finds the local shape of the flow in a number of cheap passes that does not grow
with the size. Nothing here needs to be accurate, as the exact method carries on from it.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow import linear
from fastpath._pathcoding.flow.forest import ARC, Forest
from fastpath._pathcoding.flow.laplacian import leader
from fastpath._pathcoding.flow.network import Network
from fastpath._shared.arrays import Floats, Ints, Records
from fastpath._shared.jit import bare_kernel

N_STAGES, PASSES_PER_STAGE = 6, 30  # More would save less in rounds than they cost.
RELAXATION = 1.8  # Any factor below 2 converges; this about halves the passes.
BALANCE = 0.35  # The flows' step size, as a share of the ratio of their size to the labels'.
IDLE = 1e-4  # An arc with less than this share of the mean throughput is taken to be unused.


class Estimate(NamedTuple):
    """Flows that are nearly conserved, and for each vertex its label and its excess of inflow."""

    arc_flow: Floats
    start_flow: Floats
    throughput: Floats
    stop_flow: Floats
    label: Floats
    excess: Floats


def plant_forest(network: Network, gain: Floats, forest: Forest) -> int:
    """Fill `forest` with the fullest arcs of an estimated flow, and return their number."""
    n, estimate = len(gain), _estimate(network, gain, forest.weight)
    entries, ground = 2 * np.arange(n), np.full(n, 2 * n)
    arcs = np.empty(len(network.cost) + 3 * n, ARC)
    arcs["tail"] = np.concatenate([2 * network.tail + 1, ground, entries, entries + 1])
    arcs["head"] = np.concatenate([2 * network.head, entries, entries + 1, ground])
    arcs["cost"] = np.concatenate([network.cost, network.start, np.zeros(n), network.stop])
    bypass = estimate.throughput - gain
    flows = np.concatenate([estimate.arc_flow, estimate.start_flow, bypass, estimate.stop_flow])
    arcs["flow"] = flows
    used = np.flatnonzero(flows > IDLE * estimate.throughput.mean())
    forest.label[: 2 * n] = estimate.label
    forest.system.unknowns["leader"][: 2 * n + 1] = np.arange(2 * n + 1)
    return _kruskal(arcs, used[np.argsort(-flows[used])], forest)


def _estimate(network: Network, gain: Floats, weight: Floats) -> Estimate:
    n, m = len(gain), len(network.cost)
    estimate = Estimate(np.zeros(m), *np.zeros((3, n)), *np.zeros((2, 2 * n)))
    n_arcs_at = np.bincount(np.r_[2 * network.head, 2 * network.tail + 1], minlength=2 * n) + 2
    step = BALANCE * _typical(gain) / _typical(network.start + network.stop)
    change, passes_per_call = np.empty(2 * n), max(1, 8 * linear.EFFORT // (n + m))
    for _ in range(N_STAGES):
        label_steps = 1 / (step * n_arcs_at)
        for done in range(0, PASSES_PER_STAGE, passes_per_call):
            n_passes = min(passes_per_call, PASSES_PER_STAGE - done)
            _iterate(network, gain, weight, estimate, step, label_steps, change, n_passes)
        if estimate.throughput.any() and estimate.label.any():
            step = BALANCE * np.abs(estimate.throughput).mean() / np.abs(estimate.label).mean()
    return estimate


def _typical(sizes: Floats) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


@bare_kernel
def _iterate(
    network: Network,
    gain: Floats,
    weight: Floats,
    estimate: Estimate,
    step: float,
    label_steps: Floats,
    change: Floats,
    n_passes: int,
) -> None:
    """Move each flow along its profit, then each label along its extrapolated excess.

    A step is divided by the number of vertices at an arc, or of arcs at a vertex.
    """
    first_arc, tail, _, cost, start, stop = network
    arc_flow, start_flow, throughput, stop_flow, label, excess = estimate
    half = step / 2
    for _pass in range(n_passes):
        for j in range(len(gain)):
            entry, exit_ = label[2 * j], label[2 * j + 1]
            inflow = max(-start_flow[j], step * (-start[j] - entry))
            start_flow[j] += RELAXATION * inflow
            for arc in range(first_arc[j], first_arc[j + 1]):
                source = 2 * tail[arc] + 1
                more = max(-arc_flow[arc], half * (label[source] - cost[arc] - entry))
                arc_flow[arc] += RELAXATION * more
                change[source] -= more
                inflow += more
            bypassing, rate = half * (entry - exit_), half * weight[j]
            serving = (bypassing + rate * (gain[j] - throughput[j])) / (1 + rate)
            through = max(-throughput[j], bypassing, serving)
            throughput[j] += RELAXATION * through
            stopping = max(-stop_flow[j], step * (exit_ - stop[j]))
            stop_flow[j] += RELAXATION * stopping
            change[2 * j], change[2 * j + 1] = inflow - through, through - stopping
        for vertex in range(len(label)):
            label[vertex] += (
                RELAXATION * label_steps[vertex] * (excess[vertex] + 2 * change[vertex])
            )
            excess[vertex] += RELAXATION * change[vertex]


@bare_kernel
def _kruskal(arcs: Records, order: Ints, forest: Forest) -> int:
    sets, n_used = forest.system.unknowns, 0
    for index in order:
        first, second = leader(sets, arcs[index].tail), leader(sets, arcs[index].head)
        if first != second:
            sets[min(first, second)].leader = max(first, second)
            forest.used[n_used] = arcs[index]
            n_used += 1
    return n_used
