"""The duality gap of the joint model.

If the pairs' multipliers are within their caps, and no path's gains exceed its price, the two
penalties are at least the linear function that the multipliers make. So the minimum of the smooth
part plus that function is a lower bound. Both conditions are checked here, on all features.
"""

import numpy as np

from fastpath._metag.certificate import SUM_ROUNDING, Certificate
from fastpath._metag.joint.penalties import Multipliers, Penalties, feature_gains
from fastpath._metag.task_losses import Expansion
from fastpath._shared.arrays import Floats


class JointCertificate(Certificate):
    """Its bounds come from a split of the gradient between the pairs and the features."""

    def __init__(self, penalties: Penalties, origin: Expansion, tol: float) -> None:
        super().__init__(penalties.graph, penalties.caps, origin, tol)
        self._penalties, self.is_held = penalties, True

    def offer_scaled(
        self, point: Expansion, slopes: Floats, gradient: Floats, split: Multipliers
    ) -> Floats:
        """Scale `slopes`, and the `gradient` that they give, until its `split` is feasible.

        Return each node's gain. No float cancels the gradient of a column in huge units to within
        its price, so a gain is forgiven its rounding, which is charged at the coefficient.
        """
        penalties, losses = self._penalties, point.losses
        noise = SUM_ROUNDING * losses.residual_sizes(slopes)[:, None] * losses.column_sizes
        gains = feature_gains(np.maximum(abs(split.features) - noise, 0.0))[penalties.columns]
        kept = 1.0 / max(penalties.load(gains), self._pair_load(split))
        loss_gap = losses.loss.fenchel_gap(point.scores, kept * slopes)
        ridge_gap = losses.ridge_term((1.0 - kept) * point.coef)
        work = -kept * float(np.vdot(gradient, point.coef) + np.vdot(noise, abs(point.coef)))
        self.offer_bound(point.value - loss_gap - ridge_gap + work)
        return gains

    def offer_to_ridge(self, point: Expansion, split: Multipliers, feature_duals: Floats) -> None:
        """Put `feature_duals` on the split's own columns, and let the ridge absorb the imbalance.

        That costs its square, whereas scaling costs in proportion to it.
        """
        penalties, duals = self._penalties, split.features.copy()
        duals[:, split.columns] = feature_duals
        duals /= penalties.load(feature_gains(duals)[penalties.columns])
        duals -= (point.gradient + split.features) / self._pair_load(split)
        imbalance = point.gradient + duals
        cost = float(np.vdot(imbalance, imbalance)) / (2.0 * point.losses.ridge)
        self.offer_bound(point.value + float(np.vdot(duals, point.coef)) - cost)

    def _pair_load(self, split: Multipliers) -> float:
        """The flow that a split adds takes no pair further beyond its cap."""
        sizes = np.sqrt(np.vecdot(split.on_columns, split.on_columns))
        return np.max(sizes / self.caps, initial=1.0)
