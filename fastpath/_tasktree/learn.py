"""From rows to a prior: the working units, the groups and their variances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import RowLoss
from fastpath._tasktree.inference.likelihood import Likelihood
from fastpath._tasktree.inference.prior import Level, Prior
from fastpath._tasktree.inference.task_variances import Spread
from fastpath._tasktree.inference.variances import Tuned, correlate, tune
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.refit import Components, TreeProblem, task_models
from fastpath._tasktree.search.moves import drop_idle_deviations, resize, search, truncate
from fastpath._tasktree.units import candidate_units

MAX_EXPANSIONS = 15
SETTLED, SETTLED_PER_TASK = 0.1, 1e-3  # In nats: a Newton step that gains less is the last.
STARTING_SHARE = 0.2  # Of the scores' variance, which each level is first thought to explain.
OVERDISPERSED = 3.0  # Counts get noise variances if they exceed Poisson's by so many errors.


class Draft(NamedTuple):
    """A tuned prior, with the quadratic model of the panel's loss that it was tuned on."""

    panel: Panel
    likelihood: Likelihood
    tuned: Tuned


@dataclass(frozen=True)
class Learner:
    """The options that shape the tree."""

    loss_type: RowLoss
    n_outputs: int
    may_overdisperse: bool
    fit_intercept: bool
    common: Bools
    n_levels: int | None = None
    known_groups: Ints | None = None  # From the root to the single tasks.

    def draft(self, data: TaskData) -> Draft:
        """Fit the known levels, or search from tasks that are one cloud about the root."""
        flat = np.array([np.zeros(data.n_tasks, dtype=np.int64), np.arange(data.n_tasks)])
        groups = flat if self.known_groups is None else self.known_groups
        panel, likelihood, tuned = self._in_best_units(data, groups)
        tuned = correlate(likelihood, tuned)
        if self.known_groups is None and tuned.prior.tasks_deviate:
            if self.n_levels != 1:
                tuned = search(likelihood, tuned)
            if self.n_levels is not None:
                tuned = resize(likelihood, tuned, self.n_levels)
        return Draft(panel, likelihood, tuned)

    def finish(self, draft: Draft, depth: int) -> Draft:
        """Keep `depth` levels of groups, and the tasks' own slopes if they help."""
        panel, likelihood, tuned = draft
        if self.n_levels is None:
            tuned = drop_idle_deviations(likelihood, truncate(likelihood, tuned, depth))
        if panel.loss.is_quadratic:
            return Draft(panel, likelihood, tuned)
        return _settle(panel, tuned.prior, tuned.posterior.components, likelihood.has_noise)[0]

    def _in_best_units(self, data: TaskData, groups: Ints) -> Draft:
        """Tune uncorrelated variances for these levels in each candidate's units."""
        loss = loss_of(self.loss_type, data, self.n_outputs)
        candidates = candidate_units(
            data, self.common, fit_intercept=self.fit_intercept, n_outputs=self.n_outputs
        )
        first, about = self._first_draft(Panel(data, loss, candidates[0]), groups)
        best = first
        for units in candidates[1:]:  # Evidences compare only about the same scores.
            panel = Panel(data, loss, units)
            models = units.from_user(*first.panel.units.to_user(about))
            likelihood = panel.expand(models, has_noise=first.likelihood.has_noise)
            tuned = tune(likelihood, _rounded(first.tuned.prior))
            # Near separation, an expansion can promise more than the whole loss has to give.
            most = np.inf if likelihood.has_noise else loss.value(panel.scores(models))
            if best.tuned.log_evidence < tuned.log_evidence <= most:
                best = Draft(panel, likelihood, tuned)
        return best

    def _first_draft(self, panel: Panel, groups: Ints) -> tuple[Draft, Floats]:
        """Return a draft, and the models about which its likelihood is expanded."""
        layout, loss = panel.units.layout, panel.loss
        if loss.is_quadratic:
            likelihood, about = expand_about_means(panel)
            prior = _starting_prior(panel, groups, _first_variances(panel, about))
            spare = likelihood.counts - len(layout.column)
            if spare.min() >= 1:  # Each task's own fit then shows its noise.
                alone = Spread(likelihood.unexplained, spare)
                prior = prior._replace(noise=alone.shrunk(alone.best_strength()))
            return Draft(panel, likelihood, tune(likelihood, prior)), about

        prior = _starting_prior(panel, groups, (1.0, 1.0))
        draft, point = _settle(panel, prior, TreeProblem(panel, prior).origin, has_noise=False)
        if self.may_overdisperse and (noise := _dispersion(draft, point)) > 1:
            prior = draft.tuned.prior._replace(noise=noise * prior.noise)
            draft, point = _settle(panel, prior, point, has_noise=True)
        about = task_models(prior, point)
        likelihood = panel.expand(about, has_noise=draft.likelihood.has_noise)
        return Draft(panel, likelihood, tune(likelihood, draft.tuned.prior)), about


