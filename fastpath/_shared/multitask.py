"""The base of the multi-task linear models: finding each row's task, and its score."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_choice
from fastpath._shared.estimator import Estimator
from fastpath._shared.inputs.features import Features
from fastpath._shared.inputs.labels import Labels, find_labels, show_labels
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.targets import read_offset
from fastpath._shared.inputs.tasks import TaskSchema, row_tasks
from fastpath._shared.penalized import PenalizedState
from fastpath._shared.warn import warn

UNSEEN_TASKS = "error", "common"


@dataclass(frozen=True, kw_only=True)
class TaskModels(TaskSchema):
    """One linear model for each task, and the common model for a task that `fit` did not see."""

    loss: str  # A key of `LOSS_TYPES`.
    coef_: Floats
    intercept_: Floats
    common_coef: Floats
    common_intercept: Any
    has_offset: bool = False

    @property
    def needed_columns(self) -> Bools | None:
        if not isinstance(self, PenalizedState):  # A tree's zeros are uncertain, so they count.
            return None
        used = np.count_nonzero(self.coef_, axis=0) > 0
        return used if self.task_position is None else np.insert(used, self.task_position, True)


Learned = TypeVar("Learned", bound=TaskModels)


class MultiTaskModel(Estimator[Learned]):
    """`fit` is `read_tasks`, a solver and `_adopt`; every prediction starts from `_scores`."""

    task_column: str | int | None
    unseen_tasks: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _scores(self, X: Any, tasks: ArrayLike | None, offset: ArrayLike | None = None) -> Floats:
        """Return each row's linear score under its task, or under every column of a 2-D y."""
        match_rows(X=X, tasks=tasks, offset=offset)
        scores = self._scores_at(*self._locate(X, tasks))
        offsets = read_offset(offset, len(scores), required=self._state.has_offset)
        return scores if offsets is None else (scores.T + offsets).T

    def _scores_at(self, features: Features, codes: Ints | None) -> Floats:
        """Score the rows that `_locate` returns. More than two classes add a last axis."""
        state = self._state
        if codes is None:
            products = [np.inner(features[rows], state.coef_) for rows in features.blocks]
            scores = np.concatenate(products) + state.intercept_
            return scores if state.layout == "columns" else scores[:, 0]
        scores = np.empty((len(codes), *state.intercept_.shape[1:]))
        for rows in features.blocks:
            coef, intercept = state.coef_[codes[rows]], state.intercept_[codes[rows]]
            unseen = codes[rows] < 0
            coef[unseen], intercept[unseen] = state.common_coef, state.common_intercept
            scores[rows] = np.einsum("nj,n...j->n...", features[rows], coef) + intercept
        return scores

    def _locate(self, X: Any, tasks: ArrayLike | None) -> tuple[Features, Ints | None]:
        """Return X's features, and each row's place in `tasks_`, or -1, if rows have tasks."""
        state = self._state
        features = state.features(X, type(self).__name__, state.needed_columns)
        if (labelled := row_tasks(features, tasks, state.tasks_)) is None:
            if state.layout == "labels":
                raise ValueError(
                    "tasks is missing: the model was fitted with task labels, so it needs one for "
                    "each row. Scorers and cross_val_predict do not pass tasks=; with them, keep "
                    "the labels in X and set task_column."
                )
            return features, None
        if state.layout == "single":
            raise ValueError("tasks was given, but the model was fitted without task labels.")
        labels, codes = labelled
        found = find_labels(labels, state.tasks_)
        if (unseen := found < 0).any():
            self._admit(labels[unseen], none_known=bool(unseen.all()))
        return features, found[codes]

    def _admit(self, unseen: Labels, *, none_known: bool) -> None:
        """Refuse tasks that `fit` did not see, or warn if there are no others."""
        known = show_labels(self._state.tasks_)
        cause = f"not seen in fit: {show_labels(unseen)}. The model knows {known}."
        if check_choice("unseen_tasks", self.unseen_tasks, UNSEEN_TASKS) == "error":
            raise ValueError(
                f'These tasks were {cause} Set unseen_tasks="common" to predict them with the '
                "model that all tasks share."
            )
        if none_known:
            warn(f"All of these rows' tasks get the common model, because they were {cause}")
