"""Forces within their caps that cancel the tasks' gradients, or as nearly as the caps allow.

Let task i lie at `z_i = target_i - compliance_i * (net force on i)`. The forces that minimise
`sum_i ||z_i||^2 / compliance_i` solve the dual of the penalty's prox at `target`, and z is that
prox. They are found one pair at a time, with momentum. A pair whose force ends below its cap is
fused in z.
"""

import math

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.jit import row_kernel

RELAXATION = 0.5  # Share of a pair's own best step. Momentum is unstable with much more.


class DualAscent:
    """`net_forces` has a row for each task, and `is_slack` marks the pairs below their caps."""

    def __init__(self, graph: TaskGraph, caps: Floats, compliance: Floats, n_features: int) -> None:
        self._graph, self._caps, self._compliance = graph, caps, compliance
        self._forces, self._earlier = np.zeros((2, len(caps), n_features))
        self.is_slack = np.zeros(len(caps), dtype=bool)
        self.net_forces, self._velocity = np.zeros((2, graph.n_tasks, n_features))
        self._age = 0  # Sweeps since momentum last raised the energy.

    def run(self, target: Floats, n_sweeps: int) -> Floats:
        """Go on from the forces so far, and return z."""
        z = target - self._compliance[:, None] * self.net_forces
        before, energy = z - self._velocity, np.inf
        for _ in range(n_sweeps):
            momentum = self._age / (self._age + 3)  # Nesterov's.
            energy, last = _extrapolate(z, before, self._compliance, momentum), energy
            for heads, tails, own in self._graph.pieces(z.shape[1]):
                pairs = heads, tails, self._caps[own], self.is_slack[own]
                _ascend(
                    *pairs, self._forces[own], self._earlier[own], z, self._compliance, momentum
                )
            self._forces, self._earlier = self._earlier, self._forces
            self._age = self._age + 1 if energy <= last else 0
        # A certificate rests on these, so they are summed from the forces and not read off z.
        self.net_forces, self._velocity = self._graph.net_of(self._forces), z - before
        return z


@row_kernel
def _extrapolate(z: Floats, before: Floats, compliance: Floats, momentum: float) -> float:
    """Move z on as the forces are about to be moved. Return the energy that it had."""
    energy = 0.0
    for i in range(len(z)):
        square = 0.0
        for k in range(z.shape[1]):
            square += z[i, k] ** 2
            z[i, k], before[i, k] = z[i, k] + momentum * (z[i, k] - before[i, k]), z[i, k]
        energy += square / compliance[i]
    return energy


@row_kernel
def _ascend(
    heads: Ints,
    tails: Ints,
    caps: Floats,
    is_slack: Bools,
    forces: Floats,
    new: Floats,
    z: Floats,
    compliance: Floats,
    momentum: float,
) -> None:
    """One sweep. `new` holds the forces before the last sweep, and is overwritten."""
    for e in range(len(heads)):
        # Invariant: z is that of the new forces before pair e, and the extrapolated ones from it.
        i, j = heads[e], tails[e]
        at_head, at_tail = compliance[i], compliance[j]
        step, square = RELAXATION / (at_head + at_tail), 0.0
        for k in range(z.shape[1]):
            change = step * (z[i, k] - z[j, k])
            force = forces[e, k] + momentum * (forces[e, k] - new[e, k]) + change
            new[e, k], square = force, square + force * force
            z[i, k] -= at_head * change
            z[j, k] += at_tail * change
        is_slack[e] = square < caps[e] ** 2
        if square > caps[e] ** 2:
            share = caps[e] / math.sqrt(square)
            for k in range(z.shape[1]):
                change = (share - 1.0) * new[e, k]
                new[e, k] *= share
                z[i, k] -= at_head * change
                z[j, k] += at_tail * change
