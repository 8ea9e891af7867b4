"""Items in groups, which are labelled 0, 1, ... with no gaps."""

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import row_kernel


def members_of(labels: Ints, n_groups: int = 0) -> list[Ints]:
    """Return the members of each group. Given `n_groups`, some may be empty."""
    ends = np.cumsum(np.bincount(labels, minlength=n_groups))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def group_sums(values: Floats, labels: Ints) -> Floats:
    """Add up the rows, or the matrices, of each group."""
    sums = np.zeros((labels.max() + 1, *values.shape[1:]))
    add_rows(values.reshape(len(values), -1), labels, sums.reshape(len(sums), -1))
    return sums


def group_means(rows: Floats, labels: Ints) -> Floats:
    """Average the rows of each group."""
    return group_sums(rows, labels) / np.bincount(labels)[:, None]


def group_deviations(rows: Floats, labels: Ints) -> Floats:
    """Subtract each group's mean, so that what is left sums to zero to within its own rounding."""
    members = np.empty(labels.max() + 1, dtype=np.int64)
    members[labels] = np.arange(len(labels))
    rows = rows - rows[members[labels]]
    return rows - group_means(rows, labels)[labels]


@row_kernel
def add_rows(rows: Floats, places: Ints, out: Floats) -> None:
    """Add each row to the row of `out` at its place."""
    for i in range(len(places)):
        for k in range(rows.shape[1]):
            out[places[i], k] += rows[i, k]
