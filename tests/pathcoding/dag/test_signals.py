"""What other code hands to a penalty: batches, arrays for numbers, and labelled values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastpath import DAG, PathCodingRegressor, PathPenalty

pytestmark = pytest.mark.filterwarnings("error")

NAMED = DAG.from_edges([("a", "b"), ("b", "c"), ("c", "d")])
PSI = PathPenalty(NAMED, gamma=2)
U = np.array([[5.0, -4, 0, 1], [0, 3, 3, 0], [0, 0, 0, 0]])
SHUFFLE = [2, 0, 3, 1]
COLUMNS = {"abcd"[j]: U[:, j] for j in SHUFFLE}


def test_a_batch_has_a_value_and_a_dual_norm_for_each_row():
    assert PSI.value(U).tolist() == [4 * 4 + 3 + 2, 3 * 4, 0]
    assert PathPenalty(NAMED, 2, convex=False).value(U).tolist() == [6, 4, 0]
    assert PSI.dual_norm(U).tolist() == [9 / 4, 6 / 4, 0]
    assert PSI.value(U[:0]).shape == (0,)
    assert isinstance(PSI.value(U[0]), float)


def test_alpha_may_be_an_array_of_one_number():
    for alpha in np.array(0.5), np.array([0.5], dtype=np.float32):
        np.testing.assert_array_equal(PSI.prox(U, alpha), PSI.prox(U, 0.5))
    with pytest.raises(TypeError, match="alpha must be a number"):
        PSI.prox(U, np.array([0.5, 0.5]))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_matched_by_name(make):
    frame = make(COLUMNS)
    np.testing.assert_array_equal(PSI.value(frame), PSI.value(U))
    np.testing.assert_array_equal(PSI.dual_norm(frame), PSI.dual_norm(U))
    np.testing.assert_array_equal(PSI.prox(frame, 0.5), PSI.prox(U, 0.5)[:, SHUFFLE])


def test_series_are_matched_by_name_and_so_are_costs():
    series = pd.DataFrame(COLUMNS).iloc[0]
    assert PSI.paths(series) == PSI.paths(U[0])
    np.testing.assert_array_equal(PSI.prox(series, 0.5), PSI.prox(U[0], 0.5)[SHUFFLE])
    assert PathPenalty(NAMED, start_costs=series.abs()).start_costs.tolist() == [5, 4, 0, 1]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("abcd"))
    by_name, in_order = (
        PathCodingRegressor(NAMED, 0.1, stop_costs=costs).fit(X, X.sum(axis=1)).coef_
        for costs in (series.abs(), np.abs(U[0]))
    )
    np.testing.assert_array_equal(by_name, in_order)


@pytest.mark.parametrize(
    "signal",
    [
        pd.Series(U[0]),
        pl.Series(U[0]),
        pd.Series(U[0], list("Abcd")),
        pd.Series(U[0], list("abbd")),
    ],
)
def test_labels_that_are_not_the_nodes_are_refused(signal):
    with pytest.raises(ValueError, match="the entries of w"):
        PSI.value(signal)


def test_without_names_only_shuffled_ids_are_refused():
    psi = PathPenalty(DAG.grid(1, 4), gamma=2)
    assert psi.value(pd.Series(U[0])) == psi.value(pd.Series(U[0], list("wxyz"))) == 21
    with pytest.raises(ValueError, match="labelled by node id but are out of order"):
        psi.value(pd.Series(U[0], SHUFFLE))


def test_a_support_of_named_nodes_needs_names():
    parts = NAMED.connected_components(pd.DataFrame(COLUMNS).iloc[0])
    assert [part.tolist() for part in parts] == [[0, 1], [3]]
    with pytest.raises(ValueError, match="support has not"):
        NAMED.connected_components(U[0])
