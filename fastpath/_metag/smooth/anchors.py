"""`intercept_l2` as one more entry for each task, its *anchor*: a fixed row with a squared loss."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpath._metag.smooth.curvature import is_wide
from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.design.by_task import ANCHOR, TaskRows
from fastpath._shared.losses import RowLoss, Squared
from fastpath._shared.solution import Stop


class Anchor(NamedTuple):
    """Each task's loss gains `weight / 2 * (row.sum(axis=0) @ w + b - score)^2`."""

    row: Floats  # The mean row, and below it what rounding took from that.
    score: float
    weight: float
    stop: Stop = Stop.CONVERGED  # Otherwise, why `score` is only the best constant.


def anchored_rows(rows: TaskRows, anchor: Anchor, keeps_grams: bool) -> TaskRows:
    """Add the anchor as each task's last entry. It adds a matrix of rank one to its Gram matrix."""
    ends = rows.data.bounds[1:]
    entries = np.insert(np.arange(ends[-1]), ends, ends - 1)
    data, weights = rows.data.keep_entries(entries), rows.weights[entries]
    data.positions[last := data.bounds[1:] - 1], weights[last] = ANCHOR, anchor.weight
    design = TaskRows(data, weights, True, rows.scale, anchor.row)
    if keeps_grams and not is_wide(data):
        roots = np.sqrt(anchor.weight * rows.totals / design.totals)[:, None]
        apart = (roots * (anchor.row[0] - rows.means) / rows.scale)[: len(rows.grams)]
        design.grams = rows.grams + apart[:, :, None] * apart[:, None]
    return design


def anchored_loss(loss: RowLoss, design: TaskRows, score: float) -> RowLoss:
    """Return the loss of the entries of `anchored_rows`."""
    data, is_anchor = design.data, design.data.positions == ANCHOR
    offset = None if data.offset is None else data.offset * ~is_anchor
    loss = loss.on(data.y[None], design.weights, offset)
    both = loss if loss.is_quadratic else _AnchoredLoss(rows=loss, is_anchor=is_anchor)
    return both.on(np.where(is_anchor, score, loss.targets), design.weights, offset)


@dataclass(frozen=True, kw_only=True)
class _AnchoredLoss(Squared):
    """Squared at the anchors, and that of `rows` elsewhere."""

    is_quadratic = False
    rows: RowLoss
    is_anchor: Bools

    @property
    def is_half_square(self) -> bool:  # type: ignore[override]
        return self.rows.is_half_square

    @property
    def curvature_bound(self) -> float:  # type: ignore[override]
        return max(self.rows.curvature_bound, Squared.curvature_bound)

    def null_scores(self) -> Floats:
        return self.targets[:, -1]

    def _losses(self, z: Floats) -> Floats:
        return np.where(self.is_anchor, super()._losses(z), self.rows._losses(z))

    def _residuals(self, z: Floats) -> Floats:
        return np.where(self.is_anchor, z - self.targets, self.rows._residuals(z))

    def _gaps(self, z: Floats, residuals: Floats) -> Floats:
        return np.where(self.is_anchor, super()._gaps(z, residuals), self.rows._gaps(z, residuals))

    def _variances(self, z: Floats) -> Floats:
        return np.where(self.is_anchor, 1.0, self.rows._variances(z))
