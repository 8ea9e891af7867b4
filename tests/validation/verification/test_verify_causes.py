"""A failure says what is wrong, in the user's names, and small blemishes are no failure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fastpath import DAG, MeTaGRegressor, PathCodingClassifier, PathCodingRegressor, PathPenalty
from validation import verify_coef, verify_prox

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.standard_normal((80, 5)) * [1, 2, 1, 3, 1], columns=list("edcba"))
Y = 2 * X.a + X.b + 2 * X.c + 0.5 * RANDOM.standard_normal(80)
CHAIN = DAG.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")])
SITES = np.tile(["York", "Bath", "Hull", "Ely"], 20)
EVIDENCE = pytest.mark.parametrize("evidence", ["oracle", "bound"])


def judged(problem, y=Y, tasks=None, evidence="auto", change=lambda coef: coef, **solved):
    """Verify the fit at other parameters, after a change to its coefficients."""
    fit = clone(problem).set_params(tol=1e-10, **solved).fit(X, y, *[tasks][: tasks is not None])
    answer = {"coef": change(fit.coef_), "intercept": fit.intercept_}
    return verify_coef(problem, X, y, tasks, **answer, evidence=evidence)


@EVIDENCE
def test_a_slip_in_scaling_gives_the_alpha(evidence):
    report = judged(PathCodingRegressor(CHAIN, 0.4), evidence=evidence, alpha=0.4 / 80)
    assert report.optimal_alpha == pytest.approx(0.005, rel=1e-4)
    assert "1/80 of" in report.causes[0]
    report = judged(MeTaGRegressor(0.01), tasks=SITES, evidence=evidence, alpha=0.02)
    assert report.optimal_alpha == pytest.approx(0.02, rel=1e-3)


def test_a_slip_in_standardising_is_named():
    report = judged(PathCodingRegressor(CHAIN, 0.2), standardize=True)
    assert report.causes[0] == "The coefficients are optimal for standardize=True."


@EVIDENCE
def test_features_that_should_enter_or_leave_are_named(evidence):
    report = judged(
        PathCodingRegressor(CHAIN, 0.2),
        evidence=evidence,
        change=lambda w: w * [1, 1, 1, 0, 1] + [0.3, 0, 0, 0, 0],
    )
    assert report.causes[:2] == (
        "The path 'a' -> 'b' -> 'c' should enter: it has zero at 'b'.",
        "These should be zero: 'e'.",
    )
    assert np.isnan(report.optimal_alpha)


def test_tasks_that_should_fuse_or_part_are_named():
    y, model = Y + 3 * X.e * (SITES == "Ely"), MeTaGRegressor(0.2)
    report = judged(model, y, SITES, change=lambda W: W + np.eye(4, 5) * [0, 0, 0.1, 0, 0])
    assert "'Hull'" in report.causes[0]
    assert "should fuse" in report.causes[0]
    report = judged(model, y, SITES, change=lambda W: W[[0, 0, 2, 3]])
    assert "'Ely'" in report.causes[0]
    assert "should part" in report.causes[0]


@EVIDENCE
def test_rounded_coefficients_are_judged_by_their_objective(evidence):
    model = PathCodingRegressor(CHAIN, 0.2)
    assert judged(model, evidence=evidence, change=lambda w: w.round(4)).ok
    report = judged(model, evidence=evidence, change=lambda w: w.round(1))
    assert report.verdict == "FAILED"
    assert "rounded to 1 decimals" in report.causes[0]


@EVIDENCE
def test_a_negative_coefficient_is_judged_by_its_objective(evidence):
    model, y = PathCodingRegressor(CHAIN, 0.05, positive=True), Y - 2 * X.e
    assert judged(model, y, evidence=evidence, change=lambda w: w - 1e-12).ok
    report = judged(model, y, evidence=evidence, positive=False)
    assert report.verdict == "FAILED"
    assert "feature 'e' has -1." in str(report)
    assert "cannot vouch" not in str(report)
    penalty, u = PathPenalty(CHAIN), np.array([3.0, 3, -2, 0, 0])
    w = penalty.prox(u, 0.1, positive=True) - 1e-12
    assert verify_prox(penalty, u, 0.1, w, positive=True, evidence=evidence).ok


def test_a_wrong_intercept_and_reversed_classes_are_named():
    fit = PathCodingClassifier(CHAIN, 0.02).fit(X, Y > 1)
    report = verify_coef(fit, X, Y > 1, coef=fit.coef_, intercept=0)
    assert f"intercept should be {fit.intercept_[0]:.5f}"[:-3] in report.causes[0]
    report = verify_coef(fit, X, Y > 1, coef=-fit.coef_, intercept=-fit.intercept_)
    assert "signs are reversed" in report.causes[0]


@EVIDENCE
@pytest.mark.parametrize("size", [1e3, 1e150])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_absurd_coefficients_simply_fail(evidence, size, loss):
    model = PathCodingRegressor(CHAIN, 0.2, loss=loss)
    report = verify_coef(model, X, Y.abs(), coef=np.full(5, size), intercept=0, evidence=evidence)
    assert report.verdict == "FAILED"
