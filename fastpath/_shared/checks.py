"""Checks of arguments. Every error names the argument and the cause."""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpath._shared.arrays import Floats

MEMORY_VARIABLE = "FASTPATH_MAX_MEMORY_GB"
DEFAULT_MEMORY_GB = 8.0  # Half of what a usual laptop has.
MAGNITUDES = 1e-35, 1e35  # The solvers multiply as many as eight numbers of the data's size.


def check_number(name: str, value: object, *, minimum: float = 0.0, strict: bool = False) -> float:
    """Return `value` as a finite float that is at least `minimum`, or above it if `strict`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    if not math.isfinite(number) or number < minimum or (strict and number == minimum):
        relation = "greater than" if strict else "at least"
        raise ValueError(f"{name} must be finite and {relation} {minimum:g}, got {number!r}.")
    return number


def check_count(name: str, value: object, *, minimum: int = 1) -> int:
    """Return `value` as an int that is at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}.")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    """Return `value` as a bool, so that "False" is an error and not true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_finite(name: str, values: ArrayLike) -> Floats:
    """Return `values` as a C-ordered float64 array of finite numbers, copied only if need be."""
    if (kind := (array := np.asarray(values)).dtype.kind) == "c":
        raise ValueError(f"{name} must be real, got complex numbers.")
    if kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers of one unit.")
    try:
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of numbers: {error}") from error
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} contains NaN or infinity, first at index {where}.")
    return array


def check_grid(name: str, values: ArrayLike) -> Floats:
    """Return the values to try, which are one non-negative number or several, sorted."""
    grid = np.atleast_1d(
        check_finite(name, values) if np.ndim(values) else check_number(name, values)
    )
    if grid.ndim != 1 or grid.size == 0 or grid.min() < 0:
        raise ValueError(f"{name} must be a number or a 1-D array of numbers, none negative.")
    return np.unique(grid)


def check_magnitude(name: str, values: NDArray[Any]) -> None:
    """Refuse data whose products would overflow, or would all vanish."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if size and not MAGNITUDES[0] <= size <= MAGNITUDES[1]:
        raise ValueError(
            f"The largest entry of {name} has size {size:.3g}, but must be between "
            f"{MAGNITUDES[0]:g} and {MAGNITUDES[1]:g}. Rescale it."
        )


def check_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Refuse, before it is allocated, a workspace that is over the memory limit."""
    limit = float(os.environ.get(MEMORY_VARIABLE, DEFAULT_MEMORY_GB))
    if n_bytes > limit * 1e9:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:.3g} GB, over the limit of {limit:g} GB. "
            f"{way_out}, or raise the limit with the environment variable {MEMORY_VARIABLE}."
        )
