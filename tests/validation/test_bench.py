"""The benchmark's checks accept right answers and reject slightly wrong ones. Nothing is timed."""

import json
from functools import partial
from itertools import count

import networkx as nx
import numpy as np
import pytest

from fastpath import DAG, MeTaGRegressor, PathPenalty
from validation.__main__ import main
from validation.bench import SECTIONS, conic_peers, fit_checks, flow_peers, timing, workloads
from validation.bench.conic_peers import clarabel_psi_prox
from validation.bench.path_checks import PathChecker
from validation.bench.report import FIT_TOL, PROX_TOL, Figure, Row
from validation.datasets import clustered_tasks

GRID = DAG.grid(6, 6)
X = np.random.default_rng(0).normal(size=(40, 36))


@pytest.mark.parametrize("convex", [True, False])
def test_the_check_of_a_prox(convex):
    if not convex:
        pytest.importorskip("pylmcf", reason="phi is checked by LEMON, from the bench extra")
    u, checker, penalty = X[0], PathChecker(GRID, 4), PathPenalty(GRID, 4, convex)
    assert abs(checker.prox_error(u, penalty.prox(u, 0.3), 0.3, convex)) <= PROX_TOL
    assert checker.prox_error(u, penalty.prox(u, 0.15), 0.3, convex) > 1e-4


def test_lemon_is_given_costs_shifted_by_true_distances():
    dag = DAG.from_edges(np.random.default_rng(0).permutation(36)[GRID.edges])
    for problem in (
        flow_peers.phi_prox_problem(dag, 4, X[0], 0.1),
        flow_peers.psi_value_problem(dag, 4, X[0]),
    ):
        graph = nx.MultiDiGraph()
        graph.add_weighted_edges_from(np.transpose(problem[:3]).tolist())
        distances = nx.single_source_bellman_ford_path_length(graph, 72)
        assert dict(enumerate(problem.distances.tolist())) == distances


def test_clarabel_is_given_the_same_prox():
    u, penalty = X[0], PathPenalty(GRID, 4)
    w = penalty.prox(u, 0.3)
    ours = np.sum((u - w) ** 2) / 2 + 0.3 * penalty.value(w)
    assert clarabel_psi_prox(GRID, 4, u, 0.3, PROX_TOL).answer == pytest.approx(ours, rel=1e-7)


@pytest.mark.parametrize("convex", [True, False])
def test_the_peers_screen_drops_nodes_and_changes_nothing(convex):
    u, alpha = X[1] * np.geomspace(2, 0.1, 36), 0.55 if convex else 0.3
    part, kept = PathChecker(GRID, 4).screen(np.abs(u) / alpha if convex else u**2 / (2 * alpha))
    w = PathPenalty(GRID, 4, convex).prox(u, alpha)
    assert 0 < np.count_nonzero(w) <= part.n_nodes < GRID.n_nodes
    assert not w[~kept].any()
    np.testing.assert_allclose(PathPenalty(part, 4, convex).prox(u[kept], alpha), w[kept])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("loss", "cuts"), [("squared", [0]), ("logistic", [0]), ("logistic", [0, 1])]
)
def test_the_check_of_a_psi_fit(loss, cuts, fit_intercept):
    y = np.digitize(X[:, :3].sum(axis=1), cuts)
    model = workloads.ESTIMATORS[loss](GRID, 0.02, fit_intercept=fit_intercept, tol=1e-9).fit(X, y)
    error = partial(fit_checks.psi_error, PathChecker(GRID, 4), X, y, loss, 0.02)
    intercept = model.intercept_ if fit_intercept else None
    assert abs(error(model.coef_, intercept)) <= FIT_TOL
    assert error(1.01 * model.coef_, intercept) > FIT_TOL


def test_the_check_of_a_standardised_fit_with_a_ridge():
    raw, y = X * np.geomspace(0.01, 100, 36) + 3, 1 * (X[:, :3].sum(axis=1) > 0)
    model = workloads.ESTIMATORS["logistic"](GRID, 0.02, l2=0.1, standardize=True, tol=1e-9)
    assert abs(fit_checks.fitted_psi_error(model.fit(raw, y), raw, y, "logistic")) <= FIT_TOL
    model.coef_ *= 1.01
    assert fit_checks.fitted_psi_error(model, raw, y, "logistic") > FIT_TOL


def test_clarabel_is_given_the_same_metag_problem():
    rows = clustered_tasks(5, 20, 3)
    model = MeTaGRegressor(0.05, n_levels=1, fit_intercept=False, tol=1e-10).fit(*rows)
    for solve in conic_peers.clarabel_metag, conic_peers._metag_on_moments:
        np.testing.assert_allclose(solve(rows, 0.05, 1e-9).answer, model.coef_, atol=1e-4)


def test_a_call_is_stopped_at_its_limit_and_a_failure_is_not_taken_for_that(monkeypatch):
    monkeypatch.setattr(timing, "SECONDS_OF_REPEATS", 0)
    assert timing.within(60, lambda: 7).answer == 7
    assert timing.within(0.01, lambda: sum(count())) is None
    with pytest.raises(RuntimeError, match="failed"):
        timing.within(60, lambda: 1 / 0)


def test_the_check_of_a_metag_fit():
    rows = clustered_tasks(5, 20, 3)
    model = MeTaGRegressor(0.01, n_levels=1).fit(*rows)
    assert abs(fit_checks.metag_error(rows, model)) <= FIT_TOL
    model.coef_ *= 1.01
    assert fit_checks.metag_error(rows, model) > FIT_TOL


@pytest.mark.parametrize(("error", "shown", "status"), [(0, "0e+00", 0), (np.nan, "WRONG", 1)])
def test_only_a_wrong_answer_fails_the_command(error, shown, status, tmp_path, monkeypatch):
    rows = [Row.unfinished("slow", 5), Row("work", {"gain": Figure(2)}, error, 1e-6)]
    monkeypatch.setitem(SECTIONS["cvxpy"], "metag-fit", lambda options: rows)
    assert main(["bench", "metag-fit", "--alone", "--output", str(tmp_path)]) == status
    header, _, slow, work = (tmp_path / "cvxpy.md").read_text().splitlines()
    assert header == "| work | fastpath | gain | error |"
    assert slow == "| slow | over 5 s |  |  |"
    assert work.startswith("| work |  | 2x |")
    assert shown in work
    assert json.loads((tmp_path / "bench.json").read_text())[1]["cells"]["gain"]["value"] == 2
