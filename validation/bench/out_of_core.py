"""Fits to more rows than one process holds: Parquet files, and a cluster of two workers."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from fastpath import MeTaGRegressorCV, TaskTreeRegressor
from validation.bench.options import Options
from validation.bench.report import FIT_TOL, Cells, Figure, Row, duration
from validation.bench.timing import in_fresh_process, peak_bytes

N_FILES, ROWS_A_FILE, N_SHOPS, N_FEATURES, N_GROUPS = 100, 1_000_000, 200, 5, 4


def parquet(_: Options) -> Iterator[Row]:
    """100 million rows. The time is the wall clock's, and the peaks are those so far."""
    yield from in_fresh_process(fit_files, N_FILES, ROWS_A_FILE)


def fit_files(n_files: int, rows_a_file: int) -> list[Row]:
    """Write the files, and fit each model to them."""
    import dask.dataframe as dd
    from distributed import Client

    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(**cluster, dashboard_address=None) as client,
    ):
        dd.from_map(_sales, range(n_files), n_rows=rows_a_file).to_parquet(folder)
        sales, rows = dd.read_parquet(folder), []
        X = sales.drop(columns="y")
        search = MeTaGRegressorCV(task_column="shop", l2=0, intercept_l2=0)
        for model in search, TaskTreeRegressor(task_column="shop"):
            start = time.perf_counter()
            model.fit(X, sales.y)
            cells: Cells = {"time": duration(time.perf_counter() - start)}
            for name, peak in (
                ("client", peak_bytes()),
                ("worker", max(client.run(peak_bytes).values())),
            ):
                cells[f"{name}'s peak"] = Figure(peak / 1e9, " GB")
            error = model.dual_gap_ / model.objective_
            if isinstance(model, MeTaGRegressorCV):
                error += abs(_objective(model, sales) / model.objective_ - 1)
            work = f"{type(model).__name__}, {n_files * rows_a_file:,} rows x {N_FEATURES}"
            rows.append(Row(f"{work}, {N_SHOPS} tasks", cells, error, FIT_TOL))
    return rows


def _sales(number: int, n_rows: int) -> Any:
    import pandas as pd

    coef = np.random.default_rng(0).standard_normal((N_GROUPS, N_FEATURES))
    random = np.random.default_rng(1 + number)
    shops = random.integers(N_SHOPS, size=n_rows, dtype=np.int16)
    X = random.standard_normal((n_rows, N_FEATURES), dtype=np.float32)
    y = np.vecdot(X, coef[shops % N_GROUPS]) + random.standard_normal(n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(shop=shops, y=y.astype(np.float32))


def _objective(model: Any, sales: Any) -> float:
    """Evaluate problem (3) on the rows themselves, and not on their summaries."""
    errors = sales.assign(loss=(model.predict(sales.drop(columns="y")) - sales.y) ** 2)
    losses = errors.groupby("shop").loss.mean().compute()
    strength = model.alpha_ / model.level_ratio ** (model.n_levels - 1)
    return float(losses.mean() + strength * pdist(model.coef_ * model.scale_).sum())
