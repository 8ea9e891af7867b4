"""Labels are never cast, and names are kept, in every library's frames."""

import datetime
import enum
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastpath import DAG, MeTaGClassifier, MeTaGRegressor, PathCodingClassifier, PathCodingRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
X, TASKS = RANDOM.normal(size=(90, 3)), np.arange(90) % 3
Y = X[:, 0] * (1 + TASKS) + 0.1 * RANDOM.normal(size=90)
COLUMNS = dict(zip("uvw", X.T, strict=True))
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]
Site = enum.Enum("Site", "A B C")
Code = enum.StrEnum("Code", "AA BB CC")
DAYS = np.array(["2024-01-01", "2024-01-02", "2024-01-03"], dtype="M8[D]")
NOON = pd.to_datetime(DAYS).tz_localize("UTC") + pd.Timedelta(hours=12)


def expected():
    return MeTaGRegressor().fit(X, Y, TASKS).predict(X, TASKS)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    "labels", [2**60 + np.arange(3), ["007", "7", "7.5"], DAYS.astype("M8[ms]")]
)
def test_a_task_column_keeps_its_type(frame, labels):
    table = frame({"site": np.array(labels)[TASKS]} | COLUMNS)
    model = MeTaGRegressor(task_column="site").fit(table, Y)
    assert_array_equal(model.tasks_, labels)
    assert model.feature_names_in_.tolist() == ["site", *"uvw"]
    assert model.coef_names_.tolist() == model.summary().columns[2:].tolist() == [*"uvw"]
    assert_allclose(model.predict(table), expected())


@pytest.mark.parametrize(
    ("in_fit", "in_predict"),
    [
        (list(Site), list(Site)),
        (list(Code), ["aa", "bb", "cc"]),
        ([2**70, 2**70 + 1, 2**70 + 2],) * 2,
        ([0.5, 2**53, 2**53 + 1],) * 2,
        ([1, 2, 3], np.array([1.0, 2.0, 3.0])),
        (DAYS, DAYS.astype("M8[ns]")),
        (DAYS.tolist(), pd.Series(DAYS)),
        (pl.Series(DAYS), [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]),
        (pd.Series(NOON), pl.Series(NOON.tz_convert("Asia/Tokyo"))),
        (pa.chunked_array([NOON]), list(NOON.tz_convert("America/Lima"))),
        (pd.Series(pd.to_timedelta([1, 2, 3], "D")), np.array([24, 48, 72], dtype="m8[h]")),
        (pl.Series([*"abc"], dtype=pl.Categorical), pd.Categorical([*"abc"])),
    ],
)
def test_equal_labels_match_whatever_holds_them(in_fit, in_predict):
    def by_row(labels):
        if isinstance(labels, list):
            return [labels[task] for task in TASKS]
        return labels.take(TASKS) if isinstance(labels, pa.ChunkedArray) else labels[TASKS]

    model = MeTaGRegressor().fit(X, Y, by_row(in_fit))
    assert_allclose(model.predict(X, by_row(in_predict)), expected(), atol=1e-6)


@pytest.mark.parametrize(
    "labels", [["York", "york", "Hull"], ["York", "York ", "Hull"], [1, "1", 2]]
)
def test_lookalike_labels_are_refused_unless_declared(labels):
    tasks = [labels[task] for task in TASKS]
    with pytest.raises(ValueError, match="differ only in type, case or spaces"):
        MeTaGRegressor().fit(X, Y, tasks)
    with pytest.raises(ValueError, match="differ only in type, case or spaces"):
        PathCodingClassifier().fit(X, tasks)
    declared = pd.Categorical.from_codes(TASKS, labels)
    assert PathCodingClassifier().fit(X, declared).score(X, tasks) > 0.3
    assert_allclose(MeTaGRegressor().fit(X, Y, declared).predict(X, tasks), expected(), atol=1e-4)


@pytest.mark.parametrize(
    "declare",
    [
        lambda labels: pl.Series(labels, dtype=pl.Categorical),
        lambda labels: pl.Series(labels, dtype=pl.Enum(["york", "York", "nan"])),
        lambda labels: pa.chunked_array([labels]).dictionary_encode(),
        lambda labels: pa.array(labels).dictionary_encode(),
        lambda labels: pd.Series(
            pd.arrays.ArrowExtensionArray(pa.array(labels).dictionary_encode())
        ),
    ],
)
def test_every_library_can_declare_labels(declare):
    labels = ["york", "York", "nan"] * 30
    assert len(MeTaGRegressor().fit(X, Y, declare(labels)).tasks_) == 3


@pytest.mark.parametrize("gap", ["nan", "<NA>", "", " "])
def test_a_gap_turned_into_text_is_no_label(gap):
    with pytest.raises(ValueError, match="looks like a missing value"):
        MeTaGRegressor().fit(X, Y, ["a", "b", gap] * 30)


