"""`solver="auto"`: Newton's method on the one-level problem, smoothed less and less.

Each norm is smoothed within a radius of zero, as in equation (8). The radius falls while any pair
is inside it; the tasks that those pairs join are then made equal, and that point is certified
against the unsmoothed problem. Its error is quadratic in the radius.
"""

import numpy as np

from fastpath._metag.certificate import Certificate
from fastpath._metag.forces import FUSED_WITHIN_RADII, PairForces
from fastpath._metag.newton_step import MOST_TENSION, Iterate, NewtonStepper
from fastpath._metag.task_losses import Expansion
from fastpath._shared.arrays import Floats

# Radii are shares of the distance between tasks.
COLD_RADIUS = 1.4  # Near the final distances, which lets the first preconditioner last.
WARM_RADIUS = 0.002  # Small enough to leave a neighbouring alpha's groups apart.
LAST_RADIUS = 0.3  # Times the root of tol: one this small usually passes the certificate.
LEAST_RADIUS = 1e-13  # Differences within it have no digits left.
SHRINK = 0.1  # From one radius to the next.
ROUGHLY = 0.2  # A passing radius is left once the decrement is within this share of its error.

# A problem that is slow to converge is given what `MOST_TENSION` holds back, by halves.
SLOW_STEPS, MOST_HALVINGS = 15, 10

# Rounding is all that is left at a decrement this far below the allowed gap times tol, or at one
# that is this far below the allowed gap and has stopped halving.
CONVERGED = 1e-4
MISFUSED = 100.0  # Allowed gaps: if fusing costs more, it has joined tasks that differ.
MOST_IDLE_STEPS = 15  # In a row. The tensions have then settled, so no later step would move.
PATIENCE = 5  # Certificates of a converged point that may fail to narrow the gap.


class FusionSolver:
    """Solves one connected problem at one strength. `distance` is that between its tasks."""

    def __init__(self, proof: Certificate, distance: float, stepper: NewtonStepper) -> None:
        self._graph, self._proof, self._distance = proof.graph, proof, distance
        self._stepper, self._last_radius = stepper, LAST_RADIUS * np.sqrt(proof.tol) * distance

    def solve(self, caps: Floats, pooled: Expansion, start: Expansion | None, limit: int) -> int:
        """Improve the proof, from `start` if that is better than `pooled`. Count the steps."""
        proof, distance = self._proof, self._distance
        here, tension = self._start(caps, pooled, start)
        decrement, n_failures, n_idle = np.inf, 0, 0
        for n_steps in range(1, limit + 1):
            halvings = min(max(n_steps - SLOW_STEPS, 0), MOST_HALVINGS)
            most_tension, previous = 1.0 - (1.0 - MOST_TENSION) * 0.5**halvings, decrement
            there, decrement = self._stepper.step(here, tension, most_tension)
            here, n_idle = there, n_idle + 1 if there is here else 0
            forces, allowed = here.forces, proof.allowed_at(here.objective)
            is_last = n_steps == limit or n_idle == MOST_IDLE_STEPS
            can_shrink = here.is_fusing and not is_last and here.radius > LEAST_RADIUS * distance
            smoothed_away, root_tol = forces.penalty - forces.work, np.sqrt(proof.tol)
            is_coarse = here.radius > self._last_radius
            if can_shrink and (is_coarse or smoothed_away > root_tol * here.objective):
                if decrement <= max(ROUGHLY * smoothed_away, allowed):
                    here = self._shrink(here)
                continue

            has_stalled, gap = decrement > 0.5 * previous, proof.gap
            is_converged = decrement <= CONVERGED * allowed * (1.0 if has_stalled else proof.tol)
            is_close = proof.offer_forces(here.loss, forces, np.inf if is_last else allowed)
            if not is_close and decrement > CONVERGED * allowed:
                continue
            self._offer_points(here, proof, can_shrink)
            if proof.is_met or (is_last and not is_converged):
                break
            if can_shrink and proof.objective - (here.loss.value + forces.work) > 0.5 * allowed:
                here = self._shrink(here)  # The smoothing is what holds the gap open.
            elif is_converged:
                proof.offer_refined(here.loss, forces)
                n_failures += proof.gap > 0.5 * gap
                if proof.is_met or n_failures == PATIENCE:
                    break
        return n_steps

    def _start(
        self, caps: Floats, pooled: Expansion, start: Expansion | None
    ) -> tuple[Iterate, Floats]:
        """Return the first iterate and its tensions."""
        if start:
            origin, radius = start.coef[0], max(WARM_RADIUS * self._distance, self._last_radius)
            forces = PairForces.smoothed(self._graph, caps, start.coef - origin, radius)
            if forces.penalty > 0 and start.value + forces.penalty < pooled.value:
                return Iterate(start, forces, origin, radius), np.ones(len(caps))
        radius = COLD_RADIUS * self._distance
        forces = PairForces.smoothed(self._graph, caps, np.zeros_like(pooled.coef), radius)
        return Iterate(pooled, forces, pooled.coef[0], radius), np.zeros(len(caps))

    def _shrink(self, here: Iterate) -> Iterate:
        """Lower the radius. Shrinking the fused groups with it leaves their forces as they are."""
        forces, points, radius = here.forces, here.forces.points, SHRINK * here.radius
        centres = self._graph.group_means(points, forces.lengths <= here.radius)
        # A feature that the loss holds harder than the springs do stays where it is.
        held, spring = here.loss.curvature.pooled.diagonal(), 2.0 * forces.conductance.sum()
        kept = (held + spring) / (held + spring / SHRINK)
        moved = here.moved(centres + kept * (points - centres), radius)
        return moved if moved.objective < here.objective else here.moved(points, radius)

    def _offer_points(self, here: Iterate, proof: Certificate, can_shrink: bool) -> None:
        """Offer the point at which the tasks of each fused group are equal."""
        if here.is_fusing:
            for radii in (FUSED_WITHIN_RADII, 1.0):
                fused = here.forces.lengths <= radii * here.radius
                point = here.loss.losses(self._graph.group_means(here.loss.coef, fused))
                excess = proof.offer_point(point) - here.objective
                if proof.is_met or excess <= 0.0:
                    return
            if can_shrink and excess <= MISFUSED * proof.allowed:
                return
        proof.offer_point(here.loss)
