"""Rounds of ADMM on a working set of features, until the gap on all features is within `tol`."""

from collections.abc import Callable

import numpy as np

from fastpath._metag.joint.admm import ADMM, Iterate
from fastpath._metag.joint.certificate import Certificate
from fastpath._metag.joint.loss_model import LossModel
from fastpath._metag.joint.penalties import Multipliers, Penalties, feature_gains
from fastpath._metag.task_losses import Expansion, TaskLosses
from fastpath._pathcoding.flow.longest_paths import best_profit_through
from fastpath._pathcoding.flow.prox import in_cost_units
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskDesign

STEPS_PER_ROUND = 10  # A certificate reads all of X, and costs about as much as three steps.
FEWEST_ENTERING = 100  # Below this many features a step costs no less, being overhead.
GROWTH = 4  # Entering features to each one in the set. Many more would mostly leave again.
MARGIN = 1.1  # A feature within this factor of entering is taken along, to save a later restart.
PROGRESS, PATIENCE = 0.9, 100  # Rounds that may fail to bring the gap to this share of its best.
MOST_RESCALING = 10.0  # Of a start. One from further off, as from infinite alpha, says little.
BYTES_PER_PAIR_ENTRY = 48  # A copy and a multiplier, their last versions, and two temporaries.


class JointSolver:
    """One solve. `design_of(columns, units)` is the design of those columns, divided by `units`."""

    def __init__(
        self,
        losses: TaskLosses,
        design_of: Callable[[Ints, Floats], TaskDesign],
        penalties: Penalties,
    ) -> None:
        self._losses, self._design_of, self._penalties = losses, design_of, penalties
        self.proof = Certificate(penalties, losses.at_zero)

    def solve(
        self, coef: Floats, state: Iterate | None, tol: float, limit: int
    ) -> tuple[Iterate, int]:
        """Improve `proof`, from `coef`. Return where to resume, and the rounds taken."""
        penalties, losses, proof = self._penalties, self._losses, self.proof
        point = min(losses(coef), losses.at_zero, key=lambda start: start.value)
        model, state = LossModel(point), state or self._cold_start()
        fused = penalties.graph.lengths(point.coef) == 0
        split = penalties.split(point.gradient, state.columns, state.pair_duals, fused)
        nodes, narrowest, n_idle = self._first_nodes(point, split), np.inf, 0
        state, split = _rescaled(state, split, penalties, fused)
        for n_rounds in range(1, limit + 1):
            if is_new := n_rounds == 1 or len(nodes) > len(state.columns):
                part = penalties.on_nodes(nodes)
                admm, design = self._restart(part, state, point, split)
            if is_new or not losses.loss.is_quadratic:
                admm.set_model(design.reweighted(model.bends), *model.on_columns(part.columns))
            admm.run(STEPS_PER_ROUND)
            state = admm.iterate()
            proof.offer_point(point := self._at(state.coef, part.columns), admm.psi)

            centre = model.move_towards(self._at(admm.coef, part.columns))
            split = penalties.split(centre.gradient, part.columns, state.pair_duals, admm.fused)
            gains, load = proof.offer_scaled(centre, split)
            if losses.ridge:
                proof.offer_absorbed(centre, split, state.feature_duals)
            gap = proof.gap
            is_narrower = gap.width < PROGRESS * narrowest
            narrowest, n_idle = (gap.width, 0) if is_narrower else (narrowest, n_idle + 1)
            if gap.is_within(tol * proof.objective) or n_idle == PATIENCE:
                break
            own_load = part.load(gains[nodes])
            if load - own_load > own_load - 1.0:  # Most of the excess is outside the working set.
                nodes = self._grown(nodes, gains / own_load)
        return state, n_rounds

    def _cold_start(self) -> Iterate:
        """Return no features, and as much stiffness from each penalty as the loss has curvature."""
        graph, origin = self._penalties.graph, self._losses.at_zero
        none, n_pairs = np.zeros((graph.n_tasks, 0)), len(graph.heads)
        bend = origin.bends.sum()
        stiffness = float(bend / self._losses.loss.weights.sum()) if bend else 1.0
        pairs = np.full(n_pairs, stiffness * graph.n_tasks / max(2 * n_pairs, 1))
        setting = np.arange(0), self._penalties.feature_alpha, self._penalties.caps
        return Iterate(*setting, none, none, np.zeros((n_pairs, 0)), stiffness, pairs)

    def _first_nodes(self, point: Expansion, split: Multipliers) -> Ints:
        """Keep the nodes in use and those that only their pairs hold at zero, and add others."""
        penalties, columns = self._penalties, self._penalties.columns
        gains, unaided = feature_gains(split.features)[columns], feature_gains(point.gradient)
        is_kept: Bools = point.coef.any(axis=0)[columns]
        profits = self._profits(np.where(is_kept, gains, MARGIN * unaided[columns]))
        is_kept |= (profits > 0) & np.isin(columns, split.columns)
        is_kept[gains.argmax()] = True  # No working set is empty.
        nodes = np.flatnonzero(is_kept)
        return self._grown(nodes, gains / penalties.on_nodes(nodes).load(gains[nodes]))

    def _grown(self, nodes: Ints, gains: Floats) -> Ints:
        """Add the nodes on the most profitable paths."""
        inflated = MARGIN * gains
        inflated[nodes] = gains[nodes]
        profits = self._profits(inflated)
        profits[nodes] = 0.0
        best = np.argsort(-profits)[: max(GROWTH * len(nodes), FEWEST_ENTERING)]
        return np.union1d(nodes, best[profits[best] > 0])

    def _profits(self, gains: Floats) -> Floats:
        penalties = self._penalties
        return best_profit_through(penalties.network, in_cost_units(gains, penalties.feature_alpha))

    def _restart(
        self, part: Penalties, state: Iterate, point: Expansion, split: Multipliers
    ) -> tuple[ADMM, TaskDesign]:
        """Carry the state over to the working set of `part`."""
        columns, units, n_pairs = part.columns, self._units()[part.columns], len(part.caps)
        check_memory(
            BYTES_PER_PAIR_ENTRY * n_pairs * len(columns),
            f"Fitting {len(columns)} features on {n_pairs} pairs of tasks",
            "Raise feature_alpha, or use a sparser task_graph",
        )
        start = state._replace(
            coef=point.coef.take(columns, axis=1),
            feature_duals=split.features.take(columns, axis=1),
            pair_duals=split.of_pairs(part.graph, columns),
        )
        return ADMM(part, self._losses.ridge, units, start), self._design_of(columns, units)

    def _units(self) -> Floats:
        """Return what to divide each column by, so that psi has about the same curvature in all.

        That is a multiplier over a coefficient, and so goes with the size of the column.
        """
        losses = self._losses
        sizes = np.sqrt(np.mean(losses.column_sizes**2, axis=0) + losses.ridge)
        largest = sizes.max() or 1.0
        return np.sqrt(largest * np.where(sizes > 0, sizes, largest))

    def _at(self, coef: Floats, columns: Ints) -> Expansion:
        whole = np.zeros(self.proof.point.coef.shape)
        whole[:, columns] = coef
        return self._losses(whole)


def _rescaled(
    state: Iterate, split: Multipliers, penalties: Penalties, fused: Bools
) -> tuple[Iterate, Multipliers]:
    """Scale what was found at other strengths with them. A fused pair's cap does not bind."""
    limits = 1 / MOST_RESCALING, MOST_RESCALING
    ratio = float(np.clip(penalties.feature_alpha / state.feature_alpha, *limits))
    ratios = np.where(fused, ratio, np.clip(penalties.caps / state.caps, *limits))
    state = state._replace(
        stiffness=ratio * state.stiffness, pair_stiffness=ratios * state.pair_stiffness
    )
    return state, split._replace(
        features=ratio * split.features,
        on_columns=ratios[:, None] * split.on_columns,
        potentials=ratio * split.potentials,
    )
