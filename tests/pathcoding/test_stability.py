"""Stability selection with pipelines, groups and survival times, and its bound."""

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastpath import (
    DAG,
    MeTaGClassifier,
    MeTaGRegressor,
    MeTaGRegressorCV,
    PathCodingClassifier,
    PathCodingCox,
    PathCodingRegressor,
    PathCodingRegressorCV,
    StabilitySelection,
    load,
    save,
)

GENES = [f"g{j}" for j in range(20)]
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(80, 20)), columns=GENES)
Y = (X.g7 - X.g8 + X.g9).to_numpy() + 0.3 * RANDOM.normal(size=80)
CHAIN = DAG.from_networkx(nx.path_graph(GENES, nx.DiGraph))


def selector(estimator, **options):
    return StabilitySelection(
        estimator, **{"n_resamples": 6, "threshold": 0.8, "max_false": None} | options
    )


def test_a_pipeline_that_drops_and_reorders_columns_is_traced_back(tmp_path):
    messy = X.assign(g2=np.nan, g8=1e3 * X.g8.mask(X.index == 5))
    backwards = make_column_transformer((StandardScaler(), GENES[:2:-1]), remainder="passthrough")
    pipeline = make_pipeline(SimpleImputer(), backwards, PathCodingRegressor(alpha=0.05))
    with pytest.warns(UserWarning, match="Skipping features"):
        fitted = selector(pipeline.set_output(transform="pandas"), max_false=2).fit(messy, Y)
    assert list(fitted.get_feature_names_out()) == ["g7", "g8", "g9"]
    assert fitted.transform(messy).shape == (80, 3)
    save(fitted, tmp_path / "selector.fastpath")
    table = load(tmp_path / "selector.fastpath").summary()
    assert table[table.stable].positive.to_dict() == {"g7": 1, "g8": 0, "g9": 1}
    assert -1 < table.coefficient["g8"] < -0.5


def test_a_pipeline_that_mixes_columns_is_refused():
    with pytest.raises(ValueError, match="not columns of X: 'pca0'"):
        selector(make_pipeline(PCA(3), PathCodingRegressor())).fit(X, Y)


def test_groups_are_drawn_whole_and_reach_the_folds():
    groups, drawn, folded = np.repeat(list("abcdefghij"), 8), [], []

    class Folds(GroupKFold):
        def split(self, X, y, groups):
            folded.append(list(groups))
            return super().split(X, y, groups)

    spy = FunctionTransformer(lambda frame: drawn.append(list(groups[frame.index])) or frame)
    search = PathCodingRegressorCV(CHAIN, alphas=[0.05], gammas=4, cv=Folds(2))
    selector(make_pipeline(spy, search), n_resamples=3).fit(X, Y, groups=groups)
    assert folded == drawn
    assert len(set(map(tuple, drawn))) == 3
    assert all(list(np.unique(labels, return_counts=True)[1]) == [8] * 5 for labels in drawn)


def test_directions_are_learned_from_the_subsample_alone():
    network, drawn = nx.cycle_graph(GENES), []
    spy = FunctionTransformer(lambda frame: drawn.append(frame.index) or frame)
    model = PathCodingRegressor(network, 0.01)
    selector(make_pipeline(spy, model), n_resamples=1).fit(X, Y)
    fitted = selector(model, n_resamples=1).fit(X, Y)
    alone = pd.Series(model.fit(X.loc[drawn[0]], Y[drawn[0]]).coef_, GENES)
    assert fitted.summary().coefficient.to_dict() == pytest.approx(alone[alone != 0].to_dict())


def test_every_subsample_of_survival_times_has_events():
    y = np.rec.fromarrays([np.sort(Y)[-4] < Y, np.exp(-Y)])
    fitted = selector(PathCodingCox(CHAIN), n_resamples=12, max_false=1).fit(X, y)
    assert fitted.supports_.any(axis=1).all()


def test_workers_do_not_change_the_result():
    model = selector(PathCodingRegressor(CHAIN, 0.01), n_jobs=2, max_false=1, n_resamples=12)
    with joblib.parallel_config("threading"):
        threaded = model.fit(X, Y).supports_
    assert (threaded == model.set_params(n_jobs=1).fit(X, Y).supports_).all()


def test_the_bound_counts_nodes_and_states_its_conditions():
    fitted = selector(PathCodingRegressor(alpha=0.01, covariates=["g0", "g1"])).fit(X, Y)
    n_selected = fitted.supports_[:, 2:].sum(axis=1).mean()
    assert n_selected > 3
    assert fitted.false_selection_bound() == pytest.approx(n_selected**2 / (0.6 * 18))
    with pytest.raises(ValueError, match=r"threshold above 0\.5"):
        fitted.false_selection_bound(0.5)


def test_noise_has_no_stable_features():
    random = np.random.default_rng(0)
    noise, y = random.standard_normal((300, 100)), 5 * random.standard_normal(300)
    fitted = StabilitySelection(PathCodingRegressor(DAG.grid(10, 10)), n_resamples=40).fit(noise, y)
    assert (fitted.supports_.sum(axis=1) == 7).all()  # 7**2 <= (2 * 0.75 - 1) * 100.
    assert fitted.get_support().sum() <= 1
    assert fitted.false_selection_bound() == pytest.approx(0.98)


