"""Reading the arguments of a multi-task `fit`, and arranging the rows by task."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_dask_dataframe

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.features import Features, find_categories
from fastpath._shared.inputs.labels import Labels, encode_labels, is_missing, show_labels
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.targets import (
    Targets,
    class_factors,
    code_classes,
    count_rows,
    read_classes,
    read_offset,
    read_weights,
)
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.task_schema import Folding, TaskInput, TaskSchema
from fastpath._shared.losses import Loss
from fastpath._shared.warn import calling_modules, warn


def read_tasks(
    X: Any,
    y: Any,
    tasks: Any,
    sample_weight: Any,
    *,
    task_column: object,
    loss: Loss | None = None,
    class_weight: Any = None,
    offset: Any = None,
    code_text: bool = False,
    allow_gaps: bool = False,
    allow_empty: bool = False,
    folding: Folding | None = None,
) -> TaskInput:
    """Read the arguments of `fit`. y holds the targets of `loss`, or classes if that is None.

    With `allow_gaps` a 2-D y may have missing values, and with `allow_empty` X may have no feature.
    """
    if is_dask_dataframe(X) and loss is not None and loss.is_quadratic:
        if offset is not None:
            raise ValueError("A Dask frame takes no offset. Subtract it from y instead.")
        from fastpath._shared.inputs.dask_frame import read_dask_frame  # Dask is an extra.

        return read_dask_frame(X, y, tasks, sample_weight, task_column, code_text, folding)
    groups = folding.groups if folding else None
    match_rows(X=X, y=y, tasks=tasks, sample_weight=sample_weight, offset=offset, groups=groups)
    table = Table(X, allow_empty=allow_empty and tasks is not None)
    position = None if task_column is None else table.locate("task_column", task_column)
    if position is not None and task_column != -1:
        _refuse_selecting_by_coef()
    if not code_text:
        table.refuse_text(position)
    categories = find_categories(table, position) if code_text else {}
    features = Features(table, position, categories, np.arange(table.shape[1]))
    if not (features.shape[1] or allow_empty):
        raise ValueError("X has no features: it needs a column that is not task_column.")
    targets = Targets.read(y, table.shape[0])
    entries = _Entries.read(row_tasks(features, tasks), targets, sample_weight, loss, allow_gaps)
    schema = TaskSchema.describe(table, position, categories, entries.tasks, entries.layout)
    values, weights = entries.y, entries.weights
    if loss is None:
        labels, values = read_classes(values, targets.declared)
        factors = class_factors(class_weight, labels, values, weights)
        weights, is_multilabel = weights * factors[values], entries.layout == "columns"
        classes = (
            np.arange(len(entries.tasks)) if is_multilabel and len(entries.tasks) > 1 else labels
        )
        schema = replace(schema, classes_=classes, class_labels=labels, class_factors=factors)
    data = entries.arrange(features, values, weights, offset)
    if entries.layout == "single":
        warn(
            "No task labels were given, so all rows are fitted as one task. Pass tasks=, set "
            "task_column, or give a 2-D y with one column for each task."
        )
    return TaskInput(data, schema, table, count_rows(entries.weights))


def read_more_tasks(
    schema: TaskSchema,
    owner: str,
    X: Any,
    y: Any,
    tasks: Any,
    sample_weight: Any,
    *,
    loss: Loss | None = None,
    offset: Any = None,
) -> tuple[TaskData, Labels | None]:
    """Read further rows as `fit` read its own. Return their tasks too, unless y has no names."""
    match_rows(X=X, y=y, tasks=tasks, sample_weight=sample_weight, offset=offset)
    features = schema.features(X, owner)
    labelled, targets = (
        row_tasks(features, tasks, schema.tasks_),
        Targets.read(y, features.shape[0]),
    )
    entries = _Entries.read(labelled, targets, sample_weight, loss, allow_gaps=True)
    if schema.layout != ("labels" if entries.layout == "labels" else "columns"):
        raise ValueError(
            "Give new tasks as in fit: with a label for each row, or as columns of a 2-D y."
        )
    values, weights = entries.y, entries.weights
    if schema.class_labels is not None and schema.class_factors is not None:
        values = code_classes(values, schema.class_labels)
        weights = weights * schema.class_factors[values]
    data = entries.arrange(features, values, weights, offset)
    return data, entries.tasks if entries.is_named else None


def row_tasks(features: Features, tasks: Any, known: Any = ()) -> tuple[Labels, Ints] | None:
    """Number the rows' tasks, from `tasks` or from the task column, if there is either."""
    name = "tasks"
    if features.task_position is not None:
        if tasks is not None:
            raise ValueError("tasks was given although task_column is set; use only one of them.")
        name, tasks = "task_column", features.table.series(features.places[features.task_position])
    return None if tasks is None else encode_labels(name, tasks, features.shape[0], known)


