"""What is done to each patch's spectrum, and the default strength for any level of noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.denoise.patches import (
    PATCH,
    patch_spectra,
    sum_of_patches,
    sum_of_weights,
)
from fastpath._pathcoding.penalty import PathPenalty
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_number

PENALTIES = ("phi", "psi", "l0", "l1")
REFINED_SIZES = (6, PATCH, 16)  # Small patches suit edges, and large ones flat areas.


class Tuning(NamedTuple):
    """At each of `NOISE_LEVELS`, how many sigmas a coefficient needs to be kept on its own."""

    gamma: float
    thresholds: tuple[float, ...]
    free_root: bool = False  # Whether a path that starts at frequency zero is spared gamma.


# The best mean PSNR on house, peppers and cameraman at sigma 5, 15, 40 and 100. The level of noise
# is sigma over the clean image's standard deviation, so that the image's units do not matter.
NOISE_LEVELS = (0.093, 0.28, 0.74, 1.86)
TUNINGS = {
    "l0": Tuning(0.0, (2.51, 2.65, 2.85, 3.08)),
    "l1": Tuning(0.0, (0.97, 1.32, 1.66, 2.08)),
    "phi": Tuning(2.0, (3.37, 3.42, 3.55, 3.81)),
    "psi": Tuning(1.0, (1.49, 1.96, 2.31, 2.65)),
    "refined": Tuning(4.0, (4.05, 4.0, 4.0, 4.15), free_root=True),
}
# Under heavy noise psi does 0.3 dB better by keeping little else than paths from frequency zero.
HEAVY_NOISE, HEAVY_PSI = 1.25, Tuning(4.0, (5.9,) * 4, free_root=True)
# On those images the best alpha for another gamma is about proportional to (1 + gamma) to this.
GAMMA_EXPONENT = -0.4


@dataclass(frozen=True)
class Shrinkage:
    """The prox for patches of one size. Without `paths` it is that of l1 or l0."""

    size: int
    alpha: float
    convex: bool
    paths: PathPenalty | None
    weighted: bool

    def sums(self, plane: Floats) -> Floats:
        """For each pixel, the weighted sum of its patches' estimates, and the total weight."""
        spectra = patch_spectra(plane, self.size)
        u = spectra.reshape(-1, self.size**2)
        means = u[:, 0].copy()
        w = self._prox(u)
        weights = np.ones(len(w))
        if self.weighted:  # A patch's noise is in proportion to the coefficients that it keeps.
            weights /= 1 + np.count_nonzero(w[:, 1:], axis=1)
        w[:, 0] = means
        w *= weights[:, None]
        total = sum_of_patches(w.reshape(spectra.shape))
        return np.stack([total, sum_of_weights(weights.reshape(spectra.shape[:2]), self.size)])

    def _prox(self, u: Floats) -> Floats:
        """Overwrites the means, so that nothing depends on the image's brightness."""
        if self.paths is None:
            return (
                u - u.clip(-self.alpha, self.alpha) if self.convex else u * (u**2 > 2 * self.alpha)
            )
        # The mean is kept in any case, so phi has paid for one path that starts there.
        u[:, 0] = 0 if self.convex else 2 * np.sqrt(self.alpha * (self.paths.gamma + 1))
        return self.paths.prox(u, self.alpha, n_jobs=1)


def shrinkages(
    deviation: float,
    sigma: float,
    penalty: str,
    refine: bool,
    alpha: float | None,
    gamma: float | None,
) -> list[Shrinkage]:
    """One step for each size of patch, with defaults in place of a missing alpha or gamma."""
    tuning, convex = TUNINGS["refined" if refine else penalty], penalty in ("psi", "l1")
    level = _noise_level(deviation, sigma)
    if penalty == "psi" and level > HEAVY_NOISE and alpha is None and gamma is None:
        tuning = HEAVY_PSI
    gamma = tuning.gamma if gamma is None else check_number("gamma", gamma)
    if alpha is None:
        threshold = sigma * np.interp(np.log(level), np.log(NOISE_LEVELS), tuning.thresholds)
        alpha = (threshold if convex else threshold**2 / 2) / (1 + tuning.gamma)
        alpha *= ((1 + gamma) / (1 + tuning.gamma)) ** GAMMA_EXPONENT
    alpha = check_number("alpha", alpha)

    steps = []
    for size in REFINED_SIZES if refine else (PATCH,):
        paths = None
        if penalty in ("phi", "psi"):
            start_costs = np.r_[0.0 if tuning.free_root else gamma, np.full(size**2 - 1, gamma)]
            paths = PathPenalty(DAG.grid(size, size), gamma, convex, start_costs=start_costs)
        steps.append(Shrinkage(size, alpha, convex, paths, weighted=refine))
    return steps


def _noise_level(deviation: float, sigma: float) -> float:
    """sigma over the clean image's standard deviation, given the noisy image's."""
    if deviation <= sigma:
        return NOISE_LEVELS[-1]
    return max(sigma / np.sqrt(deviation**2 - sigma**2), NOISE_LEVELS[0])
