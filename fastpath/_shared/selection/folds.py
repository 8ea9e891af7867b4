"""The one fold maker. A number of folds is ours to arrange; a splitter's rows are the user's."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from fastpath._shared.arrays import Bools, Ints
from fastpath._shared.inputs.labels import Labels, encode_labels
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.task_schema import TaskInput
from fastpath._shared.selection.dealing import assign_folds, count_folds, number_units
from fastpath._shared.warn import warn

_STRATIFIED = (
    model_selection.RepeatedStratifiedKFold,
    model_selection.StratifiedGroupKFold,
    model_selection.StratifiedKFold,
    model_selection.StratifiedShuffleSplit,
)


class Fold(NamedTuple):
    """Sorted entries to train on and to score. One that a splitter repeats is repeated."""

    train: Ints
    test: Ints


@dataclass(frozen=True)
class Samples:
    """The arguments of `fit`, and its *entries*: the rows of positive weight, in each task."""

    table: Table
    y: Any
    groups: Any
    positions: Ints  # The row of X of each entry.
    classes: Ints  # Kept in proportion; all zero if there is nothing to keep.
    is_classification: bool
    tasks: Ints | None = None
    entry_folds: Ints | None = None

    @classmethod
    def of_tasks(cls, given: TaskInput, y: Any, groups: Any) -> "Samples":
        """Describe the input of a multi-task model."""
        data, classify = given.data, given.schema.class_labels is not None
        classes = (np.maximum(data.y, 0) * classify).astype(np.int64)  # Some losses code as -1.
        about_entries = data.positions, classes, classify, data.entry_tasks, given.entry_folds
        return cls(given.table, y, groups, *about_entries)

    @cached_property
    def coded_groups(self) -> tuple[Labels, Ints] | None:
        """The distinct groups, and the code of each row's."""
        n_rows = self.table.shape[0]
        match_rows(X=self.table.native, y=self.y, groups=self.groups)
        return None if self.groups is None else encode_labels("groups", self.groups, n_rows)

    def entries(self, rows: Any) -> Ints:
        """Return the entries of these rows of X."""
        n_rows = self.table.shape[0]
        try:
            copies = np.bincount(np.arange(n_rows)[rows if len(rows) else []], minlength=n_rows)
        except IndexError as error:
            raise ValueError(f"cv must give positions among {n_rows} rows: {error}.") from error
        return np.repeat(np.arange(len(self.positions)), copies[self.positions])


def make_folds(
    cv: Any,
    samples: Samples,
    random_state: Any,
    *,
    score_new_tasks: bool = False,
    required: bool = True,
) -> list[Fold]:
    """Split by `cv`: a number of folds, a splitter, or (train, test) pairs of rows.

    A held-out entry is scored only if the fold trains on its class and, unless `score_new_tasks`,
    on its task. A fold that cannot be used is left out with a warning. If none is left, that is an
    error where folds are `required`.
    """
    if n_folds := count_folds(cv):
        folds = _counted_folds(samples, n_folds, random_state)
    else:
        folds = _split(samples, model_selection.check_cv(cv))

    usable, faults, n_unscored = [], [], 0
    for number, (train, test) in enumerate(folds):
        scored, fault = _scorable(samples, train, test, score_new_tasks)
        if fault:
            faults.append(f"fold {number} {fault}")
        else:
            usable.append(Fold(train, test[scored]))
            n_unscored += len(test) - int(scored.sum())
    reasons = "; ".join(faults[:3]) + ("; and so on" if len(faults) > 3 else "")
    if not usable:
        if n_folds and samples.groups is None:
            reasons = (
                f"there is no row to hold out of n_samples={samples.table.shape[0]}, because one "
                "row of each task and class must stay in training"
            )
        message = f"cv gave no fold that can be used: {reasons or 'it is empty, or used up'}."
        if required:
            raise ValueError(message)
        warn(f"{message} The model is fitted without held-out rows.")
    elif faults:
        warn(f"Only {len(usable)} of the {len(folds)} folds of cv are used: {reasons}.")
    if n_unscored:
        warn(
            f"{n_unscored} held-out row(s) are not scored, because their fold has no training row "
            "of their task or class."
        )
    return usable


