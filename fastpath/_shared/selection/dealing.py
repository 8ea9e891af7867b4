"""Assigning *units*, which are rows or whole groups of rows, to stratified folds.

scikit-learn's stratified splitters refuse tasks that have fewer rows than there are folds.
"""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fastpath._shared.arrays import Ints
from fastpath._shared.checks import check_count

DEFAULT_FOLDS = 5  # As in scikit-learn.
UNITS_A_SHUFFLE = 1 << 22  # So that the memory of a shuffle does not grow with the rows.


def count_folds(cv: Any) -> int | None:
    """Return the number of folds that `cv` asks for, or None if it lists or makes its own."""
    if cv is None:
        return DEFAULT_FOLDS
    return check_count("cv", cv, minimum=2) if isinstance(cv, Integral) else None


def assign_folds(strata: NDArray[Any], n_folds: int, random_state: Any) -> NDArray[Any]:
    """Shuffle the units of each stratum, and return the fold of each: they take turns."""
    random = check_random_state(random_state)
    folds = np.empty(len(strata), dtype=np.min_scalar_type(n_folds))
    for start in range(0, len(strata), UNITS_A_SHUFFLE):
        block = strata[start : start + UNITS_A_SHUFFLE]
        order = np.lexsort([random.permutation(len(block)), block])
        folds[start + order] = np.arange(start, start + len(order)) % n_folds
    return folds


def number_units(owners: Ints) -> tuple[Ints, Ints]:
    """Number the owners as they first appear. Return each entry's unit, and each unit's first."""
    entries = np.arange(len(owners))
    firsts = np.full(owners.max() + 1, len(owners))
    np.minimum.at(firsts, owners, entries)
    is_first = firsts[owners] == entries
    return (np.cumsum(is_first) - 1)[firsts[owners]], entries[is_first]
