"""Weighted losses of a linear model, on data that are centred and scaled for the solver."""

from dataclasses import dataclass
from typing import Any, Protocol

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import logsumexp

from formulations.names import (
    CATEGORICAL,
    check_event_name,
    check_row_order,
    column_names,
    number_labels,
)
from formulations.program import Floats, check_non_negative, column_types, finite_array, size_of

LOSSES = ("squared", "logistic", "multinomial", "poisson", "gamma", "cox")
OF_RESIDUALS = ("squared", "huber")  # Path coding halves these, and MeTaG does not.
TIED = 1e-9  # Survival times that differ by less than this share are the same.


class HuberLoss(Protocol):
    """Anything named "huber" that has a threshold, such as a `fastpath.Huber`."""

    @property
    def name(self) -> str: ...

    @property
    def threshold(self) -> float: ...


@dataclass(frozen=True)
class Rows:
    """Training rows as the solver sees them. A single model is the case of one task.

    In the data's units a score is `score_unit` times ``X @ w + b`` plus the task's `y_means`,
    so coefficients are `coef_unit` times w, and the loss is `unit` times `self.loss`. All of that
    refers to columns that have been divided by `scales`.
    """

    kind: str
    # Extended precision, where the platform has it, keeps what nearly equal columns differ by.
    precise_X: NDArray[np.longdouble]
    y: Floats  # (n_rows, n_scores); for the Cox loss, a column of events and one of times.
    task: NDArray[np.intp]
    weights: Floats  # They sum to one, with an equal share for each task.
    offset: Floats  # (n_rows, 1) or (n_rows, n_scores)
    x_means: Floats
    y_means: Floats
    score_unit: float
    coef_unit: float
    unit: float
    given_weights: Floats
    scales: Floats
    threshold: float  # Huber's, in the units of `y`.

    @property
    def X(self) -> Floats:
        return self.precise_X.astype(float)

    @property
    def centres(self) -> Floats:
        """The size of what was subtracted from each column of `X`, in its units."""
        return np.sqrt(np.mean(self.x_means**2, axis=0)) * self.coef_unit / self.score_unit

    @property
    def n_scores(self) -> int:
        return 1 if self.kind == "cox" else self.y.shape[1]

    def loss(self, scores: cp.Expression) -> cp.Expression:
        """The weighted mean loss of (n_rows, n_scores) scores. The squared loss has no half."""
        y, weights = self.y, self.weights[:, None]
        scores = scores + np.broadcast_to(self.offset, y.shape)
        if self.kind == "squared":
            return cp.sum_squares(cp.multiply(np.sqrt(weights), y - scores))
        if self.kind == "huber":
            losses: cp.Expression = cp.huber(y - scores, self.threshold) / min(self.threshold, 1)
        elif self.kind == "gamma":
            excess = scores - np.log(y)
            losses = cp.exp(-excess) + excess - 1
        elif self.kind == "logistic":
            losses = cp.logistic(cp.multiply(1 - 2 * y, scores))
        elif self.kind == "multinomial":
            own_score = cp.sum(cp.multiply(y, scores), axis=1, keepdims=True)
            losses = cp.log_sum_exp(scores - own_score, axis=1, keepdims=True)
        else:  # Half the Poisson deviance, in terms of log(mean / count), which is near zero.
            counts = np.where(y > 0, y, 1.0)
            excess = scores - np.log(counts)
            losses = cp.multiply(counts, cp.exp(excess)) - cp.multiply(y, excess + 1)
        return cp.sum(cp.multiply(weights, losses))


