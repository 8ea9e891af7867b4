"""Fit tasks one by one under a fitted tree, which stays as it is: new ones, or known ones anew."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.labels import Labels, number_labels, pack_labels
from fastpath._shared.newton import Direction, damped_newton
from fastpath._tasktree.forecast import stored
from fastpath._tasktree.inference.algebra import times
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.partitions import renumber
from fastpath._tasktree.state import TaskTreeState, model_fields

ROUNDS = 4  # Each renews a task's noise, or the uncertainty over which its predictions average.
PRECISION = 1e-10
# A task may be unlike all that the tree has seen, as likely as it is to be any one of them. Its
# own slopes then get a further variance: one of these multiples of a typical slope's square.
OUTLIER_SIZES = np.array([0.0, 0.01, 0.3, 10.0])
BY_LEVEL = {"groups_", "components_", "intercept_components_", "membership_", "stability_"}


class Conditioned(NamedTuple):
    """Tasks after seeing their rows. Each has moved by its prior covariance times `duals`."""

    log_evidence: Floats  # Exact for the squared loss at a known noise, and Laplace's otherwise.
    means: Floats
    duals: Floats
    covariances: Floats
    transfer: Floats  # How much of a move of its prior mean a task's posterior mean follows.
    noise: Floats
    freedom: Floats  # What the rows add to the degrees of freedom of the noise.


def condition(
    state: TaskTreeState, panel: Panel, means: Floats, prior: Floats, known: Ints | None
) -> Conditioned:
    """Fit tasks whose models are N(means, prior): those at `known` in the tree, or new ones."""
    noise, n_rows = _before(state, known)
    noise, strength = noise * np.ones(len(means)), state.noise_strength + n_rows
    expected, fitted, duals, eye = noise, panel, np.zeros_like(means), np.eye(means.shape[1])

    def costs(duals: Floats) -> Floats:
        moves = times(prior, duals)
        losses = fitted.task_losses(fitted.scores(means + moves))
        return losses / noise + np.vecdot(duals, moves) / 2

    def expansion(duals: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the rows at unit noise, their covariance, and the duals that fit them."""
        likelihood = fitted.expand(means + times(prior, duals))
        rows = likelihood.design / np.sqrt(noise)[:, None, None]
        total = rows @ prior @ rows.mT + eye
        residuals = likelihood.residuals(means) / np.sqrt(noise)[:, None]
        return rows, total, (rows.mT @ np.linalg.solve(total, residuals[..., None]))[..., 0]

    def direction(duals: Floats) -> Direction[Floats]:
        step = expansion(duals)[2] - duals
        decrement = float(np.vdot(step, times(prior, step)))
        return Direction(lambda length: duals + length * step, decrement)

    for remaining in range(ROUNDS - 1, -1, -1):
        duals, _ = damped_newton(duals, lambda a: costs(a).sum(), direction, precision=PRECISION)
        rows, total, _ = expansion(duals)
        gain = np.linalg.solve(total, rows @ prior).mT
        transfer = eye - gain @ rows
        covariances = transfer @ prior @ transfer.mT + gain @ gain.mT  # Joseph's form.
        freedom = np.maximum(panel.counts - np.einsum("mjk,mkj->m", gain, rows), 0.0)
        scores = panel.scores(models := means + times(prior, duals))
        if remaining and panel.loss.is_quadratic:
            noise = (strength * expected + 2 * panel.task_losses(scores)) / (strength + freedom)
        elif state.is_averaged and not panel.loss.is_quadratic:
            fitted = panel.averaged(scores, panel.variances(covariances)) if remaining else panel
    ratios = noise / expected
    surprise = (panel.counts + strength) * np.log(ratios) + strength * (1 / ratios - 1)
    log_evidence = -costs(duals) - (np.linalg.slogdet(total).logabsdet + surprise) / 2
    return Conditioned(log_evidence, models, duals, covariances, transfer, noise, freedom)


