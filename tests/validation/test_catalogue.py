"""Every solver agrees with the oracle on the catalogue, and the commands say so."""

from dataclasses import replace

import numpy as np
import pytest

from fastpath import MeTaGRegressor, PathCodingRegressor
from formulations.losses import dense
from validation import crosscheck, fuzz
from validation.__main__ import main
from validation.catalogue import CATALOGUE, MeTaG, PathFit, Prox
from validation.catalogue.cases import ProxCase
from validation.verification import kinds

# Here rounding leaves the lower bound too low for a verdict, and only the oracle decides.
BEYOND_THE_BOUND = {"MeTaG: weights over 15 decades", "psi fit: classes, huge offsets"}


@pytest.mark.filterwarnings("ignore:.* only one class")
@pytest.mark.parametrize("name", CATALOGUE)
def test_agrees_with_the_oracle(name):
    case = CATALOGUE[name].build()
    if isinstance(case, ProxCase):
        assert case.solve().any()
        assert (case.solve() != case.u).any()
        report = case.check()
    else:
        fit, warned = case.solve_and_listen()
        assert fit.coef_.any()
        if isinstance(CATALOGUE[name], MeTaG):
            assert np.ptp(fit.coef_, axis=0).any()
        report = case.judge(fit, warned, "oracle")
        if kinds.is_convex(case.model):  # The lower bound is put to the same test.
            bound = case.judge(fit, warned, "bound")
            assert bound.objective_difference >= report.objective_difference - 2e-8
            assert bound.ok or name in BEYOND_THE_BOUND, bound
    assert report.ok, report


@pytest.mark.parametrize("family", fuzz.FAMILIES)
def test_random_problems_agree_with_the_oracle(family):
    for number in range(6):
        recipe = fuzz.FAMILIES[family](np.random.default_rng(number))
        verdict, why = fuzz.judge(recipe)
        assert verdict in (fuzz.AGREED, fuzz.WARNED), (recipe, why)


@pytest.mark.parametrize("use_oracle", [True, False])
@pytest.mark.parametrize(
    ("recipe", "estimator"),
    [
        (MeTaG(units="pair", n_features=2), MeTaGRegressor),
        (PathFit(units="pair", n_nodes=2, seed=1), PathCodingRegressor),
    ],
)
def test_a_solver_that_drops_a_nearly_equal_column_is_caught(
    recipe, estimator, use_oracle, monkeypatch
):
    assert fuzz.judge(recipe, use_oracle) == (fuzz.AGREED, "")
    fit = estimator.fit

    def fit_with_a_rank_cut(self, X, y, **data):
        X = dense("X", X)
        return fit(self, X * [1, np.corrcoef(X.T)[0, 1] < 0.9999] if X.all() else X, y, **data)

    monkeypatch.setattr(estimator, "fit", fit_with_a_rank_cut)
    verdict, why = fuzz.judge(recipe, use_oracle)
    assert verdict == fuzz.FALSE
    assert "dual_gap_" in why


def test_the_fuzzer_reports_errors():
    verdict, why = fuzz.judge(replace(Prox(), alpha=-1.0))
    assert verdict == fuzz.FAILED
    assert "alpha" in why


@pytest.fixture
def one_problem(monkeypatch):
    monkeypatch.setattr(crosscheck, "_digits", dict)
    monkeypatch.setattr(crosscheck, "CATALOGUE", {"plain": MeTaG()})


@pytest.mark.usefixtures("one_problem")
def test_the_command_succeeds_when_all_agree(capsys):
    assert main([]) == 0
    assert "1 of 1 problems agree" in capsys.readouterr().out


@pytest.mark.usefixtures("one_problem")
def test_the_command_fails_on_a_wrong_solver(monkeypatch, capsys):
    fit = MeTaGRegressor.fit

    def wrong_fit(self, X, y, **data):
        return fit(self, X, 1.01 * y, **data)

    monkeypatch.setattr(MeTaGRegressor, "fit", wrong_fit)
    assert main([]) == 1
    assert "[NO] optimal" in capsys.readouterr().out


def test_a_missing_data_folder_points_to_the_docs(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--data", str(tmp_path)])
    assert "docs/data.md" in capsys.readouterr().err
