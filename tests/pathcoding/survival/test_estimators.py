"""Cox regression, against the oracle, scikit-survival, and definitions written out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_score

from fastpath import DAG, PathCodingCox, PathCodingCoxCV, load, save
from validation import verify

GRID = DAG.grid(3, 4)


def cohort(seed, n_rows=80):
    """Correlated columns, of which 4, 5 and 6 matter, and times with many ties."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 12)) + 0.7 * random.normal(size=(n_rows, 1))
    death = random.exponential(np.exp(X[:, 5] - X[:, 4] - X[:, 6]))
    leaving = random.exponential(3, n_rows)
    times = np.ceil(10 * np.minimum(death, leaving))
    return X, np.rec.fromarrays([death < leaving, times], names="event,time")


X, Y = cohort(0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))
CASES = {
    "psi": ({}, X, {}),
    "phi": ({"convex": False}, X, {}),
    "ridge and signs": ({"l2": 0.1, "positive": True}, X, {}),
    "free nodes": ({"start_costs": np.arange(12.0), "stop_costs": 0.0}, X, {}),
    "sparse": ({}, sparse.csr_array(X * (np.abs(X) > 0.7)), {}),
    "weights": ({}, X, {"sample_weight": WEIGHTS / 7}),
    "raw units": (
        {"covariates": [12]},
        np.c_[1e3 + X * np.geomspace(0.1, 100, 12), X[:, 4] ** 3],
        {},
    ),
    "learned directions": ({"reorient": True}, X, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_oracle_agrees(case):
    options, columns, arguments = CASES[case]
    model = PathCodingCox(GRID, 0.02, **options).fit(columns, Y, **arguments)
    assert 0 < np.count_nonzero(model.coef_) < columns.shape[1]
    assert (report := verify(model, columns, Y, **arguments)).ok, report


@pytest.mark.parametrize("seed", range(3))
def test_the_gap_bounds_the_error_of_a_rough_fit(seed):
    data = cohort(seed, n_rows=15)
    rough, exact = (PathCodingCox(GRID, 0.005, tol=tol).fit(*data) for tol in (0.3, 1e-10))
    assert 0 < rough.objective_ - exact.objective_ <= rough.dual_gap_


@pytest.mark.parametrize("tol", [0.3, 1e-2, 1e-4])
def test_tol_holds_where_small_weights_bring_the_objective_near_zero(tol):
    plain = PathCodingCox(GRID, 0.005, ties="breslow", tol=1e-10).fit(X, Y).objective_
    # Scaling the weights adds its logarithm, times the share of events, to the objective.
    weights = np.full(len(X), np.exp(-1.001 * plain / Y[Y.dtype.names[0]].mean()))
    model = PathCodingCox(GRID, 0.005, ties="breslow", tol=tol).fit(X, Y, sample_weight=weights)
    assert abs(model.objective_) < 0.01 * plain
    assert model.dual_gap_ <= tol * abs(model.objective_)


def test_without_arcs_it_is_scikit_survivals_lasso():
    linear_model = pytest.importorskip("sksurv.linear_model")
    theirs = linear_model.CoxnetSurvivalAnalysis(
        alphas=[0.05], l1_ratio=1.0, tol=1e-16, fit_baseline_model=True
    ).fit(X, Y)
    ours = PathCodingCox(alpha=0.05, gamma=0, ties="breslow", tol=1e-10).fit(X, Y)
    assert 0 < np.count_nonzero(ours.coef_) < 12
    np.testing.assert_allclose(ours.coef_, theirs.coef_[:, 0], atol=1e-5)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    curves = theirs.predict_survival_function(X, return_array=True)
    np.testing.assert_allclose(
        ours.predict_survival_function(X, np.unique(Y.time)), curves, atol=1e-4
    )


def test_weights_count_as_copies():
    rows = np.repeat(np.arange(len(X)), WEIGHTS)
    weighted = PathCodingCox(GRID, 0.02, tol=1e-10).fit(X, Y, WEIGHTS)
    copied = PathCodingCox(GRID, 0.02, tol=1e-10).fit(X[rows], Y[rows])
    assert weighted.objective_ == pytest.approx(copied.objective_)
    assert weighted.score(X, Y, WEIGHTS) == pytest.approx(copied.score(X[rows], Y[rows]))
    curves = [model.predict_survival_function(X) for model in (weighted, copied)]
    np.testing.assert_allclose(*curves, atol=1e-6)


def test_the_score_counts_concordant_pairs():
    model, rounded = PathCodingCox(GRID, 0.03).fit(X, Y), np.sign(X)
    risk, times = model.predict(rounded), Y.time[:, None]
    comparable = Y.event[:, None] & ((times < Y.time) | ((times == Y.time) & ~Y.event))
    credit = (np.sign(risk[:, None] - risk)[comparable] + 1) / 2
    assert set(credit) == {0, 0.5, 1}
    assert model.score(rounded, Y) == pytest.approx(credit.mean())
    with pytest.warns(UserWarning, match="undefined"):
        assert np.isnan(model.score(X[~Y.event], Y[~Y.event]))


def test_the_empty_model_has_the_nelson_aalen_hazard():
    model, times = PathCodingCox(GRID, 10.0, ties="breslow").fit(X, Y), np.array([0, 1, 2.5, 1e4])
    jumps = Y.event / (Y.time >= Y.time[:, None]).sum(axis=1)
    hazard = model.predict_cumulative_hazard_function(X[:1], times)
    assert hazard[0] == pytest.approx((Y.time <= times[:, None]) @ jumps)


def test_curves_survive_a_far_origin_and_storage(tmp_path):
    near, far = (PathCodingCox(GRID, 0.02, tol=1e-10).fit(X + shift, Y) for shift in (0, 1e5))
    save(far, tmp_path / "cox.fastpath")
    for model in far, load(tmp_path / "cox.fastpath"), pickle.loads(pickle.dumps(far)):
        curves = model.predict_survival_function(X + 1e5, 5)
        np.testing.assert_allclose(curves, near.predict_survival_function(X, 5), atol=1e-6)


def test_a_path_reports_the_objectives_of_its_fits():
    path = PathCodingCox(GRID).fit_path(X, Y, alphas=3, eps=0.1)
    fit = PathCodingCox(GRID, path.alphas[2]).fit(X, Y)
    assert not path.coefs[0].any()
    assert not path.intercepts.any()
    assert path.objectives[2] == pytest.approx(fit.objective_, rel=1e-5)


@pytest.mark.parametrize("convex", [True, False])
def test_cross_validation_finds_the_path(convex):
    data = cohort(1, n_rows=200)
    model = PathCodingCoxCV(GRID, alphas=6, gammas=4, cv=3, convex=convex, selection="1se")
    assert model.fit(*data).paths_[0].nodes == (4, 5, 6)
    assert model.score(*cohort(2)) > 0.75


def test_folds_are_stratified_and_can_be_scored_by_concordance():
    def concordance(model, X, y):
        return model.score(X, y)

    search = PathCodingCoxCV(GRID, alphas=[0.02], gammas=4, cv=3, scoring=concordance).fit(X, Y)
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(X, Y.event)
    expected = cross_val_score(PathCodingCox(GRID, 0.02), X, Y, cv=folds)
    assert -search.cv_loss_[0, 0] == pytest.approx(expected)


def test_an_offset_is_a_covariate_whose_coefficient_is_known():
    both = np.c_[X, X[:, 4] ** 3]
    free = PathCodingCox(GRID, 0.02, covariates=[12], tol=1e-10).fit(both, Y)
    offset = free.coef_[12] * both[:, 12]
    known = PathCodingCox(GRID, 0.02, tol=1e-10).fit(X, Y, offset=offset)
    curves = known.predict_survival_function(X, offset=offset)
    np.testing.assert_allclose(curves, free.predict_survival_function(both), atol=1e-5)


@pytest.mark.parametrize(
    "y",
    [
        np.c_[Y.event, Y.time],
        np.c_[Y.time, Y.event],
        np.rec.fromarrays([Y.time.astype(int), 1 * Y.event]),
        pd.DataFrame({"days": Y.time, "died": Y.event}).convert_dtypes(),
        Y.tolist(),
    ],
)
def test_y_is_read_in_any_usual_form(y):
    assert (PathCodingCox(GRID).fit(X, y).coef_ == PathCodingCox(GRID).fit(X, Y).coef_).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.time, "an event flag and a time.*1 column"),
        ((Y.event, Y.time), "pair of sequences"),
        (np.c_[Y.time, Y.event + 1], "no event flag.*1.0, 2.0"),
        (pd.DataFrame({"t": Y.time, "s": np.where(Y.event, "dead", "alive")}), "'dead'.*'s'"),
        (np.c_[Y.event, Y.time - 2], "negative time"),
        (np.c_[Y.event, np.where(Y.time > 9, np.nan, Y.time)], "missing value, first in row"),
        (np.c_[0 * Y.event, Y.time], "every time is censored"),
    ],
)
def test_a_wrong_y_is_explained(y, message):
    with pytest.raises(ValueError, match=message):
        PathCodingCox(GRID).fit(X, y)
