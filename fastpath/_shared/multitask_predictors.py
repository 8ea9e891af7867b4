"""What makes a multi-task model a regressor or a classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from narwhals.dependencies import is_dask_dataframe
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.targets import Targets, accuracy, read_weights
from fastpath._shared.inputs.tasks import find_gaps
from fastpath._shared.losses import LOSS_TYPES
from fastpath._shared.multitask import Learned, MultiTaskModel, TaskModels


class MultiTaskRegressor(RegressorMixin, MultiTaskModel[Learned]):
    """A multi-task model of numeric targets."""

    def predict(
        self, X: Any, tasks: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> Floats:
        """Predict the mean of each row's target with its task's model.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features_in_)
        tasks : array-like of shape (n_samples,), optional
            Each row's task. Required if `fit` was given `tasks`.
        offset : array-like of shape (n_samples,), optional
            Added to the score. Required if `fit` was given one.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_tasks) after a fit to a 2-D y
            For a Dask frame, a Dask series that is still to be computed.
        """
        if is_dask_dataframe(X) and offset is None:
            from fastpath._shared.inputs.dask_frame import lazy_predictions

            return lazy_predictions(self, self._state, X, tasks)
        return LOSS_TYPES[self._state.loss].mean(self._scores(X, tasks, offset))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        tasks: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the R² of `predict(X, tasks)` over all rows; for a 2-D y, the columns' mean."""
        match_rows(X=X, y=y, sample_weight=sample_weight, tasks=tasks, offset=offset)
        predicted = self.predict(X, tasks, offset=offset)
        if is_dask_dataframe(X):
            from fastpath._shared.inputs.dask_frame import lazy_r2

            return lazy_r2(predicted, y, sample_weight)
        return self._r2(y, predicted, sample_weight)

    def _r2(self, y: ArrayLike, predicted: Floats, sample_weight: ArrayLike | None) -> float:
        columns = _filled_columns(y, self._state, predicted, sample_weight)
        return float(np.mean([r2_score(truth, own, sample_weight=w) for truth, own, w in columns]))


class MultiTaskClassifier(ClassifierMixin, MultiTaskModel[Learned]):
    """A multi-task model of classes that all tasks share. Of two, the later is positive."""

    class_weight: dict[Any, float] | str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def decision_function(
        self, X: Any, tasks: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> Floats:
        """Return each row's score under its task's model; above zero means the later class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features_in_)
        tasks : array-like of shape (n_samples,), optional
            Each row's task. Required if `fit` was given `tasks`.
        offset : array-like of shape (n_samples,), optional
            Added to the score. Required if `fit` was given one.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_tasks) after a fit to several columns of y
            With more than two classes, a last axis holds the score of each.
        """
        scores = self._scores(X, tasks, offset)
        if len(self._labels) > 2:
            return scores[:, 0] if scores.shape[1] == 1 else scores
        return scores.ravel() if scores.size == len(scores) else scores

    def predict(
        self, X: Any, tasks: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Return each row's class, in the shape of y. The arguments are `decision_function`'s."""
        return self._labels[self._class_codes(X, tasks, offset)]

    def predict_proba(
        self, X: Any, tasks: ArrayLike | None = None, *, offset: ArrayLike | None = None
    ) -> Floats:
        """Return class probabilities. The arguments are `decision_function`'s.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. After a fit to several columns of y, the shape is
            (n_samples, n_tasks) and holds each task's probability of the later class, or, with
            more than two classes, (n_samples, n_tasks, n_classes).
        """
        logits = self.decision_function(X, tasks, offset=offset)
        if len(self._labels) > 2:
            return softmax(logits, axis=-1)
        if LOSS_TYPES[self._state.loss].is_half_square:
            # A least-squares fit to -1 and +1 estimates 2p - 1. This is the same to second order.
            logits = 2.0 * logits
        return expit(logits if logits.ndim == 2 else np.column_stack([-logits, logits]))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        tasks: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of `predict(X, tasks)`; for a 2-D y, the columns' mean."""
        match_rows(X=X, y=y, sample_weight=sample_weight, tasks=tasks, offset=offset)
        codes = self._class_codes(X, tasks, offset)
        columns = _filled_columns(y, self._state, codes, sample_weight)
        return float(np.mean([accuracy(truth, own, self._labels, w) for truth, own, w in columns]))

    def _class_codes(self, X: Any, tasks: ArrayLike | None, offset: ArrayLike | None) -> Ints:
        scores = self._scores(X, tasks, offset)
        return scores.argmax(axis=-1) if len(self._labels) > 2 else (scores > 0).astype(np.int64)

    @property
    def _labels(self) -> NDArray[Any]:
        return np.asarray(self._state.class_labels)


def _filled_columns(
    y: ArrayLike, state: TaskModels, predicted: NDArray[Any], sample_weight: ArrayLike | None
) -> list[tuple[Any, Any, Any]]:
    """Return y with its predictions and weights: whole, or by column if a 2-D y has gaps."""
    truth = Targets.read(y, len(predicted)).ordered_like(state.tasks_)
    if truth.ndim == 1 or truth.shape != predicted.shape or not (gaps := find_gaps(truth)).any():
        return [(truth, predicted, sample_weight)]
    weights = read_weights(sample_weight, len(truth))
    filled = [(k, rows) for k, rows in enumerate(~gaps.T) if rows.any()]
    return [(truth[rows, k], predicted[rows, k], weights[rows]) for k, rows in filled]
