"""A splitter's folds are the user's, and a number of folds is made of the rows that count."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

from fastpath import MeTaGRegressorCV, PathCodingClassifierCV, PathCodingRegressorCV
from fastpath._shared.inputs.tasks import read_tasks
from fastpath._shared.losses import Squared
from fastpath._shared.selection.folds import Samples, make_folds

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is at the end of its grid")

RANDOM = np.random.default_rng(0)
X, TASKS = RANDOM.normal(size=(160, 4)), np.arange(160) % 4
Y = X[:, 0] + 2 * X[:, 1] * (TASKS > 1) + 0.3 * RANDOM.normal(size=160)
ALPHAS = [0.1, 0.01]


def rows_of_folds(cv, y=Y, tasks=TASKS, groups=None):
    given = read_tasks(
        X, y, tasks, None, task_column=None, loss=None if y.dtype == bool else Squared()
    )
    folds = make_folds(cv, Samples.of_tasks(given, y, groups), 0)
    return [[np.sort(given.data.positions[part]) for part in fold] for fold in folds]


def test_a_splitter_is_followed_to_the_row():
    late = np.where(np.arange(160) < 130, TASKS, 9)
    with pytest.warns(UserWarning, match="30 held-out row"):
        folds = rows_of_folds(TimeSeriesSplit(3), tasks=late)
    for (train, test), given in zip(folds, TimeSeriesSplit(3).split(X), strict=True):
        assert_array_equal(train, given[0])
        assert_array_equal(test, given[1][given[1] < 130])


def test_a_stratified_splitter_gives_the_folds_that_it_gives_the_user():
    splitter = StratifiedKFold(3)
    for fold, given in zip(rows_of_folds(splitter, Y > 0), splitter.split(X, Y > 0), strict=True):
        assert_array_equal(fold[1], given[1])


def test_a_splitter_sees_the_users_own_arguments():
    frame, weeks = pd.DataFrame(X).add_prefix("x"), np.arange(160) // 7

    class Checking(GroupKFold):
        def split(self, X, y, groups):
            assert X is frame and y is Y and np.array_equal(groups, weeks)  # noqa: PT018
            return super().split(X, y, groups)

    for model, tasks in (MeTaGRegressorCV, {"tasks": TASKS}), (PathCodingRegressorCV, {}):
        search = model(alphas=ALPHAS, cv=Checking(2)).fit(frame, Y, groups=weeks, **tasks)
        assert search.cv_loss_.shape[-1] == 2


@pytest.mark.parametrize("y", [Y, np.c_[Y, -Y]], ids=["labels", "columns"])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole(cv, y):
    groups = np.array([f"batch {row // 16}" for row in range(160)])
    folds = rows_of_folds(cv, y, TASKS if y.ndim == 1 else None, groups)
    assert len(np.concatenate([test for _, test in folds])) == y.size
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_by_default_five_folds_share_each_task_equally():
    assert [np.bincount(TASKS[test]).tolist() for _, test in rows_of_folds(None)] == [[8] * 4] * 5


@pytest.mark.parametrize("groups", [None, np.arange(160) // 4], ids=["rows", "groups"])
@pytest.mark.parametrize("kind", [PathCodingRegressorCV, PathCodingClassifierCV, MeTaGRegressorCV])
def test_rows_of_zero_weight_are_not_there(kind, groups):
    kept, y = np.arange(160) < 28, Y > 0 if kind is PathCodingClassifierCV else Y
    arguments = {"X": X, "y": y} | ({"tasks": TASKS} if kind is MeTaGRegressorCV else {})
    arguments |= {} if groups is None else {"groups": groups}
    weighted = kind(alphas=ALPHAS).fit(**arguments, sample_weight=1.0 * kept)
    alone = kind(alphas=ALPHAS).fit(**{name: each[kept] for name, each in arguments.items()})
    np.testing.assert_allclose(weighted.cv_loss_, alone.cv_loss_)


def test_unusable_folds_are_explained():
    with pytest.raises(ValueError, match="fold 0 holds out only tasks that it does not train on"):
        rows_of_folds(KFold(4), tasks=np.sort(TASKS))
    with pytest.warns(UserWarning, match="Only 2 of the 3 folds.*fold 0 trains on one class"):
        rows_of_folds(TimeSeriesSplit(3), (Y > 0) & (np.arange(160) > 50))
