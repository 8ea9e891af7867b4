"""What a fitted tree says of its tasks and their spread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from fastpath._shared.arrays import Floats
from fastpath._shared.multitask import MultiTaskModel
from fastpath._tasktree.forecast import coefficient_bounds, tail_levels
from fastpath._tasktree.partitions import linkage_matrix
from fastpath._tasktree.state import TaskTreeState, stored

if TYPE_CHECKING:
    import pandas as pd


class TreeTables(MultiTaskModel[TaskTreeState]):
    """The methods that read a fitted tree alone."""

    _state_type = TaskTreeState

    @property
    def typical_coef_(self) -> Floats:
        """The coefficients with which `unseen_tasks="common"` predicts."""
        return self._state.common_coef

    @property
    def typical_intercept_(self) -> Any:
        """The intercept with which `unseen_tasks="common"` predicts."""
        return self._state.common_intercept

    @property
    def linkage_(self) -> Floats:
        """The tree, for `scipy.cluster.hierarchy`."""
        return linkage_matrix(self._state.groups_, self._state.components_)

    def fixed_effects(self, coverage: float = 0.9) -> pd.DataFrame:
        """Return the coefficients about which the tasks vary, as a mixed model reports them.

        They are not shrunk, so with many features they may be larger than those that predict best.

        Parameters
        ----------
        coverage : float, default=0.9
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            A row for "intercept" and for each of `coef_names_`, with the columns "estimate",
            "std_error", "lower" and "upper".
        """
        import pandas as pd

        estimates, errors, freedom = stored(self._state.fixed_effects, "fixed effects").reshape(
            3, -1
        )
        lower, upper = estimates + errors * stdtrit(freedom, tail_levels(coverage)[:, None])
        columns = {"estimate": estimates, "std_error": errors, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(_names(self._state), tupleize_cols=False))

    def variance_components(self) -> pd.DataFrame:
        """Return how much groups and tasks vary about their parents.

        Returns
        -------
        pandas.DataFrame
            Variances, with a row for each level of groups and a last one for the single tasks. The
            columns are "intercept", which is the score where X is zero, and `coef_names_`.
        """
        import pandas as pd

        state = self._state
        factors = state.prior_factors_[1:].copy()
        factors[-1, ..., 1:] *= np.sqrt(np.mean(1 / state.penalty_factors_))
        variances = np.square(state.units.at_origin(factors)).sum(axis=1).reshape(len(factors), -1)
        levels = [*(f"group {level}" for level in range(1, len(factors))), "task"]
        return pd.DataFrame(variances, levels, pd.Index(_names(state), tupleize_cols=False))

    def coef_interval(self, coverage: float = 0.9) -> Floats:
        """Return an interval for each coefficient of each task.

        Parameters
        ----------
        coverage : float, default=0.9
            The probability that an interval holds the task's true coefficient.

        Returns
        -------
        ndarray of shape (*coef_.shape, 2)
            The lower and the upper bounds.
        """
        return coefficient_bounds(self._state, coverage)[0]

    def summary(self, coverage: float = 0.9) -> pd.DataFrame:
        """Return a table with a row for each task. It needs pandas.

        Parameters
        ----------
        coverage : float, default=0.9
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            For each level of groups, the task's group, its `membership_` and its `stability_`.
            Then the intercept and each coefficient, each followed by its interval's bounds.
        """
        import pandas as pd

        state = self._state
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
        # A label may be there twice.
        return frame.set_axis([label for label, _ in columns], axis=1)


def _names(state: TaskTreeState) -> list[Any]:
    names = ["intercept", *state.coef_names_]
    if state.coef_.ndim == 2:
        return names
    return [f"{label}: {name}" for label in np.asarray(state.class_labels) for name in names]
