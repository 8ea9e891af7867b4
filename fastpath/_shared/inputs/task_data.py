"""Training rows arranged by task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class TaskData:
    """Checked training data, as *entries*: a row of X with its target for one task.

    Task i owns entries `bounds[i]:bounds[i + 1]`, one at least, and every weight is positive.
    Entries point into one X, so that folds, subsets and tasks that share rows copy none of it.
    """

    X: Floats  # C-ordered and in the user's order. It may be the user's array: never write to it.
    positions: Ints  # The row of X of each entry; they never decrease within a task.
    y: Floats  # A classifier's are the codes 0, 1, ...
    weights: Floats  # Sample weight times class weight.
    bounds: Ints
    offset: Floats | None = None

    @property
    def n_tasks(self) -> int:
        return len(self.bounds) - 1

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @cached_property
    def sizes(self) -> Ints:
        """The number of entries in each task."""
        return np.diff(self.bounds)

    @property
    def entry_tasks(self) -> Ints:
        """The task of each entry."""
        return np.repeat(np.arange(self.n_tasks), self.sizes)

    @cached_property
    def same_design(self) -> bool:
        """Whether all tasks have the same rows with the same weights, and so one Gram matrix."""
        if np.ptp(self.sizes):
            return False
        rows, weights = (own.reshape(-1, self.sizes[0]) for own in (self.positions, self.weights))
        return bool((rows == rows[0]).all() and (weights == weights[0]).all())

    def task_sums(self, values: Floats) -> Floats:
        """Sum a value of each entry over each task."""
        return np.add.reduceat(values, self.bounds[:-1])

    def by_entry(self, values: Floats) -> Floats:
        """Repeat a value of each task for each of its entries."""
        return np.repeat(values, self.sizes, axis=0)

    def tasks_of(self, entries: Ints) -> Ints:
        """Return the tasks that have any of these sorted entries."""
        return np.flatnonzero(np.diff(np.searchsorted(entries, self.bounds)))

    def keep_entries(self, entries: Ints | Bools) -> "TaskData":
        """Keep the marked or the listed, sorted entries. Only `tasks_of` them remain."""
        entries = np.flatnonzero(entries) if entries.dtype == bool else entries
        return self._take(entries, np.unique(np.searchsorted(entries, self.bounds)))

    def keep_tasks(self, tasks: Ints) -> "TaskData":
        """Keep the entries of some tasks, in the order given."""
        if len(tasks) == self.n_tasks and (np.diff(tasks) == 1).all():
            return self
        sizes = self.sizes[tasks]
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        shifts = np.repeat(self.bounds[tasks] - bounds[:-1], sizes)
        return self._take(np.arange(bounds[-1]) + shifts, bounds)

    def _take(self, entries: Any, bounds: Ints) -> "TaskData":
        offset = None if self.offset is None else self.offset[entries]
        arrays = self.positions[entries], self.y[entries], self.weights[entries]
        return TaskData(self.X, *arrays, bounds, offset)
