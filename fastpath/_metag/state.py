"""What a MeTaG fit learned."""

from dataclasses import dataclass

import numpy as np

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.penalty import WeightedPath
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.multitask import TaskModels
from fastpath._shared.penalized import PenalizedState


@dataclass(frozen=True, kw_only=True)
class MeTaGState(TaskModels, PenalizedState):
    """The attributes that the MeTaG estimators document."""

    components_: Floats
    groups_: Ints
    intercept_l2_: float
    feature_alpha_: float = 0.0
    gamma_: float | None = None
    dag_: DAG | None = None
    node_columns_: Ints | None = None
    paths_: list[WeightedPath] | None = None

    def selected_columns(self) -> Ints:
        """Return the columns that `feature_alpha` has left, path by path if there are paths."""
        is_kept = np.logical_or(self.coef_.any(axis=0), not self.feature_alpha_)
        if not self.paths_ or self.node_columns_ is None:
            return np.flatnonzero(is_kept)
        nodes = dict.fromkeys(node for path in self.paths_ for node in path.nodes)
        columns = self.node_columns_[list(nodes)]
        return columns[is_kept[columns]]


def equal_rows(matrix: Floats) -> Ints:
    """Give equal rows the same label, numbered in order of first appearance."""
    labels: dict[bytes, int] = {}
    rows = matrix + 0.0  # Turns -0.0 into 0.0.
    return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rows])
