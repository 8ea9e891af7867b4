"""What a fitted tree consists of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.multitask import TaskModels
from fastpath._tasktree.partitions import first_members
from fastpath._tasktree.units import Units


@dataclass(frozen=True, kw_only=True)
class TaskTreeState(TaskModels):
    """The attributes that `TaskTreeRegressor` documents, and the posterior in working units.

    The *depths* are the levels of `groups_`, and the single tasks if those are not among them. What
    may be None is so in a tree that was stored before it was computed.
    """

    groups_: Ints
    components_: Floats
    intercept_components_: Floats
    n_levels_: int
    coef_std_: Floats
    intercept_std_: Floats
    membership_: Floats
    stability_: Floats
    cv_loss_: Floats
    prior_mean_: Floats
    prior_factors_: Floats
    penalty_factors_: Floats
    common_features_: Bools
    feature_offset_: Floats
    feature_scale_: Floats
    noise_variance_: float
    noise_variances_: Floats
    total_weight_: float
    objective_: float
    dual_gap_: float
    n_iter_: int
    log_likelihood_: float | None = None
    class_shifts_: Floats | None = None
    basis: Floats
    has_intercept: bool
    is_averaged: bool  # Whether predictions average over what is not known of a task.
    noise_strength: float  # The degrees of freedom that the other tasks lend to one's noise.
    noise_freedom: Floats  # Those that each task's own rows add.
    fixed_effects: Floats | None = None  # Estimates, standard errors and degrees of freedom.
    task_covariances: Floats | None = None
    group_covariances: Floats | None = None  # Of a typical group, at each depth but the last.
    unseen_covariance: Floats | None = None  # Of a new task about the typical one.
    # What intervals allow for beyond the model: factors on the noise and on a model's covariance,
    # and a further covariance.
    noise_factor: float = 1.0
    inflation: Floats | float = 1.0
    drift: Floats | float = 0.0

    @property
    def units(self) -> Units:
        n_outputs = 1 if self.coef_.ndim == 2 else self.coef_.shape[1]
        scaling = self.feature_offset_, self.feature_scale_, self.basis
        return Units(*scaling, self.common_features_, self.has_intercept, n_outputs)

    @property
    def groups_by_depth(self) -> Ints:
        depths = len(self.intercept_components_)
        return np.vstack([self.groups_, np.arange(len(self.tasks_))])[:depths]

    @property
    def prior_covariances(self) -> Floats:
        """Of a component at each depth, in working units."""
        units = self.units
        table = self.prior_factors_.reshape(*self.prior_factors_.shape[:2], units.n_outputs, -1)
        factors = units.from_user(table[..., 1:], table[..., 0])
        return factors.mT @ factors

    def user_components(self, tasks: Ints) -> tuple[Floats, Floats]:
        """Return these tasks' coefficients and heights at each depth, with an axis of outputs."""
        heights = self.intercept_components_[:, tasks]
        heights = heights.reshape(*heights.shape[:2], -1)
        coef = np.zeros((*heights.shape, len(self.basis)))
        coef[: self.n_levels_] = self.components_[:, tasks].reshape(coef[: self.n_levels_].shape)
        return coef, heights

    def group_models(self) -> tuple[Ints, Ints, Floats, Floats]:
        """Return the level, a member and the `user_components` of every group, coarsest first."""
        members = [first_members(labels) for labels in self.groups_by_depth[:-1]]
        levels = np.arange(len(members)).repeat([len(own) for own in members])
        coef, heights = self.user_components(relatives := np.concatenate(members))
        is_shared = np.arange(len(coef))[:, None] <= levels
        return levels, relatives, coef * is_shared[..., None, None], heights * is_shared[..., None]


def model_fields(units: Units, n_levels: int, parts: Any, spread: Floats | None) -> dict[str, Any]:
    """Return the fields that describe some tasks, given `user_components` and covariances."""
    (coef, heights), output = parts, units.output
    total = coef.sum(axis=0)
    intercept = heights.sum(axis=0) - total @ units.offset
    deviations = np.full((*intercept.shape, 1 + len(units.offset)), np.nan)
    if spread is not None:
        deviations = np.sqrt(units.user_variances(spread))
    return {
        "coef_": total[:, output],
        "intercept_": intercept[:, output],
        "components_": coef[:n_levels, :, output],
        "intercept_components_": heights[:, :, output],
        "coef_std_": deviations[:, output, 1:].copy(),
        "intercept_std_": deviations[:, output, 0].copy(),
    }
