"""The supports that phi's search tries next, from a refitted one."""

from collections.abc import Iterator

import numpy as np

from fastpath._pathcoding.flow.linear import cheapest_cover
from fastpath._pathcoding.flow.longest_paths import best_profit_through
from fastpath._pathcoding.flow.prox import in_cost_units
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.phi.exchange import whitener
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


def proximal_steps(
    model: Expansion, penalty: GraphPenalty, alpha: float, diagonal: Floats
) -> Iterator[Ints]:
    """Yield the exact prox on the whole graph, with ever shorter steps until it changes nothing.

    It is taken in the metric of the Hessian's diagonal, and then in the plain one.
    """
    w = model.point.w
    for curvatures in diagonal, np.full_like(diagonal, diagonal.max(initial=0)):
        losses, gains = 0.5 * curvatures * w**2, entry_gains(model, penalty, curvatures)
        for step in 0.5 ** np.arange(MAX_HALVINGS):
            nodes = penalty.select(np.where(w != 0, losses / step, gains * step), alpha)
            if np.array_equal(nodes, np.flatnonzero(w)):
                break
            yield nodes


def candidates(model: Expansion, penalty: GraphPenalty, alpha: float, diagonal: Floats) -> Ints:
    """Return the nodes on the support's paths, and those most likely to join them."""
    w, network = model.point.w, penalty.network
    members: Bools = w != 0
    if len(w) <= members.sum() + 2 * N_NEWCOMERS:
        return np.arange(len(w))
    chosen = cheapest_cover(network, members.astype(float)).throughput > 0
    gains = entry_gains(model, penalty, _curvatures_left(model, diagonal)) * ~members
    # A path that leaves from a member, or arrives at one, may spare that member's stop or start.
    joined = network._replace(
        start=np.where(members, -network.stop, network.start),
        stop=np.where(members, -network.start, network.stop),
    )
    profits = best_profit_through(joined, in_cost_units(gains, alpha))
    for merits in profits, gains - alpha * penalty.own_costs:
        outside = np.flatnonzero(~chosen)
        chosen[outside[largest(merits[outside], N_NEWCOMERS)]] = True
    return np.flatnonzero(chosen)


def _curvatures_left(model: Expansion, diagonal: Floats) -> Floats:
    """Return the curvature along each node once the members are refitted, by one pass over X."""
    features, hessian, members = model.smooth.features, model.hessian, np.flatnonzero(model.point.w)
    count, most = len(members), min(MAX_PERTURBED_MEMBERS, MAX_ROW_ENTRIES / len(diagonal))
    if not 0 < count <= most or not diagonal[members].all():
        return diagonal
    scores = np.zeros((count, *model.dual.shape))
    block = as_array(features.design.take(features.columns[members]))
    scores[np.arange(count), features.outputs[members]] = block
    bends = np.concatenate([hessian.reduced(hessian.curvature.times(own))[0] for own in scores])
    products = features.design.transposed_times(bends).reshape(count, features.n_outputs, -1)
    rows, scales = features.of_coef(products), np.sqrt(diagonal[members])
    rows[np.arange(count), members] += model.smooth.l2
    explained = (whitener(rows[:, members] / np.outer(scales, scales)) / scales) @ rows
    return np.maximum(diagonal - np.einsum("ij,ij->j", explained, explained), MIN_PIVOT * diagonal)
