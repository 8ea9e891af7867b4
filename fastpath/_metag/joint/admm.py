"""The alternating direction method of multipliers (ADMM), on a quadratic model of the loss.

Each penalty gets a copy of what it measures: Z of the coefficients W, and Y_e of the difference
`w_i - w_j` in pair e. A step solves a linear system for W, and takes each penalty's prox for its
copy, which makes zeros and groups exact. docs/algorithms/joint.md derives it.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastpath._metag.joint.linear_system import Solver, StepSystem
from fastpath._metag.joint.penalties import Multipliers, Penalties, feature_sizes
from fastpath._metag.smooth.task_losses import Expansion, TaskLosses
from fastpath._pathcoding.flow.prox import WarmProx
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.jit import row_kernel

RELAXATION = 1.7  # Any value below 2 converges, and 1.5 to 1.8 is usual.
PROX_TOL = 1e-13  # A flow's gap is the square of its error, and rough proxes stall the steps.
ROOT_PRECISION, MAX_ROOT_STEPS = 1e-13, 50  # Of a pair's projection. It takes two or three steps.
MOST_CHANGE = 10.0  # Of a penalty parameter at once: one round's evidence is noisy.
WORTH_FACTORING = 2.0  # One that is off by less costs fewer steps than a new factor.
MOST_TAU = 30.0  # Times the features' or the loss's. Beyond it a pair is slow to part.
WIDEST = 1e10  # Beyond this ratio of tau to rho, the tasks' common move has too few digits.
BYTES_PER_PAIR_ENTRY = 48  # A copy and a multiplier, their last versions, and two temporaries.


class Iterate(NamedTuple):
    """Z on some columns, the multipliers there, and the penalty parameters rho and tau."""

    columns: Ints
    feature_alpha: float  # With `caps`, the strengths at which it was found.
    caps: Floats
    coef: Floats
    feature_duals: Floats
    pair_duals: Floats
    rho: float
    tau: Floats

    @classmethod
    def cold(cls, penalties: Penalties, rho: float) -> "Iterate":
        """Return no features, and a tau at which a task's pairs add up to rho."""
        m, n = penalties.graph.n_tasks, len(penalties.caps)
        setting, none = (np.arange(0), penalties.feature_alpha, penalties.caps), np.zeros((m, 0))
        return cls(*setting, none, none, np.zeros((n, 0)), rho, np.full(n, rho * m / max(2 * n, 1)))

    def on_columns(self, part: Penalties, coef: Floats, split: Multipliers) -> "Iterate":
        """Return the state on another working set, given that on all columns."""
        columns, graph = part.columns, part.graph
        check_memory(
            BYTES_PER_PAIR_ENTRY * len(part.caps) * len(columns),
            f"Fitting {len(columns)} features on {len(part.caps)} pairs of tasks",
            "Raise feature_alpha, or use a sparser task_graph",
        )
        coef, own, potentials = (
            a.take(columns, 1) for a in (coef, split.features, split.potentials)
        )
        duals = split.conductances[:, None] * (potentials[graph.heads] - potentials[graph.tails])
        _, new, old = np.intersect1d(columns, split.columns, True, return_indices=True)
        duals[:, new] += split.on_columns[:, old]
        return self._replace(columns=columns, coef=coef, feature_duals=own, pair_duals=duals)


