"""Following paths of solutions until each has selected as many nodes as it may."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.solution import Solution

STEP = 0.85  # Between strengths: the fit that passes the limit should not pass it by far.
DEPTH = 1e-4  # A node that has not entered by this share of the first strength never matters.
TIE = 1e-9  # Psi gives the nodes of a path one size, up to a relative error below this.


class AlphaPath(NamedTuple):
    """The way from no nodes to many, which for path coding is down the alphas."""

    columns: Ints  # Those of `coef` that are nodes.
    last: float | None  # The strength at which to stop anyway, if the user gave one.

    def first(self, problem: Any) -> float:
        """Return the least strength at which nothing is selected."""
        return float(problem.alpha_max())

    def solve(self, problems: list[Any], strength: float, starts: list[Any]) -> list[Solution]:
        return problems[0].solve_together(problems, strength, starts)

    def sizes(self, coef: Floats, scale: Floats) -> Floats:
        """Return the size of each node, as the penalty sees it."""
        return np.linalg.norm(coef[:, self.columns] * scale[self.columns], axis=0)

    def follow(self, problems: Sequence[Any], limit: int) -> list[Solution]:
        """Return each problem's first solution with more than `limit` nodes, or else its last."""
        solutions: list[Any] = [None] * len(problems)
        going = list(range(len(problems)))
        for strength in self._strengths(max(map(self.first, problems))):
            found = self.solve(
                [problems[k] for k in going], strength, [solutions[k] for k in going]
            )
            for k, solution in zip(going, found, strict=True):
                solutions[k] = solution
            going = [k for k in going if self.count(solutions[k].coef) <= limit]
            if not going:
                break
        return solutions

    def count(self, coef: Floats) -> int:
        """Return the number of nodes that are selected."""
        return int(coef.any(axis=0)[self.columns].sum())

    def cut(self, solution: Solution, scale: Floats, limit: int) -> Solution:
        """Set all but the `limit` largest nodes to zero. Ties are broken at random.

        The objective is the seed, as it differs between subsamples and not between runs.
        """
        sizes = self.sizes(solution.coef, scale)
        random = np.random.default_rng(int(np.float32(solution.objective).view(np.uint32)))
        sizes *= 1 + TIE * random.random(len(sizes))
        coef = solution.coef.copy()
        coef[:, self.columns[np.argsort(-sizes)[limit:]]] = 0.0
        return replace(solution, coef=coef)

    def _strengths(self, first: float) -> Iterator[float]:
        strength, last = first, DEPTH * (first or 1.0) if self.last is None else self.last
        while (strength := STEP * strength) > max(last, DEPTH * first):
            yield strength
        yield last
