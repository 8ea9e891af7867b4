import pickle
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fastpath import (
    DAG,
    MeTaGClassifier,
    MeTaGRegressor,
    MeTaGRegressorCV,
    load,
    save,
)
from validation import verify

NAMES = [f"g{j}" for j in range(40)]
CHAIN = DAG.from_edges(list(pairwise(NAMES)))
TRUE = NAMES[5:10]


def cohorts(seed=0, n_rows=20):
    """Two pairs of cohorts use five neighbouring genes. The columns are shuffled."""
    random, tasks = np.random.default_rng(seed), np.repeat(list("abcd"), n_rows)
    X = pd.DataFrame(random.standard_normal((len(tasks), 40)), columns=NAMES)
    signs = np.where(np.isin(tasks, ["a", "b"])[:, None], [1, 1, 1, 1, 1], [1, -1, 1, -1, 1])
    y = (X[TRUE].to_numpy() * signs).sum(axis=1) + 0.5 * random.standard_normal(len(tasks))
    return X[np.random.default_rng(9).permutation(NAMES)], y, tasks


def error(model):
    X, y, tasks = cohorts(1, 200)
    return np.mean((model.predict(X, tasks=tasks) - y) ** 2)


@pytest.fixture(scope="module")
def search():
    return MeTaGRegressorCV(feature_graph=CHAIN).fit(*cohorts())


@pytest.mark.parametrize("standardize", [False, True])
def test_a_fit_is_verified_and_names_its_path(standardize):
    X, y, tasks = cohorts()
    model = MeTaGRegressor(0.05, feature_graph=CHAIN, feature_alpha=0.6, standardize=standardize)
    assert verify(model.fit(X, y, tasks), X, y, tasks=tasks).ok
    assert set(TRUE) <= {model.dag_.names[node] for node in model.paths_[0].nodes}
    assert list(X.columns[model.node_columns_]) == list(model.dag_.names)
    summary = model.summary()
    assert summary.shape[1] == 2 + model.coef_.any(axis=0).sum() < 30
    assert [name for name in summary if name in TRUE] == TRUE


def test_without_a_strength_it_is_problem_three():
    data = cohorts(n_rows=50)
    plain = MeTaGRegressor(0.05).fit(*data)
    off = MeTaGRegressor(0.05, feature_graph=CHAIN, feature_alpha=0).fit(*data)
    np.testing.assert_array_equal(off.coef_, plain.coef_)
    assert off.feature_alpha_ == plain.feature_alpha_ == 0
    assert not hasattr(off, "paths_")


def test_the_defaults_beat_problem_three(search):
    plain = error(MeTaGRegressorCV(alphas=10).fit(*cohorts()))
    assert error(MeTaGRegressor(feature_graph=CHAIN).fit(*cohorts())) < 0.5 * plain
    assert error(search) < 0.3 * plain
    assert error(MeTaGRegressorCV(feature_alpha="auto").fit(*cohorts())) < 0.5 * plain


def test_the_defaults_do_not_depend_on_units():
    X, y, tasks = cohorts()
    model, units = MeTaGRegressor(feature_graph=CHAIN), np.geomspace(1e-4, 1e4, 40)
    expected = clone(model).fit(X, y, tasks).coef_
    model.fit(X * units, 1e3 * y, tasks)
    np.testing.assert_allclose(model.coef_ * units / 1e3, expected, atol=1e-3)


def test_the_best_estimator_refits_to_the_same_model(search):
    assert search.alpha_ == search.alphas_[search.cv_loss_.mean(axis=1).argmin()]
    again = clone(search.best_estimator_).fit(*cohorts())
    np.testing.assert_allclose(again.coef_, search.coef_, atol=1e-3)
    assert (again.feature_alpha_, again.gamma_) == (search.feature_alpha_, search.gamma_)


