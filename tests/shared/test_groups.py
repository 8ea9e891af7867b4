import numpy as np
from numpy.testing import assert_allclose

from fastpath._shared.groups import group_deviations, group_means, group_sums, members_of


def test_members_sums_and_means():
    labels, values = np.array([1, 0, 1, 2, 1]), np.arange(20.0).reshape(5, 2, 2)
    members = members_of(labels, 4)
    assert [own.tolist() for own in members] == [[1], [0, 2, 4], [3], []]
    assert_allclose(group_sums(values, labels), [values[own].sum(axis=0) for own in members[:3]])
    assert_allclose(group_means(values[:, 0].copy(), labels), [[4, 5], [8, 9], [12, 13]])


def test_equal_rows_have_no_deviations_however_their_mean_rounds():
    labels, rows = np.array([0, 1, 0, 1, 0]), np.c_[[0.1, 1.0, 0.1, 4.0, 0.1]]
    assert group_means(rows, labels)[0] != 0.1
    assert group_deviations(rows, labels).ravel().tolist() == [0, -1.5, 0, 1.5, 0]
