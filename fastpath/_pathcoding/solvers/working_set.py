"""The nodes that a fit may change, until the gradient on the whole graph is looked at again."""

import numpy as np

from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._shared.arrays import Floats, Ints

MIN_NEWCOMERS = 100  # Fewer would save less than another pass over X costs.
GROWTH = 0.6  # Newcomers, as a share of the nodes in use.
NEAR = 0.1  # A path may join if it lacks this share of a typical node's cost to make a profit.
_TIE = 1e-9  # Profits along one path differ by rounding, which is far less than this share.


def working_set(
    penalty: GraphPenalty, alpha: float, cover: Cover, gradient: Floats
) -> tuple[Ints, bool]:
    """Return the nodes in use and those on the paths that most violate the dual constraint.

    Also say whether all paths that violate it are there.
    """
    chosen = (cover.w != 0) | penalty.free_nodes(alpha)
    if cover.atoms:
        chosen[cover.atoms.nodes] = True
    if len(used := chosen.nonzero()[0]) == len(chosen):
        return used, True
    # The gains on the paths in use will fall to their price. Without that, every detour from them
    # would rank above the paths that are really missing.
    gains = penalty.gains(gradient)
    level = gains[used].dot(np.abs(cover.w[used])) / cover.psi if cover.psi else 0.0
    gains[used] *= ~penalty.free[used] * (alpha / max(level, alpha))
    profits, threshold = penalty.profits(gains, alpha), -NEAR * penalty.typical_cost
    profits[used] = -np.inf
    waiting, count = profits[profits >= threshold], max(MIN_NEWCOMERS, int(GROWTH * len(used)))
    if len(waiting) > count:
        threshold = np.partition(waiting, -count)[-count]
    # Every node of the best path through j profits at least as much as j does, so a threshold
    # admits whole paths, provided that rounding does not part them.
    chosen |= profits >= threshold - _TIE * (abs(threshold) + penalty.own_costs)
    return chosen.nonzero()[0], threshold <= 0
