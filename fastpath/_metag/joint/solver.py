"""Rounds of ADMM on a working set of features, until the gap on all features is within `tol`."""

import numpy as np

from fastpath._metag.joint import working_set
from fastpath._metag.joint.admm import ADMM, Iterate
from fastpath._metag.joint.penalties import Multipliers, Penalties, feature_gains
from fastpath._metag.smooth.task_losses import Expansion
from fastpath._metag.solvers.certificate import SUM_ROUNDING, Certificate, dual_value
from fastpath._shared.arrays import EPSILON, Bools, Floats
from fastpath._shared.newton import armijo_steps

STEPS_PER_ROUND = 10  # A certificate reads all of X, and costs about as much as three steps.
PROGRESS = 0.9  # A round is idle unless it brings the gap to this share of its narrowest.
PATIENCE = 100  # Idle rounds in a row, after which more are in vain.
SLOW_ROUNDS = 8  # A fit that needs twice as many has its columns' units measured this often.
MOST_RESCALING = 10.0  # Of a start. One from further off, as from infinite alpha, says little.
# At the model's solution, the objective falls if the loss exceeds its tangent by less than the
# model's `step' H step`. An exact model uses up half of that.
TRUSTED = 0.9
ROUNDINGS = 8.0  # Of the loss: an excess below this many says nothing of the model.
# At 2 the damped model lies above Huber's loss. It is eased slowly, and restored quickly.
FIRST_DAMPING, MOST_DAMPING, EASING, RESTORING = 0.5, 2.0, 0.5, 8.0


def solve_by_admm(
    proof: Certificate, penalties: Penalties, centre: Expansion, state: object, limit: int
) -> tuple[Iterate, int]:
    """Improve `proof`, from `centre` and any earlier `state`. Return the last, and the rounds.

    A round minimises a quadratic model of the loss about `centre`. A row on a straight stretch of
    its loss would draw the steps on without end, so it is given a share of a parabola's curvature.
    """
    losses, graph = centre.losses, penalties.graph
    if not (isinstance(state, Iterate) and len(state.caps) == len(penalties.caps)):
        state = Iterate.cold(penalties, working_set.mean_bend(losses))
    point, fused = centre, graph.lengths(centre.coef) == 0
    first_value = max(centre.value, losses.at_zero.value)
    split = penalties.split(point.gradient, state.columns, state.pair_duals, fused)
    nodes = working_set.first_nodes(penalties, point, split)
    state, split = _rescaled(state, split, penalties, fused)
    units, damping, narrowest, n_idle = working_set.first_units(losses), FIRST_DAMPING, np.inf, 0

    for n_rounds in range(1, limit + 1):
        if is_slow := n_rounds > SLOW_ROUNDS and n_rounds % SLOW_ROUNDS == 0:
            units = working_set.measured_units(losses, units, state)
        if is_new := n_rounds == 1 or len(nodes) > len(state.columns):
            state = state.on_columns(part := penalties.on_nodes(nodes), point.coef, split)
        if is_new or is_slow:
            admm = ADMM(losses, part, units[part.columns], state)
        if not losses.loss.is_quadratic:
            admm.set_curvature(np.maximum(centre.bends, damping * centre.parabolas))
        target, moves = admm.run(centre, STEPS_PER_ROUND)

        state, coef = admm.iterate(), np.zeros(target.shape)
        coef[:, state.columns] = state.coef
        proof.offer_point(point := losses(coef), penalties.feature_alpha * admm.psi)
        # The model's slopes cancel the multipliers, to digits for which W has no room.
        slopes = centre.slopes + admm.bends * moves
        centre, length = _towards(centre, target, float(admm.bends @ moves[0] ** 2))
        damping = min(damping * (EASING if length == 1 else RESTORING), MOST_DAMPING)
        gradient = losses.design.transposed_times(slopes) + losses.ridge * centre.coef
        split = penalties.split(gradient, state.columns, state.pair_duals, admm.fused)
        gains = _offer_bound(proof, penalties, centre, slopes, gradient, split)

        width = proof.gap.width
        narrowest, n_idle = (width, 0) if width < PROGRESS * narrowest else (narrowest, n_idle + 1)
        # Steps grow without end once rho is lost in the rounding of a singular Gram matrix.
        has_diverged = EPSILON * centre.value > first_value
        if proof.is_met or n_idle == PATIENCE or has_diverged:
            break
        tolerated = 0.0 if n_idle else part.load(gains[nodes]) - 1.0
        nodes = working_set.next_nodes(penalties, nodes, gains, state, tolerated)
    return state, n_rounds


def _towards(centre: Expansion, target: Floats, curvature: float) -> tuple[Expansion, float]:
    """Go as far towards the model's solution as the model, which has this `curvature`, holds."""
    loss = centre.losses.loss
    for length, slack in armijo_steps(0.0, 0.0, ROUNDINGS * centre.rounding):
        point = centre.losses(target + (1.0 - length) * (centre.coef - target))
        excess = 0.0 if loss.is_quadratic else loss.fenchel_gap(point.scores, centre.slopes)
        if excess <= TRUSTED * length * curvature + slack:
            return point, length
    return centre, 0.0


def _offer_bound(
    proof: Certificate,
    penalties: Penalties,
    point: Expansion,
    slopes: Floats,
    gradient: Floats,
    split: Multipliers,
) -> Floats:
    """Scale `slopes`, and the `gradient` that they give, until its `split` is feasible.

    Then no pair is beyond its cap, and no path's gains exceed its price. Return each node's gain.
    No float cancels the gradient of a column in huge units to within its price, so a gain is
    forgiven its rounding, which is charged at the coefficient.
    """
    losses = point.losses
    noise = SUM_ROUNDING * losses.residual_sizes(slopes)[:, None] * losses.column_sizes
    gains = feature_gains(np.maximum(abs(split.features) - noise, 0.0))[penalties.columns]
    # The flow that a split adds takes no pair further beyond its cap.
    loads = np.sqrt(np.vecdot(split.on_columns, split.on_columns)) / penalties.caps
    work = -float(np.vdot(gradient, point.coef) + np.vdot(noise, abs(point.coef)))
    scale = 1.0 / loads.max(initial=penalties.load(gains))
    proof.offer_bound(dual_value(point, slopes, point.coef, work, scale))
    return gains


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
