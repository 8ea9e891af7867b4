"""The lower bound holds whatever fastpath says, and is tight when fastpath is right."""

import numpy as np
import pytest
from scipy import sparse

import formulations
from fastpath import DAG, MeTaGClassifier, MeTaGRegressor, PathCodingRegressor, PathPenalty
from validation import verify, verify_coef, verify_prox
from validation.catalogue import Joint, MeTaG, PathFit, Prox
from validation.catalogue.ingredients import COSTS
from validation.verification.inputs import Answer
from validation.verification.path_statement import PathStatement
from validation.verification.penalty import by_oracle, from_above, from_below
from validation.verification.prox import network_of
from validation.verification.task_statement import TaskStatement

RECIPES = [
    PathFit(n_nodes=9, n_covariates=1, positive=True, costs="free", l2=0.01),
    PathFit(n_nodes=9, loss="multinomial", n_scores=3, standardize=True, sparse=True),
    PathFit(n_nodes=9, loss="cox", weighted=True, costs="forbidden"),
    PathFit(n_nodes=9, loss="huber", fit_intercept=False),
    PathFit(n_nodes=9, loss="gamma", exposure=True),
    MeTaG(n_tasks=5, strength=0.8, task_graph="ring", intercept_l2=0.1),
    MeTaG(n_tasks=5, loss="poisson", counts=5.0, task_graph="disconnected", standardize=True),
    MeTaG(n_tasks=5, loss="logistic", l2=0.01, fit_intercept=False),
    Joint(n_tasks=5, strength=1.0, feature_strength=0.5),
]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_solver_that_agrees_with_a_wrong_answer_cannot_get_it_passed(recipe, monkeypatch):
    case, random = recipe.build(), np.random.default_rng(0)
    model = case.solve()
    shape, has_intercept = (
        np.atleast_2d(model.coef_).shape,
        recipe.loss != "cox" and recipe.fit_intercept,
    )
    intercept = model.intercept_ if has_intercept else None
    right = verify_coef(model, **case.data, coef=model.coef_, intercept=intercept, evidence="bound")
    assert right.ok

    fit = type(model)(**case.model.get_params())
    wrongs = [
        fit.set_params(alpha=factor * model.alpha).fit(**case.data).coef_ for factor in (0.7, 9)
    ]
    wrongs += [model.coef_ * (1 + size * random.random(model.coef_.shape)) for size in (0.05, 3)]
    for wrong in wrongs:
        lie = Answer(wrong.reshape(shape), np.zeros(shape[0]) + (intercept if has_intercept else 0))
        for statement in PathStatement, TaskStatement:
            monkeypatch.setattr(statement, "_fit", lambda self, tol, lie=lie: lie)
        report = verify_coef(model, **case.data, coef=wrong, intercept=intercept, evidence="bound")
        assert report.oracle_objective <= right.objective * (1 + 1e-12)
        assert report.verdict == "UNDECIDED"


@pytest.mark.parametrize("costs", COSTS)
def test_psi_and_its_dual_norm_agree_with_the_oracle(costs):
    case = Prox(n_nodes=20, costs=costs, signal="sparse").build()
    network = network_of(case.penalty)
    demand = np.abs(case.u) * (network.prices < np.inf)
    value = by_oracle(network, demand)
    assert from_above(network, demand) == pytest.approx(value, rel=1e-8)
    assert value * (1 - 1e-6) <= from_below(network, demand) <= value * (1 + 1e-8)
    norm = formulations.psi_dual_norm(network.for_oracle, demand).solve().objective
    assert network.dual_norm(demand) == pytest.approx(norm, rel=1e-8)


def test_a_cover_that_falls_short_is_paid_for(monkeypatch):
    case = Prox(n_nodes=20).build()
    network, demand, paths = network_of(case.penalty), np.abs(case.u), PathPenalty.paths
    monkeypatch.setattr(PathPenalty, "paths", lambda self, w: paths(self, w)[3:])
    assert from_above(network, demand) >= by_oracle(network, demand)


