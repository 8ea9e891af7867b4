"""Every task fitted alone, by one run of Newton's method for them all."""

import numpy as np

from fastpath._metag.certificate import Certificate
from fastpath._metag.report import report
from fastpath._metag.task_graphs import no_pairs
from fastpath._metag.task_losses import Expansion, TaskLosses
from fastpath._shared.arrays import Floats
from fastpath._shared.newton import Direction, damped_newton
from fastpath._shared.solution import Solution, Stop

PRECISION = 1e-12  # Of the objective.


def fit_separately(losses: TaskLosses, start: Floats | None, tol: float) -> Solution | None:
    """Return a certified solution, or None if some task's own curvature is too weak for that."""
    point, no_forces = losses.at_zero, np.zeros_like(losses.design.centres)
    if point.absorption_cost(no_forces) == np.inf:
        return None
    if start is not None and not losses.loss.is_quadratic:
        point = min(point, losses(start * losses.design.scale), key=lambda p: p.value)
    proof = Certificate(no_pairs(len(no_forces)), np.zeros(0), point, tol, 0.0)

    def is_done(point: Expansion) -> bool:
        proof.offer_point(point)
        proof.offer_absorbed(point, no_forces)
        return proof.is_met or point.curvature.solve_each is None

    def direction(point: Expansion) -> Direction[Expansion]:
        assert point.curvature.solve_each
        step = -point.curvature.solve_each(point.gradient)
        decrement = -float(np.vdot(point.gradient, step))
        return Direction(lambda t: losses(point.coef + t * step), decrement)

    last = damped_newton(point, lambda p: p.value, direction, precision=PRECISION, is_done=is_done)
    if not proof.is_met:
        is_done(last.point)
    solution = report(proof, max(last.n_steps, 1), True)
    return solution if solution.stop is Stop.CONVERGED else None