def _scorable(samples: Samples, train: Ints, test: Ints, new_tasks: bool) -> tuple[Bools, str]:
    """Mark the held-out entries that can be scored, and say why the fold is useless, if it is."""
    scored = np.ones(len(test), dtype=bool)
    if not len(train) or not len(test):
        return scored, f"has no row of positive weight to {'score' if len(train) else 'train on'}"
    if samples.is_classification:
        if not np.ptp(samples.classes[train]):
            return scored, "trains on one class only"
        scored &= ~_untrained(samples.classes, train, test)
        if not scored.any():
            return scored, "holds out only classes that it does not train on"
    if samples.tasks is not None and not new_tasks:
        scored &= ~_untrained(samples.tasks, train, test)
    lacks = "holds out only tasks that it does not train on (shuffle the rows, or pass cv=5)"
    return scored, "" if scored.any() else lacks


def _untrained(codes: Ints, train: Ints, test: Ints) -> Bools:
    """Mark the held-out entries whose code no training entry has."""
    return np.bincount(codes[train], minlength=codes.max() + 1)[codes[test]] == 0


def _counted_folds(samples: Samples, n_folds: int, random_state: Any) -> list[Fold]:
    """Shuffle and stratify. Without groups, the last rows of a task or a class stay in training."""
    if samples.tasks is not None:
        numbers = _entry_folds(samples, samples.tasks, n_folds, random_state)
        held_out = (numbers == number for number in np.unique(numbers))
        folds = [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]
    else:
        kinds = (
            (model_selection.KFold, model_selection.GroupKFold),
            (model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold),
        )
        kind = kinds[bool(samples.classes.any())][samples.groups is not None]
        # It splits the entries, since rows of zero weight could fill a fold.
        groups = samples.coded_groups and samples.coded_groups[1][samples.positions]
        splitter = kind(n_folds, shuffle=True, random_state=random_state)
        folds = [Fold(*rows) for rows in splitter.split(samples.positions, samples.classes, groups)]
    if samples.groups is not None:
        return folds
    mended = []
    for train, test in folds:
        rows = samples.positions[test]
        is_last = _untrained(samples.classes, train, test)
        if samples.tasks is not None:
            is_last |= _untrained(samples.tasks, train, test)
        needed = np.isin(rows, rows[is_last])
        if not needed.all():
            train = np.sort(np.append(train, test[needed])) if needed.any() else train
            mended.append(Fold(train, test[~needed]))
    return mended


def _entry_folds(samples: Samples, tasks: Ints, n_folds: int, random_state: Any) -> Ints:
    """Return the fold of each entry. Those of one row, or of one group, stay together.

    Classes are not balanced within a task: its held-out rows would then have the share of each
    class that its training rows have, and reward an intercept for fitting chance.
    """
    if samples.entry_folds is not None:
        return samples.entry_folds
    groups, rows = samples.coded_groups, samples.positions
    units, firsts = number_units(rows if groups is None else groups[1][rows])
    return assign_folds(tasks[firsts], n_folds, random_state)[units]


def _split(samples: Samples, splitter: Any) -> list[Fold]:
    """Ask a splitter, which sees the user's X, y and groups."""
    y, groups = samples.y, None
    if isinstance(splitter, _STRATIFIED):  # These know fewer kinds of label than the estimators.
        by_task = samples.tasks is not None and not samples.is_classification
        y = np.zeros(samples.table.shape[0], dtype=np.int64)
        y[samples.positions] = samples.tasks if by_task else samples.classes
    if samples.coded_groups is not None:
        labels, codes = samples.coded_groups
        groups = codes if isinstance(labels[0], Enum) else labels[codes]
    pairs: Iterable[Any] = splitter.split(samples.table.native, y, groups)
    return [Fold(samples.entries(train), samples.entries(test)) for train, test in pairs]
