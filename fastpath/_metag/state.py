"""What a MeTaG fit learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpath._shared.arrays import Floats, Ints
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


def equal_rows(matrix: Floats) -> Ints:
    """Give equal rows the same label, numbered in order of first appearance."""
    labels: dict[bytes, int] = {}
    rows = matrix + 0.0  # Turns -0.0 into 0.0.
    return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rows])
