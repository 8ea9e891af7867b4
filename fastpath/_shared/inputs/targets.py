"""Targets, classes, weights and offsets."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_finite, check_magnitude
from fastpath._shared.inputs.labels import (
    Labels,
    check_labels,
    declared_levels,
    find_labels,
    lookalike_hint,
    number_labels,
    pack_labels,
    read_values,
    show_labels,
)
from fastpath._shared.inputs.match import Axis, match
from fastpath._shared.inputs.table import Table, read_numbers
from fastpath._shared.losses import Loss


class Targets(NamedTuple):
    """y with its values unchanged, and the labels of its columns if it is a frame."""

    values: Labels  # (n_rows,) or (n_rows, n_columns)
    labels: Labels | None = None
    declared: Sequence[Any] = ()  # The levels of a categorical.

    @classmethod
    def read(cls, y: Any, n_rows: int) -> "Targets":
        """Check that y has a row for each row of X."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if sparse.issparse(y):
            raise TypeError("y must be dense. Convert it with y.toarray().")
        if is_into_dataframe(y):
            targets = cls._of_table(Table(y, "y"))
        else:
            targets = cls(read_values(y), None, declared_levels(y))
        shape = targets.values.shape
        if len(shape) not in (1, 2) or 0 in shape[1:]:
            raise ValueError(f"y must be 1-D or 2-D, with a column at least; got shape {shape}.")
        if shape[0] != n_rows:
            raise ValueError(f"y has {shape[0]} rows, but X has {n_rows}.")
        return targets

    @classmethod
    def _of_table(cls, table: Table) -> "Targets":
        values = table.values(range(table.shape[1]))
        declared = [level for k in table.text_columns() for level in table.declared(k)]
        return cls(values, pack_labels(table.labels or []), declared)

    def numbers(self, loss: Loss) -> Floats:
        """Return finite floats at which `loss` is defined, with a row for each column of y."""
        if self.values.ndim == 1:
            numbers = read_numbers("y", self.values)[None]
        else:
            names = range(self.values.shape[1]) if self.labels is None else self.labels
            places = [f" of column {show_labels([name])}" for name in names]
            columns = zip(self.values.T, places, strict=True)
            numbers = np.array([read_numbers("y", *column) for column in columns])
        check_magnitude("y", numbers)
        loss.check_targets(numbers)
        return numbers

    def vector(self) -> Labels:
        """Return a y that must be one column."""
        return column_or_1d(self.values, warn=True) if self.values.ndim == 2 else self.values

    def ordered_like(self, labels: Labels | None) -> Labels:
        """Return the values, with several columns in the order of the `labels` that `fit` saw."""
        if self.values.ndim == 1 or (n_columns := self.values.shape[1]) == 1:
            return self.values
        seen = Axis("those seen in fit", n_columns if labels is None else len(labels), labels)
        given = Axis("the columns of y", n_columns, self.labels)
        way_out = "Give y as in fit: both frames, or both arrays."
        return self.values[:, match(seen.as_text(), given.as_text(), way_out)]


def read_classes(values: Labels, declared: Sequence[Any] = ()) -> tuple[Labels, Ints]:
    """Return the sorted classes, two at least, and the code of each value."""
    classes, codes = number_labels("y", values)
    check_labels("y", classes, declared)
    if classes.dtype.kind in "fc":
        check_classification_targets(classes)
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {show_labels(classes)}; two are needed.")
    return classes, codes


def code_classes(values: Labels, classes: Labels, *, allow_others: bool = False) -> Ints:
    """Return each value's position among known `classes`; -1 for others, if they are allowed."""
    labels, codes = number_labels("y", values.ravel())
    check_labels("y", labels, known=classes)
    found = find_labels(labels, classes)
    is_other_coding = found.max() < 0 and len(labels) > 1
    if found.min() < 0 and (is_other_coding or not allow_others):
        raise ValueError(
            f"y has the labels {show_labels(labels)}, but the model's classes are "
            f"{show_labels(classes)}."
        )
    return found[codes].reshape(values.shape)


def class_factors(class_weight: Any, classes: Labels, codes: Ints, weights: Floats) -> Floats:
    """Return the weight of each class, where row i is of `classes[codes[i]]`."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        if -1 in (found := find_labels(class_weight, classes)):
            hint = lookalike_hint([list(class_weight)[found.argmin()]], classes)
            raise ValueError(f"class_weight names a class other than {show_labels(classes)}.{hint}")
        factors[found] = check_finite("class_weight", list(class_weight.values()))
        if factors.min() <= 0:
            raise ValueError(f"class_weight must be positive, got {class_weight}.")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = weights.sum() / (len(classes) * np.bincount(codes, weights))
    elif class_weight is not None:
        raise ValueError(f'class_weight must be a dict, "balanced" or None, got {class_weight!r}.')
    return factors


def read_row_numbers(name: str, values: Any, n_rows: int) -> Floats:
    """Return one finite number for each row."""
    array = read_values(values)
    if array.shape != (n_rows,):
        raise ValueError(f"{name} has shape {array.shape}, expected ({n_rows},).")
    return read_numbers(name, array)


def read_offset(offset: Any, n_rows: int, *, required: bool = False) -> Floats | None:
    """Return the offset of each row, which is `required` after a fit that had one."""
    if offset is None and required:
        raise ValueError(
            "The model was fitted with an offset, so it needs one here. Pass offset=, with zeros "
            "for the prediction at an exposure of 1."
        )
    return None if offset is None else read_row_numbers("offset", offset, n_rows)


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return one non-negative weight for each row; a weight of k counts as k copies of the row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = read_row_numbers("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one must be positive.")
    check_magnitude("sample_weight", weights)
    return weights


def count_rows(weights: Floats) -> float:
    """Return how many rows these stand for: whole weights are copies, and others only ratios.

    For those it is Kish's effective count.
    """
    total = weights.sum()
    return float(total**2 / (weights @ weights) if (weights % 1).any() else total)


def accuracy(y: Any, predicted: Ints, classes: Labels, sample_weight: Any) -> float:
    """Return the weighted share of y that is of the `predicted` classes, given as codes."""
    truth = code_classes(Targets.read(y, len(predicted)).values, classes, allow_others=True)
    if truth.size != predicted.size:
        raise ValueError(f"y has shape {truth.shape}, but predictions have {predicted.shape}.")
    hits = (truth.ravel() == predicted.ravel()).reshape(len(predicted), -1).mean(axis=1)
    return float(np.average(hits, weights=read_weights(sample_weight, len(hits))))
