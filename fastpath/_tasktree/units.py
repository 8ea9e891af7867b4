"""The working columns in which the prior is stated, and the way back to the user's.

In the user's units a model is a *table*, with a row for each output: its height, then its slopes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from fastpath._shared.arrays import EPSILON, Bools, Floats
from fastpath._shared.design.by_task import TaskRows, column_moments
from fastpath._shared.design.conditioning import triangle_of
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.inputs.task_data import TaskData
from fastpath._tasktree.inference.model import Layout

CONSTANT_SHARE = 1e-14  # Of a column's variance. With less inside the tasks, it is constant there.
# A combination of standardised columns with a smaller spread is a near-collinearity, such as the
# difference of two timestamps. It is real if it is this many times the columns' rounding error.
THIN, ABOVE_ROUNDING = 0.03, 1e5
AMPLE_ROWS = 4  # With so many distinct rows a column, no combination is thin by chance.
ROWS_PER_THIN = 20  # With so many for each, stretching idle ones adds at most 5% to the error.


@dataclass(frozen=True)
class Units:
    """The working columns are `(X - offset) @ basis`, after a column of ones if there is one."""

    offset: Floats
    scale: Floats  # `basis` is its inverse, unless near-collinear columns are pulled apart.
    basis: Floats
    common: Bools  # The features whose coefficient is the same in all tasks.
    has_intercept: bool
    n_outputs: int

    @property
    def width(self) -> int:
        return self.has_intercept + len(self.offset)

    @property
    def output(self) -> int | slice:
        """Indexes an axis of outputs as users see it: a single one has none."""
        return 0 if self.n_outputs == 1 else slice(None)

    @cached_property
    def contrasts(self) -> Floats:
        """Maps a column's entries to its outputs. The scores of several classes sum to zero."""
        return np.ones((1, 1)) if self.n_outputs == 1 else helmert(self.n_outputs)

    @cached_property
    def layout(self) -> Layout:
        per_column, kinds = len(self.contrasts), np.zeros((2, self.width), dtype=bool)
        kinds[0, : self.has_intercept], kinds[1, self.has_intercept :] = True, ~self.common
        return Layout(kinds[0].repeat(per_column), kinds[1].repeat(per_column), per_column)

    def features(self, X: Floats) -> Floats:
        """Return the working columns."""
        features = np.ones((len(X), self.width))
        for rows in row_blocks(*X.shape):
            features[rows, self.has_intercept :] = (X[rows] - self.offset) @ self.basis
        return features

    def to_user(self, models: Floats) -> Floats:
        """Return each model's table."""
        working = (models.reshape(*models.shape[:-1], self.width, -1) @ self.contrasts).mT
        heights, slopes = working[..., :1] * self.has_intercept, working[..., self.has_intercept :]
        return np.concatenate([heights, slopes @ self.basis.T], axis=-1)

    def from_user(self, tables: Floats) -> Floats:
        """Undo `to_user`."""
        # Rows of the basis differ by the features' units, which would upset the pivoting.
        slopes = (tables[..., 1:] * self.scale) @ np.linalg.inv(self.basis * self.scale[:, None]).T
        working = np.concatenate([tables[..., : self.has_intercept], slopes], axis=-1)
        return (working.mT @ self.contrasts.T).reshape(*tables.shape[:-2], -1)

    def at_origin(self, tables: Floats) -> Floats:
        """Replace the heights by the intercepts."""
        intercepts = tables[..., :1] - tables[..., 1:] @ self.offset[:, None]
        return np.concatenate([intercepts, tables[..., 1:]], axis=-1)

    def user_variances(self, covariances: Floats) -> Floats:
        """Return tables of the variances of the intercept and the coefficients."""
        tables = self.at_origin(self.to_user(np.eye(covariances.shape[-1])))
        flat = tables.reshape(len(tables), -1)
        variances = np.maximum(np.einsum("...ja,ja->...a", covariances @ flat, flat), 0.0)
        return variances.reshape(*covariances.shape[:-2], *tables.shape[1:])


def standard_units(data: TaskData, common: Bools, fit_intercept: bool, n_outputs: int) -> Units:
    """Return standardised columns."""
    offset, spread = column_moments(data, fit_intercept) if data.n_features else np.zeros((2, 0))
    if data.n_features and fit_intercept:
        # A task's intercept does all that its slope on a constant column could.
        within = TaskRows(data, data.weights / data.weights.sum(), centred=True).column_squares()
        common = common | (within.sum(axis=0) <= CONSTANT_SHARE * spread**2)
    scale = np.where(spread > 0, spread, np.maximum(np.abs(offset), 1.0))
    mixing = _mixing(data, offset, scale, common) if len(scale) > 1 else np.eye(len(scale))
    return Units(offset, scale, mixing / scale[:, None], common, fit_intercept, n_outputs)


def _mixing(data: TaskData, offset: Floats, scale: Floats, common: Bools) -> Floats:
    """Stretch any thin combinations of standardised columns to unit spread, given rows enough.

    A prior on each column's own slope would hide what the difference of two of them predicts.
    """
    X, total, mixing = data.X, data.weights.sum(), np.eye(d := data.n_features)
    roots = np.sqrt(np.bincount(data.positions, data.weights / total, len(X)))
    blocks = ((X[rows] - offset) / scale * roots[rows, None] for rows in row_blocks(*X.shape))
    triangle = triangle_of(blocks, d)
    n_thin = d - np.count_nonzero(np.linalg.svdvals(triangle) >= THIN)
    if not 0 < ROWS_PER_THIN * n_thin <= total:
        return mixing
    if len({X[row].tobytes() for row in roots.nonzero()[0]}) < AMPLE_ROWS * d:
        return mixing
    # A varying working column may draw only on varying features, and a common one on any.
    rounding = EPSILON * (1 + np.abs(offset) / scale)
    mixing[np.ix_(~common, ~common)] = _stretch(triangle[:, ~common], rounding[~common])
    second = _stretch(triangle @ mixing, rounding @ np.abs(mixing))
    mixing[:, common] = (mixing @ second)[:, common]
    return mixing


def _stretch(columns: Floats, rounding: Floats) -> Floats:
    _, spreads, axes = np.linalg.svd(columns, full_matrices=False)
    thin = (spreads < THIN) & (spreads > ABOVE_ROUNDING * np.abs(axes) @ rounding)
    return np.eye(columns.shape[1]) + (axes[thin].T * (1 / spreads[thin] - 1)) @ axes[thin]