class ADMM:
    """Steps on the columns of `penalties`, which are divided by `units` inside."""

    def __init__(
        self, losses: TaskLosses, penalties: Penalties, units: Floats, start: Iterate
    ) -> None:
        whole, ridge, graph, columns = losses.design, losses.ridge, penalties.graph, start.columns
        self._penalties, self._ridge, self._units, self.bends = (
            penalties,
            ridge,
            units,
            whole.weights,
        )
        data = replace(whole.data, X=whole.data.X.take(columns, axis=1))
        scale, anchor = whole.scale[columns] * units, whole.anchor.take(columns, axis=1)
        self._system = StepSystem(TaskRows(data, self.bends, whole.centred, scale, anchor), graph)
        self._copy = start.coef * units
        self._duals = (start.feature_duals + ridge * start.coef) / units  # Z bears the ridge too.
        self._pair_copies = self._copy[graph.heads] - self._copy[graph.tails]
        self._pair_duals = start.pair_duals / units
        self._shrinkages = np.zeros(len(graph.heads))  # Of the pairs' last projections.
        self._weights = np.zeros(0)  # Of the features in psi's prox.
        self._from_pairs: Floats  # Their terms in the next right side.
        self._solve: Solver | None
        self._set_parameters(start.rho, start.tau)
        self.psi = np.inf  # The cost of a flow that covers Z.

    def set_curvature(self, bends: Floats) -> None:
        """Give the model this curvature in the scores. At first it has the loss's weights."""
        self.bends, self._solve = bends, None
        self._system = StepSystem(self._system.design.reweighted(bends), self._penalties.graph)

    @property
    def fused(self) -> Bools:
        """Marks the pairs whose copy is zero."""
        return self._shrinkages == 0

    def iterate(self) -> Iterate:
        """Return the state, with the tasks of each fused group made equal. That raises no s_j."""
        coef = self._penalties.graph.fuse(self._copy, self.fused) / self._units
        duals = self._duals * self._units - self._ridge * coef, self._pair_duals * self._units
        setting = self._penalties.columns, self._penalties.feature_alpha, self._penalties.caps
        return Iterate(*setting, coef, *duals, self._rho, self._tau)

    def run(self, centre: Expansion, n_steps: int) -> tuple[Floats, Floats]:
        """Take a round of steps on the model about `centre`. Return W, and how the scores moved.

        The system is solved for `W - centre`, so each round corrects the rounding of the last.
        """
        graph, columns, units = self._penalties.graph, self._penalties.columns, self._units
        solve = self._solve = self._solve or self._system.solver(self._rho, self._tau)
        before = self._copy, self._duals, self._pair_copies.copy(), self._pair_duals.copy()
        origin, step = centre.coef.take(columns, axis=1) * units, np.zeros(self._copy.shape)
        gradient = (centre.gradient - self._ridge * centre.coef).take(columns, axis=1) / units
        fixed = -gradient - graph.net_forces(self._tau, origin)
        for _ in range(n_steps):
            from_features = self._rho * (self._copy - origin) - self._duals
            step = solve(fixed + from_features + self._from_pairs, step)
            coef, self._from_pairs = origin + step, np.zeros(step.shape)
            self._shrink_features(RELAXATION * coef + (1 - RELAXATION) * self._copy)
            for heads, tails, own in graph.pieces(len(units)):
                pairs = heads, tails, self._penalties.caps[own], self._tau[own]
                state = self._shrinkages[own], self._pair_copies[own], self._pair_duals[own]
                _shrink_pairs(*pairs, *state, coef, units**2, self._from_pairs)
        self._retune(*before)
        whole = np.zeros(centre.coef.shape)
        whole[:, columns] = coef / units
        return whole, self._system.design.times(step)

    def _shrink_features(self, coef: Floats) -> None:
        """Take the prox of psi and the ridge, which scales each column as psi's scales its size."""
        target, price = coef + self._duals / self._rho, self._penalties.feature_alpha
        sizes, flow_unit = feature_sizes(target), price / (len(coef) * self._rho)
        gains = sizes * self._units / (self._weights * flow_unit)
        flows = self._prox.solve(gains, PROX_TOL)
        kept = np.minimum(flows.throughput, gains) * flow_unit * self._units
        self._copy = target * (kept / np.where(sizes > 0, sizes, 1.0))
        self._duals, self.psi = self._rho * (target - self._copy), float(flow_unit * flows.cost)

    def _retune(self, copy: Floats, duals: Floats, pair_copies: Floats, pair_duals: Floats) -> None:
        """Move rho and tau towards its penalty's curvature, given the state a round ago."""
        used = self._copy.any(axis=0) if self._copy.any() else slice(None)
        features = self._duals[:, used], self._copy, self._duals - duals, self._copy - copy
        rho = float(_towards(self._rho, *map(np.linalg.norm, features)))
        now = self._pair_duals, self._pair_copies
        pairs = *now, now[0] - pair_duals, now[1] - pair_copies
        tied = _towards(self._tau, *(np.sqrt(np.vecdot(own, own)) for own in pairs))
        softest = np.clip(self.bends.sum(), rho, WIDEST * rho)
        tied = np.minimum(tied, MOST_TAU * softest)
        ratios = np.append(tied / self._tau, rho / self._rho)
        if max(ratios.max(), 1 / ratios.min()) > WORTH_FACTORING:
            self._set_parameters(rho, tied)

    def _set_parameters(self, rho: float, tau: Floats) -> None:
        self._rho, self._tau, self._solve = rho, tau, None
        if not np.array_equal(weights := self._units**2 + self._ridge / rho, self._weights):
            self._weights, self._prox = weights, WarmProx(self._penalties.network, weights)
        forces = tau[:, None] * self._pair_copies - self._pair_duals
        self._from_pairs = self._penalties.graph.net_of(forces)


