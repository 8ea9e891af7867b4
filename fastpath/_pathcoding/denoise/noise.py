"""Measuring an image's noise: how strong it is, and which channels share it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, dctn

from fastpath._pathcoding.denoise.patches import PATCH
from fastpath._pathcoding.denoise.pixels import Pixels
from fastpath._shared.arrays import Bools, Floats

NOISE_SAMPLE = 6_000  # Patches that are looked at: enough for 1% in sigma.
FLAT_ONE_IN, LEAST_FLAT = 5, 100  # Few patches are free of texture, but 1% in sigma needs 100.
NEARLY_WHOLE = 0.8  # Of the best patch's share of shown pixels.
CONTRAST_SAMPLE = 250_000  # Pixels.
FREQUENCY = np.add.outer(np.arange(PATCH), np.arange(PATCH))
LOW, HIGH = (FREQUENCY > 0) & (FREQUENCY < PATCH), FREQUENCY >= PATCH

# An image is monochrome if, in nine patches of ten, what varies off its one tint is this small
# beside its noise. Leaving that much noise in place costs under 0.2 dB.
OFF_TINT, MOST_PATCHES = 0.1, 0.9
# Texture can pass for noise several times the true one; a mistake of units is 255 times.
SIGMA_TOO_SMALL = 1 / 8  # Of the measured noise.
SIGMA_TOO_LARGE = 2.0  # Of the noisy image's standard deviation, which noise cannot exceed.


class Colours(NamedTuple):
    """`values @ to_planes` are the planes to denoise apart, each with noise sigma."""

    to_planes: Floats
    from_planes: Floats


def sample_spectra(values: np.ndarray, hidden: Bools | None = None) -> Floats:
    """The DCTs of patches that have kept their noise, with axes (patch, channel, row, column)."""
    windows = sliding_window_view(values, (PATCH, PATCH), axis=(0, 1))
    chosen, shown = _choose_patches(windows.shape[:2], NOISE_SAMPLE, hidden)
    patches = windows[chosen].astype(np.float64)

    # Saturated pixels and blank borders are flat because they have lost their noise.
    varies = np.ptp(patches, axis=(2, 3)) > 0
    extreme = ((patches == patches.min()) | (patches == patches.max())).any(axis=(2, 3))
    usable = varies.any(axis=1) & ~(varies & extreme).any(axis=1)
    spectra = dctn(patches - patches[..., :1, :1], axes=(2, 3), norm="ortho")
    spectra /= np.sqrt(shown)[:, None, None, None]  # Filled holes have no noise either.
    return spectra[usable] if usable.any() else spectra


def _choose_patches(shape: tuple[int, ...], count: int, hidden: Bools | None) -> tuple[Any, Floats]:
    """Draw the corners of patches with few holes, and return the share of each that is shown."""
    random, n_patches = np.random.default_rng(0), math.prod(shape)
    if hidden is None:
        corners = random.choice(n_patches, min(n_patches, count), replace=False)
        return np.unravel_index(corners, shape), np.ones(len(corners))
    shown = (~hidden).mean(axis=2)
    for axis in (0, 1):
        shown = sliding_window_view(shown, PATCH, axis=axis).mean(axis=-1)
    corners = random.permutation(np.flatnonzero(shown >= NEARLY_WHOLE * shown.max()))[:count]
    return np.unravel_index(corners, shape), shown.flat[corners]


def estimate_sigma(spectra: Floats) -> float:
    """The noise in the flattest fifth of some patches, which may have any leading axes.

    Low frequencies say which patches are flat, and high ones are measured. White noise makes the
    two independent, so the choice does not bias the estimate.
    """
    energy = spectra.reshape(-1, PATCH, PATCH) ** 2
    flattest = np.argsort(energy[:, LOW].sum(axis=1))[: max(len(energy) // FLAT_ONE_IN, LEAST_FLAT)]
    return float(np.sqrt(energy[flattest][:, HIGH].mean()))


def choose_colours(spectra: Floats) -> tuple[Colours, float]:
    """Return the planes to denoise, and the noise that was measured.

    Grey saved as RGB has the same noise in each channel. It is one plane, as is a tinted image.
    """
    n_channels = spectra.shape[1]
    detail = spectra[..., LOW | HIGH].swapaxes(1, 2)
    high = spectra[..., HIGH]
    tint = np.linalg.eigh(np.einsum("pik,pjk->ij", high, high))[1][:, -1]
    tint = tint / tint[np.abs(tint).argmax()]  # So that sigma is the strongest channel's.
    to_plane = tint / (tint @ tint)
    sigma = estimate_sigma(np.einsum("pcij,c->pij", spectra, to_plane))
    off_tint = np.sqrt(np.mean((detail - (detail @ to_plane)[..., None] * tint) ** 2, axis=(1, 2)))
    if np.quantile(off_tint, MOST_PATCHES) <= OFF_TINT * sigma and (sigma or n_channels == 1):
        return Colours(to_plane[:, None], tint[None]), sigma

    # Orthonormal, so the noise stays white. Black ink and empty channels stay apart.
    rotation, varies = np.eye(n_channels), detail.any(axis=1)
    if len(mixed := np.flatnonzero(detail[..., :3].any(axis=(0, 1)))):
        rotation[np.ix_(mixed, mixed)] = dct(np.eye(len(mixed)), norm="ortho")
    return Colours(rotation, rotation.T), estimate_sigma(spectra[varies]) if varies.any() else 0.0


def standard_deviation(pixels: Pixels, colours: Colours) -> float:
    """That of the noisy planes, from a grid of their shown pixels."""
    step = max(1, math.isqrt(pixels.values[..., 0].size // CONTRAST_SAMPLE))
    grid = pixels.values[::step, ::step]
    if pixels.hidden is not None:
        grid = pixels.values[~pixels.hidden.all(axis=2)][:: step**2]
    planes = grid.reshape(-1, grid.shape[-1]) @ colours.to_planes
    return float(np.sqrt(planes.var(axis=0).mean()))


def check_sigma(sigma: float, measured: float, deviation: float) -> None:
    """A sigma far from what the image allows is nearly always in other units."""
    if 0 < sigma < SIGMA_TOO_SMALL * measured or sigma > SIGMA_TOO_LARGE * deviation > 0:
        raise ValueError(
            f"sigma is {sigma:.3g}, but the image's noise measures about {measured:.3g} and its "
            f"pixels have a standard deviation of {deviation:.3g}. sigma is a standard deviation "
            "in the image's own units: 25 on a scale of 0 to 255 is 0.098 on a scale of 0 to 1. "
            "Leave it out to have it estimated, or set alpha yourself."
        )
