"""Following paths of solutions until each has selected as many nodes as it may."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastpath._metag.core import MeTaGModel
from fastpath._metag.defaults import noise_alpha, noise_feature_alpha
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_number
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.solution import Solution

STEP = 0.85  # Between strengths: the fit that passes the limit should not pass it by far.
DEPTH = 1e-4  # A node that has not entered by this share of the first strength never matters.
TIE = 1e-9  # Psi gives the nodes of a path one size, up to a relative error below this.


class Bound(NamedTuple):
    """Meinshausen and Bühlmann's: `q**2 / ((2*threshold - 1) * p)` must not exceed `max_false`."""

    max_false: float
    threshold: float

    def limit(self, n_nodes: int) -> int:
        """Return the largest q: how many nodes a fit may select."""
        if n_nodes <= self.max_false:
            return n_nodes
        if limit := math.isqrt(int(self.max_false * (2 * self.threshold - 1) * n_nodes)):
            return limit
        raise ValueError(
            f"With {n_nodes} feature(s), max_false={self.max_false} and threshold={self.threshold} "
            "let a fit select none. Raise either, or set max_false=None."
        )


@dataclass(frozen=True)
class AlphaPath:
    """The way from no nodes to many, along which the penalty's *strength* falls. It is alpha."""

    columns: Ints  # Those of `coef` that are nodes.
    limit: int
    last: float | None  # The strength at which to stop anyway, if the user gave one.

    def follow(self, problems: Sequence[Any]) -> list[Solution]:
        """Return each problem's first solution with more than `limit` nodes, or else its last."""
        solutions: list[Any] = [None] * len(problems)
        going = list(range(len(problems)))
        for strength in self._strengths(max(map(self._first, problems))):
            starts = [solutions[k] for k in going]
            found = self._solve([problems[k] for k in going], strength, starts)
            for k, solution in zip(going, found, strict=True):
                solutions[k] = solution
            if not (going := [k for k in going if self._is_within_limit(solutions[k])]):
                break
        return solutions

    def cut(self, solution: Solution, scale: Floats) -> Solution:
        """Set all but the `limit` largest nodes to zero. Ties are broken at random.

        The objective is the seed, as it differs between subsamples and not between runs.
        """
        sizes = np.linalg.norm(solution.coef * scale, axis=0)[self.columns]
        random = np.random.default_rng(int(np.float32(solution.objective).view(np.uint32)))
        sizes *= 1 + TIE * random.random(len(sizes))
        coef = solution.coef.copy()
        coef[:, self.columns[np.argsort(-sizes)[self.limit :]]] = 0.0
        return replace(solution, coef=coef)

    def _is_within_limit(self, solution: Solution) -> bool:
        return bool(np.count_nonzero(solution.coef[:, self.columns].any(axis=0)) <= self.limit)

    def _strengths(self, first: float) -> Iterator[float]:
        strength, last = first, DEPTH * (first or 1.0) if self.last is None else self.last
        while (strength := STEP * strength) > max(last, DEPTH * first):
            yield strength
        yield last

    def _first(self, problem: Any) -> float:
        """Return the least strength at which nothing is selected."""
        return float(problem.alpha_max())

    def _solve(self, problems: list[Any], strength: float, starts: list[Any]) -> list[Solution]:
        return problems[0].solve_together(problems, strength, starts)


@dataclass(frozen=True)
class FeatureAlphaPath(AlphaPath):
    """In the joint model the strength is `feature_alpha`. Unless alpha is given, it follows."""

    alpha: float | None
    ratio: float  # Of alpha to `feature_alpha`.

    def _first(self, problem: Any) -> float:
        return float(problem.feature_alpha_max())

    def _solve(self, problems: list[Any], strength: float, starts: list[Any]) -> list[Solution]:
        problems = [problem.with_options(feature_alpha=strength) for problem in problems]
        alpha = self.ratio * strength if self.alpha is None else self.alpha
        return super()._solve(problems, alpha, starts)


def pose_path(model: Any, arguments: Arguments, bound: Bound) -> tuple[Posed, AlphaPath]:
    """Return the problem of a model that is no search, and its path."""
    alpha = None if model.alpha is None else check_number("alpha", model.alpha)
    if not isinstance(model, MeTaGModel):
        posed = model._pose(arguments, chooses_alpha=alpha is None)
        columns = posed.schema.node_columns_
        return posed, AlphaPath(columns, bound.limit(len(columns)), alpha)
    last = model._listed().get("feature_alpha", [None])[0]
    if last is None:  # Any value spares the fits that would choose a default.
        standardize = model._standardizes(alpha is None)
        model = clone(model).set_params(feature_alpha=1.0, standardize=standardize)
    posed = model._pose(arguments, chooses_alpha=alpha is None)
    limit = bound.limit(n_features := posed.coef_shape[1])
    # Both strengths stand at the level of the noise. Only that in selected features parts tasks.
    ratio = math.sqrt(min(limit / n_features, 1)) * noise_alpha(posed) / noise_feature_alpha(posed)
    return posed, FeatureAlphaPath(np.arange(n_features), limit, last, alpha, ratio)
