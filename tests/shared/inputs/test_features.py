"""Columns of every type, in every library's frames, are read rightly or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastpath import MeTaGRegressor, PathCodingRegressor, TaskTreeRegressor

RANDOM = np.random.default_rng(0)
X, TASKS, LEVELS = RANDOM.normal(size=(90, 3)), np.arange(90) % 3, np.arange(90) // 3 % 3
Y = np.array([0, 3, 1])[LEVELS] + 0.1 * X[:, 0]
COLUMNS = dict(zip("uvw", X.T, strict=True))
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def tree(table):
    return TaskTreeRegressor(cv=None).fit(table, Y, TASKS)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, None] * 45, "NaN or a missing value, first in row 1 of column 'v'"),
        ([1.0, np.inf] * 45, "infinity, first in row 1 of column 'v'"),
        (["1.5", "1,5"] * 45, "has '1,5' in row 1 of column 'v'"),
    ],
)
def test_errors_name_the_column(frame, values, message):
    table = frame(COLUMNS | {"v": values})
    with pytest.raises(ValueError, match=message):
        PathCodingRegressor().fit(table, Y)
    with pytest.raises(ValueError, match=message):
        MeTaGRegressor().fit(table, Y, TASKS)


def test_masked_values_are_not_read_through_their_mask():
    with pytest.raises(ValueError, match="masked value"):
        PathCodingRegressor().fit(np.ma.masked_greater(X, 1), Y)
    with pytest.raises(ValueError, match="y contains NaN or a missing value"):
        PathCodingRegressor().fit(X, np.ma.masked_greater(Y, 1))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("unit", ["M8[ns]", "M8[ms]", "m8[us]"])
@pytest.mark.parametrize("others", [{}, COLUMNS], ids=len)
def test_times_are_never_cast_to_ticks(frame, unit, others):
    times = np.arange(90).astype(unit)
    table, model = frame(others | {"v": times}), PathCodingRegressor(alpha=0.1)
    for call in (
        lambda: model.fit(table, Y),
        lambda: tree(table),
        lambda: model.fit(frame(others | {"v": Y}), Y).predict(table),
    ):
        with pytest.raises(ValueError, match="durations in the rows of column 'v'"):
            call()
    for X, y in (times[:, None], Y), (Y[:, None], times), (Y[:, None], list(times)):
        with pytest.raises(ValueError, match="durations"):
            model.fit(X, y)


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (pd.DataFrame({"d": pd.Categorical.from_codes(LEVELS + 1, [9, 5, 0, 2])}), ["d=0", "d=2"]),
        (pd.DataFrame({"d": pd.Categorical.from_codes(LEVELS, [*"zyx"])}), ["d=y", "d=x"]),
        (
            pl.DataFrame({"d": pl.Series([*"zzzyyyxxx"] * 10, dtype=pl.Enum([*"zyx"]))}),
            ["d=y", "d=x"],
        ),
        (pl.DataFrame({"d": pl.Series([*"111222333"] * 10, dtype=pl.Categorical)}), ["d=2", "d=3"]),
        (pa.table({"d": pa.DictionaryArray.from_arrays(LEVELS, [5, 0, 2])}), ["d=0", "d=2"]),
    ],
)
def test_a_categorical_is_one_and_its_first_level_is_the_baseline(table, names):
    model = tree(table)
    assert model.coef_names_.tolist() == names
    assert_allclose(model.coef_.mean(axis=0), [3, 1], atol=0.1)
    assert_allclose(model.predict(table, TASKS), Y, atol=0.4)
    with pytest.raises(ValueError, match="'d' of X is a categorical"):
        PathCodingRegressor().fit(table, Y)
    with pytest.raises(ValueError, match="'d' of X is a categorical"):
        MeTaGRegressor().fit(table, Y, TASKS)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("form", ["{}", "${},000", "{},5", "{}%", "{} kg", "USD {}.50", "{}e-3"])
def test_numbers_held_as_text_are_refused(frame, form):
    with pytest.raises(ValueError, match="'v' of X holds numbers as text"):
        tree(frame({"v": [form.format(k) for k in range(30)] * 3}))


@pytest.mark.parametrize("form", ["store {}", "{0}0-{0}9"])
def test_names_with_digits_are_levels(form):
    assert len(tree(pd.DataFrame({"v": [form.format(k) for k in range(15)] * 6})).coef_names_) == 14


def test_a_column_of_ids_is_refused():
    with pytest.raises(ValueError, match="90 different values in 90 rows"):
        tree(pd.DataFrame({"patient": [f"p{k}" for k in range(90)]}))


def test_a_number_that_is_both_a_position_and_a_label_is_refused():
    table = pd.DataFrame(np.c_[TASKS, X], columns=[1, 2, 3, 4])
    with pytest.raises(ValueError, match="could be a position or the label"):
        MeTaGRegressor(task_column=1).fit(table, Y)
    assert MeTaGRegressor(task_column="1").fit(table, Y).tasks_.tolist() == [0, 1, 2]