def outlier_variances(
    state: TaskTreeState, panel: Panel, means: Floats, prior: Floats, known: Ints | None
) -> Floats:
    """Return the further covariance that each task's slopes most probably have: mostly zero.

    The rows that a task had before, which agreed with its slopes, limit how far these can go.
    """
    varying, (noise, n_rows) = state.units.layout.varying, _before(state, known)
    curvature = panel.data.task_sums(panel.curvatures(panel.scores(means))[0, 0]) / panel.counts
    size = np.square(means[:, varying]).sum(axis=1) / max(varying.sum(), 1) + noise
    wanted = OUTLIER_SIZES[:, None] * size
    options = wanted / (1 + wanted * n_rows * curvature / noise)
    options = options[..., None, None] * np.diag(varying)
    odds = np.array([condition(state, panel, means, prior + own, known)[0] for own in options])
    odds[1:] -= np.log(len(state.tasks_) * (len(options) - 1))
    return options[odds.argmax(axis=0), np.arange(len(means))]


def _before(state: TaskTreeState, known: Ints | None) -> tuple[Floats, Floats | float]:
    """Return these tasks' noise, and the rows behind it. A new task has the typical one."""
    if known is None:
        return np.exp(np.log(state.noise_variances_).mean(keepdims=True)), 0.0
    return state.noise_variances_[known], state.noise_freedom[known]


def with_new_tasks(
    state: TaskTreeState, panel: Panel, labels: Labels, declared: Ints
) -> TaskTreeState:
    """Put each task in its most probable home, or in its `declared` one, with a branch below it."""
    units, groups, priors = state.units, state.groups_by_depth, state.prior_covariances
    levels, relatives, coef, heights = state.group_models()
    shared = np.arange(len(groups))[:, None] <= levels
    centres, n = units.from_user(coef.sum(axis=0), heights.sum(axis=0)), len(labels)
    below = np.tensordot(~shared, priors, (0, 0))
    homes = np.arange(len(levels))[:, None].repeat(n, axis=1)
    trials = [condition(state, panel, centres[home], below[home], None)[:2] for home in homes]
    log_odds, means = map(np.array, zip(*trials, strict=True))
    # A newcomer joins a finest group in proportion to its tasks, or branches off with weight 1.
    sizes = np.where(levels == levels[-1], np.sum(groups[-2] == groups[-2, relatives, None], 1), 1)
    log_odds += np.where((declared < 0) | (declared == homes), np.log(sizes)[:, None], -np.inf)
    chances, home = softmax(log_odds, axis=0), log_odds.argmax(axis=0)
    further = outlier_variances(state, panel, centres[home], below[home], None)
    fit = condition(state, panel, centres[home], below[home] + further, None)
    joined = shared[:, home]

    covariances = None
    if state.group_covariances is not None:  # Add the doubt about the home, and about its model.
        inherited = fit.transfer @ state.group_covariances[levels[home]] @ fit.transfer.mT
        elsewhere = (means - means[home, np.arange(n)]).swapaxes(0, 1)
        covariances = fit.covariances + inherited + (elsewhere.mT * chances.T[:, None]) @ elsewhere
    own = fit.duals @ priors * ~joined[..., None]
    own[-1] += times(further, fit.duals)
    own_coef, own_heights = units.to_user(own)
    paths = np.where(shared, groups[:, relatives], -1)  # Of each home; -1 is a branch of its own.
    agrees = np.logical_and.accumulate(paths[:, :, None] == paths[:, None, home])
    membership = np.einsum("lhn,hn->ln", agrees, chances)
    membership[-1] = 1.0
    state = _with_own_slopes(state) if further.any() else state
    parts = coef[:, home] + own_coef, heights[:, home] + own_heights
    branches = np.where(joined, paths[:, home], groups.shape[1] + np.arange(n))
    new = _model_fields(state, parts, covariances) | {
        "groups_": branches[: state.n_levels_],
        "membership_": membership[: state.n_levels_],
        "stability_": np.full((state.n_levels_, n), np.nan),
        "penalty_factors_": np.ones(n),
        "noise_variances_": fit.noise,
        "noise_freedom": fit.freedom,
    }
    tasks, order = pack_labels([*state.tasks_, *labels]), np.arange(groups.shape[1] + n)
    if state.layout != "columns":  # Columns of y keep their order.
        tasks, positions = number_labels("tasks", tasks)
        order = np.argsort(positions)
    elif state.classes_ is not None:
        state = replace(state, classes_=order)
    return replace(_merged(state, new, order), tasks_=tasks)


