"""Coordinate descent, which takes the place of the prox where X is sparse and no arc is in play."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.network import Indices
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.iterate import Subproblem
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import row_kernel

_MEMORY = 9  # Sweeps between extrapolations, as in Bertrand & Massias (2021).
_RIDGE = 1e-12  # Keeps their weights finite when the sweeps' steps are dependent.


class _Lasso(NamedTuple):
    """`gradient.d + (|Sd|^2 - |V'd|^2 + l2 |d|^2) / 2 + thresholds.|w|`, where `d = w - start`."""

    bounds: Ints  # S: the features times the root of the curvature, as a CSR matrix.
    samples: Indices
    values: Floats
    overlaps: Floats  # V: what the intercept and the covariates explain of them.
    diagonal: Floats
    gradient: Floats
    start: Floats
    thresholds: Floats
    l2: float
    positive: bool

    def parts(self, state: Floats) -> tuple[Floats, Floats, Floats]:
        """Split a state into w, V'd and Sd, which are extrapolated together."""
        first, second = len(self.start), sum(self.overlaps.shape)
        return state[:first], state[first:second], state[second:]

    def value(self, state: Floats) -> float:
        w, explained, scores = self.parts(state)
        change = w - self.start
        squares = scores @ scores - explained @ explained + self.l2 * (change @ change)
        return float(self.gradient @ change + squares / 2 + self.thresholds @ np.abs(w))


def minimize(problem: Subproblem, target: float, max_steps: int) -> tuple[Cover, float]:
    """Sweep, with Anderson's extrapolation, until the error is below `target`."""
    model, costs = problem.model, problem.penalty.own_costs
    features, (curvatures,) = model.smooth.features, model.hessian.curvature.diagonal
    (block,), overlaps = features.blocks, model.hessian.overlaps(features.blocks)
    lasso = _Lasso(
        bounds=block.indptr.astype(np.int64),
        samples=block.indices.astype(np.uint32),
        values=block.data * np.sqrt(curvatures).take(block.indices),
        overlaps=overlaps,
        diagonal=model.diagonal(),
        gradient=model.gradient,
        start=model.point.w,
        thresholds=problem.alpha * costs,
        l2=model.smooth.l2,
        positive=problem.penalty.positive,
    )
    history = np.zeros((_MEMORY + 1, sum(overlaps.shape) + len(curvatures)))
    state, seen = history[0], np.empty(len(costs))
    state[: len(costs)] = model.point.w
    everything = np.arange(len(costs))
    for n_steps in range(0, max_steps + _MEMORY + 1, _MEMORY + 1):
        # A sweep over all nodes finds the support and the error. Those that follow keep to it.
        w, explained, scores = lasso.parts(state)
        _sweep(lasso, everything, w, explained, scores, seen)
        psi, support = float(costs @ np.abs(w)), np.flatnonzero(w != 0)
        if (error := problem.error(w, seen, psi)) <= target or n_steps >= max_steps:
            break
        for before, after in pairwise(history):
            after[:] = before
            _sweep(lasso, support, *lasso.parts(after), seen)
        state[:] = _extrapolated(lasso, history)
    return Cover(w.copy(), psi, None), error


def _extrapolated(lasso: _Lasso, history: Floats) -> Floats:
    """Return the mixture of the states whose steps best cancel, if it is better than the last."""
    size = len(lasso.start)
    steps = history[1:, :size] - history[:-1, :size]
    gram = (steps * lasso.diagonal) @ steps.T
    if not gram.any():
        return history[-1]
    shares = np.linalg.solve(gram / gram.trace() + _RIDGE * np.eye(_MEMORY), np.ones(_MEMORY))
    return min(history[-1], shares / shares.sum() @ history[1:], key=lasso.value)


@row_kernel
def _sweep(
    lasso: _Lasso, nodes: Ints, w: Floats, explained: Floats, scores: Floats, seen: Floats
) -> None:
    """Minimise along each coordinate in turn, and note in `seen` the gradient that it had."""
    samples, values = lasso.samples, lasso.values
    for j in nodes:
        first, last = np.uint64(lasso.bounds[j]), np.uint64(lasso.bounds[j + 1])
        slope = lasso.gradient[j] + lasso.l2 * (w[j] - lasso.start[j])
        for i in range(first, last):
            slope += values[i] * scores[samples[i]]
        for k in range(len(explained)):
            slope -= lasso.overlaps[j, k] * explained[k]
        seen[j], force = slope, lasso.diagonal[j] * w[j] - slope
        surplus = (force if lasso.positive else abs(force)) - lasso.thresholds[j]
        new = 0.0
        if surplus > 0 and lasso.diagonal[j] > 0:
            new = np.copysign(surplus, force) / lasso.diagonal[j]
        change, w[j] = new - w[j], new
        if change != 0:
            for i in range(first, last):
                scores[samples[i]] += change * values[i]
            for k in range(len(explained)):
                explained[k] += change * lasso.overlaps[j, k]
