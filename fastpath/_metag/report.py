"""From a certificate to a solution in the user's units, whose rounding widens the gap."""

import numpy as np

from fastpath._metag.certificate import Certificate
from fastpath._metag.rotation import LeftOut, Rotation, neglected_gain
from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.design.conditioning import CHANCE, STORED_ROUNDING
from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.solution import Solution, Stop


def report(
    proof: Certificate,
    n_iter: int,
    is_stuck: bool,
    rotated: tuple[Rotation, LeftOut] | None = None,
    detail: object = None,
) -> Solution:
    """Describe the best point of `proof`. The solver `is_stuck` if more steps would not help."""
    point, losses, design = proof.point, proof.point.losses, proof.point.losses.design
    excess, rounding, unresolved = abs(proof.objective - proof.bound), point.rounding, np.arange(0)
    if rotated:
        rotation, left_out = rotated
        coef, intercept = rotation.lift(point.coef, point.intercept)
        terms = rotation.term_sizes(point.coef)
        stretches = proof.graph.lengths(coef * rotation.scale) - proof.graph.lengths(point.coef)
        # Another of the equivalent ways to use dependent columns rounds differently.
        blur = STORED_ROUNDING * terms @ left_out.rounded
        rounding += abs(float(proof.caps @ stretches))
        rounding += CHANCE * float(np.sqrt(design.task_sums(point.slopes[0] ** 2) @ blur**2))
    else:
        coef, intercept = point.coef / design.scale, point.intercept
        terms = abs(design.centres * point.coef)
    # Rounding the coefficients and intercepts to float64 moves each task's scores by this much.
    errors = EPSILON * terms.sum(axis=1)
    rounding += 0.5 * float(point.task_bends @ errors**2)
    # An anchor row is a rounded mean, and unlike the intercept's its slope does not vanish.
    if len(design.weights) > len(design.data.y):
        rounding += float(abs(point.anchor_slopes) @ errors)
    if rotated and (neglected := neglected_gain(left_out.doubts, point)) > rounding:
        excess, unresolved = excess + neglected, np.flatnonzero(left_out.doubted)

    def evidence() -> Evidence:
        spreads: Floats = (
            rotation.spreads if rotated else np.linalg.norm(losses.column_sizes, None, 0)
        )
        facts = losses.loss, point.scores, terms.max(axis=0), spreads
        return Evidence(*facts, is_stuck, losses.ridge > 0, unresolved)

    gap = Gap(proof.objective, excess, rounding, losses.negligible)
    stop, columns = diagnose(gap, proof.allowed, evidence)
    is_exact = gap.is_exact_fit and stop is Stop.CONVERGED
    return Solution(
        coef=coef,
        intercept=intercept,
        objective=0.0 if is_exact else gap.objective,
        gap=0.0 if is_exact else gap.width,
        n_iter=n_iter,
        stop=stop,
        columns=columns,
        detail=detail,
    )
