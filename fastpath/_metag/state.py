"""What a MeTaG fit learned."""

from dataclasses import dataclass

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.multitask import TaskModels
from fastpath._shared.penalized import PenalizedState


@dataclass(frozen=True, kw_only=True)
class MeTaGState(TaskModels, PenalizedState):
    """The attributes that the MeTaG estimators document."""

    components_: Floats
    groups_: Ints
    intercept_l2_: float


def equal_rows(matrix: Floats) -> Ints:
    """Give equal rows the same label, numbered in order of first appearance."""
    labels: dict[bytes, int] = {}
    rows = matrix + 0.0  # Turns -0.0 into 0.0.
    return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rows])
