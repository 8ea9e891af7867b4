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
        tables = self.prior_factors_.reshape(
            *self.prior_factors_.shape[:2], -1, 1 + len(self.basis)
        )
        factors = self.units.from_user(tables)
        return factors.mT @ factors

    @property
    def tables(self) -> Floats:
        """Each task's component at each depth: (depths, tasks, outputs, 1 + features)."""
        tables = np.zeros((*self.intercept_components_.shape, 1 + len(self.basis)))
        tables[..., 0], tables[: self.n_levels_, ..., 1:] = (
            self.intercept_components_,
            self.components_,
        )
        return tables.reshape(*tables.shape[:2], -1, tables.shape[-1])

    def homes(self) -> tuple[Ints, Floats]:
        """Return the ancestors of every group, coarsest first, and their `tables`.

        Below the group itself, its ancestors are -1 and their tables zero.
        """
        groups = self.groups_by_depth
        members = [first_members(labels) for labels in groups[:-1]]
        levels = np.arange(len(members)).repeat([len(own) for own in members])
        is_above, relatives = np.arange(len(groups))[:, None] <= levels, np.concatenate(members)
        tables = self.tables[:, relatives] * is_above[..., None, None]
        return np.where(is_above, groups[:, relatives], -1), tables


def stored(value: Floats | None, what: str) -> Floats:
    """Refuse to go on without a part of the state that an earlier version did not keep."""
    if value is None:
        raise ValueError(f"This tree was stored without its {what}. Fit it again.")
    return value


def model_fields(units: Units, n_levels: int, tables: Floats, spread: Floats) -> dict[str, Any]:
    """Return the fields that describe some tasks, given their `tables` and covariances."""
    total = units.at_origin(tables.sum(axis=0))[:, units.output]
    deviations = np.sqrt(units.user_variances(spread))[:, units.output]
    return {
        "coef_": total[..., 1:].copy(),
        "intercept_": total[..., 0].copy(),
        "components_": tables[:n_levels, :, units.output, 1:].copy(),
        "intercept_components_": tables[:, :, units.output, 0].copy(),
        "coef_std_": deviations[..., 1:].copy(),
        "intercept_std_": deviations[..., 0].copy(),
    }
