"""Which numbers of an image are measurements, and how to put results back among them."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from fastpath._pathcoding.denoise.patches import PATCH
from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.checks import check_magnitude

FILL_RADIUS = 1.0  # In pixels. A wider average would blur edges into the pixels beside a hole.
LARGEST_UINT64_FLOAT = float(np.nextafter(2.0**64, 0))


@dataclass(frozen=True)
class Pixels:
    """An image taken apart. All arrays but `image` have axes (row, column, channel)."""

    image: np.ndarray  # As given, mask included; with a palette's colours in place of its indices.
    values: np.ndarray  # The channels to denoise, less `origin`, with their holes filled.
    origin: int  # Integers are counted from their minimum, since a float holds only 53 bits.
    hidden: Bools | None  # The masked and the fully transparent among `values`.

    def write(self, result: np.ndarray, top: int, band: Floats) -> None:
        """Put new `values` into the rows of `result` from `top` on, except where hidden."""
        rows = slice(top, top + len(band))
        target = np.atleast_3d(np.ma.getdata(result))[rows, :, : band.shape[2]]
        shown = True if self.hidden is None else ~self.hidden[rows]
        np.copyto(target, _as_dtype(band, self.origin, result.dtype), "unsafe", where=shown)


def read_pixels(image: Any) -> Pixels:
    """Check an array, a masked array or a Pillow image, and take it apart."""
    image, mode = _from_pillow(image)
    image = image if np.ma.isMaskedArray(image) else np.asarray(image)
    _check_layout(image)
    data = np.atleast_3d(np.ma.getdata(image))
    n_colours = data.shape[2] - (data.shape[2] in (2, 4) and mode != "CMYK")
    values, last = data[..., :n_colours], data[..., n_colours:]
    if mode is None and last.size and last.min() != last.max():
        raise ValueError(
            f"image has {data.shape[2]} channels, and an array does not say whether the last is "
            "opacity or a measurement. Pass a Pillow image, whose mode says so, or denoise "
            f"image[..., :{n_colours}] and, if it is noisy, image[..., {n_colours}] apart."
        )

    hidden: Bools = np.zeros((1, 1, 1), dtype=bool)
    if np.ma.is_masked(image):
        hidden = np.atleast_3d(image.mask)[..., :n_colours]
    if mode in ("LA", "RGBA"):
        hidden = last == 0
    if not (usable := np.isfinite(values) | hidden).all():
        raise ValueError(
            f"image contains NaN or infinity, first at index "
            f"{np.argwhere(~usable)[0, : image.ndim].tolist()}. To leave such pixels out, pass "
            "np.ma.masked_invalid(image)."
        )
    if hidden.all(axis=(0, 1)).any():
        raise ValueError("image is masked or transparent at every pixel of a channel.")
    holes = np.broadcast_to(hidden, values.shape) if hidden.any() else None

    shown, origin = values if holes is None else values[~holes], 0
    check_magnitude("image", shown)
    if values.dtype.kind != "f":
        origin = int(shown.min())
        values = (values - origin).astype(f"u{values.itemsize}", copy=False)
    return Pixels(image, values if holes is None else _filled(values, holes), origin, holes)


def _from_pillow(image: Any) -> tuple[Any, str | None]:
    """Look a palette's colours up, and return Pillow's name for what the channels mean."""
    pillow = sys.modules.get("PIL.Image")  # Whoever has such an image has imported it.
    if pillow is None or not isinstance(image, pillow.Image):
        return image, None
    if image.mode in ("P", "PA"):
        rgba = np.asarray(image.convert("RGBA"))
        colours = "RGB" if np.ptp(rgba[..., :3], axis=2).any() else "L"
        image = pillow.fromarray(rgba).convert(colours + "A" * bool(rgba[..., 3].min() < 255))
    elif image.mode in ("HSV", "LAB", "YCbCr"):
        raise ValueError(
            f"image is in mode {image.mode}, whose channels do not have equal noise. Pass "
            'image.convert("RGB").'
        )
    return image, image.mode


def _check_layout(image: np.ndarray) -> None:
    if image.dtype.kind not in "iuf":
        raise TypeError(f"image must hold integers or floats, got dtype {image.dtype}.")
    if image.ndim < 2 or image.shape[2:] not in [(), (1,), (2,), (3,), (4,)]:
        raise ValueError(
            "image must have shape (height, width) or (height, width, channels), with 1 to 4 "
            f"channels last; got {image.shape}."
        )
    if min(image.shape[:2]) < PATCH:
        raise ValueError(f"image must be at least {PATCH} x {PATCH} pixels, got {image.shape}.")


def _filled(values: np.ndarray, hidden: Bools) -> Floats:
    """Give each hidden pixel the mean of the shown ones around the shown pixel nearest to it."""
    filled = np.where(hidden, 0, values).astype(np.float64)
    for plane, holes in zip(np.moveaxis(filled, 2, 0), np.moveaxis(hidden, 2, 0), strict=True):
        total, weight = (
            ndimage.gaussian_filter(each, FILL_RADIUS) for each in (plane, 1.0 * ~holes)
        )
        distance, nearest = ndimage.distance_transform_edt(holes, return_indices=True)
        # A hole next to shown pixels has a neighbourhood of its own.
        source = tuple(np.where(distance[holes] < 2, np.nonzero(holes), nearest[:, holes]))
        plane[holes] = total[source] / weight[source]
    return filled


def _as_dtype(values: Floats, origin: int, dtype: np.dtype) -> np.ndarray:
    """Return `origin + values` within the range of `dtype`; integers modulo 2^64."""
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max)
    # The limits of 64-bit integers are no floats, so clipping has to be done in integers.
    steps = np.minimum(np.abs(values).round(), LARGEST_UINT64_FLOAT).astype(np.uint64)
    up = np.minimum(steps, np.iinfo(dtype).max - origin)
    down = np.minimum(steps, origin - np.iinfo(dtype).min)
    return np.where(values > 0, up, -down) + np.uint64(origin % 2**64)
