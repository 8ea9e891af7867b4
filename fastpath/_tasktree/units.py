"""The working columns in which the prior is stated, and the way back to the user's."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from fastpath._shared.arrays import EPSILON, Bools, Floats
from fastpath._shared.design.by_task import TaskRows, as_one_task, column_moments
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.inputs.task_data import TaskData
from fastpath._tasktree.inference.model import Layout

CONSTANT_SHARE = 1e-14  # Of a column's variance. With less inside the tasks, it is constant there.
# A combination of standardised columns with a smaller spread is a near-collinearity, such as the
# difference of two timestamps. It is real if it is this many times the columns' rounding error.
THIN, ABOVE_ROUNDING = 0.03, 1e5
AMPLE_ROWS = 4  # With so many distinct rows a column, no combination is thin by chance.
ROWS_PER_THIN = 20  # With so many for each, stretching idle ones adds at most 5% to the error.


class Units(NamedTuple):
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

    @property
    def contrasts(self) -> Floats:
        """Maps a column's entries to its outputs. The scores of several classes sum to zero."""
        return np.ones((1, 1)) if self.n_outputs == 1 else helmert(self.n_outputs)

    @property
    def layout(self) -> Layout:
        per_column, kinds = max(self.n_outputs - 1, 1), np.zeros((2, self.width), dtype=bool)
        kinds[0, : self.has_intercept], kinds[1, self.has_intercept :] = True, ~self.common
        return Layout(kinds[0].repeat(per_column), kinds[1].repeat(per_column), per_column)

    def features(self, X: Floats) -> Floats:
        """Return the working columns."""
        features = np.ones((len(X), self.width))
        for rows in row_blocks(*X.shape):
            features[rows, self.has_intercept :] = (X[rows] - self.offset) @ self.basis
        return features

    def to_user(self, models: Floats) -> tuple[Floats, Floats]:
        """Return coefficients (..., outputs, features) and heights (..., outputs)."""
        table = models.reshape(*models.shape[:-1], self.width, len(self.contrasts)) @ self.contrasts
        heights = table[..., 0, :] * self.has_intercept
        return table[..., self.has_intercept :, :].mT @ self.basis.T, heights

    def user_map(self) -> Floats:
        """Return the intercept and coefficients of each entry: (entries, outputs, 1 + d)."""
        coef, heights = self.to_user(np.eye(self.width * len(self.contrasts)))
        return np.concatenate([(heights - coef @ self.offset)[..., None], coef], axis=-1)

    def user_variances(self, covariances: Floats) -> Floats:
        """Return the variances of the intercept and the coefficients: (..., outputs, 1 + d)."""
        flat = (table := self.user_map()).reshape(len(table), -1)
        variances = np.einsum("...ja,ja->...a", covariances @ flat, flat)
        return np.maximum(variances, 0.0).reshape(*covariances.shape[:-2], *table.shape[1:])

    def from_user(self, coef: Floats, heights: Floats) -> Floats:
        """Undo `to_user`."""
        # Rows of the basis differ by the features' units, which would upset the pivoting.
        table = (coef * self.scale) @ np.linalg.inv(self.basis * self.scale[:, None]).T
        if self.has_intercept:
            table = np.concatenate([heights[..., None], table], axis=-1)
        return (table.mT @ self.contrasts.T).reshape(*coef.shape[:-2], -1)


def standard_units(data: TaskData, common: Bools, fit_intercept: bool, n_outputs: int) -> Units:
    """Return standardised columns."""
    offset, spread = np.zeros((2, 0))
    if data.n_features:
        offset, spread = column_moments(data, fit_intercept)
        if fit_intercept:  # A task's intercept does all that its slope on a constant column could.
            within = TaskRows(
                data, data.weights / data.weights.sum(), centred=True
            ).column_squares()
            common = common | (within.sum(axis=0) <= CONSTANT_SHARE * spread**2)
    scale = np.where(spread > 0, spread, np.maximum(np.abs(offset), 1.0))
    units = Units(offset, scale, np.diag(1 / scale), common, fit_intercept, n_outputs)
    return units._replace(basis=units.basis @ _mixing(data, units)) if len(scale) > 1 else units


def _mixing(data: TaskData, units: Units) -> Floats:
    """Stretch any thin combinations of standardised columns to unit spread, given rows enough.

    A prior on each column's own slope would hide what the difference of two of them predicts.
    """
    shares, d = data.weights / data.weights.sum(), data.n_features
    gram = TaskRows(as_one_task(data), shares, units.has_intercept, units.scale).grams[0]
    n_thin, mixing = np.sum(np.linalg.eigvalsh(gram) < THIN**2), np.eye(d)
    if not 0 < ROWS_PER_THIN * n_thin <= data.weights.sum():
        return mixing
    shares, triangle = np.bincount(data.positions, shares, len(data.X)), np.zeros((0, d))
    distinct: set[bytes] = set()
    for rows in row_blocks(*data.X.shape):  # The Gram matrix has lost half of the digits.
        block = (data.X[rows] - units.offset) / units.scale
        if len(distinct) < AMPLE_ROWS * d:
            distinct.update(map(np.ndarray.tobytes, block[shares[rows] > 0]))
        block *= np.sqrt(shares[rows, None])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    if len(distinct) < AMPLE_ROWS * d:
        return mixing
    # A varying working column may draw only on varying features, and a common one on any.
    rounding, varying = EPSILON * (1 + np.abs(units.offset) / units.scale), ~units.common
    mixing[np.ix_(varying, varying)] = _stretch(triangle[:, varying], rounding[varying])
    second = _stretch(triangle @ mixing, rounding @ np.abs(mixing))
    mixing[:, units.common] = (mixing @ second)[:, units.common]
    return mixing


def _stretch(columns: Floats, rounding: Floats) -> Floats:
    _, spreads, axes = np.linalg.svd(columns, full_matrices=False)
    thin = (spreads < THIN) & (spreads > ABOVE_ROUNDING * np.abs(axes) @ rounding)
    return np.eye(columns.shape[1]) + (axes[thin].T * (1 / spreads[thin] - 1)) @ axes[thin]
