"""Names decide, and pandas indexes in another order are refused."""

import numpy as np
import pandas as pd
import pytest

from fastpath._shared.inputs.match import Axis, match, match_rows


def axis(names):
    return Axis("these", names) if isinstance(names, int) else Axis.named("those", names)


@pytest.mark.parametrize(
    ("wanted", "given", "options", "positions"),
    [
        ("abc", "cab", {}, [1, 2, 0]),
        (3, 3, {}, [0, 1, 2]),
        (2, ["column_0", "column_1"], {}, [0, 1]),
        ([0, 1], [1, 0], {}, [1, 0]),
        ("a", 1, {}, [0]),
        ("ab", "cba", {"allow_others": True}, [2, 1]),
        ("abc", "ca", {"needed": np.array([True, False, True])}, [1, -1, 0]),
    ],
)
def test_positions(wanted, given, options, positions):
    assert match(axis(wanted), axis(given), **options).tolist() == positions


@pytest.mark.parametrize(
    ("wanted", "given", "message"),
    [
        ("ab", 2, "these have no names"),
        (2, "ab", "these have no names"),
        (2, 3, "there are 3 for 2"),
        ("ab", "abc", "also have 'c'"),
        ("ab", "aB", "'B' differs from 'b'"),
        ("ab", "aa", "repeated"),
        ([7, 8], "78", "'7' differs from 7"),
    ],
)
def test_anything_else_is_refused(wanted, given, message):
    with pytest.raises(ValueError, match=message):
        match(axis(wanted), axis(given))


@pytest.mark.parametrize(
    ("first", "second", "is_refused"),
    [
        ("abcd", "abdc", True),
        ("aabb", "abab", True),
        ("abcd", "cbax", True),
        ([3, 0, 2, 1], range(4), True),
        ([(0, 1), (0, 2)], [(0, 2), (0, 1)], True),
        ("abcd", range(4), False),
        ([3, 0, 2, 7], range(4), False),
        ("abcd", "bcde", False),  # A lag.
        ("aabb", "abbc", False),
    ],
)
def test_indexes(first, second, is_refused):
    y, tasks = (pd.Series(0, pd.Index(list(index))) for index in (first, second))
    if is_refused:
        with pytest.raises(ValueError, match="index of tasks has the labels of that of y"):
            match_rows(X=np.zeros(4), y=y, tasks=tasks)
    else:
        assert match_rows(X=np.zeros(4), y=y, tasks=tasks) is None
