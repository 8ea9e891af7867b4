"""A second certificate, for pairs whose caps are so low that rounding errors overload them.

Every force stays the same `room` below its cap, and pairs with too little are cut. Fewer pairs can
only lower the optimum, so the bound holds. The room, the cut pairs and the parts' own gaps each
take at most a quarter of the allowed gap.
"""

from collections.abc import Callable
from dataclasses import replace

from fastpath._metag.components import Parts, joined, judged
from fastpath._metag.graph import TaskGraph
from fastpath._metag.part import Start
from fastpath._shared.arrays import Floats
from fastpath._shared.solution import Solution, Stop

UNEVEN_WEIGHTS = 100.0  # From this ratio on, the weakest pairs may be what holds a gap open.


def without_weak_pairs(
    first: Solution,
    graph: TaskGraph,
    scale: Floats,
    parts_of: Callable[[TaskGraph], Parts],
    strength: float,
    tol: float,
    max_iter: int | None,
) -> Solution:
    """Return `first`, or what solving again makes of it if weak pairs may have held it back."""
    caps, quarter = strength * graph.weights, 0.25 * tol * first.objective
    total_length = graph.lengths(first.coef * scale).sum()
    if not total_length or caps.max() <= UNEVEN_WEIGHTS * caps.min():
        return first
    room = 0.5 * quarter / total_length
    is_cut = caps <= 2.0 * room
    parts = parts_of(graph.keep_pairs(~is_cut))
    limits = tol / 2, max_iter, room, quarter / len(parts)
    found = [part.solve(strength, Start(first.coef[tasks]), *limits) for tasks, part in parts]
    second = joined(parts, found, 0.0)
    bound = max(first.objective - first.gap, second.objective - second.gap)
    objective = second.objective + float((caps * is_cut) @ graph.lengths(second.coef * scale))
    best = min(first, replace(second, objective=objective), key=lambda s: s.objective)
    advice = first if second.stop is Stop.CONVERGED else second
    gap, n_iter = abs(best.objective - bound), first.n_iter + second.n_iter
    return judged(
        replace(best, gap=gap, n_iter=n_iter, stop=advice.stop, columns=advice.columns), tol
    )
