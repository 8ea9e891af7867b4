"""Bayes' rule for single tasks under a fitted tree, which stays as it is."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.labels import Labels, number_labels, pack_labels
from fastpath._tasktree.inference.algebra import cholesky, times
from fastpath._tasktree.inference.posterior import Level
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.partitions import renumber
from fastpath._tasktree.state import TaskTreeState, model_fields, stored

SETTLED = 1e-3  # A round that moves no task by so many standard errors is the last.
MAX_ROUNDS = 100  # Ends the rounds of a task that circles about its answer.
# A task may be unlike all that the tree has seen, as likely as it is to be any one of them. Its
# own slopes then get a further variance: one of these multiples of a typical slope's square.
OUTLIER_SIZES = np.array([0.0, 0.01, 0.3, 10.0])
BY_LEVEL = {"groups_", "components_", "intercept_components_", "membership_", "stability_"}


class Belief(NamedTuple):
    """What is known of some tasks before their new rows are seen."""

    tables: Floats  # Of their components at each depth.
    covariances: Floats  # Of what the rows may add to each.
    noise: Floats
    freedom: Floats  # What their earlier rows gave to the degrees of freedom of the noise.


class Conditioned(NamedTuple):
    """The same tasks after seeing their rows."""

    log_evidence: Floats  # Exact for the squared loss at a known noise, and Laplace's otherwise.
    level: Level
    freedom: Floats


def with_new_tasks(
    state: TaskTreeState, panel: Panel, labels: Labels, declared: Ints
) -> TaskTreeState:
    """Put each task in its most probable home, or in its `declared` one, with a branch below it."""
    groups, (paths, tables), n = state.groups_by_depth, state.homes(), len(labels)
    noise = np.full(n, np.exp(np.log(state.noise_variances_).mean()))
    below = (paths < 0)[..., None, None] * state.prior_covariances[:, None]

    def belief(homes: Ints) -> Belief:
        return Belief(tables[:, homes], below[:, homes], noise, np.zeros(n))

    homes = np.arange(paths.shape[1])[:, None].repeat(n, axis=1)
    trials = (_condition(state, panel, belief(home)) for home in homes)
    outcomes = [(trial.log_evidence, trial.level.means) for trial in trials]
    log_odds, means = map(np.array, zip(*outcomes, strict=True))
    # A newcomer joins a finest group in proportion to its tasks, or branches off with weight 1.
    sizes = np.append(np.bincount(groups[-2]), 1)[paths[-2]]
    log_odds += np.where((declared < 0) | (declared == homes), np.log(sizes)[:, None], -np.inf)
    chances, home = softmax(log_odds, axis=0), log_odds.argmax(axis=0)

    inherited = np.nan * below[0, home]  # The doubt about the home's model, and about the home.
    if state.group_covariances is not None:
        inherited = state.group_covariances[(paths[1:, home] >= 0).sum(axis=0)]
    elsewhere = (means - means[home, np.arange(n)]).swapaxes(0, 1)
    doubt = (elsewhere.mT * chances.T[:, None]) @ elsewhere
    state, new = _absorb(state, panel, belief(home), inherited, doubt)
    agrees = np.logical_and.accumulate(paths[:, :, None] == paths[:, None, home])
    membership = np.vstack([np.einsum("lhn,hn->ln", agrees[:-1], chances), np.ones(n)])
    branches = np.where(paths[:, home] < 0, groups.shape[1] + np.arange(n), paths[:, home])
    new |= {
        "groups_": branches[: state.n_levels_],
        "membership_": membership[: state.n_levels_],
        "stability_": np.full((state.n_levels_, n), np.nan),
        "penalty_factors_": np.ones(n),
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
    (heights, varying, _), tables = state.units.layout, state.tables[:, tasks]
    covariances = stored(state.task_covariances, "uncertainty")[tasks]
    is_shared = ~heights & ~(varying & (len(tables) == state.n_levels_))
    # What is due to the slopes that stay with the other tasks is not learned anew.
    held = np.linalg.pinv(covariances[:, is_shared][..., is_shared], hermitian=True)
    inherited = covariances[..., is_shared] @ held @ covariances[:, is_shared]
    free = np.zeros((len(tables), *covariances.shape))
    free[-1] = (covariances - inherited) * np.outer(~is_shared, ~is_shared)
    belief = Belief(tables, free, state.noise_variances_[tasks], state.noise_freedom[tasks])
    order = np.arange(len(state.tasks_))
    order[tasks] = len(order) + np.arange(len(tasks))
    return _merged(*_absorb(state, panel, belief, inherited, 0.0), order)


def _condition(
    state: TaskTreeState, panel: Panel, belief: Belief, further: Any = 0.0
) -> Conditioned:
    """Take Newton's steps. Each renews the noise, or the doubt over which predictions average."""
    models = means = panel.units.from_user(belief.tables.sum(axis=0))
    cholesky(factors := belief.covariances.sum(axis=0) + further)
    fitted, noise, strength = panel, belief.noise, state.noise_strength + belief.freedom
    for n_rounds in range(MAX_ROUNDS):
        level = Level(fitted.expand(models).rows, noise, factors)
        level.descend(means, np.arange(len(means)))
        moves = times(level.rows[..., :-1], level.means - models) / np.sqrt(noise)[:, None]
        scores = panel.scores(models := panel.towards(models, level.means))
        freedom = np.maximum(panel.counts - len(means.T) + level.transfer.trace(0, 1, 2), 0.0)
        if n_rounds and np.abs(moves).max() < SETTLED:
            break
        if panel.loss.is_quadratic:
            noise = (strength * belief.noise + 2 * panel.task_losses(scores)) / (strength + freedom)
        elif state.is_averaged:
            fitted = panel.averaged(scores, panel.variances(level.covariances()))
    ratios = noise / belief.noise
    deviance = 2 * panel.task_losses(scores) / noise + np.vecdot(level.duals, models - means)
    deviance += (panel.counts + strength) * np.log(ratios) + strength * (1 / ratios - 1)
    return Conditioned((np.linalg.slogdet(level.transfer).logabsdet - deviance) / 2, level, freedom)


