"""What a Dask worker does with one partition of a frame."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastpath._shared.arrays import Ints
from fastpath._shared.inputs.features import Categories, Features, source_columns
from fastpath._shared.inputs.labels import Labels, find_labels, number_labels, objects, read_values
from fastpath._shared.inputs.scatter import Scatter
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.targets import read_row_numbers, read_weights

ONE_FRAME = "Take both from one frame, and persist that frame rather than its parts."
CHANGED = "The Dask frame gave other rows when it was computed again. Persist it first."


def attach(part: Any, values: Any, name: str, is_one_computation: bool) -> Any:
    """Add an argument of `fit` to a partition of X, under a name that no column has."""
    if not (is_one_computation and values.index.equals(part.index)):
        is_key = part.index.is_unique and values.index.is_unique and len(values) == len(part)
        if not is_key or ((rows := values.index.get_indexer(part.index)) < 0).any():
            raise ValueError(
                f"The index does not pair each row of X with one of {name}. {ONE_FRAME}"
            )
        values = values.iloc[rows]
    return part.assign(**{attached(name): values.array})


def attached(name: str) -> str:
    """Return the column under which `attach` keeps an argument."""
    return f"fastpath's {name}"


class Census(NamedTuple):
    """What the client must know of a partition, in order to number tasks and to assign folds."""

    tasks: Labels
    sizes: Ints
    groups: Labels
    pairs: Ints  # The task and the group of each pair that occurs, in order of first appearance.
    levels: dict[int, Labels]  # The distinct values of each text or categorical column.
    weight_squares: float
    has_fractions: bool  # Whether any weight is not a whole number.

    @classmethod
    def of(cls, part: Any, n_columns: int, task_position: int, code_text: bool) -> "Census | None":
        """Count the rows of positive weight, if there are any. X is the first `n_columns`."""
        if not len(part := _present(part)):
            return None
        table = Table(part.iloc[:, :n_columns])
        tasks, codes = number_labels("task_column", table.column(task_position))
        groups, pairs = objects([]), np.empty((0, 2), dtype=np.int64)
        if attached("groups") in part:
            groups, group_codes = number_labels("groups", read_values(part[attached("groups")]))
            firsts = np.sort(np.unique(codes * len(groups) + group_codes, return_index=True)[1])
            pairs = np.column_stack([codes[firsts], group_codes[firsts]])
        if not code_text:
            table.refuse_text(task_position)
        levels = {
            k: number_labels(table.describe_column(k), table.column(k))[0]
            for k in table.text_columns(task_position)
        }
        weights = read_weights(part.get(attached("sample_weight")), len(part))
        about_weights = float(weights @ weights), bool((weights % 1).any())
        return cls(tasks, np.bincount(codes), groups, pairs, levels, *about_weights)


@dataclass(frozen=True)
class Summariser:
    """Summarises a partition by its own labels: its rows need not be those that were counted."""

    n_columns: int
    task_position: int
    categories: Categories
    tasks: Labels
    n_folds: int
    group_folds: tuple[Labels, Ints] | None

    def scatter(self, part: Any, row_folds: Any) -> Scatter:
        """Summarise each cell, a task in a fold. `row_folds` lists folds in order of task."""
        if not len(part := _present(part)):
            width = len(source_columns(self.n_columns, self.task_position, self.categories)) + 1
            return Scatter.of(np.empty((0, width)), np.empty(0), np.empty(0, dtype=np.int64))
        table = Table(part.iloc[:, : self.n_columns])
        tasks = _look_up("task_column", table.column(self.task_position), self.tasks)
        cells = self.n_folds * tasks
        if self.group_folds is not None:
            groups, folds = self.group_folds
            cells += folds[_look_up("groups", read_values(part[attached("groups")]), groups)]
        elif row_folds is not None:
            cells[np.argsort(tasks, kind="stable")] += np.resize(row_folds, len(part))
        X = Features(table, self.task_position, self.categories, np.arange(self.n_columns)).whole()
        y = read_row_numbers("y", part[attached("y")], len(part))
        weights = read_weights(part.get(attached("sample_weight")), len(part))
        return Scatter.of(np.column_stack([X, y]), weights, cells)


def _look_up(name: str, values: Labels, known: Labels) -> Ints:
    labels, codes = number_labels(name, values)
    if (found := find_labels(labels, known)).min() < 0:
        raise ValueError(CHANGED)
    return found[codes]


def _present(part: Any) -> Any:
    if (weights := part.get(attached("sample_weight"))) is None:
        return part
    return part[read_row_numbers("sample_weight", weights, len(part)) != 0]
