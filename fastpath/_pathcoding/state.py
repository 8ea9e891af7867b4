"""What a path-coding fit learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpath._pathcoding.dag import DAG
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.columns import Columns
from fastpath._shared.inputs.labels import Labels
from fastpath._shared.inputs.table import Table
from fastpath._shared.penalized import PenalizedState


@dataclass(frozen=True, kw_only=True)
class GraphSchema(Columns):
    """What a path-coding model knows from its input alone."""

    dag_: DAG
    node_columns_: Ints
    coef_names_: Labels
    costs_: dict[str, Any]  # The keyword arguments of `PathPenalty`, laid out for `dag_`.
    loss: str
    single_target: bool = False  # Whether y was 1-D numbers, so that `coef_` is 1-D.
    target_names_: Labels | None = None
    classes_: Labels | None = None
    has_offset: bool = False

    @property
    def has_one_output(self) -> bool:
        """Whether `paths_` is one list, and not one for each output."""
        return self.single_target or (self.classes_ is not None and len(self.classes_) == 2)


@dataclass(frozen=True, kw_only=True)
class PathCodingState(GraphSchema, PenalizedState):
    """The attributes that the path-coding estimators document."""

    paths_: list[Any]
    gamma_: float
    shrunk_coef_: Floats | None = None
    shrunk_intercept_: Any = None
    shrunk_l2_: float | None = None
    gammas_: Floats | None = None
    frequencies_: Floats | None = None

    def components(self, coef: Floats) -> list[Ints]:
        """Return the connected parts of the nodes that have a coefficient in any row of `coef`."""
        selected = np.atleast_2d(coef)[:, self.node_columns_].any(axis=0)
        return self.dag_.connected_components(np.flatnonzero(selected))

    def scores(self, X: Any, owner: str) -> Floats:
        """Return `X @ coef_.T + intercept_`. A frame needs only the columns that were selected."""
        table = Table(X, accept_sparse=True)
        selected = np.count_nonzero(np.atleast_2d(self.coef_), axis=0) > 0
        places = self.locate(table, owner, needed=selected)
        in_order_of_x = np.argsort(places)[np.count_nonzero(places < 0) :]
        return table.floats() @ self.coef_[..., in_order_of_x].T + self.intercept_
