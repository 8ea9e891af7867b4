"""A Dask frame, on a real cluster of two processes, gives the fit of the same rows in memory."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold

from fastpath import (
    MeTaGClassifier,
    MeTaGRegressor,
    MeTaGRegressorCV,
    PathCodingRegressor,
    TaskTreeRegressor,
)
from fastpath._shared.inputs.scatter import Scatter
from fastpath._shared.selection import dealing

FEATURES = ["price", "shop", "time", "display"]
MODELS = [
    MeTaGRegressor(0.002, task_column="shop", tol=1e-10),
    MeTaGRegressorCV(alphas=[0.3, 0.01, 1e-3, 1e-6], cv=3, task_column="shop", tol=1e-10),
]
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        LocalCluster(
            **options, dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def sales():
    random, n_rows = np.random.default_rng(0), 900
    shops = np.append(random.integers(0, 8, n_rows - 1), 8)  # The last shop has one row.
    price = random.lognormal(size=n_rows)
    frame = pd.DataFrame(
        {
            "price": price,
            "shop": [f"shop {shop}" for shop in shops],
            "time": 1.7e9 + random.uniform(0, 10, n_rows),
            "display": price + 0.3 * random.normal(size=n_rows),
            "week": random.integers(0, 20, n_rows),
            "weight": random.integers(0, 3, n_rows) + (shops == 8),
        }
    )
    signal = price * (1 + 2 * (shops > 3)) + 0.2 * (frame.time - 1.7e9) - frame.display
    return frame.assign(y=signal + 0.5 * random.normal(size=n_rows))


def partitioned(frame):
    cuts = [0, 0, 5, 300, 300, 700, len(frame)]  # Two partitions are empty.
    return dd.from_map(lambda k: frame.iloc[cuts[k] : cuts[k + 1]], range(6), meta=frame.iloc[:0])


def fit(model, frame, **columns):
    arguments = {name: frame[column] for name, column in columns.items()}
    return clone(model).fit(frame[FEATURES], frame.y, **arguments)


def assert_same_fit(lazy, eager):
    assert np.ptp(eager.coef_[:, 0]) > 1
    assert_array_equal(lazy.tasks_, eager.tasks_)
    assert_allclose(lazy.coef_, eager.coef_, atol=1e-4)
    assert lazy.objective_ == pytest.approx(eager.objective_, rel=1e-5)
    assert_allclose(vars(lazy).get("cv_loss_", 0), vars(eager).get("cv_loss_", 0), rtol=1e-4)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("columns", [{}, {"sample_weight": "weight", "groups": "week"}], ids=len)
def test_the_fit_is_that_of_the_rows_in_memory(client, sales, model, columns):
    if "cv" not in model.get_params():
        columns = {name: column for name, column in columns.items() if name != "groups"}
    sales = sales.iloc[: -1 if columns else None]  # A group's only shop could not be scored.
    assert_same_fit(fit(model, partitioned(sales), **columns), fit(model, sales, **columns))


def test_folds_agree_beyond_one_shuffle(client, sales, monkeypatch):
    monkeypatch.setattr(dealing, "UNITS_A_SHUFFLE", 128)
    assert_same_fit(fit(MODELS[1], partitioned(sales)), fit(MODELS[1], sales))


def test_parquet_files_are_predicted_lazily_and_scored(client, sales, tmp_path):
    partitioned(sales).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = fit(MODELS[0], frame)
    expected, predicted = model.predict(sales[FEATURES]), model.predict(frame[FEATURES])
    score = model.score(sales[FEATURES], sales.y, sales.weight)
    assert model.score(frame[FEATURES], frame.y, frame.weight) == pytest.approx(score)
    model.set_params(alpha=100).fit(sales[FEATURES], sales.y)
    assert isinstance(predicted, dd.Series)
    assert_allclose(predicted.compute(), expected)


def test_a_worker_may_die_during_the_fit(client, sales, tmp_path):
    def die_in_the_second_pass(part):
        if 400 in part.index and len(list(tmp_path.iterdir())) < 2:
            (tmp_path / str(len(list(tmp_path.iterdir())))).touch()
            if (tmp_path / "1").exists():
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = partitioned(sales).map_partitions(die_in_the_second_pass, meta=sales.iloc[:0])
    before = set(client.run(os.getpid).values())
    assert_same_fit(fit(MODELS[1], frame), fit(MODELS[1], sales))
    assert before - set(client.run(os.getpid).values())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MeTaGRegressor(loss="poisson", task_column="shop"), "with the squared loss"),
        (MeTaGClassifier(task_column="shop"), "with the squared loss"),
        (PathCodingRegressor(), "with the squared loss"),
        (TaskTreeRegressor(), "set task_column"),
        (MeTaGRegressorCV(task_column="shop", cv=KFold()), "cv must be a number"),
    ],
)
def test_what_needs_the_rows_is_refused(sales, model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, partitioned(sales))


def test_bad_partitions_are_named(client, sales):
    frame = partitioned(sales.assign(display=sales.display.mask(sales.index == 400)))
    with pytest.raises(ValueError, match=r"NaN.*column 'display'"):
        fit(MODELS[0], frame)
    with pytest.raises(TypeError, match="y must be a Dask series"):
        clone(MODELS[0]).fit(frame[FEATURES], sales.y)
    with pytest.raises(ValueError, match="Take both from one frame"):
        clone(MODELS[0]).fit(frame[FEATURES], dd.from_pandas(sales.y, npartitions=6))


def shuffled(sales, how):
    """The rows after a real shuffle, whose order within a partition no computation repeats."""
    frame = dd.from_pandas(sales.assign(row=np.arange(len(sales))[::-1]), npartitions=4)
    if how == "merge":
        weeks = dd.from_pandas(pd.DataFrame({"week": range(20), "holiday": 0}), npartitions=2)
        return frame.merge(weeks, on="week", broadcast=False)
    return frame.set_index(how)


@pytest.mark.parametrize("how", ["merge", "week"])
def test_rows_keep_their_targets_and_groups_through_a_shuffle(client, sales, how):
    sales, columns = sales.iloc[:-1], {"sample_weight": "weight"}
    frame = shuffled(sales, how)
    model = fit(MODELS[0], frame, **columns)
    assert_same_fit(model, fit(MODELS[0], sales, **columns))
    score = model.score(sales[FEATURES], sales.y)
    assert model.score(frame[FEATURES], frame.y) == pytest.approx(score)


def test_parts_that_were_computed_apart_need_a_key(client, sales):
    frame = shuffled(sales, "row")
    y = frame.y.map_partitions(lambda part: part.sample(frac=1)).persist()
    model = clone(MODELS[0]).fit(frame[FEATURES].persist(), y)
    assert_same_fit(model, fit(MODELS[0], sales))
    for how in "merge", "week":
        frame = shuffled(sales, how)
        with pytest.raises(ValueError, match="Take both from one frame"):
            clone(MODELS[0]).fit(frame[FEATURES].persist(), frame.y.persist())
    with pytest.raises(TypeError, match="A Dask series needs X"):
        clone(MODELS[0]).fit(sales[FEATURES], frame.y)


@pytest.mark.parametrize("columns", [{}, {"groups": "week"}], ids=len)
def test_the_second_pass_may_find_rows_in_other_partitions(sales, columns):
    sales, calls = sales.iloc[:-1], []

    def read(k):
        calls.append(k)
        rows = sales if len(calls) <= 3 else sales.sort_values("shop")
        return rows.iloc[300 * k : 300 * (k + 1)]

    frame = dd.from_map(read, range(3), meta=sales.iloc[:0])
    model = clone(MODELS[1]).set_params(alphas=[0.002])
    with dask.config.set(scheduler="synchronous"):
        search = fit(model, frame, **columns)
    assert len(calls) == 6
    assert_allclose(search.coef_, fit(model, sales, **columns).coef_, atol=1e-4)


def test_text_and_categoricals_are_read_as_in_memory(client, sales):
    arm = pd.Categorical.from_codes(sales.week % 3, ["placebo", "low", "high"])
    rows = sales.assign(arm=arm, day=np.where(sales.week % 2, "work", "rest"))
    model, columns = TaskTreeRegressor(task_column="shop", cv=None), ["shop", "arm", "day"]
    frame = dd.from_pandas(rows, npartitions=3)
    names = model.fit(frame[columns], frame.y).coef_names_
    assert names.tolist() == ["arm=low", "arm=high", "day=work"]
    with pytest.raises(ValueError, match="'arm' of X is a categorical"):
        clone(MODELS[0]).fit(frame[columns], frame.y)
    rows.loc[800, "shop"] = "Shop 1"
    with pytest.raises(ValueError, match="'Shop 1', 'shop 1'"):
        fit(MODELS[0], partitioned(rows))


def test_merging_keeps_the_difference_of_two_times():
    random = np.random.default_rng(0)
    start, delay = 1.7e9 + random.integers(0, 3e7, 400), random.integers(0, 4, 400)
    rows, weights, cells = np.c_[start, start + delay], np.ones(200), np.zeros(200, dtype=int)
    first, second = (Scatter.of(half, weights, cells) for half in np.split(rows, 2))
    stand_ins, weights, _ = first.merged(second).stand_ins()
    assert np.cov(np.diff(stand_ins).T, aweights=weights, ddof=0) == pytest.approx(delay.var())
