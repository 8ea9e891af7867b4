"""Workers, threads, forks and a Dask cluster all give the answer of a plain fit."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.base import clone

from fastpath import DAG, PathPenalty


def fit(example, **parameters):
    return example.output(clone(example.model).set_params(**parameters).fit(example.X, example.y))


def test_n_jobs_does_not_change_the_result(parallel_example):
    np.testing.assert_array_equal(fit(parallel_example, n_jobs=2), fit(parallel_example))


def test_fits_in_several_threads(examples):
    expected = [fit(example) for example in examples]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fit, [example for example in examples for _ in range(2)]))
    for number, result in enumerate(results):
        np.testing.assert_array_equal(result, expected[number // 2])


@pytest.mark.parametrize("convex", [True, False])
def test_threads_share_a_penalty(convex):
    penalty = PathPenalty(DAG.grid(10, 10), convex=convex)
    signals = np.random.default_rng(0).normal(size=(1500, 100))
    expected = penalty.prox(signals, 0.5)
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_array_equal(penalty.prox(signals, 0.5, n_jobs=2), expected)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda part: penalty.prox(part, 0.5), np.split(signals, 10))
    np.testing.assert_array_equal(np.concatenate(list(parts)), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_fits_after_a_fork(examples):
    expected = [fit(example) for example in examples]

    def fit_again():
        for example, result in zip(examples, expected, strict=True):
            np.testing.assert_array_equal(fit(example), result)

    child = multiprocessing.get_context("fork").Process(target=fit_again, daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0


def test_searches_run_on_a_dask_cluster(examples):
    searches = [example for example in examples if hasattr(example.model, "n_jobs")]
    expected = [fit(example) for example in searches]
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        LocalCluster(
            **options, dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        workers = set()
        for example, result in zip(searches, expected, strict=True):
            with get_task_stream(client) as stream:
                np.testing.assert_array_equal(fit(example, n_jobs=-1), result)
            assert stream.data, f"{example.model} sent no work to the cluster"
            workers |= {task["worker"] for task in stream.data}
    assert len(workers) == 2
