"""A fitted tree as tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from fastpath._tasktree.forecast import coefficient_bounds, stored, tail_levels
from fastpath._tasktree.state import TaskTreeState

if TYPE_CHECKING:
    import pandas as pd


def _names(state: TaskTreeState) -> list[Any]:
    names = ["intercept", *state.coef_names_]
    if state.coef_.ndim == 2:
        return names
    return [f"{label}: {name}" for label in np.asarray(state.class_labels) for name in names]


def fixed_effects(state: TaskTreeState, coverage: float) -> "pd.DataFrame":
    """Return the root's estimates, with their standard errors and bounds."""
    import pandas as pd

    estimates, errors, freedom = stored(state.fixed_effects, "fixed effects").reshape(3, -1)
    lower, upper = estimates + errors * stdtrit(freedom, tail_levels(coverage)[:, None])
    columns = {"estimate": estimates, "std_error": errors, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, pd.Index(_names(state), tupleize_cols=False))


def variance_components(state: TaskTreeState) -> "pd.DataFrame":
    """Return the variance of the intercept and each coefficient, at each depth below the root."""
    import pandas as pd

    factors = state.prior_factors_[1:].copy()
    factors[-1, ..., 1:] *= np.sqrt(np.mean(1 / state.penalty_factors_))
    factors[..., 0] -= factors[..., 1:] @ state.feature_offset_
    variances = np.square(factors).sum(axis=1).reshape(len(factors), -1)
    levels = [*(f"group {level}" for level in range(1, len(factors))), "task"]
    return pd.DataFrame(variances, levels, pd.Index(_names(state), tupleize_cols=False))


def task_summary(state: TaskTreeState, coverage: float) -> "pd.DataFrame":
    """Return each task's groups, and then its intercept and coefficients with their bounds."""
    import pandas as pd

    columns: list[tuple[str, Any]] = []
    for level in range(1, len(state.groups_by_depth) - 1):
        columns += [
            (f"group {level}", state.groups_[level]),
            (f"group {level} probability", state.membership_[level]),
            (f"group {level} stability", state.stability_[level]),
        ]

    coef_bounds, intercept_bounds = coefficient_bounds(state, coverage)
    values = np.concatenate([state.intercept_[..., None], state.coef_], axis=-1)
    bounds = np.concatenate([intercept_bounds[..., None, :], coef_bounds], axis=-2)
    table = np.concatenate([values[..., None], bounds], axis=-1).reshape(len(values), -1)
    labels = [f"{name}{end}" for name in _names(state) for end in ("", " lower", " upper")]
    columns += zip(labels, table.T, strict=True)

    tasks = pd.Index(state.tasks_, name="task", tupleize_cols=False)
    frame = pd.DataFrame(dict(enumerate(column for _, column in columns)), index=tasks)
    return frame.set_axis([label for label, _ in columns], axis=1)  # A label may be there twice.
