"""What makes a path-coding model a regressor or a classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from fastpath._pathcoding.base import PathCodingModel
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.targets import Targets, accuracy, class_factors, read_classes
from fastpath._shared.losses import LOSS_TYPES, LOSSES, Logistic, Loss, Multinomial, read_loss


class Regression(RegressorMixin, PathCodingModel):
    """A path-coding model of one numeric target or several."""

    loss: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        loss = LOSSES.get(self.loss) if isinstance(self.loss, str) else self.loss
        tags.target_tags.positive_only = isinstance(loss, Loss) and not loss.is_half_square
        return tags

    def _read_targets(self, y: Any, weights: Floats) -> tuple[Loss, dict[str, Any]]:
        loss, given, rows = read_loss(self.loss), Targets.read(y, len(weights)), weights > 0
        targets = np.ascontiguousarray(given.numbers(loss)[:, rows])
        about_y = {"single_target": given.values.ndim == 1, "target_names_": given.labels}
        return loss.on(targets, weights[rows]), about_y

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """Predict the mean of the target.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features_in_)
        offset : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_targets) after a fit to a 2-D y
        """
        return LOSS_TYPES[self._state.loss].mean(self._scores(X, offset))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the R² of `predict(X, offset=offset)`; for a 2-D y, the columns' mean."""
        match_rows(X=X, y=y, sample_weight=sample_weight, offset=offset)
        predicted = self.predict(X, offset=offset)
        truth = Targets.read(y, len(predicted)).ordered_like(self._state.target_names_)
        return float(r2_score(truth, predicted, sample_weight=sample_weight))


class Classification(ClassifierMixin, PathCodingModel):
    """A path-coding model of two classes or more."""

    class_weight: dict[Any, float] | str | None

    def _read_targets(self, y: Any, weights: Floats) -> tuple[Loss, dict[str, Any]]:
        given, rows = Targets.read(y, len(weights)), np.flatnonzero(weights)
        classes, codes = read_classes(given.vector()[rows], given.declared)
        weights = weights[rows]
        weights = weights * class_factors(self.class_weight, classes, codes, weights)[codes]
        n_bytes = 64.0 * len(classes) * len(rows)
        check_memory(n_bytes, f"A fit to {len(classes)} classes", "Merge some")
        one_hot = (codes == np.arange(len(classes))[:, None]).astype(np.float64)
        kind, targets = (Logistic, one_hot[1:]) if len(classes) == 2 else (Multinomial, one_hot)
        return kind().on(targets, weights), {"classes_": classes}

    def decision_function(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """Return the linear predictor; with two classes, above zero means `classes_[1]`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features_in_)
        offset : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) for two classes, else (n_samples, n_classes)
        """
        z = self._scores(X, offset)
        return z[:, 0] if z.shape[1] == 1 else z

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Return the most probable class of each row of X, which is as in `decision_function`."""
        codes = self._class_codes(X, offset)
        return np.asarray(self._state.classes_)[codes]

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of `predict(X)`."""
        match_rows(X=X, y=y, sample_weight=sample_weight, offset=offset)
        codes = self._class_codes(X, offset)
        return accuracy(y, codes, np.asarray(self._state.classes_), sample_weight)

    def _class_codes(self, X: Any, offset: ArrayLike | None) -> Ints:
        z = self.decision_function(X, offset=offset)
        return (z > 0).astype(np.int64) if z.ndim == 1 else z.argmax(axis=1)

    def predict_proba(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """Return the probability of each of `classes_`; X is as in `decision_function`."""
        z = self.decision_function(X, offset=offset)
        return expit(np.column_stack([-z, z])) if z.ndim == 1 else softmax(z, axis=1)
