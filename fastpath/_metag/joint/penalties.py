"""The joint model's two penalties, and how their multipliers share the loss's gradient."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._pathcoding.flow.longest_paths import dual_norm
from fastpath._pathcoding.flow.network import Network, subnetwork
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.groups import group_deviations

FLOW_ACCURACY = 1e-12  # Any flow gives a true gap, but alpha_max rests on an exact one.


def feature_sizes(coef: Floats) -> Floats:
    """Return s, the root mean square of each column."""
    return np.sqrt(np.einsum("ij,ij->j", coef, coef) / len(coef))


def feature_gains(duals: Floats) -> Floats:
    """Return the most that `<duals[:, j], W[:, j]>` can be at `s_j = 1`, for each column j."""
    return len(duals) * feature_sizes(duals)


class Multipliers(NamedTuple):
    """A split of minus the gradient: `features + net_forces(pairs)`, with `pairs` in its caps.

    Pair e has `on_columns[e]` on `columns`, plus `conductances[e]` times its difference in
    `potentials` on all columns. So no pair stores a vector as long as a row of X.
    """

    features: Floats
    columns: Ints
    on_columns: Floats
    potentials: Floats
    conductances: Floats


@dataclass(frozen=True)
class Penalties:
    """`sum_e caps[e] * ||w_i - w_j|| + feature_alpha * psi(s)`, on the columns that are nodes."""

    graph: TaskGraph
    caps: Floats
    feature_alpha: float
    network: Network
    columns: Ints  # That of each node of the network.

    def on_nodes(self, nodes: Ints) -> Self:
        """Return the penalties if only these sorted nodes may be used."""
        return replace(self, network=subnetwork(self.network, nodes), columns=self.columns[nodes])

    def load(self, gains: Floats) -> float:
        """Return the largest ratio of a path's gains to its price, or 1 if that is more."""
        return dual_norm(self.network, gains / self.feature_alpha, at_least=1.0)

    def split(
        self, gradient: Floats, columns: Ints, pair_duals: Floats, fused: Bools
    ) -> Multipliers:
        """Complete the pairs' multipliers on some `columns` to a split of all of `-gradient`.

        Within a group of `fused` pairs the multipliers are not unique. An electrical flow evens
        out what is left to the features, as far as the caps allow. So in a group with room to
        spare, a feature enters by the group's mean gradient, and not by each task's own noise.
        """
        graph, features = self.graph, -gradient
        features[:, columns] -= graph.net_of(pair_duals)
        potentials, conductances = np.zeros(features.shape), graph.weights * fused
        if fused.any():
            groups, held = graph.groups(fused), graph.keep_pairs(fused)
            uneven = group_deviations(features, groups)
            potentials = LinearSystem(None, held, held.weights).solve(uneven, FLOW_ACCURACY)
            own = potentials.take(columns, axis=1)
            crosses = conductances * np.vecdot(own[graph.heads] - own[graph.tails], pair_duals)
            squares = (conductances * graph.lengths(potentials)) ** 2
            room = np.maximum(self.caps**2 - np.vecdot(pair_duals, pair_duals), 0.0)
            with np.errstate(all="ignore"):  # The share t at which a pair reaches its cap.
                reach = (np.sqrt(crosses**2 + squares * room) - crosses) / squares
            shares = np.ones(groups.max() + 1)
            np.fmin.at(shares, groups[graph.heads], reach)
            conductances = conductances * shares[groups[graph.heads]]
            features -= graph.net_forces(conductances, potentials)
        return Multipliers(features, columns, pair_duals, potentials, conductances)
