"""From a certificate to a solution in the user's units, whose rounding widens the gap."""

import numpy as np

from fastpath._metag.smooth.rotation import Rotation
from fastpath._metag.solvers.certificate import Certificate
from fastpath._shared.arrays import EPSILON
from fastpath._shared.design.conditioning import CHANCE, STORED_ROUNDING
from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.solution import Solution, Stop

STORED_EXACTLY = 1e7  # Times a negligible value: the stored fit still matches six digits of y.


def report(
    proof: Certificate,
    n_iter: int,
    is_stuck: bool,
    rotation: Rotation | None = None,
    detail: object = None,
    is_held: bool = False,
) -> Solution:
    """Describe the best point of `proof`. The solver `is_stuck` if more steps would not help.

    `is_held` says that a penalty keeps every coefficient finite, as a ridge term does.
    """
    point, losses, design = proof.point, proof.point.losses, proof.point.losses.design
    excess, rounding, unresolved = abs(proof.objective - proof.bound), point.rounding, np.arange(0)
    coef, terms = point.coef / design.scale, abs(design.centres * point.coef)
    intercept = point.shifts - np.vecdot(design.means, coef)
    if rotation:
        coef, intercept, terms = rotation.lift(coef, intercept)
        lengths = proof.graph.lengths(coef * rotation.given.scale)
        rounding += abs(float(proof.caps @ (lengths - proof.graph.lengths(point.coef))))
        # Another of the equivalent ways to use dependent columns rounds differently.
        blur = STORED_ROUNDING * terms @ rotation.rounded
        rounding += CHANCE * float(np.sqrt(design.data.task_sums(point.slopes[0] ** 2) @ blur**2))
        if (neglected := rotation.neglected_gain(point)) > rounding:
            excess += neglected
            unresolved = np.flatnonzero(rotation.doubted | rotation.rounded)
    # Rounding the coefficients and intercepts to float64 moves each task's scores by this much.
    errors = EPSILON * terms.sum(axis=1)
    rounding += 0.5 * float(design.data.task_sums(point.bends) @ errors**2)
    # An anchor is a rounded mean, and its slopes do not vanish. Its own loss bounds them.
    if design.anchor.any():
        rounding += float(np.sqrt(2 * design.weights[-1] * point.value * errors @ errors))

    def evidence() -> Evidence:
        spreads = rotation.spreads if rotation else np.linalg.norm(losses.column_sizes, axis=0)
        facts = losses.loss, point.scores, terms.max(axis=0), spreads
        return Evidence(*facts, is_stuck, is_held or losses.ridge > 0, unresolved)

    # A fit is exact only if the stored one is too, or so nearly that its gap says the rest.
    resolution = losses.negligible * (rounding <= STORED_EXACTLY * losses.negligible)
    gap = Gap(proof.objective, excess, rounding, resolution)
    stop, columns = diagnose(gap, proof.allowed, evidence)
    is_exact = gap.is_exact_fit and stop is Stop.CONVERGED
    return Solution(
        coef=coef,
        intercept=intercept,
        objective=0.0 if is_exact else gap.objective,
        gap=0.0 if is_exact and rounding <= resolution else gap.width,
        n_iter=max(n_iter, 1),
        stop=stop,
        columns=columns,
        detail=detail,
    )
