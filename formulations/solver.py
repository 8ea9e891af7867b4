"""Running Clarabel or HiGHS, and checking the answer instead of believing its status.

Both solve: minimise x'Px/2 + c'x such that b - Ax lies in a cone. For multipliers z in the dual
cone and the residual r = Px + c + A'z, weak duality bounds the optimum from below by the dual
objective plus r'x*. Programs are scaled so that no entry of x* is much larger than one or than the
answer's own, which turns the residuals into an estimate of the error in the objective.
"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

# Errors are allowed as a share of the optimum, plus a share of the objective's natural size.
# An answer within the first pair ends the search. Failing that, the best must be within the second.
GOOD_ERROR = 1e-8, 1e-12
WORST_ERROR = 2e-7, 1e-10
# Clarabel breaks down on about one nasty problem in thirty, and seldom twice with other settings.
RETRIES: tuple[dict[str, Any], ...] = (
    {"max_step_fraction": 0.8, "static_regularization_constant": 1e-11},
    {"max_step_fraction": 0.9, "equilibrate_enable": False},
    {"equilibrate_max_iter": 100, "equilibrate_min_scaling": 1e-8, "equilibrate_max_scaling": 1e8},
    {"max_step_fraction": 0.5},
    {
        "max_step_fraction": 0.7,
        "static_regularization_constant": 1e-13,
        "equilibrate_enable": False,
    },
)
# Solvers measure errors against max(1, objective), so a smaller optimum is magnified, up to this.
MOST_MAGNIFICATION = 1e6
# A stalled iterate within this is handed back, for the check to judge.
STALLED_TOL = 1e-5


class OracleError(RuntimeError):
    """The solver did not reach an optimum, so the oracle has no answer."""


class Attempt(NamedTuple):
    """One run of a solver. The optimum is infinite if the constraints cannot be met."""

    optimum: float
    error: float
    seconds: float
    values: dict[cp.Variable, Any]

    def is_within(self, relative: float, absolute: float) -> bool:
        return self.error <= relative * abs(self.optimum) + absolute


def minimise(
    cost: cp.Expression, constraints: list[cp.Constraint], tol: float, max_iter: int
) -> Attempt:
    """Leave a checked minimiser in the variables, or raise `OracleError`."""
    best = None
    for attempt in _attempts(cost, constraints, tol, max_iter):
        # A badly scaled cost can make a solver report this, so it must hold without the cost too.
        if attempt.optimum == np.inf and not _cannot_be_met(constraints, tol, max_iter):
            continue
        if best is None or attempt.error < best.error:
            best = attempt
        if best.is_within(max(tol, GOOD_ERROR[0]), GOOD_ERROR[1]):
            break
    if best is None or not best.is_within(max(10 * tol, WORST_ERROR[0]), WORST_ERROR[1]):
        found = "" if best is None else f": {best.optimum:.3g} may be off by {best.error:.0e}"
        raise OracleError(
            f"The solver stopped without an optimum that passes the oracle's check{found}. The "
            "problem may have no finite solution, or be too ill-conditioned: try a larger tol or "
            "max_iter."
        )
    for variable, value in best.values.items():
        variable.save_value(value)
    return best


def _cannot_be_met(constraints: list[cp.Constraint], tol: float, max_iter: int) -> bool:
    """Whether a solver finds the constraints infeasible under every setting that has an answer."""
    found = (run.optimum == np.inf for run in _attempts(cp.Constant(0), constraints, tol, max_iter))
    return next(found, False) and all(found)


def _attempts(
    cost: cp.Expression, constraints: list[cp.Constraint], tol: float, max_iter: int
) -> Iterator[Attempt]:
    """Ever more careful runs of the solver that suits the program."""
    problem = cp.Problem(cp.Minimize(cost), constraints)
    if problem.is_lp() or problem.is_mixed_integer():
        solver, settings = cp.HIGHS, [_highs_options(presolve) for presolve in ("on", "off")]
    else:
        solver = cp.CLARABEL
        settings = [
            _clarabel_options(aim, max_iter) | changes
            for aim in (tol, tol / 100)
            for changes in ({}, *RETRIES)
        ]
    magnification = 1.0
    for options in settings:
        if (attempt := _run(problem, solver, options, magnification)) is None:
            continue
        yield attempt
        if magnification == 1 and abs(attempt.optimum) < 0.1:
            magnification = 1 / max(abs(attempt.optimum), 1 / MOST_MAGNIFICATION)
            magnified = cp.Problem(cp.Minimize(magnification * cost), constraints)
            if (attempt := _run(magnified, solver, options, magnification)) is not None:
                problem = magnified
                yield attempt
            else:
                magnification = 1.0


def _run(
    problem: cp.Problem, solver: str, options: dict[str, Any], magnification: float
) -> Attempt | None:
    """Solve once and estimate the error; None if the solver has nothing to offer."""
    data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
    answer = chain.solve_via_data(problem, data, solver_opts=dict(options))
    try:
        with warnings.catch_warnings(), np.errstate(over="ignore"):
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.unpack_results(answer, chain, inverse)
    except cp.SolverError:
        return None
    seconds = problem.solver_stats.solve_time or 0.0
    if problem.status == cp.INFEASIBLE and problem.constraints:
        return Attempt(np.inf, 0.0, seconds, {})
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        return None
    for variable in problem.variables():
        if variable.attributes["boolean"]:
            variable.value = np.round(np.asarray(variable.value))
    with np.errstate(over="ignore"):
        optimum = np.asarray(problem.objective.value).item()
    if not np.isfinite(optimum):
        return None
    error = _highs_error(data, answer) if solver == cp.HIGHS else _clarabel_error(data, answer)
    error += abs(optimum - problem.solution.opt_val)  # The cones only bound the true objective.
    values = {variable: variable.value for variable in problem.variables()}
    return Attempt(optimum / magnification, error / magnification, seconds, values)


def _clarabel_error(data: dict[str, Any], answer: Any) -> float:
    x, slack, z = np.array(answer.x), np.array(answer.s), np.array(answer.z)
    dual_residual = data["c"] + data["A"].T @ z + (data["P"] @ x if "P" in data else 0)
    return _error(x, z, data["A"] @ x + slack - data["b"], dual_residual, slack @ z)


def _highs_error(data: dict[str, Any], answer: dict[str, Any]) -> float:
    x, n_equations = np.array(answer["solution"].col_value), data["dims"].zero
    excess = data["A"] @ x - data["b"]
    slack = np.r_[np.zeros(n_equations), np.maximum(-excess[n_equations:], 0)]
    if data["bool_vars_idx"] or data["int_vars_idx"]:  # There are no multipliers, but a bound.
        gap = answer["info"].objective_function_value - answer["info"].mip_dual_bound
        return float(abs(gap) + np.abs(excess + slack).max(initial=0))
    z = -np.array(answer["solution"].row_dual)
    z[n_equations:] = np.maximum(z[n_equations:], 0)
    reduced_costs = data["c"] + data["A"].T @ z
    # At a bound, a reduced cost of the right sign is that bound's multiplier.
    for bounds, sign in (data["lower_bounds"], 1), (data["upper_bounds"], -1):
        reduced_costs[(x == bounds) & (sign * reduced_costs > 0)] = 0
    return _error(x, z, excess + slack, reduced_costs, slack @ z)


def _error(
    x: np.ndarray, z: np.ndarray, primal_residual: np.ndarray, dual_residual: np.ndarray, gap: float
) -> float:
    """The gap, and what each residual is worth at the answer and one unit away from it."""
    dual, primal = np.abs(dual_residual), np.abs(primal_residual)
    return float(abs(gap) + dual @ np.abs(x) + dual.max(initial=0) + primal @ np.abs(z))


def _highs_options(presolve: str) -> dict[str, Any]:
    return {
        "presolve": presolve,
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
        "mip_feasibility_tolerance": 1e-9,
        "mip_rel_gap": 0.0,
        "mip_abs_gap": 0.0,
        "small_matrix_value": 1e-12,
    }


def _clarabel_options(tol: float, max_iter: int) -> dict[str, Any]:
    options: dict[str, Any] = {"max_iter": max_iter, "max_threads": 1}
    for name in ("tol_gap_abs", "tol_gap_rel", "tol_feas"):
        options |= {name: tol, f"reduced_{name}": max(tol, STALLED_TOL)}
    return options
