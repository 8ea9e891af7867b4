"""`verify` accepts right answers, rejects slightly wrong ones, and knows its limits."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Lasso

import fastpath
import formulations
from fastpath import DAG, MeTaGRegressor, PathCodingRegressor, PathPenalty
from validation import verify, verify_coef, verify_prox
from validation.catalogue import MeTaG, PathFit, Prox, TaskTree
from validation.verification import kinds

from ...stored.samples import samples


def failed(report):
    return {check.name for check in report.checks if not check.passed}


def fitted(recipe):
    case = recipe.build()
    model = case.solve()
    assert verify(model, **case.data).ok
    return model, case.data


@pytest.mark.parametrize(
    "recipe",
    [MeTaG(), MeTaG(loss="logistic", l2=0.01), TaskTree(), PathFit(), PathFit(loss="poisson")],
)
def test_rejects_coefficients_that_are_one_percent_off(recipe):
    model, data = fitted(recipe)
    model.coef_ *= 1.01
    if hasattr(model, "components_"):
        model.components_ *= 1.01
    report = verify(model, **data)
    assert {"optimal", "objective_", "dual_gap_"} <= failed(report)
    assert not report
    assert str(report).startswith("FAILED")


def test_tells_an_objective_that_the_gap_covers_from_one_that_it_does_not():
    model, data = fitted(MeTaG())
    model.dual_gap_ = 5e-7 * model.objective_
    model.objective_ *= 1 + 1e-7
    assert failed(verify(model, **data)) == {"digits of objective_"}
    model.objective_ *= 1 + 1e-6
    assert failed(verify(model, **data)) == {"objective_"}


def test_rejects_a_gap_that_understates_the_error():
    case = MeTaG(solver="spg", route="loose").build()
    model = case.solve()
    report = verify(model, **case.data, tol=1e-2)
    assert report.ok
    assert report.objective_difference > 1e-7
    model.dual_gap_ = 0.9 * (report.objective - report.oracle_objective)
    assert failed(verify(model, **case.data, tol=1e-2)) == {"dual_gap_"}


def test_rejects_wrong_structure():
    model, data = fitted(MeTaG())
    model.groups_[:] = 0
    model.coef_[0, 0] += 1e-6
    assert failed(verify(model, **data)) == {"groups_", "components_"}

    model, data = fitted(PathFit())
    paths = model.paths_
    for wrong in (paths[1:], [*paths, paths[0]]):
        model.paths_ = wrong
        assert failed(verify(model, **data)) == {"paths_"}


@pytest.mark.parametrize("convex", [True, False])
def test_rejects_a_prox_that_is_slightly_wrong(convex):
    case = Prox(convex=convex).build()
    w = case.solve()
    assert verify_prox(case.penalty, case.u, case.alpha, w).ok
    assert failed(verify_prox(case.penalty, case.u, case.alpha, 1.002 * w)) == {"optimal"}
    assert "positive" in failed(verify_prox(case.penalty, case.u, case.alpha, w, positive=True))


def test_rejects_a_coefficient_on_a_forbidden_node():
    penalty = PathPenalty(DAG.from_edges([], n_nodes=2), start_costs=[1, np.inf])
    assert verify_prox(penalty, [3, 3], 1.0, [1, 0]).ok
    assert not verify_prox(penalty, [3, 3], 1.0, [1, 1e-12]).ok


def test_phi_is_vouched_for_only_locally():
    model, data = fitted(PathFit(convex=False, strength=0.01))
    assert "another support may be better" in str(verify(model, **data))
    off = verify_coef(model, **data, coef=1.01 * model.coef_, intercept=model.intercept_)
    assert "optimal on its support" in failed(off)
    empty = verify_coef(model, **data, coef=0 * model.coef_, intercept=data["y"].mean())
    assert failed(empty) == {"stationary"}


def test_checks_another_library_and_copes_with_an_optimum_that_is_not_unique():
    data = PathFit(n_nodes=6, design="collinear").build().data
    X = data["X"]
    y = data["y"] + 3 * X[:, 0]
    lasso = Lasso(0.2, tol=1e-12).fit(X, y)  # It gives all the weight to one of two equal columns.
    solution = {"coef": lasso.coef_, "intercept": lasso.intercept_}
    report = verify_coef(PathCodingRegressor(alpha=0.1, gamma=1), X, y, **solution)
    assert report.ok
    assert report.coef_difference > 0.1
    assert "not unique" in str(report)
    assert not verify_coef(PathCodingRegressor(alpha=0.11, gamma=1), X, y, **solution).ok


@pytest.mark.parametrize("name", ["coef", "components"])
def test_checks_metag_coefficients_or_components(name):
    data = MeTaG().build().data
    solution = formulations.metag(**data, alpha=0.01).solve()
    claim = {"coef": solution[name], "intercept": solution["intercept"]}
    assert verify_coef(MeTaGRegressor(0.01), **data, **claim).ok
    assert not verify_coef(MeTaGRegressor(0.0101), **data, **claim).ok


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_checks_cross_validated_models_on_frames(kind):
    loss = "squared" if kind == "Regressor" else "logistic"
    data = MeTaG(loss=loss).build().data
    frame = (
        pd.DataFrame(data["X"]).add_prefix("x").assign(site=[f"s{9 - t}" for t in data["tasks"]])
    )
    model = getattr(fastpath, f"MeTaG{kind}CV")(alphas=4, cv=2, task_column="site")
    assert verify(model.fit(frame, data["y"]), frame, data["y"]).ok
    assert verify(model, frame.iloc[:, ::-1], data["y"]).ok

    frame = frame.drop(columns="site")
    dag = DAG.from_edges([("x4", "x0"), ("x0", "x2"), ("x0", "x1")])
    model = getattr(fastpath, f"PathCoding{kind}CV")(dag, alphas=4, cv=2, covariates=["x3"])
    assert verify(model.fit(frame, data["y"]), frame, data["y"]).ok


def test_the_oracle_refuses_a_large_problem_with_the_limit():
    X, y, tasks = np.ones((2000, 4)), np.ones(2000), np.arange(2000)
    with pytest.raises(ValueError, match="8,000 coefficients, and the limit is 6,000"):
        verify_coef(MeTaGRegressor(1), X, y, tasks, coef=X, intercept=y, evidence="oracle")
    u = np.ones(40_000)
    with pytest.raises(ValueError, match="the limit is 100,000"):
        verify_prox(PathPenalty(DAG.grid(200, 200)), u, 1.0, u, evidence="oracle")


def test_bad_arguments_are_named():
    model, data = fitted(MeTaG())
    with pytest.raises(TypeError, match="got Lasso"):
        verify(Lasso(), **data)
    with pytest.raises(NotFittedError):
        verify(MeTaGRegressor(), **data)
    with pytest.raises(ValueError, match="not the model's tasks"):
        verify(model, data["X"], data["y"])
    with pytest.raises(ValueError, match="intercept must be given"):
        verify_coef(model, **data, coef=model.coef_)
    with pytest.raises(ValueError, match="coef has shape"):
        verify_coef(model, **data, coef=model.coef_.T, intercept=model.intercept_)


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parents[2].glob("stored/*.zip")), ids=lambda path: path.stem
)
def test_stored_models_are_checked_against_the_problem_that_they_solved(archive, tmp_path):
    zipfile.ZipFile(archive).extractall(tmp_path)
    known, n_checked = samples(), 0
    for file in tmp_path.glob("*.fastpath"):
        sample = known.get(file.stem)
        if sample and sample.X is not None and kinds.is_convex(model := fastpath.load(file)):
            data = {k: v for k, v in (sample.labels | sample.fit_only).items() if k != "groups"}
            assert verify(model, sample.X, sample.y, **data, evidence="bound").ok, file.stem
            n_checked += 1
    assert n_checked > 5