@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, lambda x: pa.chunked_array([x])])
def test_the_hour_that_a_clock_change_repeats_is_two_labels(hold):
    first = datetime.datetime(2024, 10, 27, 1, 30, tzinfo=ZoneInfo("Europe/London"))
    hours = hold([first, first.replace(fold=1), first.replace(hour=2)] * 30)
    assert_allclose(MeTaGRegressor().fit(X, Y, hours).predict(X, hours), expected(), atol=1e-4)


def test_ids_that_a_float_cannot_hold_are_refused():
    with pytest.raises(ValueError, match="float64, which is too coarse"):
        MeTaGRegressor(task_column=0).fit(np.c_[2**60 + TASKS, X], Y)
    with pytest.raises(ValueError, match="float32, which is too coarse"):
        MeTaGRegressor().fit(X, Y, (TASKS + 2e7).astype("float32"))


@pytest.mark.parametrize("tasks", [pl.Series([1, None] * 45), pa.chunked_array([["a", None] * 45])])
def test_a_null_is_no_label(tasks):
    with pytest.raises(ValueError, match="missing label at row 1"):
        MeTaGRegressor().fit(X, Y, tasks)


@pytest.mark.parametrize("labels", [list(Site)[:2], ["0", "1"], [2**60, 2**60 + 1]])
def test_classes_of_any_type_are_weighted_predicted_and_scored(labels):
    y, weights = [labels[int(value > 0)] for value in Y], {labels[1]: 9}
    for model, tasks in (PathCodingClassifier(), {}), (MeTaGClassifier(), {"tasks": TASKS}):
        codes = model.set_params(class_weight={True: 9}).fit(X, Y > 0, **tasks).predict(X, **tasks)
        model.set_params(class_weight=weights).fit(X, y, **tasks)
        assert model.predict(X, **tasks).tolist() == [labels[int(code)] for code in codes]
        assert model.score(X, y, **tasks) == np.mean(codes == (Y > 0)) < 1


@pytest.mark.parametrize("frame", FRAMES)
def test_the_columns_of_y_name_the_tasks(frame):
    targets = {"north": -X[:, 0], "east": X[:, 0], "south": X[:, 1]}
    graph = nx.Graph([("east", "south")])
    graph.add_node("north")
    model = MeTaGRegressor(100, task_graph=graph).fit(X, frame(targets))
    assert model.tasks_.tolist() == list(targets)
    assert model.summary().group.to_dict() == {"north": 0, "east": 1, "south": 1}
    assert model.score(X, frame(dict(sorted(targets.items())))) == model.score(X, frame(targets))
    assert PathCodingRegressor().fit(X, frame(targets)).target_names_.tolist() == list(targets)

    numbered = nx.relabel_nodes(graph, {name: k for k, name in enumerate(targets)})
    with pytest.raises(ValueError, match="lack 'north'"):
        MeTaGRegressor(100, task_graph=numbered).fit(X, frame(targets))
    with pytest.raises(ValueError, match="the columns of y have no names"):
        model.score(X, X)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_graph_finds_its_columns_in_any_frame(frame):
    model = PathCodingRegressor(DAG.from_edges([("w", "u")], names="wuv"), 0.1).fit(
        frame(COLUMNS), Y
    )
    assert model.node_columns_.tolist() == [2, 0, 1]
    shuffled = frame({name: COLUMNS[name] for name in "vwu"})
    assert_allclose(model.predict(shuffled), X @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match="the columns of X have no names"):
        model.predict(X)


def test_a_pipeline_that_loses_the_names_is_refused():
    pipeline = make_pipeline(StandardScaler(), PathCodingRegressor(DAG.from_edges([], names="wuv")))
    with pytest.raises(ValueError, match="set_output"):
        pipeline.fit(pd.DataFrame(COLUMNS), Y)
    pipeline.set_output(transform="pandas").fit(pd.DataFrame(COLUMNS), Y)
    assert pipeline[-1].node_columns_.tolist() == [2, 0, 1]


@pytest.mark.parametrize("columns", [[10, 20, 30], [0, 1, 2], [*"uvw"]])
def test_names_decide_at_predict(columns):
    frame = pd.DataFrame(X, columns=columns).assign(site=TASKS)
    model = MeTaGRegressor(task_column="site").fit(frame, Y)
    assert_allclose(model.predict(frame.iloc[:, [1, 3, 2, 0]]), expected())


def test_feature_elimination_needs_the_task_column_last():
    with pytest.raises(ValueError, match="task_column=-1"):
        RFE(MeTaGRegressor(task_column=0), n_features_to_select=3).fit(np.c_[TASKS, X], Y)
    search = RFE(MeTaGRegressor(task_column=-1), n_features_to_select=2)
    assert search.fit(np.c_[X[:, ::-1], TASKS], Y).support_.tolist() == [False, False, True, True]


def test_predictions_follow_the_fit_and_not_later_parameters():
    model = MeTaGClassifier().fit(X, Y > 0, TASKS)
    before = model.predict_proba(X, TASKS)
    assert_array_equal(model.set_params(loss="squared").predict_proba(X, TASKS), before)
