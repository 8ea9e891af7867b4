"""What a fitted tree can do with data: predict, and take in more tasks or rows."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.features import Features
from fastpath._shared.inputs.labels import Labels, find_labels, show_labels
from fastpath._shared.inputs.targets import count_rows, read_offset
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.tasks import read_more_tasks, row_tasks
from fastpath._shared.losses import LOSSES
from fastpath._tasktree.forecast import Forecast
from fastpath._tasktree.known_groups import known_homes
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.placement import with_new_rows, with_new_tasks
from fastpath._tasktree.tables import TreeTables


class FittedTaskTree(TreeTables):
    """The methods that read a fitted tree and leave it as it is."""

    hierarchy: Mapping[Any, Any] | ArrayLike | None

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
        weights = data.weights * (count_rows(data.weights) / data.weights.sum())
        return replace(data, weights=weights), labels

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
