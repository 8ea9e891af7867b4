"""Iterated local search among a few hundred nodes, on the smooth part's quadratic model."""

import numpy as np
from scipy import linalg, optimize

from fastpath._pathcoding.flow.network import Network, subnetwork
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.phi.toggles import Links, Tableau, Trial, descend, fill_distances
from fastpath._pathcoding.solvers.refit import damped_cholesky
from fastpath._pathcoding.solvers.smooth import Expansion
from fastpath._shared.arrays import Bools, Floats, Ints

MAX_STEPS = 64  # Of one descent, whose work grows with their square.
MAX_ROUNDS = 2  # Of perturbations. A search that still gains is better off with fresh nodes.
DAMPING = 1e-11  # Lets members repeat each other; above rounding, and well below `MIN_PIVOT`.
NO_NODES = np.empty(0, dtype=np.int64)


def whitener(hessian: Floats) -> Floats:
    """Return W such that `W'W` inverts a Hessian whose diagonal is near one."""
    if not len(hessian):
        return hessian
    return linalg.lapack.dtrtri(damped_cholesky(hessian + DAMPING * np.eye(len(hessian))))[0].T


class Exchange:
    """Moves a support within `nodes`, starting from that of `model`, which must be refitted.

    A *perturbation* toggles some nodes whatever that costs, and a descent then makes the best of
    it. So dropping a node finds its best swap, and adding one grows a path from it.
    """

    def __init__(
        self,
        model: Expansion,
        penalty: GraphPenalty,
        alpha: float,
        nodes: Ints,
        diagonal: Floats,
    ) -> None:
        self._nodes, self._positive, size = nodes, penalty.positive, len(nodes)
        hessian = model.hessian.matrix(model.smooth.features.on(nodes))
        self._tableau = _tableau(model, nodes, hessian + model.smooth.l2 * np.eye(size), diagonal)
        self._links = Links(
            alpha * penalty.own_costs[nodes],
            alpha * _savings(subnetwork(penalty.network, nodes)),
            *np.empty((2, size + 1), dtype=np.int64),
        )
        self._cover()
        self._trial = Trial(
            pivots=np.empty(size),
            slopes=np.empty(size),
            before=np.full(size + 1, size),
            after=np.full(size + 1, size),
            members=np.empty(size, dtype=np.int64),
            locked=np.empty(size, dtype=bool),
            toggled=np.empty(MAX_STEPS, dtype=np.int64),
            updates=np.empty((MAX_STEPS, size)),
            divisors=np.empty(MAX_STEPS),
        )

    def improved(self, negligible: float, perturbs: bool) -> Ints:
        """Move for as long as a descent gains more than `negligible`, and return the support."""
        for _ in range(MAX_ROUNDS):
            while self._move(NO_NODES, negligible):
                pass
            forced = self._perturbations() if perturbs else []
            if not sum(self._move(nodes, negligible) for nodes in forced):
                break
        return self._nodes[self._tableau.pivots < 0]

    def _perturbations(self) -> list[Ints]:
        """Return each path, and then each node from the most gaining down."""
        _, pivots, slopes = self._tableau
        before, after = self._links.before, self._links.after
        nobody, paths = len(pivots), []
        for first in np.flatnonzero((pivots < 0) & (before[:-1] == nobody) & (after[:-1] < nobody)):
            path = [first]
            while after[path[-1]] < nobody and len(path) < MAX_STEPS // 2:
                path.append(after[path[-1]])
            paths.append(np.array(path))
        gains = np.divide(slopes**2, pivots, out=np.zeros(nobody), where=pivots != 0)
        return [*paths, *np.argsort(-gains, kind="stable")[:, None]]

    def _move(self, forced: Ints, negligible: float) -> bool:
        """Try a descent, and keep it if it gains."""
        n_steps, change = descend(self._tableau, self._links, self._trial, forced, self._positive)
        if not change < -negligible:
            return False
        (rows, pivots, slopes), trial = self._tableau, self._trial
        updates = trial.updates[:n_steps]
        rows -= np.dot(updates.T / trial.divisors[:n_steps], updates)
        pivots[:], slopes[:] = trial.pivots, trial.slopes
        self._cover()
        return True

    def _cover(self) -> None:
        """Link the members so as to save most, which makes their cost equal to phi."""
        members, (_, savings, before, after) = np.flatnonzero(self._tableau.pivots < 0), self._links
        forward = np.triu(savings[np.ix_(members, members)])
        tails, heads = optimize.linear_sum_assignment(forward, maximize=True)
        saving = forward[tails, heads] > 0
        tails, heads = members[tails[saving]], members[heads[saving]]
        before[:] = after[:] = len(self._nodes)
        before[heads], after[tails] = tails, heads


def _tableau(model: Expansion, nodes: Ints, hessian: Floats, diagonal: Floats) -> Tableau:
    """Sweep the Hessian of `nodes` on all of the model's support at once."""
    w = model.point.w[nodes]
    # Unlike the block, `diagonal` has a floor where the covariates explain a feature.
    scales = np.sqrt(np.maximum(hessian.diagonal(), diagonal))
    scales[scales == 0] = 1.0
    hessian = hessian / np.outer(scales, scales)
    members: Bools = w != 0
    white = whitener(hessian[np.ix_(members, members)])
    explained = white @ hessian[members]
    explained[:, members] = -white
    rows = hessian * np.outer(~members, ~members) - explained.T @ explained
    pivots = np.where(members, rows.diagonal(), np.maximum(rows.diagonal(), 0.0))
    return Tableau(rows, pivots, np.where(members, w * scales, -model.gradient[nodes] / scales))


def _savings(network: Network) -> Floats:
    """Return what it saves to go on from one node to another, and not to stop and start again."""
    size = len(network.start)
    distances = np.full((size, size), np.inf)
    np.fill_diagonal(distances, 0.0)
    fill_distances(network, distances)
    savings = np.zeros((size + 1, size + 1))
    savings[:-1, :-1] = np.maximum(network.start[:, None] + network.stop - distances, 0.0)
    np.fill_diagonal(savings, 0.0)
    return savings + savings.T
