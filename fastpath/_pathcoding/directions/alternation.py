"""Minimising over directions and coefficients in turn."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fastpath._shared.solution import Solution

if TYPE_CHECKING:
    from fastpath._pathcoding.problem import PathProblem

MAX_ROUNDS = 3  # From each start. A round costs a solve, and the first gains the most.
MIN_GAIN = 1e-3  # Of the objective. Less is not worth a further solve.


def alternate(problem: PathProblem, alpha: float, start: Solution | None) -> Solution:
    """Solve at `alpha`, to an objective no higher than on any of the problem's `first_directions`.

    Each alpha starts from each of them in turn, whatever was solved before, so a single fit and a
    path agree. A later one takes over only if it is better at once. Edges are then turned so that
    the solution's penalty falls, and it is solved again, for as long as that pays.
    """
    firsts, found, best = problem.first_directions, [], None
    hints = (start and start.detail and start.detail.firsts) or [start] * len(firsts)
    for first, hint in zip(firsts, hints, strict=True):
        found.append(first.solve(alpha, hint))
        if best and best.objective <= found[-1].objective:
            continue
        best = found[-1]
        for _ in range(MAX_ROUNDS * (len(firsts) > 1)):
            if not (rows := problem.on_nodes(best)).any():
                break
            turned = problem.on_graph(problem.links.directions_for(abs(rows).sum(axis=0)))
            saving = alpha * (best.detail.graph.value(rows) - turned.graph.value(rows)).sum()
            if not saving > MIN_GAIN * best.objective:
                break
            better = turned.solve(alpha, best)
            if better.objective >= best.objective:  # Only if it stopped far short.
                break
            best = better
    assert best
    return replace(best, detail=best.detail._replace(firsts=tuple(found)))
