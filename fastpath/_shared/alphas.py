"""The solutions along a grid of alphas. Stored pickles name this module."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fastpath._shared.arrays import Floats, Ints


@dataclass(frozen=True)
class RegularizationPath:
    """Solutions for decreasing alphas.

    The first axis of each numeric field runs over `alphas`. `coefs[k]` and `intercepts[k]` have the
    shapes of the estimator's `coef_` and `intercept_`, which `coef_names` and `tasks` label.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import PathCodingRegressor
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> path = PathCodingRegressor().fit_path(X, 3 * X[:, 0] + X[:, 1], alphas=[10, 0.5, 0.01])
    >>> np.count_nonzero(path.coefs, axis=1).tolist()
    [0, 1, 2]
    """

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    objectives: Floats
    dual_gaps: Floats
    n_iters: Ints
    _: KW_ONLY
    coef_names: np.ndarray | None = None
    tasks: np.ndarray | None = None