@pytest.fixture
def no_oracle(monkeypatch):
    monkeypatch.delattr(formulations.Program, "solve")


@pytest.mark.usefixtures("no_oracle")
def test_path_coding_beyond_the_oracle():
    random = np.random.default_rng(0)
    X = sparse.random_array((400, 10_000), density=0.02, random_state=random, format="csr")
    y = X[:, :5].sum(axis=1) + 0.02 * random.standard_normal(400)
    model = PathCodingRegressor(DAG.grid(100, 100), 1e-3).fit(X, y)
    report = verify(model, X, y)
    assert (report.verdict, report.evidence) == ("OK", "bound")
    assert "lower bound" in str(report)
    wrong = verify_coef(model, X, y, coef=model.coef_ * (np.arange(10_000) != 2), intercept=0)
    assert wrong.verdict == "FAILED"
    assert "0 -> 1 -> 2 -> 3 -> 4 should enter: it has zero at 2" in wrong.causes[0]


@pytest.mark.usefixtures("no_oracle")
def test_metag_beyond_the_oracle():
    case = MeTaG(n_tasks=31, n_features=200, rows=(10, 10), strength=0.9).build()
    model = case.solve()
    assert verify_coef(model, **case.data, coef=model.coef_, intercept=model.intercept_).ok
    model.dual_gap_, model.alpha = 0.0, 0.9 * model.alpha
    assert verify(model, **case.data).verdict == "FAILED"


@pytest.mark.usefixtures("no_oracle")
def test_a_prox_beyond_the_oracle():
    penalty, u = PathPenalty(DAG.grid(190, 190)), np.random.default_rng(0).standard_normal(190**2)
    w = penalty.prox(u, 1.4)
    assert w.any()
    assert verify_prox(penalty, u, 1.4, w).ok


@pytest.mark.parametrize("evidence", ["oracle", "bound"])
def test_the_rounding_of_a_total_column_is_not_fitted(evidence):
    random = np.random.default_rng(0)
    parts, tasks = 1e6 + random.standard_normal((24, 2)), np.arange(24) % 3
    X, y = np.c_[parts, parts.sum(axis=1)], random.standard_normal(24)
    fit = MeTaGRegressor(0.01).fit(X, y, tasks)
    assert verify(fit, X, y, tasks, evidence=evidence).ok


def test_columns_that_describe_the_task_or_sum_to_one():
    random, tasks = np.random.default_rng(0), np.arange(400) % 20
    X = np.c_[30 * random.random((20, 2))[tasks], np.eye(3)[random.integers(3, size=400)]]
    y = X[:, 2] * (tasks % 2) + random.standard_normal(400)
    fit = MeTaGRegressor(0.001).fit(X, y, tasks)
    assert verify(fit, X, y, tasks, evidence="bound").ok


def test_a_shared_x_and_one_class_tasks():
    X = np.random.default_rng(0).standard_normal((30, 3))
    counts = np.c_[np.zeros(30), np.round(np.exp(X[:, :2]))]
    with pytest.warns(UserWarning, match="intercept"):
        model = MeTaGRegressor(0.05, loss="poisson", intercept_l2=0).fit(X, counts)
    report = verify_coef(
        model, X, counts, coef=model.coef_, intercept=model.intercept_, evidence="bound"
    )
    assert report.ok


def test_a_huge_alpha_does_not_excuse_a_gradient_in_a_small_column(monkeypatch):
    random, tasks = np.random.default_rng(0), np.repeat(np.arange(4), 20)
    X = random.standard_normal((80, 1))
    y = X[:, 0] + random.standard_normal(80) > 0
    model = MeTaGClassifier(1e16, l2=1e-4, fit_intercept=False, standardize=False).fit(X, y, tasks)
    # So far out, Newton's method does not come back.
    lie = Answer(np.full((4, 1), 20.0), np.zeros(4))
    monkeypatch.setattr(TaskStatement, "_fit", lambda self, tol: lie)
    given = {"coef": lie.coef_, "evidence": "bound"}
    assert verify_coef(model, X, y, tasks, **given).oracle_objective <= model.objective_
