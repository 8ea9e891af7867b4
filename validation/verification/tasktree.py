"""Verifying a task tree's refit, given the tree."""

from typing import Any

import numpy as np

import formulations
from fastpath._shared.losses import LOSSES
from fastpath._tasktree.averaging import averaged_scores, score_variances
from formulations.program import Floats
from validation.verification.inputs import check_size
from validation.verification.losses import row_losses
from validation.verification.report import Check, Point, Report, compare
from validation.verification.tasks import TaskTable, check_components, check_groups

TREE_NOTE = "The tree and its variances are taken as given: choosing them is not a convex problem."
OUT_OF_SPAN = 1e-7  # The share of a component that its level's factors may fail to give.


def verify_task_tree(model: Any, rows: TaskTable, tol: float, force: bool) -> Report:
    """Compare `model`'s components with the best ones for its groups and variances."""
    if np.isnan(model.objective_):
        raise ValueError("model has tasks that were placed or updated: verify the original.")
    statement = TreeStatement(model, rows)
    n_depths, n_factors, n_scores, width = statement.factors.shape
    m, loss = len(model.tasks_), statement.loss
    check_size(force, {"coefficients of a tree": sum(map(len, statement.members)) * n_factors})

    components = np.zeros((n_depths, m, n_scores, width))
    components[..., 0] = model.intercept_components_.reshape(n_depths, m, n_scores)
    slopes = components[: model.n_levels_, ..., 1:]
    slopes[:] = model.components_.reshape(slopes.shape)
    program = formulations.factor_tree(
        centred := rows.X - statement.offset,
        rows.y,
        rows.task,
        statement.groups,
        statement.factors * np.sqrt(statement.weights.sum()),
        penalty_factors=model.penalty_factors_,
        fit_intercept=False,
        loss=loss,
        sample_weight=statement.weights,
        offset=statement.shifts + statement.mean[:, 0] + centred @ statement.mean[:, 1:].T,
    )
    # The oracle's mean is over weights that are divided by the noise.
    unit = program.unit * statement.weights.sum() * statement.unit
    program = formulations.Program(program.cost, program.constraints, program.expressions, unit)
    solution = program.solve()
    best = solution["components"].reshape(components.shape).copy()
    best[0] += statement.mean
    return compare(
        f"task tree, {loss} loss, {m} tasks, {width - 1} features, {len(rows.y)} rows",
        statement.point(components, model.intercept_.reshape(m, n_scores)),
        statement.point(best),
        program,
        solution,
        tol=tol,
        model=model,
        checks=(
            check_components(model.components_, model.coef_),
            check_groups(model.components_, model.groups_),
            statement.check_factors(components, model.intercept_.reshape(m, n_scores)),
        ),
        notes=(TREE_NOTE,),
    )


def _averaging_shifts(model: Any, rows: TaskTable) -> Floats:
    """Return how far averaging over a task's uncertainty moves each score. It is taken as given."""
    state, n = model._state, len(rows.task)
    if not state.is_averaged or state.loss == "squared":
        return np.zeros((n, 1))
    units = state.units
    heights = model.intercept_components_.sum(axis=0).reshape(-1, units.n_outputs)
    coef = model.coef_.reshape(*heights.shape, len(units.offset))
    scores = (np.vecdot((rows.X - units.offset)[:, None], coef[rows.task]) + heights[rows.task]).T
    variances = score_variances(
        state.task_covariances, rows.task, units.features(rows.X), np.arange(n)
    )
    return (averaged_scores(LOSSES[state.loss], scores, np.sqrt(variances)) - scores).T


class TreeStatement:
    """The objective that the estimators document. Components are (depths, tasks, scores, 1 + d)."""

    def __init__(self, model: Any, rows: TaskTable) -> None:
        n_depths, m = model.intercept_components_.shape[:2]
        self.rows, self.loss = rows, "multinomial" if model.coef_.ndim == 3 else rows.loss
        self.groups = np.vstack([model.groups_, np.arange(m)])[:n_depths]
        self.members = [np.unique(labels, return_index=True)[1] for labels in self.groups]
        shape = model.prior_factors_.shape
        self.factors = model.prior_factors_.reshape(*shape[:2], -1, shape[-1])
        self.offset, self.strays = (
            model.feature_offset_ * model.fit_intercept,
            model.penalty_factors_,
        )
        self.mean = model.prior_mean_.reshape(self.factors.shape[2:])
        # Class weights shift the predictions. Only in a tree without that did they weight the loss.
        weights = rows.sample_weight if hasattr(model, "class_shifts_") else rows.weights
        weights = weights * model.total_weight_ / weights.sum()
        self.shifts = rows.offset[:, None] + _averaging_shifts(model, rows)
        self.weights = weights / model.noise_variances_[rows.task]
        self.unit = model.noise_variance_ / weights.sum()

    def point(self, components: Floats, intercept: Floats | None = None) -> Point:
        """Return the coefficients and the objective. `intercept` stands in for the heights."""
        rows, total = self.rows, components.sum(axis=0).astype(np.longdouble)
        coef = total[..., 1:]
        heights = total[..., 0] if intercept is None else intercept + coef @ self.offset
        scores = np.vecdot((rows.X - self.offset)[:, None], coef[rows.task]) + heights[rows.task]
        losses = row_losses(self.loss, (scores + self.shifts).astype(float), rows.y)
        fit = self.weights @ losses / (2 if self.loss == "squared" else 1)
        shown = coef if coef.size else heights
        return Point(shown.astype(float), float(self.unit * (fit + self._draws(components)[0] / 2)))

    def check_factors(self, components: Floats, intercept: Floats) -> Check:
        """The components are ones that the factors allow, and the heights give the intercepts."""
        total = components.sum(axis=0)
        terms = np.abs(components[..., 0]).sum(axis=0) + np.abs(total[..., 1:]) @ np.abs(
            self.offset
        )
        drift = np.abs(intercept + total[..., 1:] @ self.offset - total[..., 0]).max()
        error = max(self._draws(components)[1], drift / (terms.max() or 1.0))
        detail = f"they give the components and the intercepts to within {error:.1e}"
        return Check("prior_factors_", bool(error <= OUT_OF_SPAN), detail)

    def _draws(self, components: Floats) -> tuple[float, float]:
        """Return the sum of the squared z, and how badly they reproduce the components."""
        penalised = components.copy()
        penalised[0] -= self.mean
        penalised[-1, ..., 1:] *= np.sqrt(self.strays)[:, None, None]
        squares, error = 0.0, 0.0
        for level, factors, members in zip(penalised, self.factors, self.members, strict=True):
            values, factors = (
                level[members].reshape(len(members), -1),
                factors.reshape(len(factors), -1),
            )
            sizes = np.linalg.norm(factors, axis=0)  # The columns' units must not decide the rank.
            if values[:, sizes == 0].any():
                error = 1.0
            factors, values = (part[:, sizes > 0] / sizes[sizes > 0] for part in (factors, values))
            if values.any():
                draws = np.linalg.lstsq(factors.T, values.T, rcond=1e-14)[0]
                squares += np.sum(draws**2)
                error = max(error, np.abs(draws.T @ factors - values).max() / np.abs(values).max())
        return squares, error