def training_rows(
    X: ArrayLike,
    y: ArrayLike,
    loss: str | HuberLoss,
    *,
    tasks: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    centre: bool,
    standardize: bool = False,
) -> Rows:
    """Check the data, drop rows of weight zero, and scale; `centre` needs free intercepts."""
    check_row_order(X=X, y=y, tasks=tasks, sample_weight=sample_weight, offset=offset)
    X, (loss, threshold) = dense("X", X), read_loss(loss)
    n_rows = len(X)
    weights = np.ones(n_rows) if sample_weight is None else sample_weight
    weights = finite_array("sample_weight", weights, (n_rows,))
    check_non_negative(sample_weight=weights)
    offset = np.zeros(n_rows) if offset is None else offset
    offset = finite_array("offset", offset, (n_rows, None)[: max(np.ndim(offset), 1)])
    task = np.zeros(n_rows, np.intp) if tasks is None else number_labels("tasks", tasks)[1]
    if task.shape != (n_rows,):
        raise ValueError(f"tasks has shape {task.shape}, expected ({n_rows},).")
    totals = np.bincount(task, weights)
    if not totals.all():
        raise ValueError("sample_weight is zero in every row of a task.")
    kept = weights > 0
    y, task, offset = _targets(y, loss, n_rows)[kept], task[kept], offset.reshape(n_rows, -1)[kept]
    given, weights = weights[kept], weights[kept] / totals[task]

    features, x_means = X[kept].astype(np.longdouble), np.zeros((len(totals), X.shape[1]))
    y_means = np.zeros((len(totals), y.shape[1]))
    scales = _spreads(features, given, centre) if standardize else np.ones(X.shape[1])
    if centre:
        features, x_means = _centred(features, task, weights)
    features, x_means = features / scales, x_means / scales
    x_scale = 2.0 ** round(np.log2(size_of(features)))  # A power of two rounds nothing.

    y_scale = score_unit = unit = 1.0
    if loss in OF_RESIDUALS:
        y, offset = y - offset, np.zeros_like(offset)
        if centre:
            y, y_means = _centred(y, task, weights)
        y_scale = score_unit = size_of(y)
        unit = y_scale * min(y_scale, threshold)
    elif loss in ("poisson", "gamma"):  # Scaling y shifts the scores, and scales Poisson's loss.
        y_scale = size_of(y)
        level = np.log(y_scale * n_rows) - logsumexp(offset) if centre else 0.0
        y_means, offset = y_means + level, offset + level - np.log(y_scale)
        unit = y_scale if loss == "poisson" else 1.0
    elif loss == "cox" and not y[:, 0].any():
        raise ValueError("y has no event.")
    return Rows(
        loss, features / x_scale, y / y_scale, task, weights / len(totals), offset,
        x_means.astype(float), y_means, score_unit, score_unit / x_scale, unit, given, scales,
        threshold / y_scale,
    )  # fmt: skip


def read_loss(loss: Any) -> tuple[str, float]:
    """Return the name of a loss, and the residual up to which it is quadratic."""
    if getattr(loss, "name", None) == "huber":
        return "huber", float(loss.threshold)
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {LOSSES} or a fastpath.Huber, got {loss!r}.")
    return loss, np.inf


def dense(name: str, X: Any) -> Floats:
    """Return a dense or sparse matrix as an array of finite floats."""
    if categorical := [kind for kind in column_types(X) if CATEGORICAL.match(str(kind))]:
        raise ValueError(f"{name} has a categorical column ({categorical[0]}): code it as numbers.")
    return finite_array(name, X.toarray() if sparse.issparse(X) else X, (None, None))


def tied_times(times: Floats) -> Floats:
    """Give each run of times that differ only by rounding the first of them."""
    distinct, which = np.unique(times, return_inverse=True)
    # Whole numbers, such as seconds since 1970, are exact however large they are.
    is_new = np.r_[True, np.diff(distinct) >= np.minimum(TIED * np.abs(distinct[1:]), 1)]
    return np.maximum.accumulate(np.where(is_new, distinct, -np.inf))[which]


def _spreads(X: np.ndarray, weights: Floats, centre: bool) -> Floats:
    """Each column's standard deviation or root mean square; one where that is mere rounding."""
    shares = weights / weights.sum()
    deviations = _centred(X, np.zeros(len(X), np.intp), shares)[0] if centre else X
    spreads = np.sqrt(shares @ deviations**2).astype(float)
    return np.where(spreads > np.finfo(float).eps * np.abs(shares @ X), spreads, 1.0)


def _centred(values: np.ndarray, task: NDArray[np.intp], weights: Floats) -> tuple[Any, Any]:
    """Return `values` less their weighted mean in each task, and those means."""
    # Shifting by a row of the task first makes a constant column exactly zero.
    first = values[np.unique(task, return_index=True)[1]]
    shifted = values - first[task]
    means = sparse.csr_array((weights, (task, range(len(task))))) @ shifted
    return shifted - means[task], first + means


def _targets(y: Any, loss: str, n_rows: int) -> Floats:
    """Return `y` with a column for each score; class numbers become indicators."""
    if loss == "cox":
        fields = np.asarray(y).dtype.names
        check_event_name((fields or column_names(y) or ["event"])[0])
        y = finite_array("y", np.transpose([y[f] for f in fields]) if fields else y, (n_rows, 2))
        if not np.isin(y[:, 0], (0, 1)).all():
            raise ValueError("y must hold (event, time) for the Cox loss, with events of 0 or 1.")
        return np.c_[y[:, 0], tied_times(y[:, 1])]
    single = loss == "multinomial" or np.ndim(y) == 1
    y = finite_array("y", y, (n_rows,) if single else (n_rows, None)).reshape(n_rows, -1)
    if loss == "logistic" and not np.isin(y, (0, 1)).all():
        raise ValueError("y must be 0 or 1 for the logistic loss.")
    if loss == "poisson":
        check_non_negative(y=y)
    if loss == "gamma" and y.min() <= 0:
        raise ValueError("y must be positive for the Gamma loss.")
    return (y == np.unique(y)).astype(float) if loss == "multinomial" else y