@pytest.mark.parametrize(
    "model",
    [
        PathCodingRegressor(CHAIN),
        PathCodingRegressor(CHAIN, convex=False),
        PathCodingRegressor(CHAIN, refit=True),
        PathCodingRegressor(nx.path_graph(GENES)),
        PathCodingRegressorCV(CHAIN, alphas=6, gammas=1, cv=2),
        PathCodingClassifier(CHAIN),
        make_pipeline(StandardScaler().set_output(transform="pandas"), PathCodingRegressor(CHAIN)),
    ],
)
def test_the_limit_leaves_the_true_features_in_any_units(model):
    y = Y > 0 if isinstance(model, PathCodingClassifier) else 1e3 * Y
    fitted = StabilitySelection(model, n_resamples=5).fit(X.assign(g8=1e-4 * X.g8), y)
    assert fitted.supports_.sum(axis=1).max() == 3
    assert list(fitted.get_feature_names_out()) == ["g7", "g8", "g9"]


def test_a_given_alpha_ends_the_path():
    weights = 1.0 * (np.arange(80) % 7 > 0)
    limited, raw = (
        selector(PathCodingRegressor(CHAIN, 0.03), max_false=bound)
        .fit(X, Y, weights, offset=X.g0)
        .summary()
        for bound in (20, None)
    )
    pd.testing.assert_frame_equal(limited, raw, atol=1e-3)


def test_covariates_do_not_count_towards_the_limit():
    model = PathCodingRegressor(covariates=["g0", "g1"])
    fitted = StabilitySelection(model, n_resamples=5).fit(X, Y)
    assert list(fitted.get_feature_names_out()) == ["g0", "g1", "g7", "g8", "g9"]


def test_nodes_of_one_size_share_the_limit():
    model = PathCodingRegressor(DAG.grid(1, 8), gamma=64)
    columns = np.random.default_rng(1).standard_normal((200, 8))
    fitted = StabilitySelection(model, n_resamples=40).fit(columns, columns.sum(axis=1))
    assert fitted.frequencies_ == pytest.approx(np.full(8, 0.25), abs=0.2)


@pytest.mark.parametrize(
    "options", [{"threshold": 0.5}, {"sample_fraction": 0.8}, {"max_false": 0.01}]
)
def test_a_bound_that_cannot_hold_is_refused_with_the_way_out(options):
    with pytest.raises(ValueError, match="max_false=None"):
        StabilitySelection(PathCodingRegressor(), **options).fit(X, Y)


def test_a_fit_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="subsample"):
        selector(PathCodingRegressor(CHAIN, tol=1e-300, max_iter=1), max_false=9).fit(X, Y)


def test_rows_and_columns_are_paired_by_their_labels():
    model = selector(PathCodingRegressor(CHAIN), max_false=1)
    with pytest.raises(ValueError, match="another order"):
        model.fit(X, pd.Series(Y)[::-1])
    model.fit(X, Y)
    assert (model.transform(X[GENES[::-1]]) == X[["g7", "g8", "g9"]]).all(axis=None)
    with pytest.raises(ValueError, match="no names"):
        model.transform(X.to_numpy())


SITES = np.array(["a", "b"])[np.arange(80) % 2]
BY_SITE = np.where(SITES == "a", Y, -Y)  # Pooling the sites would find nothing.


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (MeTaGRegressor(feature_graph=CHAIN), Y + 0.3 * BY_SITE),
        (MeTaGRegressor(0.001, feature_alpha=0.05), BY_SITE),
        (MeTaGClassifier(feature_graph=CHAIN), Y > 0),
        (MeTaGRegressorCV(alphas=[0.001], feature_alpha=[0.1, 0.05], cv=2), BY_SITE),
    ],
)
def test_the_joint_model_selects_for_all_tasks(model, y):
    fitted = StabilitySelection(model, n_resamples=4, threshold=0.7, max_false=1.2)
    assert list(fitted.fit(X, y, tasks=SITES).get_feature_names_out()) == ["g7", "g8", "g9"]
    assert fitted.false_selection_bound() <= 1.2


@pytest.mark.parametrize("max_false", [1, None])
def test_tasks_may_be_a_column_or_the_columns_of_y(max_false):
    model = MeTaGRegressor(0.001, feature_graph=CHAIN, feature_alpha=0.3)
    shared = selector(model, max_false=max_false, n_resamples=3).fit(X, np.c_[Y, -Y])
    assert list(shared.get_feature_names_out()) == ["g7", "g8", "g9"]
    shared.set_params(estimator__task_column="site").fit(X.assign(site=SITES)[["site", *GENES]], Y)
    assert list(shared.get_feature_names_out()) == ["g7", "g8", "g9"]


def test_a_model_that_selects_nothing_is_refused():
    with pytest.raises(TypeError, match="feature_graph"):
        StabilitySelection(MeTaGRegressor()).fit(X, Y, tasks=SITES)
