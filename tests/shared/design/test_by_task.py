"""Designs by task, beside the matrices that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastpath._metag.smooth.anchors import Anchor, anchored_rows
from fastpath._shared.design import by_task
from fastpath._shared.design.by_task import TaskRows, column_moments
from fastpath._shared.inputs.task_data import TaskData

RANDOM = np.random.default_rng(0)
X, SCALE, BOUNDS = RANDOM.normal(5, 1, (9, 2)), np.array([0.5, 3.0]), np.array([0, 1, 5, 11])
DATA = TaskData(X, np.r_[8, 0:4, 2:8], np.zeros(11), RANDOM.uniform(1, 2, 11), BOUNDS)


@pytest.mark.parametrize("is_anchored", [False, True])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_products_are_those_of_the_centred_and_scaled_rows(monkeypatch, is_anchored, in_pieces):
    if in_pieces:
        monkeypatch.setattr(by_task, "ENTRIES_PER_CALL", 4)
        monkeypatch.setattr(by_task, "WORTH_CALLING_BLAS", 0)
        monkeypatch.setattr(by_task, "BLOCK_ENTRIES", 4)
    design, rows, tasks = (
        TaskRows(DATA, DATA.weights, True, SCALE),
        X[DATA.positions],
        DATA.entry_tasks,
    )
    if is_anchored:
        design = anchored_rows(design, Anchor(np.array([[4.0, 7], [0, 0]]), 0, 0.3), in_pieces)
        rows, tasks = np.insert(rows, BOUNDS[1:], [4, 7], axis=0), design.data.entry_tasks
    by_row = (tasks == np.arange(3)[:, None]) * design.weights
    centres = by_row @ rows / by_row.sum(axis=1, keepdims=True) / SCALE
    rows, random = rows / SCALE - centres[tasks], np.random.default_rng(1)
    coef, values = random.standard_normal((3, 2)), random.standard_normal(len(rows))
    grams = np.einsum("ie,ej,ek->ijk", by_row, rows, rows)
    roots, ends = design.roots()

    def check(found, expected):
        assert_allclose(found, expected, atol=1e-12)

    check(design.times(coef)[0], np.vecdot(rows, coef[tasks]))
    check(design.transposed_times(values[None]), (by_row > 0) * values @ rows)
    check(design.centres, centres)
    check(design.grams, grams)
    check(design.column_squares(), np.einsum("ijj->ij", grams))
    check([root.T @ root for root in np.split(roots, ends[:-1])], grams)
    check(design.combined(np.diag(1 / SCALE), X[:3]).grams, grams)


def test_a_column_that_varies_by_its_rounding_is_constant():
    columns = np.c_[np.resize([0.3, 0.1 + 0.2], 9), X[:, 0]]
    data = TaskData(columns, DATA.positions, DATA.y, DATA.weights, BOUNDS)
    deviation = np.sqrt(np.cov(X[DATA.positions, 0], aweights=DATA.weights, ddof=0))
    assert_allclose(column_moments(data, centred=True)[1], [0, deviation])
