"""The supports that phi's search tries next, from a refitted one."""

from collections.abc import Iterator

import numpy as np

from fastpath._pathcoding.flow.linear import cheapest_cover
from fastpath._pathcoding.flow.longest_paths import best_profit_through
from fastpath._pathcoding.flow.prox import in_cost_units
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.phi.exchange import Exchange, whitener
from fastpath._pathcoding.solvers.phi.toggles import MIN_PIVOT
from fastpath._pathcoding.solvers.smooth import Expansion
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.design.columns import as_array

MAX_MEMBERS = 600  # Of an exchange, whose tableau takes time cubic in their number.
# Up to this size a support is searched closely. Most larger ones fit noise, at the end of a path,
# where perturbations find one small gain after another and would take nine tenths of the time.
MAX_PERTURBED_MEMBERS = 50
N_NEWCOMERS = 40  # From each of two rankings. More cost time, and found no better fits.
MAX_ROW_ENTRIES = 1 << 23  # Of the Hessian's rows that rank newcomers; past it, its diagonal does.
N_STAND_INS = 300  # The nodes that the members explain best, which alone are ranked for swaps.
MAX_HALVINGS = 40
SIGNIFICANT = 100  # In rounding errors: a smaller slope counts as none.


def largest(values: Floats, count: int) -> Ints:
    """Return the positions of so many of the largest values, in no order."""
    return (
        np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    )


def entry_gains(model: Expansion, penalty: GraphPenalty, curvatures: Floats) -> Floats:
    """Return what a Newton step on each node would win, given the curvature along it."""
    slopes = penalty.gains(model.gradient)
    useful = (slopes > SIGNIFICANT * model.noise) & (curvatures > 0)
    return np.divide(0.5 * slopes**2, curvatures, out=np.zeros_like(slopes), where=useful)


def proposals(
    model: Expansion,
    penalty: GraphPenalty,
    alpha: float,
    negligible: float,
    *,
    perturbs: bool,
) -> Iterator[Ints]:
    """Yield supports that may be better than the model's, the most promising first."""
    diagonal, size = model.diagonal(), int(np.count_nonzero(model.point.w))
    perturbs = perturbs and size <= MAX_PERTURBED_MEMBERS
    if size <= MAX_MEMBERS:
        nodes = _working_set(model, penalty, alpha, diagonal)
        exchange = Exchange(model, penalty, alpha, nodes, diagonal[nodes])
        yield exchange.improved(negligible, perturbs=perturbs)
    yield from _proximal_steps(model, penalty, alpha, diagonal)
    yield from _proximal_steps(
        model, penalty, alpha, np.full_like(diagonal, diagonal.max(initial=0))
    )


def _proximal_steps(
    model: Expansion, penalty: GraphPenalty, alpha: float, curvatures: Floats
) -> Iterator[Ints]:
    """Yield the exact prox on the whole graph, with ever shorter steps until it changes nothing."""
    w = model.point.w
    losses, gains = 0.5 * curvatures * w**2, entry_gains(model, penalty, curvatures)
    for step in 0.5 ** np.arange(MAX_HALVINGS):
        nodes = penalty.select(np.where(w != 0, losses / step, gains * step), alpha)
        if np.array_equal(nodes, np.flatnonzero(w)):
            return
        yield nodes


def _working_set(model: Expansion, penalty: GraphPenalty, alpha: float, diagonal: Floats) -> Ints:
    """Return the nodes on the support's paths, and those most likely to join or to replace one."""
    w, network = model.point.w, penalty.network
    members: Bools = w != 0
    if len(w) <= members.sum() + 2 * N_NEWCOMERS:
        return np.arange(len(w))
    chosen = cheapest_cover(network, members.astype(float)).throughput > 0
    gains, swap_gains = _joint_gains(model, penalty, diagonal)
    # A path that leaves from a member, or arrives at one, may spare that member's stop or start.
    joined = network._replace(
        start=np.where(members, -network.stop, network.start),
        stop=np.where(members, -network.start, network.stop),
    )
    profits = best_profit_through(joined, in_cost_units(gains, alpha))
    for merits in profits, np.maximum(gains, swap_gains) - alpha * penalty.own_costs:
        outside = np.flatnonzero(~chosen)
        chosen[outside[largest(merits[outside], N_NEWCOMERS)]] = True
    return np.flatnonzero(chosen)


def _hessian_rows(model: Expansion, nodes: Ints) -> Floats:
    """Return these rows of the Hessian, by one pass over X."""
    features, hessian = model.smooth.features, model.hessian
    bends = np.zeros((len(nodes), *model.dual.shape))
    block = as_array(features.design.take(features.columns[nodes]))
    bends[np.arange(len(nodes)), features.outputs[nodes]] = block
    bends = np.array([hessian.reduced(hessian.curvature.times(scores))[0] for scores in bends])
    products = features.design.transposed_times(np.concatenate(bends))
    rows = features.of_coef(products.reshape(len(nodes), features.n_outputs, -1))
    rows[np.arange(len(nodes)), nodes] += model.smooth.l2
    return rows


def _joint_gains(
    model: Expansion, penalty: GraphPenalty, diagonal: Floats
) -> tuple[Floats, Floats]:
    """Return each node's gain beside the refitted members, and in place of the best one to lose."""
    w, members = model.point.w, np.flatnonzero(model.point.w)
    if (
        not 0 < len(members) <= min(MAX_PERTURBED_MEMBERS, MAX_ROW_ENTRIES / len(w))
        or not diagonal[members].all()
    ):
        gains = entry_gains(model, penalty, diagonal)
        return gains, gains
    rows, scales = _hessian_rows(model, members), np.sqrt(diagonal[members])
    white = whitener(rows[:, members] / np.outer(scales, scales)) / scales
    explained = white @ rows
    left = np.maximum(diagonal - np.einsum("ij,ij->j", explained, explained), MIN_PIVOT * diagonal)
    gains = entry_gains(model, penalty, left)
    gains[members] = 0.0
    shares_left = np.divide(left, diagonal, out=np.ones(len(w)), where=(left > 0) & (w == 0))
    near = largest(-shares_left, N_STAND_INS)
    near = near[shares_left[near] < 1]
    # Each member alone supplies one direction. Dropping it hands that back to the other nodes.
    spreads = np.linalg.norm(white, axis=0)
    returned, lost = (white / spreads).T @ explained[:, near], (w[members] / spreads)[:, None]
    slopes, swap_gains = penalty.gains(model.gradient[near] - lost * returned), gains.copy()
    swap_gains[near] = 0.5 * (slopes**2 / (left[near] + returned**2) - lost**2).max(axis=0)
    return gains, swap_gains
