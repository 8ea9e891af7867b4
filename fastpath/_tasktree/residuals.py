"""What the residuals show that the model leaves out, so that intervals can allow for it."""

from typing import Any

import numpy as np

from fastpath._shared.arrays import TINY, Floats, Ints
from fastpath._shared.inputs.table import row_blocks
from fastpath._tasktree.inference.variances import Tuned
from fastpath._tasktree.learn import dispersion
from fastpath._tasktree.panel import LEAST_VARIANCE, Panel

PLAIN = 4.0  # Standard errors by which neighbouring residuals must agree to count as correlated.
MOST_CORRELATED = 0.95  # A short series cannot tell more from this.
LEAST_FREEDOM = 0.25  # The share of the noise's degrees of freedom that correlation may leave.


def widening(panel: Panel, tuned: Tuned, models: Floats) -> dict[str, Any]:
    """Allow for counts that vary more than the model has them do, and for serial correlation.

    Each task's rows are taken to be in order of time. If the residuals have the autocorrelation
    rho, and a column has r, its coefficient has `(1 + rho * r) / (1 - rho * r)` times the variance.
    And as far as a column moves with time, its slope cannot be told from a drift that may not last.
    """
    prior, scores, noise, inflation = tuned.prior, panel.scores(models), 1.0, np.ones(1)
    spare = 2 * tuned.posterior.moments.noise.information.sum()  # The residuals' freedom.
    if panel.has_counts:
        noise = 1.0 if tuned.rules.least_noise else dispersion(tuned)
        if noise > 1 or tuned.rules.least_noise:
            inflation = _sandwich(panel, scores, prior.noise[panel.tasks], spare)
    pairs, rho = _autocorrelation(panel, scores)
    if not rho:
        return {"noise_factor": noise, "inflation": np.sqrt(np.outer(inflation, inflation))}
    shared = rho * np.where(prior.layout.heights, 1.0, _column_autocorrelations(panel, pairs))
    inflation = inflation * (serial := (1 + shared) / (1 - shared))
    lost = (serial.mean() - 1) * (panel.counts.sum() - spare) / max(spare, 1.0)
    return {
        "noise_factor": float(noise / max(1 - lost, LEAST_FREEDOM)),
        "inflation": np.sqrt(np.outer(inflation, inflation)),
        "drift": np.diag(prior.total_variances[1:].sum(axis=0) * prior.layout.varying * shared**2),
    }


def _sandwich(panel: Panel, scores: Floats, noise: Floats, spare: float) -> Floats:
    """Return how much more than the model expects each column's gradient varies over the rows.

    The residuals have `spare` degrees of freedom, and may have none. The model counts as one more.
    """
    seen = (panel.loss.gradient(scores)[0] / noise) ** 2 / panel.loss.weights
    expected = panel.curvatures(scores)[0, 0] / noise
    squares = [panel.rows.reweighted(w).column_squares().sum(axis=0) for w in (seen, expected)]
    ratios = squares[0] / (squares[1] + TINY)
    return np.maximum((panel.counts.sum() * ratios + 1) / (spare + 1), 1.0)


def _autocorrelation(panel: Panel, scores: Floats) -> tuple[Ints, float]:
    """Return the entries that another of their task follows, and any plain autocorrelation."""
    weights = panel.loss.weights
    variances = np.maximum(panel.curvatures(scores)[0, 0] / weights, LEAST_VARIANCE)
    residuals = panel.loss.gradient(scores)[0] / (weights * np.sqrt(variances))
    is_next = panel.tasks[1:] == panel.tasks[:-1]
    pairs = np.flatnonzero(is_next & (residuals[1:] != residuals[:-1]))  # A copy is only a weight.
    first, second = residuals[pairs], residuals[pairs + 1]
    products = first * second
    if products.sum() <= PLAIN * np.sqrt(products @ products):
        return pairs, 0.0
    rho = 2 * products.sum() / (first @ first + second @ second)
    # Kendall's bias, from fitting the means.
    rho += (1 + 3 * rho) * panel.data.n_tasks / len(pairs)
    return pairs, min(float(rho), MOST_CORRELATED)


def _column_autocorrelations(panel: Panel, pairs: Ints) -> Floats:
    means = panel.gradients(panel.loss.weights[None]) / panel.counts[:, None]
    X, positions = panel.rows.data.X, panel.data.positions
    products, squares = np.zeros((2, panel.units.width))
    for part in row_blocks(len(pairs), panel.units.width):
        centres = means[panel.tasks[pairs[part]]]
        first, second = (X[positions[pairs[part] + lag]] - centres for lag in (0, 1))
        products += (first * second).sum(axis=0)
        squares += (first**2 + second**2).sum(axis=0) / 2
    return np.maximum(products / (squares + TINY), 0.0)