def with_new_rows(state: TaskTreeState, panel: Panel, tasks: Ints) -> TaskTreeState:
    """Take these tasks' posteriors as priors for more of their rows."""
    units, (coef, heights) = state.units, state.user_components(tasks)
    covariances = stored(state.task_covariances, "uncertainty")[tasks]
    is_shared = ~units.layout.heights & ~(units.layout.varying & (len(heights) == state.n_levels_))
    fixed = np.zeros_like(covariances)  # What is due to the slopes that stay with the other tasks.
    if is_shared.any():
        held = np.linalg.pinv(covariances[:, is_shared][..., is_shared], hermitian=True)
        fixed = covariances[..., is_shared] @ held @ covariances[:, is_shared]
    free = (covariances - fixed) * np.outer(~is_shared, ~is_shared)
    means = units.from_user(coef.sum(axis=0), heights.sum(axis=0))
    further = outlier_variances(state, panel, means, free, tasks)
    fit = condition(state, panel, means, free + further, tasks)
    coef_change, height_change = units.to_user(fit.means - means)
    coef[-1] += coef_change
    heights[-1] += height_change
    state = _with_own_slopes(state) if further.any() else state
    covariances = fit.covariances + fit.transfer @ fixed @ fit.transfer.mT
    new = _model_fields(state, (coef, heights), covariances)
    new |= {
        "noise_variances_": fit.noise,
        "noise_freedom": state.noise_freedom[tasks] + fit.freedom,
    }
    order = np.arange(len(state.tasks_))
    order[tasks] = len(order) + np.arange(len(tasks))
    return _merged(state, new, order)


def _with_own_slopes(state: TaskTreeState) -> TaskTreeState:
    """Make the single tasks a level, if they are not one."""
    if state.n_levels_ == len(state.intercept_components_):
        return state
    return replace(
        state,
        n_levels_=state.n_levels_ + 1,
        groups_=state.groups_by_depth,
        components_=np.concatenate([state.components_, np.zeros_like(state.components_[:1])]),
        membership_=np.pad(state.membership_, ((0, 1), (0, 0)), constant_values=1.0),
        stability_=np.pad(state.stability_, ((0, 1), (0, 0)), constant_values=1.0),
    )


def _model_fields(state: TaskTreeState, parts: Any, covariances: Floats | None) -> dict[str, Any]:
    if covariances is None:
        return model_fields(state.units, state.n_levels_, parts, None)
    wide = covariances * state.inflation + state.drift
    return model_fields(state.units, state.n_levels_, parts, wide) | {
        "task_covariances": covariances
    }


def _merged(state: TaskTreeState, new: dict[str, Any], order: Ints) -> TaskTreeState:
    """Append more tasks' fields to the state's, and take the tasks in this order."""
    fields: dict[str, Any] = {"groups_": state.groups_, "log_likelihood_": np.nan}
    for name, more in new.items():
        axis = int(name in BY_LEVEL)
        fields[name] = np.concatenate([vars(state)[name], more], axis).take(order, axis)
    fields["groups_"] = np.array([renumber(labels) for labels in fields["groups_"]])
    return replace(state, **fields, objective_=np.nan, dual_gap_=np.nan)
