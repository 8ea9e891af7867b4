"""The convex problem that a prior defines, and Newton's method for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats
from fastpath._shared.newton import Direction, backtrack
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.panel import Panel

ROUNDING = 1e-14  # Of the objective. A step that seems to lose less may still narrow the gap.


class Point(NamedTuple):
    """Each node's component, and the dual that its prior covariance turns into it."""

    duals: Floats
    components: Floats
    scores: Floats


@dataclass(frozen=True)
class TreeProblem:
    """Minimise `sum_i (task i's loss) / noise[i] + sum over components u of u' inv(S) u / 2`.

    The root's prior is centred on `root`. With `spreads`, the loss is that of the predictions
    averaged over so much uncertainty in each score.
    """

    panel: Panel
    tree: Posterior  # Gives the nodes and their prior.
    root: Floats
    spreads: Floats | None = None

    @cached_property
    def weighted(self) -> Panel:
        return self.panel.weighted(1 / self.tree.prior.noise[self.panel.tasks])

    def models(self, components: Floats) -> Floats:
        return self.root + components[self.tree.paths].sum(axis=0)

    def point(self, duals: Floats) -> Point:
        components = self.tree.components(duals)
        return Point(duals, components, self.panel.scores(self.models(components)))

    def at(self, point: Point) -> "TreeProblem":
        """Return the problem in which an offset stands for what averaging does at this point."""
        if self.spreads is None:
            return self
        return TreeProblem(self.panel.averaged(point.scores, self.spreads), self.tree, self.root)

    def objective(self, point: Point) -> float:
        return self.weighted.loss.value(point.scores) + np.vdot(point.duals, point.components) / 2

    def step(self, point: Point) -> Point | None:
        """Go towards the posterior mean under the loss's expansion, while the objective falls."""
        likelihood = self.panel.expand(self.models(point.components))
        likelihood = likelihood._replace(targets=likelihood.residuals(self.root))
        target = self.point(Posterior(likelihood, self.tree.prior).nodes.duals)
        change = Point(*map(np.subtract, target, point))
        slope = np.vdot(self.weighted.loss.gradient(point.scores), change.scores)
        slope += np.vdot(point.duals, change.components)

        def move(length: float) -> Point:
            return target if length == 1 else self.point(point.duals + length * change.duals)

        value = self.objective(point)
        found = backtrack(self.objective, value, Direction(move, -slope), ROUNDING * value)
        return None if found is None else found[0]