class _Entries(NamedTuple):
    """The rows of each task in turn. A row of weight zero is a row that is not there."""

    layout: str
    tasks: Labels
    is_named: bool
    sizes: Ints
    positions: Ints
    y: Labels
    weights: Floats

    @classmethod
    def read(
        cls,
        labelled: tuple[Labels, Ints] | None,
        targets: Targets,
        sample_weight: Any,
        loss: Loss | None,
        allow_gaps: bool,
    ) -> "_Entries":
        weights = read_weights(sample_weight, len(targets.values))
        kept = np.tile(weights > 0, (targets.values.size // len(weights), 1))
        if labelled is not None:
            if len(kept) > 1:
                raise ValueError("A 2-D y has one task a column, so it takes no task labels.")
            targets = Targets(targets.vector())
        elif allow_gaps and targets.values.ndim == 2:
            targets, kept = _without_gaps(targets, kept)
        values = targets.values.T if loss is None else targets.numbers(loss)

        columns, positions = map(np.ascontiguousarray, np.nonzero(kept))
        if labelled is None:
            layout = "columns" if targets.values.ndim == 2 else "single"
            labels = np.arange(len(kept)) if targets.labels is None else targets.labels
            codes = columns
        else:
            layout, labels = "labels", labelled[0]
            # numpy sorts integers of up to 16 bits in linear time.
            codes = labelled[1][positions].astype(np.min_scalar_type(len(labels)))
            positions = positions[np.argsort(codes, kind="stable")]
        sizes = np.bincount(codes, minlength=len(labels))
        is_named = labelled is not None or targets.labels is not None
        values = np.atleast_2d(values)[columns, positions]
        labels, sizes = labels[sizes > 0], sizes[sizes > 0]
        return cls(layout, labels, is_named, sizes, positions, values, weights[positions])

    def arrange(self, features: Features, y: Any, weights: Floats, offset: Any) -> TaskData:
        if (offset := read_offset(offset, features.shape[0])) is not None:
            offset = offset[self.positions]
        bounds = np.concatenate([[0], np.cumsum(self.sizes)])
        return TaskData(
            features.whole(), self.positions, np.asarray(y, float), weights, bounds, offset
        )


def find_gaps(values: Labels) -> Any:
    """Mark the missing values of a 2-D y."""
    return np.vectorize(is_missing)(values) if values.dtype == object else values != values


def _without_gaps(targets: Targets, kept: Any) -> tuple[Targets, Any]:
    values = targets.values
    gaps = find_gaps(values)
    kept = kept & ~gaps.T
    if len(empty := np.flatnonzero(~kept.any(axis=1))):
        names = empty if targets.labels is None else targets.labels[empty]
        raise ValueError(f"y has only missing values in column {show_labels(names)}.")
    filled = np.where(gaps, values[~gaps][:1], values)  # Any valid target will do: none is kept.
    return Targets(filled, targets.labels), kept


def _refuse_selecting_by_coef() -> None:
    if any(module.startswith("sklearn.feature_selection") for module in calling_modules()):
        raise ValueError(
            "scikit-learn's feature selectors take coef_ to have an entry for each column of X, "
            "but it has none for task_column, so they would drop the wrong columns. Make the "
            "task column the last one, and set task_column=-1."
        )
