"""Small signatures, their tables, and graphs that only partly match X."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fastpath import (
    DAG,
    PathCodingClassifier,
    PathCodingClassifierCV,
    PathCodingRegressor,
    PathCodingRegressorCV,
)

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is at the end of its grid")

GENES = [f"g{j}" for j in range(30)]
CHAIN = DAG.from_edges(DAG.grid(1, 30).edges, names=GENES)
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(60, 30)), columns=RANDOM.permutation(GENES))
TRUE = GENES[10:16]
Y = X[TRUE].sum(axis=1) + RANDOM.normal(size=60)


def search(**options):
    return PathCodingRegressorCV(CHAIN, **{"gammas": 4, "alphas": 12, "cv": KFold(3)} | options)


def test_one_standard_error():
    least, simple = search().fit(X, Y), search(selection="1se").fit(X, Y)
    losses = least.cv_loss_[0]
    best = losses[losses.mean(axis=1).argmin()]
    within = losses.mean(axis=1) <= best.mean() + best.std(ddof=1) / np.sqrt(3)
    assert simple.alpha_ == least.alphas_[0, within].max() > least.alpha_


@pytest.mark.parametrize("alphas", [12, [0.8, 0.5, 0.1, 0.03]])
def test_max_features(alphas):
    assert np.count_nonzero(search(alphas=alphas).fit(X, Y).coef_) > 6
    assert set(search(alphas=alphas, max_features=6).fit(X, Y).summary().index) == set(TRUE)


def test_scoring_is_that_of_scikit_learn():
    options = {"scoring": "roc_auc", "cv": KFold(3)}
    model = PathCodingClassifierCV(CHAIN, alphas=[0.05, 0.01], gammas=4, **options).fit(X, Y > 0)
    for alpha, losses in zip(model.alphas_[0], model.cv_loss_[0], strict=True):
        expected = cross_val_score(PathCodingClassifier(CHAIN, alpha), X, Y > 0, **options)
        np.testing.assert_allclose(-losses, expected)


def test_a_scorer_gets_weights_and_folds_that_lack_a_class():
    y, weights = np.where(np.arange(60) < 3, "rare", np.where(Y > 0, "up", "zero")), np.arange(60.0)
    train, test = np.arange(20, 60), np.arange(3, 20)
    model = PathCodingClassifierCV(CHAIN, alphas=[0.02], cv=[(train, test)], scoring="accuracy")
    model.set_params(gammas=4).fit(X, y, weights)
    expected = PathCodingClassifier(CHAIN, 0.02).fit(X.iloc[train], y[train], weights[train])
    assert -model.cv_loss_.item() == pytest.approx(
        expected.score(X.iloc[test], y[test], weights[test])
    )


def test_a_grid_for_l2():
    grid = [0.01, 0.1, 3.0]
    alone = min((search(l2=l2).fit(X, Y) for l2 in grid), key=lambda m: m.cv_loss_.mean(2).min())
    model = search(l2=grid).fit(X, Y)
    assert model.l2_ == alone.l2 < 3
    np.testing.assert_allclose(model.cv_loss_, alone.cv_loss_, rtol=1e-4)
    np.testing.assert_allclose(model.coef_, alone.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "peer", "y"),
    [
        (PathCodingRegressor(CHAIN, 0.4), LinearRegression(), Y),
        (
            PathCodingClassifier(CHAIN, 0.04, l2=0),
            LogisticRegression(C=np.inf, tol=1e-9),
            Y + 3 * np.sin(range(60)) > 0,
        ),
    ],
)
def test_a_refit_is_the_unpenalised_fit_of_the_selection(model, peer, y):
    shrunk = model.fit(X, y).coef_
    kept = shrunk.ravel() != 0
    assert 0 < kept.sum() < 20
    model.set_params(refit=True, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.shrunk_coef_, shrunk, atol=1e-3)
    np.testing.assert_allclose(model.coef_[..., kept], peer.fit(X.loc[:, kept], y).coef_, atol=1e-3)
    assert not model.coef_[..., ~kept].any()


def test_folds_score_the_refit_and_so_choose_fewer_features():
    assert set(search(refit=True).fit(X, Y).summary().index) == set(TRUE)


def test_a_refit_keeps_the_largest_of_too_many_features():
    model = search(refit=True, max_features=6, alphas=[0.02]).fit(X, Y)
    assert np.count_nonzero(model.shrunk_coef_) > 12
    assert set(model.summary().index) == set(TRUE)
    assert {GENES[node] for path in model.paths_ for node in path.nodes} == set(TRUE)


def test_summary():
    frame = X.assign(age=np.arange(60.0))
    y = Y + 2 * X["g25"] + 0.1 * frame["age"]
    model = search(alphas=[0.04], convex=False, covariates="age").fit(frame, y)
    table = model.summary()
    assert table.index.tolist() == [*TRUE, "g25", "age"]
    assert table.component.tolist() == table.path.tolist() == [0] * 6 + [1, pd.NA]
    assert table.coefficient.equals(pd.Series(model.coef_, frame.columns)[table.index])
    fits = [
        PathCodingRegressor(CHAIN, 0.04, convex=False, covariates="age").fit(frame.iloc[t], y[t])
        for t, _ in KFold(3).split(X)
    ]
    np.testing.assert_allclose(model.frequencies_, np.mean([f.coef_ != 0 for f in fits], axis=0))
    assert table.frequency["g12"] == 1


def test_summary_of_several_outputs_and_of_none():
    targets = pd.DataFrame({"a": Y, "b": 5 * X["g3"], "c": 0.0})
    table = PathCodingRegressor(CHAIN, 0.1, convex=False).fit(X, targets).summary()
    assert table.index.tolist() == [*(("a", gene) for gene in TRUE), ("b", "g3")]
    assert PathCodingRegressor(CHAIN, 100).fit(X, Y).summary().empty


def test_components_do_not_depend_on_the_order_of_the_columns():
    model = PathCodingRegressor(CHAIN, 0.4).fit(X, Y)
    for parts in (
        model.connected_components(),
        CHAIN.connected_components(pd.Series(model.coef_, X.columns)),
    ):
        assert [part.tolist() for part in parts] == [list(range(10, 16))]
    with pytest.raises(ValueError, match=r"model\.connected_components"):
        CHAIN.connected_components(model.coef_)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_may_drop_a_gene():
    costs = {"arc_costs": np.linspace(1, 2, 29), "stop_costs": np.linspace(1, 2, 30)}
    pipeline = make_pipeline(SimpleImputer(), PathCodingRegressor(CHAIN, 0.1, **costs))
    with pytest.warns(UserWarning, match="1 of the 30 nodes of the graph: 'g3'"):
        pipeline.set_output(transform="pandas").fit(X.assign(g3=np.nan), Y)
    costs["stop_costs"][3] = costs["arc_costs"][2] = np.inf
    costs["arc_costs"][3] = np.inf
    expected = PathCodingRegressor(CHAIN, 0.1, **costs).fit(X, Y)
    np.testing.assert_allclose(pipeline.predict(X), expected.predict(X), atol=1e-3)
    assert pipeline[-1].summary().index.tolist() == expected.summary().index.tolist()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PathCodingRegressor(DAG.from_edges([(1, 2), (2, 30)])), "1-based"),
        (PathCodingRegressor(DAG.from_edges([(672, 675)])), "675 are labels"),
        (PathCodingRegressor(CHAIN.subgraph(TRUE)), "DAG.align"),
        (PathCodingRegressor(reorient="yes"), "reorient must be"),
        (search(selection="best"), "selection must be"),
        (search(l2=[-1]), "l2 must be"),
        (search(max_features=0), "max_features must be"),
        (search(max_features=1, alphas=[0.01]), "more than max_features=1"),
        (search(scoring=lambda *_: np.nan), "scoring is NaN"),
    ],
)
def test_what_cannot_be_fitted_is_explained(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, Y)


def test_a_poisson_offset_is_the_log_of_the_exposure():
    exposure = RANDOM.uniform(1, 20, 60)
    counts, offset, few = RANDOM.poisson(exposure * np.exp(0.2 * Y)), np.log(exposure), X[TRUE]
    model = PathCodingRegressor(alpha=0, loss="poisson", tol=1e-10).fit(few, counts, offset=offset)
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(few, counts / exposure, exposure)
    np.testing.assert_allclose(
        model.predict(few, offset=offset), exposure * peer.predict(few), 1e-4
    )
    with pytest.raises(ValueError, match="offset"):
        model.predict(few)


@pytest.mark.parametrize("options", [{"convex": False, "alpha": 0.01}, {"refit": True}])
def test_classes_that_the_selection_separates_get_a_usable_fit(options):
    random = np.random.default_rng(1)
    rows = random.normal(size=(1040, 100)) * 1000
    y = rows[:, :3].sum(axis=1) + 500 * random.normal(size=1040) > 0
    model = PathCodingClassifier(DAG.grid(1, 100), **options).fit(rows[:40], y[:40])
    used = rows[:40, model.coef_[0] != 0] / 1000
    assert LogisticRegression(C=1e6).fit(used, y[:40]).score(used, y[:40]) == 1
    assert model.l2_ == 1 / 40
    assert log_loss(y[40:], model.predict_proba(rows[40:])) < np.log(2)


def test_the_default_alpha_follows_the_noise():
    signal, noise = X[TRUE].sum(axis=1), Y - X[TRUE].sum(axis=1)
    model = PathCodingRegressor(CHAIN, standardize=True)
    quiet, loud = (model.fit(X, signal + size * noise).alpha_ for size in (0.1, 1))
    assert 5 < loud / quiet < 20
    assert loud < model.alpha_max(X, Y) / 2
    assert set(TRUE) <= set(model.summary().index)


def test_two_classes_take_an_offset():
    few, offset = X[TRUE[:3]], X[TRUE[3:]].sum(axis=1)
    model = PathCodingClassifier(alpha=0, tol=1e-10).fit(few, Y > 0, offset=offset)
    errors = model.predict_proba(few, offset=offset)[:, 1] - (Y > 0)
    np.testing.assert_allclose(errors @ few, 0, atol=1e-4)
    with pytest.raises(ValueError, match="cancel between classes"):
        model.fit(few, np.digitize(Y, [-1, 1]), offset=offset)
