"""Solving a large, sparse graph with its fused tasks contracted.

Each round looks for forces on all pairs that cancel the gradient, and they bound the full problem.
The pairs that they leave below their caps join the tasks into groups, so a group that no forces can
hold together is split. Newton's method then solves the problem with one model for each group.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from fastpath._metag.smooth.curvature import GramCurvature
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.certificate import Certificate
from fastpath._metag.solvers.dual_ascent import DualAscent
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._metag.solvers.newton_step import MOST_TENSION, Iterate, newton_step
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.groups import group_means, group_sums

LEAST_TASKS = 200  # With fewer, the cost of a round is that of its Python calls.
MOST_PAIRS = 20  # For each task. Each holds two vectors, which would outgrow all other memory.
N_SWEEPS = 24  # In a round. They then cost about as much as the rest of it.
STEP_SHARE = 0.25  # Of the step that suits a task's mean curvature: safe for its largest too.
PATIENCE = 5  # Rounds in which the gap must halve.
GAP_SHARE = 0.1  # Of the full problem's gap: the decrement at which a contracted one is left,
RADIUS = 0.03  # and its smoothing, as a share of the distance times the root of that accuracy.
MOST_STEPS = 20  # On one contracted problem. The next round goes on from there.


def is_worth_contracting(proof: Certificate) -> bool:
    """Whether many tasks will fuse, forces fit in memory, and the loss can absorb their error."""
    graph, point, curvature = proof.graph, proof.point, proof.point.curvature
    is_large = graph.n_tasks >= LEAST_TASKS and len(graph.heads) <= MOST_PAIRS * graph.n_tasks
    if not (is_large and isinstance(curvature, GramCurvature) and curvature.solve_each):
        return False
    if point.absorption_cost(point.gradient) == np.inf:
        return False
    # Compare the distances between separate fits with how far their pairs can draw them.
    apart = graph.lengths(point.coef - curvature.solve_each(point.gradient))
    reach = graph.degrees(proof.caps) / _mean_bends(proof)
    return bool(np.mean(apart < reach[graph.heads] + reach[graph.tails]) > 0.5)


def solve_by_contraction(proof: Certificate, distance: float, limit: int) -> int:
    """Improve `proof` until it is met, or has stopped improving. Count the rounds."""
    graph, losses = proof.graph, proof.point.losses
    compliance = STEP_SHARE / _mean_bends(proof)
    ascent = DualAscent(graph, proof.caps, compliance, proof.point.coef.shape[1])
    gaps: list[float] = []
    while len(gaps) < limit:
        z = ascent.run(proof.point.coef - compliance[:, None] * proof.point.gradient, N_SWEEPS)
        groups = graph.groups(ascent.is_slack)
        means = group_means(z, groups)
        proof.offer_point(losses(means[groups]))
        proof.offer_absorbed(proof.point, ascent.net_forces)
        if not proof.is_met and len(means) > 1:
            proof.offer_point(losses(_solve_groups(proof, groups, means, distance)[groups]))
            proof.offer_absorbed(proof.point, ascent.net_forces)
        gaps.append(proof.gap.width)
        if proof.is_met or (len(gaps) > PATIENCE and gaps[-1] > 0.5 * gaps[-1 - PATIENCE]):
            break
    return len(gaps)


def _mean_bends(proof: Certificate) -> Floats:
    """Return the mean eigenvalue of each task's curvature."""
    own = cast(GramCurvature, proof.point.curvature)
    return np.einsum("ijj->i", own.grams) / own.grams.shape[1] + np.full(own.n_tasks, own.ridge)


class _Parabola(NamedTuple):
    """A second-order expansion of the loss, with as much of `Expansion` as a Newton step reads."""

    coef: Floats
    value: float
    gradient: Floats
    curvature: GramCurvature

    def losses(self, coef: Floats) -> "_Parabola":
        gradient = self.gradient + self.curvature.times(step := coef - self.coef)
        rise = 0.5 * float(np.vdot(step, gradient + self.gradient))
        return _Parabola(coef, self.value + rise, gradient, self.curvature)


def _solve_groups(proof: Certificate, groups: Ints, start: Floats, distance: float) -> Floats:
    """Return a model for each group that is near the optimum of the contracted problem."""
    point, sizes = proof.point, np.bincount(groups)[:, None, None]
    curvature = cast(GramCurvature, point.curvature)
    grams = curvature.grams
    sums = sizes * grams if len(grams) == 1 else group_sums(grams, groups)
    sums += sizes * curvature.ridge * np.eye(start.shape[1])
    full = _Parabola(point.coef, point.value, point.gradient, curvature).losses(start[groups])
    of_groups = GramCurvature(sums, len(start), 0.0)
    loss = _Parabola(start, full.value, group_sums(full.gradient, groups), of_groups)
    graph = replace(proof.graph, weights=proof.caps).contracted(groups)

    enough = GAP_SHARE * proof.gap.width
    radius = RADIUS * distance * np.sqrt(enough / proof.objective)
    here = Iterate.at(cast(Expansion, loss), graph, graph.weights, radius)
    system = LinearSystem(of_groups, graph, here.forces.conductance)
    tension = np.ones(len(graph.heads))
    for _ in range(MOST_STEPS):
        here, decrement = newton_step(here, system, tension, MOST_TENSION)
        if decrement <= enough:
            break
    return graph.fuse(here.loss.coef, here.forces.lengths <= radius)
