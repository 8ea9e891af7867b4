"""What a second core gains, by the wall clock. The answers must not change."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fastpath import DAG, MeTaGRegressorCV, PathCodingRegressorCV, PathPenalty
from fastpath._shared.arrays import Floats
from validation import datasets
from validation.bench.options import Options
from validation.bench.report import FIT_TOL, Cells, Figure, Row, duration

N_REPEATS = 3


def two_cores(_options: Options) -> Iterator[Row]:
    """Batched proxes and both families' cross-validation, with `n_jobs` of 1 and of 2."""
    grid = DAG.grid(10, 10)
    psi = partial(PathPenalty(grid, 1.0).prox, datasets.noisy_patches(20_000), 24.0)
    yield _compare("psi prox, 20,000 patches", psi)
    phi = partial(PathPenalty(grid, 4.0, False).prox, datasets.noisy_patches(200_000), 1000.0)
    yield _compare("phi prox, 200,000 patches", phi)

    def metag(rows: datasets.TaskRows, n_jobs: int) -> Floats:
        return MeTaGRegressorCV(n_jobs=n_jobs).fit(*rows).coef_

    small, large = datasets.han_zhang(150).train, datasets.clustered_tasks(200, 60, 50)
    yield _compare("MeTaGRegressorCV, 32 tasks x 100", partial(metag, small))
    yield _compare("MeTaGRegressorCV, 200 tasks x 50", partial(metag, large))

    def path_coding(n_jobs: int) -> Floats:
        return PathCodingRegressorCV(DAG.grid(30, 30), n_jobs=n_jobs).fit(X, y).coef_

    coef = np.zeros((30, 30))
    coef[5, 5:20] = coef[5:20, 20] = 1.0
    X, y, _ = datasets.draw_rows(coef.reshape(1, -1), 150, 2.0, np.random.default_rng(0))
    yield _compare("PathCodingRegressorCV, 150 x 900", path_coding)


def _compare(work: str, run: Callable[..., Floats]) -> Row:
    seconds, answers = {1: np.inf, 2: np.inf}, {}
    for n_jobs in (2, 1) * N_REPEATS:
        start = time.perf_counter()
        answers[n_jobs] = run(n_jobs=n_jobs)
        seconds[n_jobs] = min(seconds[n_jobs], time.perf_counter() - start)
    cells: Cells = {
        "one core": duration(seconds[1]),
        "two cores": duration(seconds[2]),
        "faster by": Figure(seconds[1] / seconds[2]),
    }
    error = np.linalg.norm(answers[1] - answers[2]) / np.linalg.norm(answers[1])
    return Row(work, cells, float(error), FIT_TOL)
