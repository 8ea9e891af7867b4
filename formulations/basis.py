"""A change of variables under which every coefficient is of size one at most."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from formulations.program import Floats

# Along a direction in which the objective changes by less than this, for standardised columns,
# the coefficients can grow large enough to turn a solver's residuals into errors.
FLAT = 1e-3
# Below this, columns differ by their own rounding, and count as exactly dependent.
ROUNDING = 1e-14
# In a wide design, only so many more columns than rows are mixed, which keeps the cost near X's.
SPARE_COLUMNS = 64


class Basis(NamedTuple):
    """Coefficients `directions @ u` give the scores `design @ u`."""

    directions: sparse.csr_array
    design: Floats


def are_real(lengths: Floats, axes: Floats, centres: Floats) -> NDArray[np.bool_]:
    """Which principal axes are more than the rounding of columns that had these centres."""
    stored = np.finfo(float).eps * np.linalg.norm(axes * centres, axis=1)
    return lengths > ROUNDING * lengths[0] + stored


def unit_basis(X: np.ndarray, centres: Floats, weights: Floats, penalties: Floats) -> Basis:
    """Directions along which a step of one moves the scores or the penalty by about one.

    `penalties` holds what a unit of each coefficient costs, and is infinite where it must be zero.
    Each column is scaled on its own. If columns that cost almost nothing are also nearly dependent,
    they are replaced by their principal axes, in X's own precision. `centres` is the size of what
    has been subtracted from the columns.
    """
    weighted = np.sqrt(weights)[:, None] * X.astype(float)
    sizes = np.hypot(np.linalg.norm(weighted, axis=0), penalties)
    scales = 1 / np.where(sizes > 0, sizes, 1.0)
    directions, design = sparse.diags_array(scales, format="lil"), (X * scales).astype(float)

    shares = np.divide(penalties, sizes, np.ones(len(sizes)), where=(sizes > 0) & (scales > 0))
    cheap = np.argsort(shares, kind="stable")[: min(np.sum(shares < FLAT), len(X) + SPARE_COLUMNS)]
    if len(cheap) > 1:
        stacked = np.vstack([weighted[:, cheap] * scales[cheap], np.diag(shares[cheap])])
        _, lengths, axes = np.linalg.svd(stacked, full_matrices=False)
        real = are_real(lengths, axes, np.sqrt(weights.sum()) * (centres * scales)[cheap])
        if lengths[-1] < FLAT:
            mixed = scales[cheap, None] * axes.T / np.where(real, lengths, 1.0)
            directions[np.ix_(cheap, cheap)] = mixed
            design[:, cheap] = X[:, cheap] @ mixed * real
    return Basis(directions.tocsr(), design)
