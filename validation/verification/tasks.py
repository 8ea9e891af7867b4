"""Multi-task input as one long table, and what both multi-task models must satisfy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from formulations.names import number_labels, plain_labels
from formulations.program import Floats, finite_array
from validation.verification import kinds
from validation.verification.inputs import (
    Answer,
    Data,
    column_labels,
    column_position,
    declared_levels,
    encode_classes,
    label_numbers,
    read_column,
    read_numbers,
)
from validation.verification.report import Check


@dataclass(frozen=True)
class TaskTable:
    """Entries of positive weight. Entry r has the row `rows[r]` and the task `labels[task[r]]`."""

    table: Floats
    rows: NDArray[np.intp]
    y: Floats
    task: NDArray[np.intp]
    weights: Floats  # With any class weights.
    sample_weight: Floats  # Without them.
    labels: list[Any]
    loss: str
    offset: Floats
    features: NDArray[np.intp]  # The columns of the user's X that are in `table`.

    @cached_property
    def X(self) -> Floats:
        """Each entry's row."""
        return self.table[self.rows]


def read_tasks(model: Any, data: Data, answer: Answer) -> TaskTable:
    """Read the arguments of `model.fit`. A shared X serves each column of y."""
    (n_rows, n_columns), y, loss = data.shape, data.targets(), kinds.loss_of(model)[0]
    features, tasks = np.arange(n_columns), data.tasks
    if model.task_column is not None:
        if tasks is not None:
            raise ValueError("tasks was given although task_column is set; use only one of them.")
        position = column_position(data.X, model.task_column)
        tasks, features = read_column(data.X, position), np.delete(features, position)
    if tasks is None:  # The columns of y are the tasks.
        found = plain_labels((y.ndim == 2 and column_labels(data.y)) or range(y.size // n_rows))
        codes = np.repeat(np.arange(len(found)), n_rows)
    else:
        found, codes = number_labels("tasks", tasks, are_distinct=answer.tasks_ is not None)
    if len(codes) != y.size or (tasks is not None and y.size != n_rows):
        raise ValueError(
            f"With tasks, y and tasks need one entry for each of the {n_rows} rows of X; they have "
            f"{y.size} and {len(codes)}."
        )

    rows, y = np.tile(np.arange(n_rows), y.size // n_rows), y.T.ravel()
    kept = (given := data.weights()[rows]) > 0
    if is_tree := isinstance(model, kinds.TREES):  # Trees take gaps in a 2-D y, and text in X.
        kept &= [value is not None and repr(value) not in ("nan", "<NA>") for value in y.tolist()]
    rows, y, given = rows[kept], y[kept], given[kept]
    present, codes = np.unique(codes[kept], return_inverse=True)
    found = [found[code] for code in present]
    labels = found if answer.tasks_ is None else plain_labels(answer.tasks_)
    task, weights = label_numbers("tasks", found, labels)[codes], given
    if is_classifier(model):
        # With a column of y for each task, scikit-learn has `classes_` number the columns.
        classes = None if tasks is None else answer.classes_
        _, y, weights = encode_classes(model.class_weight, classes, y, given)
        y = y if loss == "logistic" else 2 * y - 1
    table = _with_indicators(data.X, features) if is_tree else read_numbers(data.X, features)
    y, offset = finite_array("y", y, (None,)), data.offsets()[rows]
    return TaskTable(table, rows, y, task, weights, given, labels, loss, offset, features)


def _with_indicators(X: Any, positions: NDArray[np.intp]) -> Floats:
    """Some columns, where text or categories give an indicator for each level but the first."""
    columns = [np.empty((len(X), 0))]
    for position in positions.tolist():
        column = read_column(X, position)
        values = np.array(plain_labels(column), dtype=object)
        if (levels := declared_levels(column)) is None and isinstance(values[0], str):
            levels = sorted(set(values))
        if levels is None:
            columns.append(read_numbers(X, np.array([position])))
        else:
            present = set(values)
            used = np.array([level for level in levels if level in present], dtype=object)
            columns.append(values[:, None] == used[1:])
    return finite_array("X", np.hstack(columns), (None, None))


def check_components(components: Floats, coef: Floats) -> Check:
    """The levels add up to the coefficients."""
    error = np.abs(components.sum(axis=0) - coef).max(initial=0)
    error /= np.abs(components).max(initial=0) or 1.0
    return Check("components_", bool(error <= 1e-12), f"their sum is off coef_ by {error:.1e}")


def check_groups(components: Floats, groups: NDArray[np.intp]) -> Check:
    """The tasks of a group have exactly the same component."""
    constant = True
    for level, labels in zip(components, groups, strict=True):
        _, first, group = np.unique(labels, return_index=True, return_inverse=True)
        constant &= np.array_equal(level, level[first[group]])
    counts = ", ".join(str(len(set(labels))) for labels in groups)
    verdict = "identical" if constant else "different"
    return Check("groups_", constant, f"{counts} groups by level, with {verdict} components inside")
