"""Denoising a whole image, tile by tile."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.denoise import noise
from fastpath._pathcoding.denoise.pixels import read_pixels
from fastpath._pathcoding.denoise.shrinkage import PENALTIES, Shrinkage, shrinkages
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_choice, check_flag, check_number
from fastpath._shared.parallel import parallel_map

TILE = 64  # A job takes the patches whose top left corners lie in a square of this side.
PIXELS_WORTH_A_PROGRESS_BAR = 10**6


def denoise_image(
    image: ArrayLike,
    sigma: float | None = None,
    penalty: str = "phi",
    *,
    refine: bool = False,
    alpha: float | None = None,
    gamma: float | None = None,
    n_jobs: int | None = -1,
    verbose: int | None = None,
) -> np.ndarray:
    """Remove white Gaussian noise from an image.

    The orthonormal DCT u of every overlapping 10 x 10 patch is replaced by the minimiser of::

        0.5 * ||u - w||^2 + alpha * penalty(w)

    and each pixel is the average of the patches that contain it. Paths run over the grid of
    frequencies from low to high, and a path g costs ``gamma + |g|``. A patch's mean is not
    penalised. Colours are rotated to one luminance and two chrominances, which are treated apart.
    A grey image is treated as one plane, even if it is stored as three.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels), or Pillow image
        Integers or floats, at least 10 x 10. Masked pixels are copied, and affect nothing. So are
        a Pillow image's opacity and its fully transparent pixels. An array does not say what a
        second or fourth channel means, so it may have one only if that is constant.
    sigma : float, optional
        The noise's standard deviation in the image's own units, the same in every channel.
        By default it is estimated from the flattest patches. A value that the image rules out is
        refused, unless alpha is given.
    penalty : {"phi", "psi", "l0", "l1"}, default="phi"
        phi is the most accurate. l0 and l1 are hard and soft thresholding.
    refine : bool, default=False
        Go beyond the published recipe, for phi only and at over ten times its cost: use patches
        of side 6, 10 and 16, charge no gamma to a path that starts at frequency zero, and weight a
        patch by one over the number of coefficients that it keeps.
    alpha : float, optional
        In the image's units for psi and l1, and in their square for phi and l0. The default
        follows from sigma, gamma and the image's contrast.
    gamma : float, optional
        The price of opening a path, for phi and psi. The default is tuned like alpha's. If both are
        left out under heavy noise, psi charges no gamma to a path that starts at frequency zero.
    n_jobs : int or None, default=-1
        The number of joblib workers that share the tiles; -1 for all cores. The result is the
        same for any number.
    verbose : int, optional
        Whether to show a progress bar. By default there is one from a million pixels up.

    Returns
    -------
    ndarray
        Of the image's shape and dtype. Integers are rounded and clipped to their type's range;
        floats are not clipped. A masked array keeps its mask. A palette image comes back as its
        grey levels or its colours.

    References
    ----------
    Julien Mairal and Bin Yu. Path Coding Penalties for Directed Acyclic Graphs. 4th NIPS Workshop
    on Optimization for Machine Learning (OPT), 2011.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import denoise_image
    >>> clean = np.kron([[50, 200], [200, 50]], np.ones((20, 20)))
    >>> noisy = clean + 20 * np.random.default_rng(0).standard_normal(clean.shape)
    >>> bool(np.std(denoise_image(noisy) - clean) < 7)
    True
    """
    check_choice("penalty", penalty, PENALTIES)
    if check_flag("refine", refine) and penalty != "phi":
        raise ValueError(f"refine=True needs penalty='phi', got {penalty!r}.")
    if gamma is not None and penalty in ("l0", "l1"):
        raise ValueError(f"gamma has no meaning for penalty={penalty!r}, which has no paths.")
    pixels = read_pixels(image)
    colours, measured = noise.choose_colours(noise.sample_spectra(pixels.values, pixels.hidden))
    deviation = noise.standard_deviation(pixels, colours)
    sigma = measured if sigma is None else check_number("sigma", sigma)
    if alpha is None and sigma != measured:
        noise.check_sigma(sigma, measured, deviation)
    steps = shrinkages(deviation, sigma, penalty, refine, alpha, gamma)

    result, noisy = pixels.image.copy(), pixels.values
    if not steps[0].alpha:
        return result
    if verbose is None:
        verbose = noisy[..., 0].size >= PIXELS_WORTH_A_PROGRESS_BAR
    for top, planes in _denoised_bands(noisy, colours.to_planes, steps, n_jobs, verbose):
        band = noisy[top : top + len(planes)]
        pixels.write(result, top, band + (planes - band @ colours.to_planes) @ colours.from_planes)
    return result


def _denoised_bands(
    noisy: np.ndarray, to_planes: Floats, steps: list[Shrinkage], n_jobs: int | None, verbose: int
) -> Iterator[tuple[int, Floats]]:
    """Yield bands of finished planes from the top down. Only one band is ever held in floats."""
    height, width = noisy.shape[:2]
    span = TILE + max(step.size for step in steps) - 1
    tops, lefts = range(0, height, TILE), range(0, width, TILE)
    tiles = [noisy[top : top + span, left : left + span] for top, left in product(tops, lefts)]
    solve = partial(_tile_sums, steps, to_planes)
    solved = parallel_map(solve, tiles, n_jobs=n_jobs, verbose=verbose, label="denoising")

    sums = np.zeros((2, span, width, to_planes.shape[1]))
    for top in tops:
        for left, tile_sums in zip(lefts, islice(solved, len(lefts)), strict=True):
            sums[:, : tile_sums.shape[1], left : left + span] += tile_sums
        estimates, weights = sums[:, : min(TILE, height - top)]
        yield top, estimates / weights
        sums[:, :-TILE] = sums[:, TILE:]  # These rows wait for the patches of the next band.
        sums[:, -TILE:] = 0
    next(solved, None)  # Lets the progress bar and the workers finish.


def _tile_sums(steps: list[Shrinkage], to_planes: Floats, tile: np.ndarray) -> Floats:
    """For each pixel and plane, the weighted sum of its estimates and the total weight."""
    planes = tile.astype(np.float64) @ to_planes
    sums = np.zeros((2, *planes.shape))
    for step, channel in product(steps, range(planes.shape[2])):
        region = np.s_[: TILE + step.size - 1, : TILE + step.size - 1, channel]
        if min(planes[region].shape) >= step.size:
            sums[:, *region] += step.sums(planes[region])
    return sums
