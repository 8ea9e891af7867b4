"""Mean predictions for unseen tasks, and the coverage of intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import expit

from fastpath import TaskTreeClassifier, TaskTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:All of these rows' tasks")


def coverage(bounds, truth):
    return np.mean((bounds[..., 0] <= truth) & (truth <= bounds[..., 1]))


@pytest.mark.parametrize("counts", [True, False])
def test_totals_in_unseen_tasks_average_over_how_tasks_differ(counts):
    random, tasks = np.random.default_rng(0), np.arange(3000) // 10
    X = random.normal(size=(3000, 1))
    scores = 0.3 * X[:, 0] + random.normal(size=300)[tasks]
    if counts:
        y = random.poisson(np.exp(scores))
        model = TaskTreeRegressor(loss="poisson", unseen_tasks="common").fit(X, y, tasks)
        predicted = model.predict(X, tasks + 300)
    else:
        y = random.random(3000) < expit(1.5 * scores - 3)
        model = TaskTreeClassifier(unseen_tasks="common").fit(X, y, tasks)
        predicted = model.predict_proba(X, tasks + 300)[:, 1]
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.08)


def test_an_unseen_task_starts_from_its_declared_parent(three_groups):
    data = three_groups(own=0.1)
    hierarchy, old = dict(enumerate(data.groups[1])) | {12: "another"}, data.tasks > 0
    model = TaskTreeRegressor(hierarchy=hierarchy, unseen_tasks="common")
    model.fit(*(part[old] for part in data.rows))
    X = np.vstack([np.zeros(8), np.eye(8)])
    predicted = model.predict(X, [0] * 9)
    assert_allclose(predicted[1:] - predicted[0], data.coef[0], atol=0.4)
    known, declared, elsewhere, unlisted = model.predict(
        np.ones((4, 8)), [1, 0, 12, 13], return_std=True
    )[1]
    assert known < declared < 0.75 * min(elsewhere, unlisted)


@pytest.mark.parametrize(("m", "spread"), [(5, 0.25), (5, 0.5), (30, 0.1)])
def test_coefficients_are_covered_when_the_variances_are_in_doubt(m, spread):
    shares = []
    for random in map(np.random.default_rng, range(50)):
        tasks, X = np.arange(20 * m) // 20, random.normal(size=(20 * m, 2))
        coef = 1 + spread * random.normal(size=(m, 2))
        y = np.vecdot(X, coef[tasks]) + random.normal(size=len(X))
        shares.append(coverage(TaskTreeRegressor().fit(X, y, tasks).coef_interval(), coef))
    assert 0.85 < np.mean(shares) < 0.95


def test_coefficients_are_covered_with_outlying_counts():
    shares = []
    for random in map(np.random.default_rng, range(12)):
        tasks, X = np.arange(1200) // 40, random.normal(size=(1200, 2))
        coef = 0.3 + 0.2 * random.normal(size=(30, 2))
        y = random.poisson(np.exp(1 + np.vecdot(X, coef[tasks]) + random.normal(size=1200)))
        model = TaskTreeRegressor(loss="poisson").fit(X, y, tasks)
        shares.append(coverage(model.coef_interval(), coef))
    assert 0.85 < np.mean(shares) < 0.95


@pytest.mark.parametrize("is_trend", [False, True])
def test_later_rows_are_covered_when_the_noise_is_correlated_in_time(is_trend):
    random, (tasks, times) = np.random.default_rng(0), np.divmod(np.arange(200 * 60), 60)
    noise = lfilter([1], [1, -0.9], random.normal(size=(200, 160)))[:, 100:].ravel()
    X = times[:, None] if is_trend else 10 * random.normal(size=(len(times), 1))
    y, past = 0.1 * random.normal(size=200)[tasks] * X[:, 0] + noise, times < 40
    rows, order = (X[past], y[past], tasks[past]), random.permutation(past.sum())
    ordered, blind = (
        TaskTreeRegressor().fit(*rows),
        TaskTreeRegressor().fit(*(part[order] for part in rows)),
    )
    seen, unseen = (
        coverage(m.predict_interval(X[~past], tasks[~past]), y[~past]) for m in (ordered, blind)
    )
    assert unseen < 0.8 < 0.85 < seen
    assert seen < 0.95 or is_trend  # A trend might not last, so there they err on the wide side.


def test_copies_of_rows_are_not_taken_for_correlation(three_groups):
    data = three_groups()
    copies = np.random.default_rng(0).integers(1, 5, len(data.y))
    weighted = TaskTreeRegressor(cv=None).fit(*data.rows, copies)
    repeated = TaskTreeRegressor(cv=None).fit(*(part.repeat(copies, 0) for part in data.rows))
    assert_allclose(weighted.coef_interval(), repeated.coef_interval(), atol=1e-6)
