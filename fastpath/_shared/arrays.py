"""Array types for annotations, and ways to fix the types that mypy and numba see."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Matrix = Any  # A dense array or a sparse array.
Records = Any  # A structured array, whose fields kernels read as attributes.

EPSILON = float(np.finfo(np.float64).eps)
TINY = 1e-300  # Added to a divisor that may be zero, where the dividend is too.

# In a kernel these fix a value's type. A literal or an unsigned index would compile callees twice.
as_int = cast(Callable[[Any], int], np.int64)
as_bool = cast(Callable[[Any], bool], np.bool_)
# With weights it returns floats, which numpy's annotations do not say.
sum_by = cast(Callable[..., Floats], np.bincount)


def read_only(array: np.ndarray) -> np.ndarray:
    """Users' arrays and joblib's memory maps may be read-only, which would compile twice."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
