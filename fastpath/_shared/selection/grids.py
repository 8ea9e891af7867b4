"""Grids of alpha."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_count, check_finite, check_memory, check_number

SPARE_DECADES = 6  # How far below its usual end a grid may follow a falling error.
COARSE_STEP = 1.45  # A held-out loss has no dip narrower than this factor of alpha.
PATIENCE = 1.8  # Alpha must fall by this factor past its best value before the error has turned.
MOST_UNEVEN = 1e12  # Beyond this ratio, the cheapest terms of a penalty are lost in rounding.


def alpha_grid(alphas: int | ArrayLike, alpha_max: float, eps: float, n_results: int) -> Floats:
    """Sort the given alphas downwards, or space that many from `alpha_max` to `eps` times it.

    The caller will keep `n_results` numbers for each alpha.
    """
    count = check_count("alphas", alphas) if np.ndim(alphas) == 0 else np.size(alphas)
    check_memory(16.0 * count * (n_results + 64), f"A path of {count} alphas", "Use fewer alphas")
    if np.ndim(alphas) == 0:
        if check_number("eps", eps, strict=True) >= 1:
            raise ValueError(f"eps must be less than 1, got {eps}.")
        # With alpha_max = 0 every alpha has the same solution, so any grid will do.
        return (alpha_max or 1.0) * np.geomspace(1.0, eps, count)
    grid = check_finite("alphas", alphas)
    if grid.ndim != 1 or grid.size == 0 or grid.min() < 0:
        raise ValueError("alphas must be a count or a non-empty 1-D array, with none negative.")
    return np.sort(grid)[::-1].copy()


class Grid(NamedTuple):
    """Decreasing alphas, down which a search goes at least `n_least`, and as a rule `n_usual`."""

    alphas: Floats
    n_least: int
    n_usual: int
    alpha_max: float
    stride: int = 1  # The search takes every so many, and fills in those beside the best.
    patience: float = PATIENCE

    @classmethod
    def whole(cls, alphas: Floats, alpha_max: float) -> "Grid":
        """Return the grid of which every alpha is tried."""
        return cls(alphas, len(alphas), len(alphas), alpha_max)

    @classmethod
    def open_ended(cls, usual: Floats, alpha_max: float, prices: Floats) -> "Grid":
        """Continue a geometric grid downwards.

        `prices` weigh the penalty's terms. The cheapest set `alpha_max`, so the others may only
        start to move as many times further down as they are dearer.
        """
        if len(usual) == 1 or not alpha_max:
            return cls.whole(usual, alpha_max)
        prices, step = prices[(prices > 0) & (prices < np.inf)], np.log10(usual[0] / usual[1])
        unevenness = min(prices.max() / prices.min(), MOST_UNEVEN) if prices.size else 1.0
        delay = int(np.log10(unevenness) / step)
        lower = usual[-1] * 10.0 ** (-step * np.arange(1, 1 + delay + SPARE_DECADES / step))
        stride = max(round(np.log10(COARSE_STEP) / step), 1)
        return cls(np.append(usual, lower), delay + 1, delay + len(usual), alpha_max, stride)
