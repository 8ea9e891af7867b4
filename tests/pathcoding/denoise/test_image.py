"""`denoise_image` against the recipe written out patch by patch, and on images of every kind."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dctn, idctn
from skimage import data

from fastpath import DAG, PathPenalty, denoise_image
from fastpath._pathcoding import denoise
from fastpath._pathcoding.denoise.noise import estimate_sigma, sample_spectra

CLEAN = data.camera()[100:196, 180:276].astype(float)


def noisy(image, sigma=25):
    return image + sigma * np.random.default_rng(0).standard_normal(image.shape)


def psnr(image, clean=CLEAN):
    return 10 * np.log10(255**2 / np.mean((image - clean * 1.0) ** 2))


def path_prox(convex, mean):
    penalty = PathPenalty(DAG.grid(10, 10), 2.0, convex)
    return lambda u, alpha: penalty.prox(np.r_[mean, u[1:]], alpha)


@pytest.mark.parametrize(
    ("penalty", "alpha", "prox"),
    [
        ("l0", 2000, lambda u, alpha: u * (u**2 / 2 > alpha)),
        ("l1", 30, lambda u, alpha: np.sign(u) * np.maximum(np.abs(u) - alpha, 0)),
        ("psi", 20, path_prox(True, 0.0)),
        ("phi", 1000, path_prox(False, 1e4)),
    ],
)
def test_tiles_give_the_average_of_every_patch(penalty, alpha, prox, monkeypatch):
    image = noisy(CLEAN[:27, :19])
    total, count = np.zeros((2, *image.shape))
    for top, left in product(range(18), range(10)):
        patch = np.s_[top : top + 10, left : left + 10]
        u = dctn(image[patch], norm="ortho").ravel()
        total[patch] += idctn(np.r_[u[0], prox(u, alpha)[1:]].reshape(10, 10), norm="ortho")
        count[patch] += 1
    monkeypatch.setattr(denoise.image, "TILE", 12)
    gamma = 2.0 if penalty in ("phi", "psi") else None
    assert_allclose(
        denoise_image(image, 25, penalty, alpha=alpha, gamma=gamma), total / count, atol=1e-3
    )


def test_the_defaults_rank_the_penalties_as_published():
    scores = {p: psnr(denoise_image(noisy(CLEAN), 25, p)) for p in ("l1", "psi", "l0", "phi")}
    assert psnr(noisy(CLEAN)) + 5 < min(scores["l1"], scores["psi"])
    assert max(scores["l1"], scores["psi"]) < scores["l0"] < scores["phi"]
    assert psnr(denoise_image(noisy(CLEAN), 25, refine=True)) > scores["phi"] + 0.2


@pytest.mark.parametrize("sigma", [5, 25, 100])
def test_sigma_is_estimated(sigma):
    spectra = sample_spectra(noisy(data.camera(), sigma)[..., None])
    assert estimate_sigma(spectra) == pytest.approx(sigma, rel=0.05)


def test_units_brightness_and_dtype_do_not_matter():
    image = noisy(CLEAN).clip(0, 255).round()
    expected = denoise_image(image)
    assert_allclose(denoise_image(image / 256 - 3), expected / 256 - 3, atol=1e-9)
    for dtype, unit in (np.uint8, 1), (np.uint16, 256), (np.float32, 1):
        result = denoise_image((image * unit).astype(dtype))
        assert result.dtype == dtype
        assert_allclose(result.clip(0, 255 * unit) / unit, expected.clip(0, 255), atol=0.501)


def test_colour_gains_over_separate_channels_and_keeps_opacity():
    clean = data.astronaut()[60:124, 180:244]
    image = np.dstack([noisy(clean), np.full((64, 64), 255)])
    result = denoise_image(image, 25)
    apart = np.dstack([denoise_image(image[..., channel], 25) for channel in range(3)])
    assert psnr(result[..., :3], clean) > psnr(apart, clean) + 0.5
    assert_array_equal(result[..., 3], image[..., 3])


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("shape", [(10, 10), (10, 75), (65, 11), (12, 12, 1)])
def test_small_and_thin_images(shape, refine):
    assert np.std(denoise_image(noisy(np.zeros(shape)), 25, refine=refine)) < 10
    assert_allclose(denoise_image(np.full(shape, 7.0), refine=refine), 7)


def test_workers_progress_and_input(capsys):
    image = noisy(CLEAN)
    before = image.copy()
    assert_array_equal(denoise_image(image, n_jobs=2, verbose=1), denoise_image(image, n_jobs=1))
    assert "4/4" in capsys.readouterr().err
    assert_array_equal(image, before)


def test_memory_does_not_grow_with_the_patches():
    image = noisy(np.zeros((1500, 300)))
    tracemalloc.start()
    denoise_image(image, 25, "l0", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * image.nbytes  # All patches at once would be 100 times the image.


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (CLEAN[:9], {}, "at least 10 x 10"),
        (np.zeros((3, 20, 20)), {}, "channels last"),
        (CLEAN > 0, {}, "integers or floats"),
        (CLEAN * np.nan, {}, "NaN"),
        (CLEAN * 1e-200, {}, "Rescale"),
        (CLEAN, {"sigma": -1}, "sigma must be"),
        (CLEAN, {"penalty": "tv"}, "penalty must be"),
        (CLEAN, {"penalty": "l0", "gamma": 1}, "gamma has no meaning"),
        (CLEAN, {"penalty": "psi", "refine": True}, "needs penalty='phi'"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        denoise_image(image, **options)


def test_psi_keeps_ahead_of_l1_under_heavy_noise():
    psi, l1 = (psnr(denoise_image(noisy(CLEAN, 100), 100, penalty)) for penalty in ("psi", "l1"))
    assert psi > l1 + 0.15
