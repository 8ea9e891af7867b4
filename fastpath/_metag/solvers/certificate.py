"""Duality gaps for the one-level problem, `loss(W) + sum_e cap_e ||x_e||`.

Here x_e is the difference between the two tasks of pair e, and cap_e = lambda * c_e. The dual
gives each pair a force u_e with ||u_e|| <= cap_e. Since `cap_e ||x_e|| >= <u_e, x_e>`, the
minimum of `loss(W) + sum_e <u_e, x_e>` is a lower bound, whoever chose the forces.
"""

import numpy as np

from fastpath._metag.fusion.forces import PairForces
from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.diagnosis import Gap

# What rounding may leave of a sum that should vanish, as a share of the sizes of its terms.
SUM_ROUNDING = 16 * EPSILON
# Each refinement gains five digits or more, so this many take a residual down to its rounding.
REFINEMENTS, REFINEMENT_ACCURACY = 3, 1e-6
# A move can take slopes out of the conjugate's domain. Scaling them back costs that share.
DOMAIN_MARGINS = np.append(0.0, np.geomspace(1e-14, 1e-2, 13))
NEGLIGIBLE_COST = 0.1  # As a share of the allowed gap.
ROUTING_LUCK = 3.0  # Routing can cost this many times less than the worst task's overload suggests.


class Certificate:
    """The best point and the best lower bound offered so far. The first point has no penalty."""

    def __init__(self, graph: TaskGraph, caps: Floats, first: Expansion, tol: float) -> None:
        self.graph, self.caps, self.tol = graph, caps, tol
        self.point, self.objective, self.bound = first, first.value, 0.0

    @property
    def gap(self) -> Gap:
        excess, point = self.objective - self.bound, self.point
        return Gap(self.objective, excess, point.rounding, point.losses.negligible)

    @property
    def allowed(self) -> float:
        return self.tol * self.objective

    @property
    def is_met(self) -> bool:
        return self.gap.is_within(self.allowed)

    def offer_point(self, point: Expansion, other_penalty: float = 0.0) -> float:
        """Keep `point` if it is better, and return its objective."""
        objective = point.value + float(self.caps @ self.graph.lengths(point.coef)) + other_penalty
        if objective < self.objective:
            self.point, self.objective = point, objective
        return objective

    def offer_absorbed(self, point: Expansion, net_forces: Floats) -> float:
        """Raise the bound, given the net of forces within their caps. Return what it lost."""
        cost = point.absorption_cost(point.gradient + net_forces, NEGLIGIBLE_COST * self.allowed)
        work = float(np.vdot(net_forces, point.coef - point.coef[0]))
        self.offer_bound(point.value + work - cost)
        return cost

    def offer_forces(self, point: Expansion, forces: PairForces, useful: float = np.inf) -> bool:
        """Raise the bound, given forces within their caps that nearly cancel the gradient.

        The tasks' own curvature absorbs the imbalance, at a cost that is quadratic in it; failing
        that, it is routed. Return False if neither can be expected to cost as little as `useful`.
        """
        cost = self.offer_absorbed(point, forces.net_forces)
        if cost <= 0.5 * min(useful, self.allowed):
            return True
        imbalance = point.gradient + forces.net_forces
        overload = np.sqrt(np.vecdot(imbalance, imbalance)) / self.graph.degrees(self.caps)
        if overload.max() * forces.work > ROUTING_LUCK * useful:
            return cost <= useful
        self.offer_routed(RowDuals(point), forces)
        return True

    def offer_routed(self, duals: "RowDuals", forces: PairForces) -> None:
        """Raise the bound with no help from curvature, as when tasks have few rows.

        The forces are corrected until they cancel the gradient of `duals`, and both are scaled
        until every force is within its cap. The gap is linear in the imbalance.
        """
        if (supply := duals.supply(forces.net_forces)) is not None:
            point, scale = duals.point, 1.0 / max(1.0, forces.load(supply, self.caps))
            work = -float(np.vdot(duals.gradient, point.coef - point.coef[0]))
            self.offer_bound(dual_value(point, duals.slopes, duals.coef, work, scale))

    def offer_refined(self, point: Expansion, forces: PairForces) -> None:
        """As `offer_routed`, once rows and springs have shared out the imbalance between them.

        A column in huge units needs this: its gradient's last digits would overload the pairs.
        """
        duals, graph, conductance = RowDuals(point), self.graph, forces.conductance
        system = LinearSystem(point.curvature, graph, conductance)
        for _ in range(REFINEMENTS):
            step = system.solve(-(duals.gradient + forces.net_forces), REFINEMENT_ACCURACY)
            duals.move(step)
            points = forces.points + (step - step[0])
            forces = PairForces(graph, forces.caps, points, graph.lengths(points), conductance)
        self.offer_routed(duals, forces)

    def offer_bound(self, bound: float) -> None:
        if bound > self.bound:  # Never true of NaN.
            self.bound = bound


class RowDuals:
    """A dual variable for each row and for the ridge term. At first they are `point`'s gradients.

    Linear solves only propose moves. Whether the variables are feasible is measured on the rows.
    """

    def __init__(self, point: Expansion) -> None:
        self.point, self.slopes = point, point.slopes
        self.coef, self.gradient = point.coef, point.gradient

    def move(self, step: Floats) -> None:
        """Change the variables as the gradients would change, to first order, with this step."""
        losses, tangent = self.point.losses, self.point.tangent
        self.slopes = self.slopes + tangent.weights * tangent.times(step)
        if tangent.centred:  # An intercept's dual constraint is that its task's slopes cancel.
            means = tangent.task_means(self.slopes[0])
            self.slopes -= tangent.weights * tangent.data.by_entry(means)
        self.coef = self.coef + step
        self.gradient = losses.design.transposed_times(self.slopes) + losses.ridge * self.coef

    def supply(self, net_forces: Floats) -> Floats | None:
        """Return what must be added to `net_forces` to cancel the gradient, but for its rounding.

        Pairs cannot move all tasks together, so the gradients are first made to sum to zero.
        None means that they would not.
        """
        losses, solve = self.point.losses, self.point.curvature.solve_pooled
        at_first = losses.residual_sizes(self.point.slopes)  # What is moved keeps its rounding.
        for _ in range(REFINEMENTS):
            self.move(np.tile(-solve(self.gradient.sum(axis=0)), (len(net_forces), 1)))
            sizes = np.maximum(at_first, losses.residual_sizes(self.slopes))[:, None]
            rounding = SUM_ROUNDING * (losses.column_sizes * sizes + losses.ridge * abs(self.coef))
            total = rounding.sum(axis=0)
            if (abs(self.gradient.sum(axis=0)) <= total).all():
                imbalance = self.gradient + net_forces
                supply = imbalance.clip(-rounding, rounding) - imbalance
                return supply - rounding * (supply.sum(axis=0) / np.where(total > 0, total, 1.0))
        return None


def dual_value(point: Expansion, slopes: Floats, coef: Floats, work: float, scale: float) -> float:
    """Return the dual objective at `scale` times these variables, or as little less as may be.

    They are the `slopes` of the rows, the ridge term's gradient at `coef`, and multipliers of the
    penalties whose product with `point.coef` is `work`.
    """
    for kept in scale * (1.0 - DOMAIN_MARGINS):
        if (loss_gap := point.losses.loss.fenchel_gap(point.scores, kept * slopes)) < np.inf:
            break
    return point.value - loss_gap - point.losses.ridge_term(point.coef - kept * coef) + kept * work
