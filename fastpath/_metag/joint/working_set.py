"""Which features ADMM works on, and in what units."""

import numpy as np

from fastpath._metag.joint.admm import Iterate
from fastpath._metag.joint.penalties import Multipliers, Penalties, feature_gains, feature_sizes
from fastpath._metag.smooth.task_losses import Expansion, TaskLosses
from fastpath._pathcoding.flow.longest_paths import best_profit_through
from fastpath._pathcoding.flow.prox import in_cost_units
from fastpath._shared.arrays import Floats, Ints

FEWEST_ENTERING = 100  # Below this many features a step costs no less, being overhead.
GROWTH = 4  # Entering features to each one in the set. Many more would mostly leave again.
MARGIN = 1.1  # A feature within this factor of entering is taken along, to save a later restart.
MOST_RHO = 1e3  # Times the loss's curvature: ample to hold a feature at zero.


def first_nodes(penalties: Penalties, point: Expansion, split: Multipliers) -> Ints:
    """Keep the nodes in use and those that only their pairs hold at zero, and add others."""
    columns = penalties.columns
    gains, unaided = feature_gains(split.features)[columns], feature_gains(point.gradient)[columns]
    is_kept = feature_sizes(point.coef)[columns] > 0
    profits = _profits(penalties, np.where(is_kept, gains, MARGIN * unaided))
    is_kept |= (profits > 0) & np.isin(columns, split.columns)
    is_kept[gains.argmax()] = True  # No working set is empty.
    nodes = np.flatnonzero(is_kept)
    return _grown(penalties, nodes, gains / penalties.on_nodes(nodes).load(gains[nodes]))


def next_nodes(
    penalties: Penalties, nodes: Ints, gains: Floats, state: Iterate, tolerated: float
) -> Ints:
    """Add nodes if those outside would overload a path by more than the `tolerated` share."""
    gains = gains.copy()
    gains[nodes] = feature_gains(state.feature_duals)  # These overload none by themselves.
    is_short = penalties.load(gains) > min(1.0 + tolerated, MARGIN)
    return _grown(penalties, nodes, gains) if is_short else nodes


def _grown(penalties: Penalties, nodes: Ints, gains: Floats) -> Ints:
    """Add the nodes on the most profitable paths."""
    inflated = MARGIN * gains
    inflated[nodes] = gains[nodes]
    profits = _profits(penalties, inflated)
    profits[nodes] = 0.0
    best = np.argsort(-profits)[: max(GROWTH * len(nodes), FEWEST_ENTERING)]
    return np.union1d(nodes, best[profits[best] > 0])


def _profits(penalties: Penalties, gains: Floats) -> Floats:
    return best_profit_through(penalties.network, in_cost_units(gains, penalties.feature_alpha))


def first_units(losses: TaskLosses) -> Floats:
    """Return what to divide each column by, so that psi has about the same curvature in all.

    That curvature is a multiplier over a coefficient, and so goes with the size of the column.
    """
    sizes = np.sqrt(_squares(losses))
    largest = sizes.max() or 1.0
    return np.sqrt(largest * np.where(sizes > 0, sizes, largest))


def measured_units(losses: TaskLosses, units: Floats, state: Iterate) -> Floats:
    """Move the units half of the way to those that the curvatures in `state` ask for."""
    columns, units = state.columns, units.copy()
    curvatures = mean_bend(losses) * _squares(losses)[columns]
    most = np.minimum(MOST_RHO * curvatures, curvatures.max())
    with np.errstate(divide="ignore", invalid="ignore"):
        seen = np.linalg.norm(state.feature_duals, axis=0) / np.linalg.norm(state.coef, axis=0)
    # A feature that rides on another's path has no multiplier, but the system needs its rho.
    wanted = np.maximum(np.sqrt(np.fmin(seen, most) / state.rho), units[columns].min())
    units[columns] = np.sqrt(units[columns] * wanted)
    return units


def mean_bend(losses: TaskLosses) -> float:
    """Return the loss's curvature in a score at W = 0, for a weight of one."""
    total = losses.at_zero.bends.sum()
    return float(total / losses.loss.weights.sum()) if total else 1.0


def _squares(losses: TaskLosses) -> Floats:
    return np.mean(losses.column_sizes**2, axis=0) + losses.ridge
