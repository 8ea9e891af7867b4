"""Labels, parameters and pipelines of every kind survive `save` and `load`."""

import datetime
import enum
import sys
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline

from fastpath import MeTaGRegressor, MeTaGRegressorCV, PathCodingRegressor, load, save
from fastpath._storage import containers, labels, models, schema

random = np.random.default_rng(0)
X, TASKS = random.uniform(1, 3, (60, 3)), np.arange(60) % 3
Y = X[:, 0] * (1 + TASKS) + 0.1 * random.normal(size=60)
PARIS = ZoneInfo("Europe/Paris")

Site = enum.Enum("Site", "AYR BATH CORK")
Grade = enum.IntEnum("Grade", "LOW MID HIGH")


@pytest.fixture
def reloaded(tmp_path):
    def run(model):
        save(model, tmp_path / "model")
        return load(tmp_path / "model")

    return run


LABELS = {
    "categories": pd.Categorical(["é", "b", "c"]),
    "bytes": [b"a", b"b", b"c"],
    "large ids": [2**60, 2**60 + 1, 2**70],
    "tuples": [("a", 1), ("a", 2), ("b", 1)],
    "sets": [frozenset("a"), frozenset("ab"), frozenset("c")],
    "enums": list(Site),
    "integer enums": list(Grade),
    "decimals": [Decimal("0.1"), Decimal("0.10000000000000000001"), Decimal(3)],
    "uuids": [uuid.UUID(int=k) for k in range(3)],
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "times": [datetime.time(hour) for hour in (1, 2, 3)],
    "zoned": [datetime.datetime(2020, month, 1, tzinfo=PARIS) for month in (1, 4, 7)],
    "durations": [datetime.timedelta(days) for days in (-1, 0.5, 3)],
    "timestamps": pd.date_range("2020-01-01", periods=3),
    "zoned nanoseconds": pd.date_range("2020-01-01", periods=3, freq="ns", tz=PARIS),
    "pandas durations": pd.to_timedelta([1, 2, 3], "s"),
    "quarters": pd.period_range("2020Q1", periods=3, freq="Q"),
    "bins": pd.interval_range(0, 3),
}


@pytest.mark.parametrize("kinds", LABELS.values(), ids=LABELS)
def test_task_labels(kinds, reloaded):
    tasks = np.fromiter(kinds, object)[TASKS]
    model = MeTaGRegressor().fit(X, Y, tasks)
    loaded = reloaded(model)
    assert list(map(repr, loaded.tasks_)) == list(map(repr, model.tasks_))
    assert_array_equal(loaded.predict(X, tasks), model.predict(X, tasks))


def test_an_enum_whose_class_is_gone(tmp_path, monkeypatch):
    for kind in Site, Grade:
        save(MeTaGRegressor().fit(X, Y, [list(kind)[t] for t in TASKS]), tmp_path / kind.__name__)
    grades = [Grade(1 + task) for task in TASKS]
    monkeypatch.delitem(sys.modules, __name__)
    assert load(tmp_path / "Grade").score(X, Y, tasks=grades) > 0.9
    with pytest.raises(ImportError, match=r"enum .*\.Site\. Import"):
        load(tmp_path / "Site")
    with pytest.raises(TypeError, match="tasks_ holds a Site"):
        save(MeTaGRegressor().fit(X, Y, [Site(1 + task) for task in TASKS]), tmp_path / "again")


@pytest.mark.parametrize(
    "value",
    [
        pd.DataFrame({"id": [2**60, 2**60 + 1], "weight": [0.5, 1], 3: ["a", "b"]}, ["x", "y"]),
        pd.Series([1.0, 2.0], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]), name="cost"),
        pl.DataFrame({"id": [2**60, 2**60 + 1], "name": ["a", None]}),
        pl.Series("age", ["a", "b"]),
        pa.table({"id": [2**60, 2**60 + 1]}),
        pa.chunked_array([[1.5], [2.5]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_frames_and_series(value, reloaded):
    assert reloaded(MeTaGRegressor(task_graph=value)).task_graph.equals(value)


@pytest.mark.parametrize("bits", schema.BIT_GENERATORS.values())
@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.Generator])
def test_random_numbers_carry_on(kind, bits, reloaded):
    model = MeTaGRegressorCV(random_state=kind(bits(1)))
    model.random_state.normal()
    assert_array_equal(
        reloaded(model).random_state.normal(size=3), model.random_state.normal(size=3)
    )


def test_no_type_has_two_meanings():
    names = [*containers.BUILDERS, *labels.BUILDERS, *models.BUILDERS]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "kind",
    [
        kind
        for kind in schema.STEPS.values()
        if hasattr(kind, "transform") and not hasattr(kind, "_set_params")
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_every_listed_step(kind, reloaded):
    options = {"features": "all"} if kind.__name__ == "MissingIndicator" else {}
    pipeline = make_pipeline(kind(**options), PathCodingRegressor()).fit(X, 1 * (Y > 4))
    assert_array_equal(reloaded(pipeline).predict(X), pipeline.predict(X))


def test_a_pipeline_from_a_raw_table(reloaded):
    frame = pd.DataFrame(X, columns=["price", "size", "age"]).assign(
        shop=np.array(["Ayr", "Bath", "Cork"])[TASKS], season=["wet", "dry", "dry", None] * 15
    )
    frame.loc[::7, "size"] = np.nan
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    logs = FeatureUnion(
        [("log", preprocessing.FunctionTransformer(np.log1p, feature_names_out="one-to-one"))]
    )
    columns = make_column_transformer(
        (numbers, make_column_selector("price|size")),
        (logs, slice(2, 3)),
        (preprocessing.OneHotEncoder(sparse_output=False, dtype=np.float32), ["season"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    steps = make_pipeline(columns, MeTaGRegressor(task_column="shop", l2=1e-3))
    model = TransformedTargetRegressor(steps, func=np.log, inverse_func=np.exp)
    unfitted, expected = reloaded(model), model.fit(frame, Y).predict(frame)
    assert model.score(frame, Y) > 0.9
    loaded = reloaded(model)
    for copy in loaded, clone(loaded).fit(frame, Y), unfitted.fit(frame, Y):
        assert_array_equal(copy.predict(frame), expected)


def test_a_pipeline_still_routes_the_tasks(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        last = MeTaGRegressor().set_fit_request(tasks="shop").set_predict_request(tasks="shop")
        model = make_pipeline(preprocessing.StandardScaler(), last).fit(X, Y, shop=TASKS)
    loaded = reloaded(model)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(loaded.predict(X, shop=TASKS), model.predict(X, shop=TASKS))
