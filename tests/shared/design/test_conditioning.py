"""Combinations of columns, beside exact arithmetic."""

from fractions import Fraction

import numpy as np
from numpy.testing import assert_allclose

from fastpath._shared.design import row_space
from fastpath._shared.design.conditioning import accurate_product, triangle_of


def test_the_difference_of_two_large_columns_keeps_its_digits():
    random, rows, owners = np.random.default_rng(0), np.arange(20), np.zeros(20, dtype=int)
    left = 1.6e9 + 1e7 * random.random(20)
    X, matrix = np.c_[left, left + 0.01 * random.random(20)], np.array([[-0.7], [0.7]])
    exact = np.vectorize(Fraction, otypes=[object])
    expected = ((exact(X) - exact(X[:1])) @ exact(matrix)).astype(float)
    found = accurate_product(X, rows, X[:1], owners, matrix, X.std(axis=0))
    assert abs(found - expected).max() < 1e-14 < 1e-11 < abs((X - X[0]) @ matrix - expected).max()


def test_a_triangle_has_the_gram_matrix_of_its_blocks():
    rows = np.random.default_rng(0).standard_normal((30, 4))
    triangle = triangle_of(np.array_split(rows, 11), 4)
    assert_allclose(triangle.T @ triangle, rows.T @ rows)


def test_the_row_space_is_found_a_panel_at_a_time(monkeypatch):
    monkeypatch.setattr(row_space, "PANEL", 3)
    random = np.random.default_rng(0)
    wide = random.standard_normal((30, 10)) @ random.standard_normal((10, 40))
    space = row_space.row_space(wide.copy(), np.full(40, 1e-10))
    assert_allclose(space.vectors @ space.vectors.T, np.eye(10), atol=1e-14)
    assert_allclose(wide @ space.vectors.T @ space.vectors, wide, atol=1e-12)
    assert_allclose(wide @ np.hstack([*space.null_vectors()]), np.zeros((30, 30)), atol=1e-10)
