"""The features of a multi-task model: every column of X but the task's, with text as indicators."""

import re
from dataclasses import dataclass

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_magnitude, check_memory
from fastpath._shared.inputs.labels import (
    Labels,
    check_labels,
    encode_labels,
    find_labels,
    number_labels,
    show_labels,
)
from fastpath._shared.inputs.table import Table, row_blocks

Categories = dict[int, Labels]  # The levels of each text column, baseline first, by position in X.

FEW_LEVELS = 10  # So few are a design, such as doses of "5mg" and "10mg", and not measurements.
MOST_LEVELS_A_ROW = 0.75  # With more, most rows would have a coefficient to themselves.
NUMBER = re.compile(r"\W*\d[\d.,'\s]*([eE][-+]?\d+)?\W*")  # 12, $1,200, 1,5, 7% or <0.1.
QUANTITY = re.compile(r"\W*\d[\d.,]*\s*[^\W\d]\D{0,5}|\D{1,4}\d+[.,]\d[\d.,]*")  # 12 kg, USD 1.50.


def find_categories(table: Table, task_position: int | None) -> Categories:
    """Return the levels of each column that is a categorical or holds text."""
    categories = {}
    for position in table.text_columns(task_position):
        name = table.describe_column(position)
        levels = number_labels(name, table.column(position))[0]
        categories[position] = read_levels(name, levels, table.declared(position), table.shape[0])
    return categories


def read_levels(name: str, levels: Labels, declared: list[object], n_rows: int) -> Labels:
    """Put a column's distinct values in their declared order, or check that they are categories."""
    if declared:
        return levels[np.argsort(find_labels(levels, declared))]
    texts, are_many = [str(level).strip() for level in levels], len(levels) > FEW_LEVELS
    numeric = [t for t in texts if NUMBER.fullmatch(t) or (are_many and QUANTITY.fullmatch(t))]
    way_out = "or declare it as a categorical if each value is to have its own coefficient."
    if 2 * len(numeric) >= len(levels):
        shown = sorted(set(texts) - set(numeric))[:2] + numeric[:2]
        raise ValueError(
            f"{name} holds numbers as text, such as {show_labels(shown)}. Convert it to numbers, "
            + way_out
        )
    if are_many and len(levels) > MOST_LEVELS_A_ROW * n_rows:
        raise ValueError(
            f"{name} has {len(levels)} different values in {n_rows} rows, as an id does. Drop it, "
            + way_out
        )
    check_labels(name, levels)
    return levels


def source_columns(n_columns: int, task_position: int | None, categories: Categories) -> Ints:
    """Return the column of X behind each feature. A text column's first value gets none."""
    counts = np.ones(n_columns, dtype=np.int64)
    counts[list(categories)] = [len(levels) - 1 for levels in categories.values()]
    if task_position is not None:
        counts[task_position] = 0
    return np.repeat(np.arange(n_columns), counts)


def feature_names(names: list[str], task_position: int | None, categories: Categories) -> list[str]:
    """Return a name for each feature; an indicator's is `column=value`."""
    features = []
    for position, name in enumerate(names):
        if position in categories:
            features += [f"{name}={level}" for level in categories[position][1:]]
        elif position != task_position:
            features.append(name)
    return features


@dataclass
class Features:
    """Reads the features of a table, a block of rows at a time. Positions are those of `fit`."""

    table: Table
    task_position: int | None
    categories: Categories
    places: Ints  # Where each column of `fit` is in the table. One that is not, -1, reads as zero.

    def __post_init__(self) -> None:
        self._sources = source_columns(len(self.places), self.task_position, self.categories)
        is_coded = np.isin(self._sources, list(self.categories))
        self._is_numeric = ~is_coded & (self.places[self._sources] >= 0)
        present = (position for position in self.categories if self.places[position] >= 0)
        self._codes = {position: self._code(position) for position in present}
        self.shape = self.table.shape[0], len(self._sources)
        self.blocks = row_blocks(*self.shape)

    def __getitem__(self, rows: slice) -> Floats:
        numeric = self.places[self._sources[self._is_numeric]]
        if 0 < len(numeric) == self.shape[1]:
            return self.table.numbers(rows, numeric)
        block = np.zeros((len(range(self.shape[0])[rows]), self.shape[1]))
        if len(numeric):
            block[:, self._is_numeric] = self.table.numbers(rows, numeric)
        for position, codes in self._codes.items():
            levels = np.arange(1, len(self.categories[position]))
            block[:, self._sources == position] = codes[rows, None] == levels
        return block

    def whole(self) -> Floats:
        """Return all rows in C order: the user's own array if it will do, else one copy."""
        X, shape = self.table.native, self.shape
        is_usable = isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.c_contiguous
        if not (borrow := is_usable and X.shape == shape):
            check_memory(8.0 * shape[0] * shape[1], "A float64 copy of X", "Use fewer features")
        features = X if borrow else np.empty(shape)
        for rows in self.blocks:
            checked = self[rows]
            if not borrow:
                features[rows] = checked
        check_magnitude("X", features)
        return features

    def _code(self, position: int) -> Ints:
        place, known = self.places[position], self.categories[position]
        name, n_rows = self.table.describe_column(place), self.table.shape[0]
        labels, codes = encode_labels(name, self.table.series(place), n_rows, known)
        if (unseen := (found := find_labels(labels, known)) < 0).any():
            raise ValueError(
                f"{name} has values that fit did not see: {show_labels(labels[unseen])}. It knows "
                f"{show_labels(known)}."
            )
        return found[codes]
