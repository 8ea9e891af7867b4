"""`solver="auto"`: Newton's method on the one-level problem, smoothed less and less.

Each norm is smoothed within a radius of zero, as in equation (8). The radius falls while any pair
is inside it; the tasks that those pairs join are then made equal, and that point is certified
against the unsmoothed problem. Its error is quadratic in the radius.
"""

import numpy as np

from fastpath._metag.fusion.forces import FUSED_WITHIN_RADII, PairForces
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.certificate import Certificate
from fastpath._metag.solvers.contraction import is_worth_contracting, solve_by_contraction
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._metag.solvers.newton_step import MOST_TENSION, Iterate, newton_step
from fastpath._metag.solvers.part import Part
from fastpath._metag.solvers.report import report
from fastpath._shared.arrays import Floats
from fastpath._shared.solution import Solution

MAX_STEPS = 200  # Most fits take under 20.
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


def solve_by_newton(
    part: Part,
    strength: float,
    coef: Floats | None,
    detail: object,
    tol: float,
    max_iter: int | None,
    room: float,
) -> Solution:
    """Start from an earlier solution's `coef` and `detail`. Keep forces `room` below their caps."""
    proof, limit, n_steps = part.certificate(strength, tol), max_iter or MAX_STEPS, 0
    if proof.is_met or strength >= part.fused_from:
        return report(proof, 1, True, part.rotation, detail)
    start = part.pooled if coef is None else part.losses(part.from_user(coef))
    distance, caps, root_tol = part.distance(strength), proof.caps - room, np.sqrt(tol)
    if not room and is_worth_contracting(proof):
        proof.offer_point(start)
        n_steps, start = solve_by_contraction(proof, distance, limit), proof.point
        if proof.is_met or n_steps == limit:
            return report(proof, n_steps, n_steps != max_iter, part.rotation)

    last_radius = LAST_RADIUS * root_tol * distance
    here, tension = _first_iterate(part, start, caps, distance, last_radius)
    system = LinearSystem(here.loss.curvature, part.graph, here.forces.conductance)
    system.resume(detail)
    decrement, n_failures, n_idle = np.inf, 0, 0
    for n_steps in range(n_steps + 1, limit + 1):  # noqa: B020
        halvings, previous = min(max(n_steps - SLOW_STEPS, 0), MOST_HALVINGS), decrement
        most_tension = 1.0 - (1.0 - MOST_TENSION) * 0.5**halvings
        there, decrement = newton_step(here, system, tension, most_tension)
        here, n_idle = there, n_idle + 1 if there is here else 0
        forces, allowed = here.forces, tol * here.objective
        is_last = n_steps == limit or n_idle == MOST_IDLE_STEPS
        can_shrink = here.is_fusing and not is_last and here.radius > LEAST_RADIUS * distance
        smoothed_away = forces.penalty - forces.work
        if can_shrink and (here.radius > last_radius or smoothed_away > root_tol * here.objective):
            if decrement <= max(ROUGHLY * smoothed_away, allowed):
                here = _shrink(here)
            continue

        has_stalled, gap = decrement > 0.5 * previous, proof.gap.width
        is_converged = decrement <= CONVERGED * allowed * (1.0 if has_stalled else tol)
        is_close = proof.offer_forces(here.loss, forces, np.inf if is_last else allowed)
        if not is_close and decrement > CONVERGED * allowed:
            continue
        _offer_points(here, proof, can_shrink)
        if proof.is_met or (is_last and not is_converged):
            break
        if can_shrink and proof.objective - (here.loss.value + forces.work) > 0.5 * allowed:
            here = _shrink(here)  # The smoothing is what holds the gap open.
        elif is_converged:
            proof.offer_refined(here.loss, forces)
            n_failures += proof.gap.width > 0.5 * gap
            if proof.is_met or n_failures == PATIENCE:
                break
    return report(proof, n_steps, n_steps != max_iter, part.rotation, system)


def _first_iterate(
    part: Part, start: Expansion, caps: Floats, distance: float, last_radius: float
) -> tuple[Iterate, Floats]:
    """Return `start` with full tension if it beats the pooled fit, and else that with none."""
    if (start.coef != start.coef[0]).any():
        warm = Iterate.at(start, part.graph, caps, max(WARM_RADIUS * distance, last_radius))
        if warm.objective < part.pooled.value:
            return warm, np.ones(len(caps))
    return Iterate.at(part.pooled, part.graph, caps, COLD_RADIUS * distance), np.zeros(len(caps))


def _shrink(here: Iterate) -> Iterate:
    """Lower the radius. Shrinking the fused groups with it leaves their forces as they are."""
    forces, points, radius = here.forces, here.forces.points, SHRINK * here.radius
    centres = forces.graph.fuse(points, forces.lengths <= here.radius)
    # A feature that the loss holds harder than the springs do stays where it is.
    held, spring = here.loss.curvature.pooled.diagonal(), 2.0 * forces.conductance.sum()
    kept = (held + spring) / (held + spring / SHRINK)
    shrunk = PairForces.smoothed(
        forces.graph, forces.caps, centres + kept * (points - centres), radius
    )
    moved = Iterate(here.loss.losses(here.origin + shrunk.points), here.origin, shrunk, radius)
    if moved.objective < here.objective:
        return moved
    same = PairForces.smoothed(forces.graph, forces.caps, points, radius)
    return Iterate(here.loss, here.origin, same, radius)


def _offer_points(here: Iterate, proof: Certificate, can_shrink: bool) -> None:
    """Offer the point at which the tasks of each fused group are equal."""
    if here.is_fusing:
        for radii in (FUSED_WITHIN_RADII, 1.0):
            fused = here.forces.lengths <= radii * here.radius
            point = here.loss.losses(proof.graph.fuse(here.loss.coef, fused))
            excess = proof.offer_point(point) - here.objective
            if proof.is_met or excess <= 0.0:
                return
        if can_shrink and excess <= MISFUSED * proof.allowed:
            return
    proof.offer_point(here.loss)
