"""Running fastpath on one problem, and verifying all that it returns."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import formulations
from formulations.program import Floats
from validation import verify, verify_prox
from validation.verification.estimators import verify_answer
from validation.verification.inputs import Answer, Data
from validation.verification.penalty import by_oracle, check_paths
from validation.verification.prox import network_of
from validation.verification.report import ORACLE_ERROR, Check, Report

ROUTES = ("cold", "warm", "path", "loose", "cut short")
LOOSE_TOL = 1e-2


@dataclass(frozen=True)
class FitCase:
    """An unfitted estimator and the keyword arguments of its `fit`.

    `route` is how the solution is reached: "cold"; "warm", from another alpha; at the end of a
    "path"; with a "loose" tol; or "cut short" by `max_iter`, when only the gap has to be right.
    """

    model: Any
    data: dict[str, Any]
    route: str = "cold"

    def solve(self) -> Any:
        """Return the fitted model, or the `Answer` at the end of a path."""
        model = clone(self.model)
        if self.route == "warm":
            model.set_params(alpha=3 * model.alpha, warm_start=True).fit(**self.data)
            model.set_params(alpha=self.model.alpha)
        elif self.route == "loose":
            model.set_params(tol=LOOSE_TOL)
        elif self.route == "cut short":
            model.set_params(max_iter=1)
        elif self.route == "path":
            path = model.fit_path(**self.data, alphas=model.alpha * np.array([4, 2, 1.2, 1]))
            return Answer(
                path.coefs[-1], path.intercepts[-1], path.objectives[-1], path.dual_gaps[-1]
            )
        return model.fit(**self.data)

    def solve_and_listen(self) -> tuple[Any, list[str]]:
        """Return what `solve` does, and the warnings that it stopped short."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            solution = self.solve()
        return solution, [str(w.message) for w in caught if w.category is ConvergenceWarning]

    def check(self, *, time_fit: bool = False, evidence: str = "auto") -> Report:
        """Verify the fit, and that it either met its tol or warned."""
        report = self.judge(*self.solve_and_listen(), evidence)
        return _timed(report, replace(self, route="cold").solve_and_listen) if time_fit else report

    def judge(self, solution: Any, warned: list[str], evidence: str = "auto") -> Report:
        """The same for what `solve_and_listen` has returned."""
        tol = {"loose": LOOSE_TOL, "cut short": np.inf}.get(self.route)
        if isinstance(solution, Answer):
            report = verify_answer(self.model, Data(**self.data), solution, tol, evidence=evidence)
        else:
            report = verify(solution, **self.data, tol=tol, evidence=evidence)
        return report.extended(self.check_warnings(report.dual_gap, warned))

    def check_warnings(self, relative_gap: float, warned: list[str]) -> list[Check]:
        """A gap above tol comes with a warning, and only a fit that was cut short has one."""
        tol = LOOSE_TOL if self.route == "loose" else self.model.get_params().get("tol", 1e-6)
        honest = bool(warned) or not relative_gap > tol * (1 + 1e-6)
        checks = [Check("warns if short of tol", honest, f"the gap is {relative_gap:.1e}")]
        if self.route != "cut short" or any("common score" in text for text in warned):
            checks.append(Check("converged", not warned, warned[0] if warned else "no warning"))
        return checks


@dataclass(frozen=True)
class ProxCase:
    """A path penalty and the arguments of its `prox`."""

    penalty: Any
    u: Floats
    alpha: float
    positive: bool = False

    def solve(self) -> Floats:
        """Return the prox."""
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            return self.penalty.prox(self.u, self.alpha, positive=self.positive)

    def check(self, *, time_fit: bool = False, evidence: str = "auto") -> Report:
        """Verify the prox, the paths of its result, and the value and dual norm of its input."""
        penalty, u, w = self.penalty, self.u, self.solve()
        report = verify_prox(penalty, u, self.alpha, w, positive=self.positive, evidence=evidence)
        network, (of_u, of_w) = (
            network_of(penalty),
            np.abs([u, w] if penalty.convex else np.sign([u, w])),
        )
        value, names = by_oracle(network, of_w), range(len(u))
        checks = [
            _same("value", penalty.value(u), by_oracle(network, of_u)),
            check_paths(network, of_w, penalty.paths(w), value, ORACLE_ERROR, names),
        ]
        if penalty.convex:
            dual_norm = formulations.psi_dual_norm(network.for_oracle, u).solve().objective
            checks.append(_same("dual norm", penalty.dual_norm(u), dual_norm))
        if time_fit:
            report = _timed(report, self.solve)
        return report.extended(checks)


def _timed(report: Report, solve: Callable[[], Any]) -> Report:
    start = time.perf_counter()
    solve()
    return replace(report, fit_time=time.perf_counter() - start)


def _same(name: str, ours: float, oracle: float) -> Check:
    close = np.isclose(ours, oracle, rtol=ORACLE_ERROR, atol=0)
    return Check(name, bool(close), f"{ours:.12g} against the oracle's {oracle:.12g}")


def at_strength(
    model: Any, data: dict[str, Any], strength: float, unit: float = 1.0, route: str = "cold"
) -> FitCase:
    """Set alpha to a share of `alpha_max`, or of its natural `unit` if that tells nothing."""
    alpha_max = model.alpha_max(**data)
    alpha = strength * (alpha_max if 1e-9 * unit < alpha_max < np.inf else unit)
    return FitCase(model.set_params(alpha=alpha), data, route)
