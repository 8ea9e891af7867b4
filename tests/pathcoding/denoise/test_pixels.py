"""Images as people store them give the result of the plain array, or a message."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

from fastpath import denoise_image

pytestmark = pytest.mark.filterwarnings("error")

random = np.random.default_rng(0)
CLEAN = data.camera()[100:164, 180:244] * 0.6 + 50
GREY = (CLEAN + 15 * random.standard_normal(CLEAN.shape)).round().clip(0, 255).astype(np.uint8)
CLEAN_RGB = data.astronaut()[60:124, 180:244] * 0.6 + 50
RGB = (CLEAN_RGB + 15 * random.standard_normal(CLEAN_RGB.shape)).clip(0, 255).astype(np.uint8)
OPAQUE = np.full_like(GREY, 255)
HOLES = {
    "scattered": random.random(GREY.shape) < 0.15,
    "disc": np.hypot(*(np.indices(GREY.shape) - 32)) < 15,
    "most": np.indices(GREY.shape)[1] > 20,
}


def error(image, clean):
    return np.sqrt(np.mean((image - clean) ** 2))


@pytest.mark.parametrize("sigma", [None, 15])
@pytest.mark.parametrize(("n_copies", "n_opaque"), [(3, 0), (3, 1), (1, 1)])
def test_grey_in_several_channels(n_copies, n_opaque, sigma):
    result = denoise_image(np.dstack([GREY] * n_copies + [OPAQUE] * n_opaque), sigma)
    expected = [denoise_image(GREY, sigma)] * n_copies + [OPAQUE] * n_opaque
    assert_array_equal(result, np.dstack(expected))


@pytest.mark.parametrize("tint", [(1, 0.85, 0.6), (0, 1, 0)])
def test_a_tinted_image_with_a_coloured_mark(tint):
    image = (GREY[..., None] * np.array(tint)).round()
    image[:2, :2] = 200, 0, 0
    result, expected = denoise_image(image)[12:], denoise_image(GREY * 1.0)[12:, :, None] * tint
    assert error(result, expected) < 0.7


def test_a_palette_is_looked_up():
    order = random.permutation(256).astype(np.uint8)
    shuffled = Image.fromarray(order[GREY])
    shuffled.putpalette(np.argsort(order).repeat(3).tolist())
    assert_array_equal(denoise_image(shuffled), denoise_image(GREY))
    colours = Image.fromarray(RGB).quantize()
    assert_array_equal(denoise_image(colours), denoise_image(np.asarray(colours.convert("RGB"))))


def test_all_four_inks_are_denoised():
    inks = np.dstack([RGB, GREY])
    result = denoise_image(Image.frombytes("CMYK", (64, 64), inks.tobytes()))
    assert error(result[..., 3], CLEAN) < 1.05 * error(denoise_image(GREY), CLEAN)
    no_black = denoise_image(Image.fromarray(RGB).convert("CMYK"))
    assert error(255 - no_black[..., :3], CLEAN_RGB) < 1.05 * error(denoise_image(RGB), CLEAN_RGB)
    assert not no_black[..., 3].any()
    with pytest.raises(ValueError, match="opacity or a measurement"):
        denoise_image(inks)


def test_an_empty_channel_stays_empty():
    result = denoise_image(RGB * [1.0, 1.0, 0.0])
    assert not result[..., 2].any()
    assert error(result[..., :2], CLEAN_RGB[..., :2]) < 6


def test_other_colour_spaces_are_refused():
    with pytest.raises(ValueError, match="mode HSV"):
        denoise_image(Image.fromarray(RGB).convert("HSV"))


@pytest.mark.parametrize("holes", HOLES.values(), ids=HOLES)
def test_masked_pixels_affect_nothing(holes):
    results = [
        denoise_image(np.ma.masked_array(np.where(holes, junk, GREY), holes))
        for junk in (np.nan, -1e300)
    ]
    assert_array_equal(results[0].compressed(), results[1].compressed())
    assert_array_equal(results[0].mask, holes)
    assert (results[1].data[holes] == -1e300).all()
    with_all_pixels = error(denoise_image(GREY)[~holes], CLEAN[~holes])
    assert error(results[0].compressed(), CLEAN[~holes]) < 1.15 * with_all_pixels


def test_transparent_pixels_are_masked_pixels():
    holes = np.dstack([HOLES["disc"]] * 3)
    result = denoise_image(Image.fromarray(np.dstack([RGB * ~holes, OPAQUE * ~HOLES["disc"]])))
    assert_array_equal(result[..., :3], denoise_image(np.ma.masked_array(RGB, holes)).filled(0))
    assert_array_equal(denoise_image(np.dstack([RGB, 0 * GREY]))[..., :3], denoise_image(RGB))


@pytest.mark.parametrize("dtype", ["i1", ">i2", "u4", "i8", "u8"])
def test_integers_at_the_ends_of_their_range(dtype):
    steps, limits = GREY.clip(110, 230) - 110, np.iinfo(dtype)
    expected = denoise_image(steps * 1.0, 10)
    assert expected.min() < -0.5  # It overshoots.
    low = denoise_image((limits.min + steps.astype(dtype)).astype(dtype), 10)
    high = denoise_image((limits.max - steps.astype(dtype)).astype(dtype), 10)
    assert low.dtype == high.dtype == dtype
    for result in low - limits.min, limits.max - high:
        assert_allclose(result, expected.clip(0), atol=0.501)
    whole_range = np.where(CLEAN > 120, *np.array([limits.max, limits.min], dtype))
    result = denoise_image(whole_range, 0.01 * limits.max)
    assert_array_equal(result > limits.max // 2, CLEAN > 120)


@pytest.mark.parametrize(
    ("image", "sigma"), [(GREY / 255, 15), (GREY, 15 / 255), (GREY * 257.0, 15), (GREY, 15**2)]
)
def test_sigma_in_other_units_is_refused(image, sigma):
    with pytest.raises(ValueError, match=r"sigma is .* own units"):
        denoise_image(image, sigma)


def test_nothing_to_denoise_is_named():
    with pytest.raises(ValueError, match="masked or transparent at every pixel"):
        denoise_image(np.ma.masked_all((12, 12)))
    with pytest.raises(ValueError, match=r"index \[0, 0\].*masked_invalid"):
        denoise_image(GREY * np.nan)
