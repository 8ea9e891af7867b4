"""`solver="spg"`: Algorithms 1 and 2 of Han and Zhang, with their two misprints corrected."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastpath._metag.fusion.forces import FUSED_WITHIN_RADII, PairForces
from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.smooth.task_losses import TaskLosses
from fastpath._metag.solvers.certificate import Certificate
from fastpath._metag.solvers.part import Part
from fastpath._metag.solvers.report import report
from fastpath._shared.arrays import Floats
from fastpath._shared.solution import Solution, Stop

MAX_STEPS = 200_000  # Their number grows as the inverse of the accuracy.
# A level is solved only roughly, because the other levels will move before its next turn.
STEPS_PER_LEVEL, GRADIENT_REDUCTION = 2000, 0.1
FIRST_RADIUS = 0.1  # Of the smoothing, as a share of the distance between tasks.
MU_REDUCTION = 0.3  # Gentle, because the steps needed grow as mu falls.


def solve_by_spg(
    part: Part,
    lambdas: Floats,
    coef: Floats | None,
    smoothing: float | None,
    tol: float,
    max_iter: int | None,
) -> Solution:
    """With a `smoothing`, the solution's `detail` is the raw iterate of each level."""
    proof, n_steps = part.certificate(lambdas[-1], tol), 0
    components = np.zeros((len(lambdas), *part.pooled.coef.shape))
    if not len(part.graph.heads):  # One task: there is no penalty to smooth.
        components[0] = part.pooled.coef
    else:
        components[-1] = 0.0 if coef is None else part.from_user(coef)
        levels = SmoothedLevels(part.losses, part.graph, lambdas, components)
        if smoothing is not None:
            algorithm_1(levels, smoothing, proof, tol, max_iter or MAX_STEPS)
        elif lambdas[-1] < part.fused_from:
            algorithm_1_to_tolerance(levels, part.distance(0.0), proof, max_iter or MAX_STEPS)
        n_steps = levels.n_steps
    solution = report(proof, n_steps, not n_steps, part.rotation)
    if smoothing is None:
        return solution
    stop = Stop.SMOOTHED if solution.stop is Stop.OUT_OF_STEPS else solution.stop
    raw = components @ part.rotation.to_user if part.rotation else components
    return replace(solution, stop=stop, detail=raw / part.losses.design.scale)


def algorithm_2(
    gradient: Callable[[Floats], Floats], start: Floats, lipschitz: float, limit: int
) -> tuple[Floats, int]:
    """Minimise problem (11) until its gradient has shrunk, or momentum has turned uphill."""
    current = extrapolated = start
    tau, slope = 1.0, gradient(start)  # Line 3.
    enough = GRADIENT_REDUCTION * np.linalg.norm(slope)
    for t in range(limit):
        previous, current = current, extrapolated - slope / lipschitz  # Line 4, problem (10).
        if np.linalg.norm(slope) <= enough or np.vdot(slope, current - previous) > 0:
            return current, t + 1
        next_tau = 2.0 / (t + 3)  # Line 5.
        # Line 6 is printed with the last extrapolated point in place of `previous`.
        extrapolated = current + (1.0 - tau) / tau * next_tau * (current - previous)
        tau, slope = next_tau, gradient(extrapolated)
    return current, limit