def _towards(rho: Any, dual: Any, copy: Any, dual_change: Any, copy_change: Any) -> Floats:
    """Go half of the way, on a log scale, to the mean of two measures of a penalty's curvature.

    A norm has `dual / copy` across its direction and none along it. The ratio of their changes
    shows which matters, and also a multiplier that is still climbing while its copy stays zero.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.sqrt(dual / copy * dual_change / copy_change) / rho
    return rho * np.sqrt(np.where(ratios > 0, ratios, 1.0)).clip(1 / MOST_CHANGE, MOST_CHANGE)


@row_kernel
def _shrink_pairs(
    heads: Ints,
    tails: Ints,
    caps: Floats,
    tau: Floats,
    shrinkages: Floats,
    copies: Floats,
    duals: Floats,
    coef: Floats,
    squared_units: Floats,
    right_side: Floats,
) -> None:
    """Take the prox of each pair's norm, and add the pair's term to the next `right_side`.

    The new dual is the projection of q on the ellipsoid `||units * dual|| <= cap`, which is
    `q / (1 + shrinkage * units^2)`. The inverse of that norm is concave and nearly linear in the
    shrinkage, so Newton's method finds it, as in a trust-region step.
    """
    for e in range(len(heads)):
        i, j, q, copy, tie = heads[e], tails[e], duals[e], copies[e], tau[e]
        for k in range(len(q)):
            q[k] += tie * (RELAXATION * (coef[i, k] - coef[j, k]) + (1 - RELAXATION) * copy[k])
        shrinkage = shrinkages[e]
        for _ in range(MAX_ROOT_STEPS):
            square = slope = 0.0
            for k in range(len(q)):
                kept = 1.0 / (1.0 + shrinkage * squared_units[k])
                term = (q[k] * kept) ** 2 * squared_units[k]
                square, slope = square + term, slope + term * kept * squared_units[k]
            excess = math.sqrt(square) / caps[e] - 1.0
            if excess <= ROOT_PRECISION and (shrinkage == 0 or excess >= -ROOT_PRECISION):
                break
            shrinkage = max(shrinkage + excess * square / slope, 0.0) if slope > 0 else 0.0
        shrinkages[e] = shrinkage
        for k in range(len(q)):
            q[k] /= 1.0 + shrinkage * squared_units[k]
            copy[k] = q[k] * shrinkage * squared_units[k] / tie
        for k in range(len(q)):
            right_side[i, k] += tie * copy[k] - q[k]
            right_side[j, k] -= tie * copy[k] - q[k]
