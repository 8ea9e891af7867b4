"""What a MeTaG fit learned."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpath._metag.intercepts import best_intercepts
from fastpath._metag.solution import FusionSolution
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import LOSSES
from fastpath._shared.multitask import TaskModels


@dataclass(frozen=True, kw_only=True)
class MeTaGState(TaskModels):
    """The attributes that `MeTaGRegressor` and `MeTaGRegressorCV` document."""

    components_: Floats
    groups_: Ints
    objective_: float
    dual_gap_: float
    n_iter_: int
    alpha_: float | None = None
    l2_: float | None = None
    alphas_: Floats | None = None
    cv_loss_: Floats | None = None

    @classmethod
    def _upgrade(cls, attributes: dict[str, Any], parameters: dict[str, Any]) -> None:
        super()._upgrade(attributes, parameters)
        attributes.update(
            _loss=parameters.get("loss", "squared"),
            _common_coef=attributes["coef_"].mean(axis=0),
            _common_intercept=float(attributes["intercept_"].mean()),
        )


def split_into_levels(solution: FusionSolution, n_levels: int) -> Floats:
    """Return optimal components: what all tasks share first, and all variation last."""
    if len(solution.components) == n_levels:
        return solution.components
    coef = solution.coef
    components = np.zeros((n_levels, *coef.shape))
    components[0] = coef[0] + (coef - coef[0]).mean(axis=0)
    components[-1] = coef - components[0]
    return components


def equal_rows(matrix: Floats) -> Ints:
    """Give equal rows the same label, numbered in order of first appearance."""
    labels: dict[bytes, int] = {}
    rows = matrix + 0.0  # Turns -0.0 into 0.0.
    return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rows])


def common_model(
    data: TaskData, loss_name: str, solution: FusionSolution, fit_intercept: bool
) -> tuple[Floats, float]:
    """Return the tasks' mean coefficients, and an intercept that makes them a typical task.

    Under a link function the mean intercept is not typical: one task with no event drags it towards
    minus infinity. So it is refitted, until the mean prediction is the mean target.
    """
    coef, kind = solution.coef.mean(axis=0), LOSSES[loss_name]
    if kind.is_quadratic or not fit_intercept:
        return coef, float(solution.intercept.mean())
    scores = (data.X @ coef)[data.positions]
    centre, shares = scores.mean(), data.weights / data.by_entry(data.task_sums(data.weights))
    loss, together = kind.on(data.y[None], shares), replace(data, bounds=data.bounds[[0, -1]])
    level = best_intercepts(loss, together, (scores - centre)[None], loss.null_scores())
    return coef, float(level[0] - centre)