class SmoothedLevels:
    """Problem (3) with every level's penalty replaced by equation (8), and its components."""

    def __init__(
        self, loss: TaskLosses, graph: TaskGraph, lambdas: Floats, components: Floats
    ) -> None:
        self.loss, self.graph, self.lambdas, self.components = loss, graph, lambdas, components
        roots = (loss.design.roots(slice(i, i + 1))[0] for i in range(graph.n_tasks))
        gram = max(float(np.linalg.norm(root, 2)) for root in roots) ** 2
        self.n_steps, self._loss_lipschitz = 0, loss.loss.curvature_bound * gram + loss.ridge
        if np.isinf(loss.loss.curvature_bound):
            raise ValueError('solver="spg" needs a loss of bounded curvature: use solver="auto".')
        # The squared norm of C in equation (6), over lambda^2: exact for all pairs, else a bound.
        degrees = graph.degrees(graph.weights**2)
        self._coupling = min(
            graph.n_tasks * graph.weights.max() ** 2,
            (degrees[graph.heads] + degrees[graph.tails]).max(),
        )

    def forces(self, level: int, component: Floats, mu: float) -> PairForces:
        """Equation (9): projecting `cap * x / mu` on the unit ball smooths within `mu / cap`."""
        caps = self.lambdas[level] * self.graph.weights
        return PairForces.smoothed(self.graph, caps, component, mu / caps)

    def penalty(self, components: Floats, mu: float) -> float:
        """Return the sum of equation (8) over the levels."""
        total = 0.0
        for level, component in enumerate(components):
            forces = self.forces(level, component, mu)
            shares = forces.conductance * forces.lengths / forces.caps
            total += forces.work - 0.5 * mu * float(shares @ shares)
        return total

    def sweep(self, mu: float, limit: int) -> None:
        """Lines 3 to 5 of Algorithm 1: solve problem (4) for each level in turn."""
        for level, strength in enumerate(self.lambdas):
            others = self.components.sum(axis=0) - self.components[level]

            def gradient(component: Floats, level: int = level, others: Floats = others) -> Floats:
                # Equation (12). The text prints y where the other levels' residual belongs.
                return (
                    self.loss(others + component).gradient
                    + self.forces(level, component, mu).net_forces
                )

            lipschitz = self._loss_lipschitz + strength**2 * self._coupling / mu
            self.components[level], n_steps = algorithm_2(
                gradient,
                self.components[level],
                lipschitz,
                min(STEPS_PER_LEVEL, limit - self.n_steps),
            )
            self.n_steps += n_steps


def algorithm_1(
    levels: SmoothedLevels, mu: float, certificate: Certificate, tol: float, limit: int
) -> None:
    """The paper's procedure: sweep at a fixed `mu` until the smoothed objective settles."""
    value = np.inf
    while levels.n_steps < limit:
        levels.sweep(mu, limit)
        point = levels.loss(levels.components.sum(axis=0))
        previous, value = value, point.value + levels.penalty(levels.components, mu)
        if previous - value <= tol * value:
            break
    certificate.offer_forces(point, levels.forces(-1, levels.components[-1], mu))
    # The raw iterate is the answer, even where the pooled fit would be a better one.
    certificate.point = point
    certificate.objective = point.value + sum(
        levels.forces(level, component, mu).penalty
        for level, component in enumerate(levels.components)
    )


def algorithm_1_to_tolerance(
    levels: SmoothedLevels, scale: float, certificate: Certificate, limit: int
) -> None:
    """Sweep, and lower mu whenever the smoothing is what holds the duality gap open."""
    graph, loss = levels.graph, levels.loss
    mu = FIRST_RADIUS * scale * levels.lambdas[-1] * graph.weights.mean()
    while levels.n_steps < limit and not certificate.is_met:
        levels.sweep(mu, limit)
        point = loss(levels.components.sum(axis=0))
        forces = levels.forces(-1, levels.components[-1], mu)
        certificate.offer_forces(point, forces)
        fused = forces.lengths * forces.caps <= FUSED_WITHIN_RADII * mu
        coef = graph.fuse(point.coef, fused)
        certificate.offer_point(loss(coef))

        balanced = point.value + float(np.vdot(forces.net_forces, point.coef - point.coef[0]))
        if abs(balanced - certificate.bound) < 0.5 * certificate.gap.width:
            mu *= MU_REDUCTION
        # Sweeps pass variation down to the cheapest level only a little at a time.
        merged = np.zeros_like(levels.components)
        merged[-1] = point.coef
        if levels.penalty(merged, mu) < levels.penalty(levels.components, mu):
            levels.components = merged
