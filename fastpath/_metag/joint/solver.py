"""Rounds of ADMM on a working set of features, until the gap on all features is within `tol`."""

from dataclasses import replace

import numpy as np

from fastpath._metag.joint import working_set
from fastpath._metag.joint.admm import ADMM, Iterate
from fastpath._metag.joint.certificate import JointCertificate
from fastpath._metag.joint.loss_model import LossModel
from fastpath._metag.joint.penalties import Multipliers, Penalties
from fastpath._metag.task_losses import Expansion, TaskLosses
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.by_task import TaskRows

STEPS_PER_ROUND = 10  # A certificate reads all of X, and costs about as much as three steps.
PROGRESS = 0.9  # A round is idle unless it brings the gap to this share of its narrowest.
PATIENCE = 100  # Idle rounds in a row, after which more are in vain.
SLOW_ROUNDS = 8  # A fit that needs twice as many has its columns' units measured this often.
MOST_RESCALING = 10.0  # Of a start. One from further off, as from infinite alpha, says little.
BYTES_PER_PAIR_ENTRY = 48  # A copy and a multiplier, their last versions, and two temporaries.


class JointSolver:
    """One solve."""

    def __init__(self, losses: TaskLosses, penalties: Penalties, tol: float) -> None:
        self._losses, self._penalties = losses, penalties
        self.proof = JointCertificate(penalties, losses.at_zero, tol)

    def solve(self, coef: Floats, state: Iterate | None, limit: int) -> tuple[Iterate, int]:
        """Improve `proof`, from `coef`. Return where to resume, and the rounds taken."""
        penalties, losses, proof = self._penalties, self._losses, self.proof
        point = min(losses(coef), losses.at_zero, key=lambda start: start.value)
        model, state = LossModel(point), state or self._cold_start()
        fused = penalties.graph.lengths(point.coef) == 0
        split = penalties.split(point.gradient, state.columns, state.pair_duals, fused)
        nodes = working_set.first_nodes(penalties, point, split)
        state, split = _rescaled(state, split, penalties, fused)
        units, narrowest, n_idle = working_set.first_units(losses), np.inf, 0

        for n_rounds in range(1, limit + 1):
            if is_slow := n_rounds > SLOW_ROUNDS and n_rounds % SLOW_ROUNDS == 0:
                units = working_set.measured_units(losses, units, state)
            if is_new := n_rounds == 1 or len(nodes) > len(state.columns):
                part = penalties.on_nodes(nodes)
                state = _moved(state, part, point, split)
            if is_new or is_slow:
                admm = ADMM(part, losses.ridge, units[part.columns], state)
                design = _on_columns(losses.design, part.columns, units[part.columns])
            if is_new or is_slow or not losses.loss.is_quadratic:
                admm.set_curvature(design.reweighted(model.bends))
            admm.run(*model.on_columns(part.columns), STEPS_PER_ROUND)

            state = admm.iterate()
            proof.offer_point(
                point := self._at(state.coef, part.columns), penalties.feature_alpha * admm.psi
            )
            if n_idle:  # The last digit of W may be what unbalances its gradient.
                self._offer_predicted(model.centre, admm, state)
            centre = model.move_towards(self._at(admm.coef, part.columns))
            split = penalties.split(centre.gradient, part.columns, state.pair_duals, admm.fused)
            gains = proof.offer_scaled(centre, centre.slopes, centre.gradient, split)
            if losses.ridge:
                proof.offer_to_ridge(centre, split, state.feature_duals)

            width = proof.gap.width
            narrowest, n_idle = (
                (width, 0) if width < PROGRESS * narrowest else (narrowest, n_idle + 1)
            )
            if proof.is_met or n_idle == PATIENCE:
                break
            tolerated = 0.0 if n_idle else part.load(gains[nodes]) - 1.0
            nodes = working_set.next_nodes(penalties, nodes, gains, state, tolerated)
        return state, n_rounds

    def _cold_start(self) -> Iterate:
        """Return no features, and penalty parameters that match the curvature of the loss."""
        penalties, rho = self._penalties, working_set.mean_bend(self._losses)
        m, n_pairs = penalties.graph.n_tasks, len(penalties.caps)
        setting, none = (np.arange(0), penalties.feature_alpha, penalties.caps), np.zeros((m, 0))
        pairs = np.full(n_pairs, rho * m / max(2 * n_pairs, 1))
        return Iterate(*setting, none, none, np.zeros((n_pairs, 0)), rho, pairs)

    def _offer_predicted(self, centre: Expansion, admm: ADMM, state: Iterate) -> None:
        """Offer the slopes that the model predicts after its step from `centre`."""
        losses, slopes = self._losses, centre.slopes + admm.change_of_slopes
        gradient = losses.design.transposed_times(slopes) + losses.ridge * centre.coef
        split = self._penalties.split(gradient, state.columns, state.pair_duals, admm.fused)
        self.proof.offer_scaled(centre, slopes, gradient, split)

    def _at(self, coef: Floats, columns: Ints) -> Expansion:
        whole = np.zeros(self.proof.point.coef.shape)
        whole[:, columns] = coef
        return self._losses(whole)


def _on_columns(design: TaskRows, columns: Ints, units: Floats) -> TaskRows:
    data = replace(design.data, X=design.data.X.take(columns, axis=1))
    scale, anchor = design.scale[columns] * units, design.anchor.take(columns, axis=1)
    return TaskRows(data, design.weights, design.centred, scale, anchor)


def _moved(state: Iterate, part: Penalties, point: Expansion, split: Multipliers) -> Iterate:
    """Return the state on the working set of `part`."""
    columns, n_pairs = part.columns, len(part.caps)
    check_memory(
        BYTES_PER_PAIR_ENTRY * n_pairs * len(columns),
        f"Fitting {len(columns)} features on {n_pairs} pairs of tasks",
        "Raise feature_alpha, or use a sparser task_graph",
    )
    return state._replace(
        columns=columns,
        coef=point.coef.take(columns, axis=1),
        feature_duals=split.features.take(columns, axis=1),
        pair_duals=split.of_pairs(part.graph, columns),
    )


def _rescaled(
    state: Iterate, split: Multipliers, penalties: Penalties, fused: Bools
) -> tuple[Iterate, Multipliers]:
    """Scale what was found at other strengths with them. A fused pair's cap does not bind."""
    limits = 1 / MOST_RESCALING, MOST_RESCALING
    ratio = float(np.clip(penalties.feature_alpha / state.feature_alpha, *limits))
    ratios = np.where(fused, ratio, np.clip(penalties.caps / state.caps, *limits))
    state = state._replace(rho=ratio * state.rho, tau=ratios * state.tau)
    return state, split._replace(
        features=ratio * split.features,
        on_columns=ratios[:, None] * split.on_columns,
        potentials=ratio * split.potentials,
    )
