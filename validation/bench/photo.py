"""Denoising a 24-megapixel colour photograph on all cores."""

import time
from collections.abc import Iterator

import numpy as np

from fastpath import denoise_image
from validation.bench.options import Options
from validation.bench.report import Cells, Figure, Row, duration
from validation.bench.timing import in_fresh_process, peak_bytes

SIGMA, ALPHA = 15, 440.0  # About the default alpha, fixed so that a crop has the same one.


def photo(_: Options) -> Iterator[Row]:
    """The answer is checked on a crop that is denoised alone, away from the crop's border."""
    seconds, cpu_seconds, peak, error = in_fresh_process(_denoise)
    cells: Cells = {
        "wall clock": duration(seconds),
        "cores busy": f"{cpu_seconds / seconds:.1f}",
        "peak": Figure(peak / 1e9, " GB"),
    }
    yield Row("`denoise_image`, 4,000 x 6,000 x 3, phi", cells, error, 0.0)


def _denoise() -> tuple[float, float, int, float]:
    from skimage.data import astronaut

    noise = SIGMA * np.random.default_rng(0).standard_normal((500, 500, 3))
    image = np.tile((astronaut()[:500, :500] + noise).clip(0, 255).astype(np.uint8), (8, 12, 1))
    region, inner = np.s_[1000:1200, 3000:3200], np.s_[9:-9, 9:-9]
    expected = denoise_image(image[region], SIGMA, alpha=ALPHA)[inner]
    start, cpu_start = time.perf_counter(), time.process_time()
    result = denoise_image(image, SIGMA, alpha=ALPHA, verbose=0)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return seconds, cpu_seconds, peak_bytes(), float(np.mean(result[region][inner] != expected))