def loss_of(loss_type: RowLoss, data: TaskData, n_outputs: int) -> RowLoss:
    """Return the loss of these entries. Several outputs are the indicators of classes."""
    targets = data.y[None] if n_outputs == 1 else 1.0 * (np.arange(n_outputs)[:, None] == data.y)
    return loss_type.on(targets, data.weights, data.offset)


def expand_about_means(panel: Panel) -> tuple[Likelihood, Floats]:
    """Expand a quadratic loss about each task's mean, so that a large one costs no digits."""
    heights = panel.units.layout.heights
    models = np.zeros((panel.data.n_tasks, len(heights)))
    totals = -panel.data.task_sums(panel.loss.gradient(panel.scores(models))[0])
    models[:, heights] = (totals / panel.counts)[:, None]
    return panel.expand(models, has_noise=True), models


def _first_variances(panel: Panel, means: Floats) -> tuple[float, float]:
    """Return the variance of y within the tasks, and that of their means."""
    within = panel.pearson_squares(panel.scores(means)).sum() / panel.counts.sum()
    between = float(np.var(means[:, 0]))
    within = within or between or 1.0
    return within, between + within / panel.counts.mean()


def _starting_prior(panel: Panel, groups: Ints, variances: tuple[float, float]) -> Prior:
    (within, between), layout, m = variances, panel.units.layout, groups.shape[1]
    slope = STARTING_SHARE * within / len(panel.units.offset)
    below = (slope * layout.varying + between / (len(groups) - 1) * layout.heights) * (m > 1)
    levels = [Level.uncorrelated(labels, below) for labels in groups[1:]]
    root = Level.uncorrelated(groups[0], np.where(layout.heights, 0.0, slope))
    noise = within / 2 if panel.loss.is_quadratic else 1.0
    return Prior(layout, (root, *levels), np.ones(m), np.full(m, noise))


def _rounded(prior: Prior) -> Prior:
    """Give all slopes of a level their mean variance, as a start that suits any units."""
    for index, level in enumerate(prior.levels):
        slopes, variances = (level.variances > 0) & ~prior.layout.heights, level.variances.copy()
        variances[slopes] = variances[slopes].sum() / max(slopes.sum(), 1)
        prior = prior.with_level(index, level._replace(variances=variances))
    return prior


def _settle(
    panel: Panel, prior: Prior, components: Components, has_noise: bool
) -> tuple[Draft, Components]:
    """Alternate Newton steps with tuning the variances on the loss's quadratic model."""
    negligible = SETTLED + SETTLED_PER_TASK * len(prior.noise)
    components = TreeProblem(panel, prior).minimise(components, precision=1e-2, max_steps=20).point
    for _ in range(MAX_EXPANSIONS):
        likelihood = panel.expand(task_models(prior, components), has_noise=has_noise)
        tuned = tune(likelihood, prior)
        problem, prior = TreeProblem(panel, tuned.prior), tuned.prior
        before = problem.objective(components)
        components = problem.minimise(components, precision=0.0, max_steps=1).point
        if before - problem.objective(components) < negligible:
            break
    return Draft(panel, likelihood, tuned), components


def _dispersion(draft: Draft, point: Components) -> float:
    """Return the variance of the counts over Poisson's, or 1 if it is not clearly more."""
    tasks = draft.tuned.posterior.beliefs[-1]
    spare = max(float(np.sum(draft.panel.counts - tasks.freedom)), 1.0)
    ratio = (
        draft.panel.pearson_squares(draft.panel.scores(task_models(draft.tuned.prior, point))).sum()
        / spare
    )
    return float(ratio) if ratio > 1 + OVERDISPERSED * np.sqrt(2 / spare) else 1.0