@pytest.mark.filterwarnings("ignore:The best alpha")
def test_a_search_keeps_to_the_values_that_are_listed():
    lists = {"alphas": [0.01, 0.05], "feature_alpha": [0.05, 5.0], "gamma": [2.0, 3.0]}
    model = MeTaGRegressorCV(feature_graph=CHAIN, cv=3, **lists).fit(*cohorts())
    assert model.feature_alpha_ == 0.05
    assert model.gamma_ in lists["gamma"]
    assert list(model.alphas_) == [0.05, 0.01]
    assert (model.scale_ == 1).all()
    free = MeTaGRegressorCV(feature_graph=CHAIN, cv=3, alphas=[0.05], gamma=2).fit(*cohorts())
    assert (free.alpha_, free.gamma_) == (0.05, 2)
    assert error(free) < 1


def test_the_classifier():
    X, y, tasks = cohorts(n_rows=40)
    model = MeTaGClassifier(feature_graph=CHAIN).fit(X, y > 0, tasks)
    assert verify(model, X, y > 0, tasks=tasks).ok
    X, y, tasks = cohorts(1, 200)
    assert model.score(X, y > 0, tasks=tasks) > 0.8


def test_a_path_of_alphas_ends_in_the_single_fit():
    model, data = MeTaGRegressor(feature_graph=CHAIN, feature_alpha=0.2), cohorts()
    path = model.fit_path(*data, alphas=4, eps=0.01)
    assert (path.coefs[0] == path.coefs[0, 0]).all()
    single = model.set_params(alpha=path.alphas[-1]).fit(*data)
    assert path.objectives[-1] == pytest.approx(single.objective_, rel=2e-6)


def test_an_undirected_graph_gets_directions():
    X, y, tasks = cohorts()
    y = y + 2 * X[TRUE].to_numpy().sum(axis=1)  # So that no gene's effects cancel when pooled.
    model = MeTaGRegressor(feature_graph=nx.path_graph(NAMES), feature_alpha=0.3).fit(X, y, tasks)
    assert verify(model, X, y, tasks=tasks).ok
    assert set(TRUE) <= {model.dag_.names[node] for node in model.paths_[0].nodes}


def test_storage(search, tmp_path):
    save(search, tmp_path / "model")
    for model in load(tmp_path / "model"), pickle.loads(pickle.dumps(search)):
        assert model.paths_ == search.paths_
        assert error(model) == error(search)
        pd.testing.assert_frame_equal(model.summary(), search.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_alpha": -1.0}, "feature_alpha"),
        ({"feature_alpha": "large"}, "feature_alpha"),
        ({"gamma": np.nan}, "gamma"),
        ({"solver": "spg"}, "cannot select"),
        ({"feature_graph": DAG.grid(2, 2)}, "4"),
        ({"feature_graph": CHAIN.subgraph(NAMES[1:])}, "g0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        MeTaGRegressor(0.1, **{"feature_graph": CHAIN} | options).fit(*cohorts())


def test_a_search_finds_effects_that_cancel_when_pooled():
    random, tasks = np.random.default_rng(0), np.arange(1120) % 6
    X = random.standard_normal((1120, 144))
    y = X[:, [1, 2, 14, 26]].sum(axis=1) * (-1.0) ** tasks + random.standard_normal(1120)
    model = MeTaGRegressorCV(feature_graph=DAG.grid(12, 12), cv=3).fit(
        X[:120], y[:120], tasks[:120]
    )
    assert model.score(X[120:], y[120:], tasks=tasks[120:]) > 0.5


def test_the_default_follows_a_strong_signal_down_to_the_noise():
    X, y, tasks = cohorts()
    model = MeTaGRegressor(0.0, feature_alpha="auto").fit(X, y + 20 * X.g0, tasks)
    X, y, tasks = cohorts(1, 200)
    assert model.alpha_ == 0
    assert np.mean((model.predict(X, tasks=tasks) - y - 20 * X.g0) ** 2) < 2
    with pytest.raises(ValueError, match="Give feature_alpha"):
        model.fit_path(X, y, tasks)
