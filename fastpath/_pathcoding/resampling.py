"""The rounds of stability selection: drawing rows, fitting them, and tracing columns back to X."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state

from fastpath._metag.core import MeTaGModel
from fastpath._pathcoding.base import PathCodingModel
from fastpath._pathcoding.limited_path import AlphaPath, Bound, pose_path
from fastpath._pathcoding.state import GraphSchema
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_memory, check_number
from fastpath._shared.inputs.features import Features
from fastpath._shared.inputs.labels import encode_labels, show_labels
from fastpath._shared.inputs.match import as_text
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.tasks import row_tasks
from fastpath._shared.penalized import Arguments, Posed
from fastpath._shared.selection.cross_validated import CrossValidated
from fastpath._shared.solution import Solution, Stop, worst_of


class Selection(NamedTuple):
    """One fit. Its columns are those of the X that was given."""

    coef: Floats  # With several outputs or tasks, the largest size among them.
    has_one_output: bool
    node_columns: Ints
    node_names: tuple[Hashable, ...] | None
    shortfall: Solution | None  # If it stopped short of `tol`, and has not warned of it.

    @classmethod
    def of(cls, coef: Floats, schema: Any, shortfall: Solution | None = None) -> "Selection":
        """Describe the coefficients of a model with this schema or state."""
        coef = np.atleast_2d(coef)
        sizes = coef[0] if len(coef) == 1 else np.abs(coef).max(axis=0)
        if isinstance(schema, GraphSchema):
            return cls(sizes, len(coef) == 1, schema.node_columns_, schema.dag_.names, shortfall)
        columns = np.flatnonzero(np.arange(schema.n_features_in_) != schema.task_position)
        features = cls(sizes, len(coef) == 1, np.arange(len(sizes)), None, shortfall)
        return features.moved(columns, schema.n_features_in_)

    def moved(self, places: Ints, n_columns: int) -> "Selection":
        """Return it with column j at `places[j]`, or left out if that is -1."""
        coef, kept = np.zeros(n_columns), (places >= 0) & (self.coef != 0)
        coef[places[kept]] = self.coef[kept]
        if short := self.shortfall:
            short = replace(
                short, columns=tuple(places[j] for j in short.columns if places[j] >= 0)
            )
        return self._replace(coef=coef, node_columns=places[self.node_columns], shortfall=short)


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers, if there are any, and the model."""
    is_pipeline = isinstance(estimator, Pipeline)
    steps = [step for _, step in estimator.steps] if is_pipeline else [estimator]
    is_joint = isinstance(model := steps[-1], MeTaGModel) and model._selects_features
    if not (is_joint or isinstance(model, PathCodingModel)):
        raise TypeError(
            "estimator must be a path-coding estimator, a MeTaG estimator with feature_graph or "
            f"feature_alpha, or a Pipeline that ends in one; got {model!r}."
        )
    return [step for step in steps[:-1] if step not in (None, "passthrough")], model


def _strata(model: Any, table: Table, arguments: Arguments) -> Ints:
    """Return a code for the task and the class of each row of positive weight."""
    weights = arguments.sample_weight
    if isinstance(model, PathCodingModel):
        if arguments.tasks is not None:
            raise ValueError("A path-coding estimator takes no tasks. Did you mean groups?")
        return model._read_targets(arguments.y, weights)[0].strata()
    column = model.task_column
    position = None if column is None else table.locate("task_column", column)
    tasks = row_tasks(Features(table, position, {}, np.arange(table.shape[1])), arguments.tasks)
    strata = np.zeros(len(weights), dtype=np.int64) if tasks is None else 2 * tasks[1]
    if is_classifier(model) and np.ndim(arguments.y) == 1:
        strata += encode_labels("y", arguments.y, len(weights))[1]
    return strata[weights > 0]


def draw_rows(
    model: Any, table: Table, arguments: Arguments, fraction: float, count: int, seed: Any
) -> list[Ints]:
    """Draw `count` times a share of each stratum's units, which are rows or groups of them.

    Units whose rows are of several strata make one more.
    """
    if check_number("sample_fraction", fraction, strict=True) > 1:
        raise ValueError(f"sample_fraction must be at most 1, got {fraction}.")
    strata, random = _strata(model, table, arguments), check_random_state(seed)
    units = rows = np.flatnonzero(arguments.sample_weight)
    n_bytes = 8.0 * count * (len(rows) + 3 * table.shape[1])
    check_memory(n_bytes, f"Keeping {count} subsamples", "Lower n_resamples")
    if arguments.groups is not None:
        units = encode_labels("groups", arguments.groups, table.shape[0])[1][rows]
        if not np.ptp(units):
            raise ValueError("groups has only one group, so every subsample would be the same.")
    pairs = np.unique(np.column_stack([units, strata]), axis=0)
    distinct, first, n_strata = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    kinds = np.where(n_strata == 1, pairs[first, 1], -1)
    members = [distinct[kinds == kind] for kind in np.unique(kinds)]
    draws = (
        np.concatenate([random.permutation(m)[: max(round(fraction * len(m)), 1)] for m in members])
        for _ in range(count)
    )
    return [rows[np.isin(units, drawn)] for drawn in draws]


def select_limited(
    model: Any, posed: Posed, path: AlphaPath, subsamples: list[Ints] | None
) -> list[Selection]:
    """Follow the path on each subsample of the entries, in step; or on all of the entries."""
    problems = (
        [posed.problem] if subsamples is None else list(map(posed.problem.on_rows, subsamples))
    )
    selections = []
    for problem, solution in zip(problems, path.follow(problems), strict=True):
        fitted = model._predicting(posed, problem, path.cut(solution, problem.scale))
        worst = worst_of([solution, fitted])
        short = None if worst.stop is Stop.CONVERGED else replace(worst, detail=None)
        selections.append(Selection.of(fitted.coef, posed.schema, short))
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
            selection = Selection.of(state.coef_, state)
            nodes = selection.coef[selection.node_columns]
            if self.bound is None or np.count_nonzero(nodes) <= self.bound.limit(len(nodes)):
                return selection
            model = model.best_estimator_
        return select_limited(model, *pose_path(model, Arguments(**given), self.bound), None)[0]

    def _traced(self, selection: Selection, names: list[str]) -> Selection:
        """Return a selection among the columns that a pipeline made as one among those of X."""
        sources = self._sources(names)
        if untraced := [names[column] for column in selection.node_columns if sources[column] < 0]:
            raise ValueError(
                f"The pipeline makes nodes that are not columns of X: {show_labels(untraced)}. "
                "Put the steps that make or rename columns before StabilitySelection."
            )
        return selection.moved(sources, len(self.names))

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
