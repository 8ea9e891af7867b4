"""What a fitted tree can do: predict, say how sure it is, and take in more tasks or rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.features import Features
from fastpath._shared.inputs.labels import Labels, find_labels, show_labels
from fastpath._shared.inputs.targets import read_offset
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.tasks import read_more_tasks, row_tasks
from fastpath._shared.losses import LOSSES
from fastpath._shared.multitask import MultiTaskModel
from fastpath._tasktree import tables
from fastpath._tasktree.forecast import Forecast, coefficient_bounds
from fastpath._tasktree.known_groups import known_homes
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.partitions import linkage_matrix
from fastpath._tasktree.placement import with_new_rows, with_new_tasks
from fastpath._tasktree.state import TaskTreeState

if TYPE_CHECKING:
    import pandas as pd


def as_copies(data: TaskData) -> TaskData:
    """Whole weights are copies of rows. Others are scaled to add up to Kish's effective count."""
    weights = data.weights
    if (weights == np.rint(weights)).all():
        return data
    return replace(data, weights=weights * (weights.sum() / (weights @ weights)))


class FittedTaskTree(MultiTaskModel[TaskTreeState]):
    """The methods that read a fitted tree and leave it as it is."""

    _state_type = TaskTreeState

    hierarchy: Mapping[Any, Any] | ArrayLike | None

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
        return tables.fixed_effects(self._state, coverage)

    def variance_components(self) -> pd.DataFrame:
        """Return how much groups and tasks vary about their parents.

        Returns
        -------
        pandas.DataFrame
            Variances, with a row for each level of groups and a last one for the single tasks. The
            columns are "intercept", which is the score where X is zero, and `coef_names_`.
        """
        return tables.variance_components(self._state)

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
        return tables.task_summary(self._state, coverage)

    def place_tasks(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Return a copy of the fitted model that also knows some new tasks.

        This is `update_tasks`, but one task at least must be new, and so are unnamed columns of y.
        """
        state = self._state
        data, labels = self._read_more(X, y, tasks, sample_weight, offset)
        numbers = np.arange(len(state.tasks_))
        if labels is None or (state.layout == "columns" and np.array_equal(state.tasks_, numbers)):
            labels = len(numbers) + np.arange(data.n_tasks)
        if (find_labels(labels, state.tasks_) >= 0).all():
            raise ValueError(
                f"These tasks are in the model already: {show_labels(labels)}. "
                "update_tasks takes more rows of known tasks."
            )
        return self._with_rows(data, labels)

    def update_tasks(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Return a copy of the fitted model that has seen more rows, of known tasks or new ones.

        A known task keeps its groups, and its own coefficients, noise and intervals follow Bayes'
        rule. A new one joins the groups under which its rows are most probable, or starts a branch
        below one; if `hierarchy` is a dict with an entry for it, it goes there. Either gets slopes
        of its own if its rows contradict those that it shares. All other tasks stay as they are.

        Parameters
        ----------
        X, y, tasks, sample_weight, offset
            Rows that the model has not seen, as in `fit`. One row of one class is enough. A 2-D y
            needs every task's column, unless it is a frame that names them.

        Returns
        -------
        estimator
            Its `tasks_` are sorted anew; new columns of y come last. It is not the optimum of one
            problem, so its `objective_`, `dual_gap_` and `log_likelihood_` are NaN, as is the new
            tasks' `stability_`.
        """
        known = self._state.tasks_
        data, labels = self._read_more(X, y, tasks, sample_weight, offset)
        if labels is None and data.n_tasks != len(known):
            raise ValueError(
                f"y has {data.n_tasks} column(s) without names, but the model has {len(known)} "
                "tasks. Give all columns, or a frame that names some."
            )
        return self._with_rows(data, known if labels is None else labels)

    def _read_more(
        self, X: Any, y: Any, tasks: Any, sample_weight: Any, offset: Any
    ) -> tuple[TaskData, Labels | None]:
        state, name = self._state, type(self).__name__
        loss = LOSSES[state.loss] if state.class_labels is None else None
        if offset is None:
            read_offset(offset, 0, required=state.has_offset)
        reading = {"loss": loss, "offset": offset}
        data, labels = read_more_tasks(state, name, X, y, tasks, sample_weight, **reading)
        return as_copies(data), labels

    def _with_rows(self, data: TaskData, labels: Labels) -> Self:
        state = self._state
        found = find_labels(labels, state.tasks_)

        def panel(tasks: Ints) -> Panel:
            return Panel.of(data.keep_tasks(tasks), LOSSES[state.loss], state.units, centred=False)

        if len(known := np.flatnonzero(found >= 0)):
            state = with_new_rows(state, panel(known), found[known])
        if len(new := np.flatnonzero(found < 0)):
            state = with_new_tasks(state, panel(new), labels[new], self._homes(labels[new]))
        return copy.deepcopy(self)._adopt(state)

    def _homes(self, newcomers: Labels) -> Ints:
        state = self._state
        return known_homes(self.hierarchy, state.tasks_, state.groups_by_depth, newcomers)

    def _locate(self, X: Any, tasks: ArrayLike | None) -> tuple[Features, Ints | None]:
        """Also send an unseen task to the group that `hierarchy` declares for it."""
        state, (features, codes) = self._state, super()._locate(X, tasks)
        if codes is None or codes.min() >= 0 or self.hierarchy is None or not state.is_averaged:
            return features, codes
        labelled = row_tasks(features, tasks, state.tasks_)
        assert labelled is not None
        found = find_labels(labelled[0], state.tasks_)
        homes = self._homes(labelled[0][found < 0])
        found[found < 0] = np.where(homes < 0, -1, len(state.tasks_) + homes)
        return features, found[labelled[1]]

    def _scores_at(self, features: Features, codes: Ints | None) -> Floats:
        return Forecast(self._state, features, codes).scores()