def _outlier_covariances(state: TaskTreeState, panel: Panel, belief: Belief) -> Floats:
    """Return the further covariance that each task's slopes most probably have: mostly zero.

    The rows that a task had before, which agreed with its slopes, limit how far these can go.
    """
    varying, means = panel.units.layout.varying, panel.units.from_user(belief.tables.sum(axis=0))
    curvature = panel.data.task_sums(panel.curvatures(panel.scores(means))[0, 0]) / panel.counts
    size = np.square(means[:, varying]).sum(axis=1) / max(varying.sum(), 1) + belief.noise
    wanted = OUTLIER_SIZES[:, None] * size
    options = wanted / (1 + wanted * belief.freedom * curvature / belief.noise)
    options = options[..., None, None] * np.diag(varying)
    odds = np.array([_condition(state, panel, belief, own).log_evidence for own in options])
    odds[1:] -= np.log(len(state.tasks_) * (len(options) - 1))
    return options[odds.argmax(axis=0), np.arange(len(means))]


def _absorb(
    state: TaskTreeState, panel: Panel, belief: Belief, inherited: Floats, doubt: Floats | float
) -> tuple[TaskTreeState, dict[str, Any]]:
    """Return the state, with a level of single tasks if these need one, and these tasks' fields."""
    further = _outlier_covariances(state, panel, belief)
    fit = _condition(state, panel, belief, further)
    moves = times(belief.covariances, fit.level.duals)
    moves[-1] += times(further, fit.level.duals)
    if further.any() and state.n_levels_ < len(moves):
        ones = np.ones_like(state.membership_[:1])
        state = replace(
            state,
            n_levels_=len(moves),
            groups_=state.groups_by_depth,
            components_=np.concatenate([state.components_, np.zeros_like(state.components_[:1])]),
            membership_=np.vstack([state.membership_, ones]),
            stability_=np.vstack([state.stability_, ones]),
        )
    tables, covariances = (
        belief.tables + panel.units.to_user(moves),
        fit.level.covariances(inherited) + doubt,
    )
    wide = covariances * state.inflation + state.drift
    return state, model_fields(panel.units, state.n_levels_, tables, wide) | {
        "task_covariances": covariances,
        "noise_variances_": fit.level.noise,
        "noise_freedom": belief.freedom + fit.freedom,
    }


def _merged(state: TaskTreeState, new: dict[str, Any], order: Ints) -> TaskTreeState:
    """Append more tasks' fields to the state's, and take the tasks in this order."""
    fields: dict[str, Any] = {"groups_": state.groups_, "log_likelihood_": np.nan}
    for name, more in new.items():
        if (old := vars(state)[name]) is not None:
            axis = int(name in BY_LEVEL)
            fields[name] = np.concatenate([old, more], axis).take(order, axis)
    fields["groups_"] = np.array([renumber(labels) for labels in fields["groups_"]])
    return replace(state, **fields, objective_=np.nan, dual_gap_=np.nan)
