"""Averages over the uncertainty of a score: a Gaussian, whose standard deviation is a *spread*."""

from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.table import row_blocks
from fastpath._shared.losses import RowLoss

PREDICTION_NODES = 9  # They give the mean of exp(z) to five digits at a spread of 2.
# Beyond this spread the nodes would be so far apart as to step over the bend of a logistic curve.
WIDEST = 3.0


@cache
def nodes(n_outputs: int, count: int) -> tuple[Floats, Floats]:
    """Return points (nodes, outputs, 1) and weights for standard normal scores.

    One score has Gauss and Hermite's rule. Those of several classes sum to zero, and each class in
    turn moves up and down against the rest, which is exact for cubics.
    """
    if n_outputs == 1 or count == 1:
        points, weights = hermegauss(count)
        return points[:, None, None], weights / weights.sum()
    moves = np.sqrt(n_outputs) * (np.eye(n_outputs) - 1 / n_outputs)
    return np.vstack([moves, -moves])[..., None], np.full(2 * n_outputs, 0.5 / n_outputs)


def averaged_scores(loss: RowLoss, scores: Floats, spreads: Floats) -> Floats:
    """Return the scores whose prediction is the average prediction. Outputs are the first axis."""
    (points, weights), spreads = nodes(len(scores), PREDICTION_NODES), np.minimum(spreads, WIDEST)
    means = (w * loss.mean(scores + t * spreads) for t, w in zip(points, weights, strict=True))
    return loss.link(np.asarray(sum(means)))


def score_variances(covariances: Floats, owners: Ints, features: Floats, rows: Ints) -> Floats:
    """Return the variance of each of these rows' scores, under its owner's covariance of a model.

    For several classes it is the mean over their contrasts.
    """
    width = features.shape[1]
    per_column = covariances.shape[1] // width
    if per_column > 1:
        blocks = covariances.reshape(-1, width, per_column, width, per_column)
        covariances = np.trace(blocks, axis1=2, axis2=4) / per_column
    variances = np.empty(len(rows))
    for part in row_blocks(len(rows), width**2):
        x, own = features.take(rows[part], axis=0), covariances.take(owners[part], axis=0)
        variances[part] = np.einsum("nj,nj->n", np.einsum("njk,nk->nj", own, x), x)
    return np.maximum(variances, 0.0)
