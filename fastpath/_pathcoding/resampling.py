"""One round of stability selection: drawing rows, fitting them, and tracing columns back to X."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fastpath._pathcoding.base import PathCodingModel
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.inputs.table import Table, as_text
from fastpath._shared.selection.cross_validated import CrossValidated


class Selection(NamedTuple):
    """One fit, in terms of the columns of the X that was given."""

    coef: Floats  # A row for each output.
    node_columns: Ints
    node_names: tuple[Hashable, ...] | None


def split_pipeline(estimator: Any) -> tuple[list[Any], PathCodingModel]:
    """Return the transformers, if there are any, and the model."""
    is_pipeline = isinstance(estimator, Pipeline)
    steps = [step for _, step in estimator.steps] if is_pipeline else [estimator]
    if not isinstance(steps[-1], PathCodingModel):
        raise TypeError(
            "estimator must be a path-coding estimator, or a Pipeline that ends in one; got "
            f"{steps[-1]!r}."
        )
    return [step for step in steps[:-1] if step not in (None, "passthrough")], steps[-1]


def draw_rows(
    units: Ints, strata: Ints, fraction: float, count: int, random: np.random.RandomState
) -> list[Ints]:
    """Draw `count` times a share of each stratum's units, and return the positions of their rows.

    Units whose rows are of several strata make one more.
    """
    pairs = np.unique(np.column_stack([units, strata]), axis=0)
    distinct, first, n_strata = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    kinds = np.where(n_strata == 1, pairs[first, 1], -1)
    members = [distinct[kinds == kind] for kind in np.unique(kinds)]
    draws = (
        np.concatenate([random.permutation(m)[: max(round(fraction * len(m)), 1)] for m in members])
        for _ in range(count)
    )
    return [np.flatnonzero(np.isin(units, drawn)) for drawn in draws]


@dataclass(frozen=True)
class SubsampleFitter:
    """Fits an estimator to some rows. It can be sent to another process."""

    estimator: Any
    X: Any
    names: list[str]
    y: Any
    weights: Floats
    groups: Any
    offset: Any

    def __call__(self, rows: Ints) -> Selection:
        transformers, model = split_pipeline(clone(self.estimator))
        arguments = {"X": self.X, "y": self.y, "sample_weight": self.weights, "offset": self.offset}
        if isinstance(model, CrossValidated):
            arguments["groups"] = self.groups
        arguments = {name: value for name, value in arguments.items() if value is not None}
        if transformers or "groups" in arguments:
            arguments = {name: _safe_indexing(value, rows) for name, value in arguments.items()}
        else:  # Weights of zero keep the meaning of a cv that lists rows.
            arguments["sample_weight"] = np.bincount(rows, self.weights[rows], len(self.weights))

        names = self.names
        for transformer in transformers:
            arguments["X"] = transformer.fit_transform(arguments["X"], arguments["y"])
            names = _names_after(transformer, names, Table(arguments["X"], accept_sparse=True))
        state = model.fit(**arguments)._state
        sources = self._sources(names) if transformers else np.arange(len(names))
        if untraced := [names[column] for column in state.node_columns_ if sources[column] < 0]:
            raise ValueError(
                f"The pipeline makes nodes that are not columns of X: {show_labels(untraced)}. "
                "Put the steps that make or rename columns before StabilitySelection."
            )
        fitted = np.atleast_2d(state.coef_)
        coef, (outputs, columns) = np.zeros((len(fitted), len(self.names))), fitted.nonzero()
        traced = sources[columns] >= 0
        coef[outputs[traced], sources[columns[traced]]] = fitted[outputs, columns][traced]
        return Selection(coef, sources[state.node_columns_], state.dag_.names)

    def _sources(self, names: list[str]) -> Ints:
        """Return the column of X with each name, less any ColumnTransformer's prefix, or -1."""
        column = {name: position for position, name in enumerate(self.names)}
        return np.array([column.get(n, column.get(n.partition("__")[2], -1)) for n in names])


def _names_after(transformer: Any, names: list[str], output: Table) -> list[str]:
    if hasattr(transformer, "get_feature_names_out"):
        return [as_text(name) for name in transformer.get_feature_names_out(names)]
    if output.names is not None or output.shape[1] == len(names):
        return output.names or names
    raise ValueError(
        f"{transformer!r} changes the number of columns, and has no get_feature_names_out to say "
        "which are left."
    )
