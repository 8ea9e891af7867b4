"""From an image to the orthonormal DCTs of its overlapping patches, and back.

The 2-D DCT is separable, so patches that share pixel rows share the transforms of those rows.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, idct

from fastpath._shared.arrays import Floats

PATCH = 10  # The side of a patch, as in the paper.


def patch_spectra(plane: Floats, size: int) -> Floats:
    """The DCT of every patch, with axes (top, left, horizontal frequency, vertical frequency)."""
    rows = dct(sliding_window_view(plane, size, axis=1), norm="ortho")
    return dct(sliding_window_view(rows, size, axis=0), norm="ortho")


def sum_of_patches(spectra: Floats) -> Floats:
    """The adjoint of `patch_spectra`: invert each spectrum, and add the patch in its place."""
    rows = _overlap_add(idct(spectra, norm="ortho"))
    return _overlap_add(idct(rows, norm="ortho").swapaxes(0, 1)).T


def sum_of_weights(weights: Floats, size: int) -> Floats:
    """For each pixel, the total weight of the patches that contain it."""
    for _ in range(2):
        weights = _overlap_add(np.broadcast_to(weights[..., None], (*weights.shape, size))).T
    return weights


def _overlap_add(windows: Floats) -> Floats:
    """The adjoint of a window that slides along the first axis and fills the last."""
    size = windows.shape[-1]
    total = np.zeros((len(windows) + size - 1, *windows.shape[1:-1]))
    for offset in range(size):
        total[offset : offset + len(windows)] += windows[..., offset]
    return total
