"""The rounds of stability selection: drawing rows, fitting them, and tracing columns back to X."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fastpath._pathcoding.base import PathCodingModel
from fastpath._pathcoding.limited_path import AlphaPath
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_number
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.inputs.match import as_text
from fastpath._shared.inputs.table import Table
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.selection.cross_validated import CrossValidated
from fastpath._shared.solution import Solution, Stop, worst_of


class Selection(NamedTuple):
    """One fit. Its columns are those of the X that was given."""

    coef: Floats  # A row for each output.
    node_columns: Ints
    node_names: tuple[Hashable, ...] | None
    shortfall: Solution | None = None  # If it stopped short of `tol`, and has not warned of it.


class Bound(NamedTuple):
    """Meinshausen and Bühlmann's: `q**2 / ((2*threshold - 1) * p)` must not exceed `max_false`."""

    max_false: float
    threshold: float

    def limit(self, n_nodes: int) -> int:
        """Return the largest q: how many nodes a fit may select."""
        if n_nodes <= self.max_false:
            return n_nodes
        if limit := math.isqrt(int(self.max_false * (2 * self.threshold - 1) * n_nodes)):
            return limit
        raise ValueError(
            f"With {n_nodes} feature(s), max_false={self.max_false} and threshold={self.threshold} "
            "let a fit select none. Raise either, or set max_false=None."
        )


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


def pose_limited(model: Any, arguments: Arguments) -> tuple[Posed, AlphaPath]:
    """Return the problem of a model that is no search, and its path."""
    posed = model._pose(arguments, chooses_alpha=model.alpha is None)
    last = None if model.alpha is None else check_number("alpha", model.alpha)
    return posed, AlphaPath(posed.schema.node_columns_, last)


def select_limited(
    model: Any, posed: Posed, path: AlphaPath, bound: Bound, subsamples: list[Ints] | None
) -> list[Selection]:
    """Follow the path on each subsample of the entries, in step; or on all of the entries."""
    problems = (
        [posed.problem] if subsamples is None else list(map(posed.problem.on_rows, subsamples))
    )
    limit, selections = bound.limit(len(path.columns)), []
    for problem, solution in zip(problems, path.follow(problems, limit), strict=True):
        fitted = model._predicting(posed, problem, path.cut(solution, problem.scale, limit))
        worst = worst_of([solution, fitted])
        short = None if worst.stop is Stop.CONVERGED else replace(worst, detail=None)
        selections.append(Selection(fitted.coef, path.columns, posed.schema.dag_.names, short))
    return selections


@dataclass(frozen=True)
class SubsampleFitter:
    """Fits an estimator to some rows, reading them afresh. It can be sent to another process."""

    estimator: Any
    arguments: Arguments
    names: list[str]
    bound: Bound | None

    def __call__(self, rows: Ints) -> Selection:
        transformers, model = split_pipeline(clone(self.estimator))
        whole = self.arguments._asdict()
        if not isinstance(model, CrossValidated):
            del whole["groups"]
        given = {name: value for name, value in whole.items() if value is not None}
        if transformers or "groups" in given:
            given = {name: _safe_indexing(value, rows) for name, value in given.items()}
        else:  # Weights of zero keep the meaning of a cv that lists rows.
            weights = self.arguments.sample_weight
            given["sample_weight"] = np.bincount(rows, weights[rows], len(weights))

        names = self.names
        for transformer in transformers:
            given["X"] = transformer.fit_transform(given["X"], given["y"])
            names = _names_after(transformer, names, Table(given["X"], accept_sparse=True))
        selection = self._select(model, given)
        return self._traced(selection, names) if transformers else selection

    def _select(self, model: Any, given: dict[str, Any]) -> Selection:
        if self.bound is None or isinstance(model, CrossValidated):
            state = model.fit(**given)._state
            coef, columns = np.atleast_2d(state.coef_), state.node_columns_
            if self.bound is None or coef.any(axis=0)[columns].sum() <= self.bound.limit(
                len(columns)
            ):
                return Selection(coef, columns, state.dag_.names)
            model = model.best_estimator_
        return select_limited(model, *pose_limited(model, Arguments(**given)), self.bound, None)[0]

    def _traced(self, selection: Selection, names: list[str]) -> Selection:
        """Return a selection among the columns that a pipeline made as one among those of X."""
        sources, fitted = self._sources(names), selection.coef
        if untraced := [names[column] for column in selection.node_columns if sources[column] < 0]:
            raise ValueError(
                f"The pipeline makes nodes that are not columns of X: {show_labels(untraced)}. "
                "Put the steps that make or rename columns before StabilitySelection."
            )
        coef, (outputs, columns) = np.zeros((len(fitted), len(self.names))), fitted.nonzero()
        traced = sources[columns] >= 0
        coef[outputs[traced], sources[columns[traced]]] = fitted[outputs, columns][traced]
        short = selection.shortfall and replace(selection.shortfall, columns=())
        return Selection(coef, sources[selection.node_columns], selection.node_names, short)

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
