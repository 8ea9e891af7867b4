"""The one-off compile time, the first fit of a later process, and serving a stored model."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from fastpath import DAG, MeTaGRegressor, PathCodingRegressor, TaskTreeRegressor, precompile, save
from validation import datasets
from validation.bench import workloads
from validation.bench.options import Options
from validation.bench.report import FIT_TOL, Cells, Figure, Row, duration, time_ratio
from validation.bench.timing import in_fresh_process

N_STARTS = 5
_SERVE = """
import fastpath, numpy
model = fastpath.load({path!r})
print(model.predict(numpy.ones((1, model.n_features_in_))).item())
"""


def serving(_: Options) -> Iterator[Row]:
    """A new interpreter that loads a model and predicts, against one that only imports a peer."""
    X, y, dag = workloads.planted_paths(200, (50, 50), "correlated", "squared", n_paths=2)
    model = PathCodingRegressor(dag, 0.1).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.fastpath"))
        scripts = _SERVE.format(path=str(path)), "import pandas, sklearn.linear_model"
        runs = [[_run_script(script) for script in scripts] for _ in range(N_STARTS)]
    (seconds, printed), (peer_seconds, _printed) = map(min, zip(*runs, strict=True))
    cells = time_ratio(seconds, "importing pandas and scikit-learn's linear models", peer_seconds)
    error = float(printed) / model.predict(np.ones((1, dag.n_nodes))).item() - 1
    yield Row("import, `load` and `predict`", cells, error, FIT_TOL)


def start_up(_: Options) -> Iterator[Row]:
    """Each model begins with an empty cache folder. Times are by the wall clock."""
    for model in ("metag", "tasktree", "pathcoding"):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            compiling = in_fresh_process(_wall_seconds, partial(precompile, model))
            first, second, error = in_fresh_process(_fit_twice, model)
        cells: Cells = {
            "compiling, once": Figure(compiling, " s"),
            "first fit of a later process": Figure(first, " s"),
            "the next fit": duration(second),
        }
        yield Row(model, cells, error, FIT_TOL)


def _fit_twice(name: str) -> tuple[float, float, float]:
    """The seconds of a first and a second fit, and the relative duality gap."""
    random = np.random.default_rng(0)
    X, y, tasks = datasets.draw_rows(np.eye(16)[np.arange(8) % 2], 30, 0.5, random)
    fits: dict[str, tuple[Any, tuple[Any, ...]]] = {
        "metag": (MeTaGRegressor(), (X, y, tasks)),
        "tasktree": (TaskTreeRegressor(), (X, y, tasks)),
        "pathcoding": (PathCodingRegressor(DAG.grid(4, 4)), (X, y)),
    }
    model, data = fits[name]
    first, second = (_wall_seconds(partial(model.fit, *data)) for _ in range(2))
    return first, second, model.dual_gap_ / model.objective_


def _run_script(script: str) -> tuple[float, str]:
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    return time.perf_counter() - start, printed


def _wall_seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
