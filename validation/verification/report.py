"""What a verification found, and the checks that every convex problem shares."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from formulations import Program, Solution

# The relative error allowed to the oracle's own optimal value.
ORACLE_ERROR = 2e-8
# The relative error allowed to a recomputed objective, whose path penalty is a linear program.
RECOMPUTATION_ERROR = 1e-9
# Relative errors mean nothing near zero, so they are measured against at least this share of
# the objective's natural size.
SMALLEST_SCALE = 1e-4
# The two kinds of evidence. A failed check of such a name is about it, and not about the solution.
ORACLE_CHECK, BOUND_CHECK = "oracle", "bound"
# Rounding huge coefficients moves the objective. The gap covers that, but `verify` is stricter.
DIGITS_CHECK = "digits of objective_"


class Check(NamedTuple):
    """One claim about a solution, whether it held, and the figures behind that."""

    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Report:
    """The outcome of a verification. Printing it explains the verdict.

    Attributes
    ----------
    ok : bool
        Whether every check passed. This is also the report's truth value.
    verdict : {"OK", "FAILED", "UNDECIDED"}
        "UNDECIDED" means that nothing was found wrong with the solution, but that the evidence is
        too weak to vouch for it.
    evidence : {"oracle", "bound"}
        What the solution was compared with: the oracle's optimum, or a checked lower bound.
    causes : tuple of str
        What is wrong with a solution that is not optimal.
    optimal_alpha : float
        If the solution fails, but is optimal for another alpha, that alpha. Otherwise NaN.
    problem : str
        What was solved.
    checks : tuple of (name, passed, detail)
    objective : float
        The objective of the solution under test, recomputed from the data.
    oracle_objective : float
        The optimal value, or the lower bound. For phi, the best on the solution's own support.
    objective_difference : float
        `objective` less `oracle_objective`, relative to the larger.
    coef_difference : float
        The largest difference between coefficients, relative to the largest coefficient. It is no
        part of the verdict, because an optimum need not be unique. NaN if no rival was needed.
    dual_gap : float
        The gap that the solution claims, relative like `objective_difference`; NaN if none.
    oracle_time : float
        Seconds in the oracle's solver, without cvxpy's modelling, or on the bound.
    fit_time : float
        Seconds that fastpath took on the same problem; NaN unless `time_fit` was set.
    notes : tuple of str
        What the verdict does not cover.
    global_difference : float
        For a small fit with phi, how far `objective` is above the best over all supports,
        relatively. It is no part of the verdict. Otherwise NaN.
    """

    problem: str
    checks: tuple[Check, ...]
    objective: float
    oracle_objective: float
    objective_difference: float
    coef_difference: float
    dual_gap: float
    oracle_time: float
    fit_time: float = np.nan
    notes: tuple[str, ...] = ()
    global_difference: float = np.nan
    evidence: str = ORACLE_CHECK
    causes: tuple[str, ...] = ()
    optimal_alpha: float = np.nan

    @property
    def ok(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def verdict(self) -> str:
        failed = {check.name for check in self.checks if not check.passed}
        return "FAILED" if failed - {ORACLE_CHECK, BOUND_CHECK} else "UNDECIDED" if failed else "OK"

    def extended(self, checks: Iterable[Check], notes: Iterable[str] = ()) -> "Report":
        """Return the report with more checks and notes."""
        return replace(self, checks=(*self.checks, *checks), notes=(*self.notes, *notes))

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        source = (
            "the oracle's optimum" if self.evidence == ORACLE_CHECK else "a checked lower bound"
        )
        times = f"{self.oracle_time:.3g} s"
        if np.isfinite(self.fit_time):
            times += f"; fastpath took {self.fit_time:.3g} s"
        lines = [
            f"{self.verdict}: {self.problem}",
            f"  Objective: {self.objective:.10g}",
            f"  Evidence: {source}, {self.oracle_objective:.10g} ({times})",
            *(f"  [{'ok' if ok else 'NO'}] {name}: {detail}" for name, ok, detail in self.checks),
            *(f"  Cause: {cause}" for cause in self.causes),
            *(f"  Note: {note}" for note in self.notes),
        ]
        return "\n".join(lines)

    __repr__ = __str__


class Point(NamedTuple):
    """Coefficients and their recomputed objective."""

    coef: np.ndarray
    objective: float


class Claims(Protocol):
    """What a solution says of itself. NaN claims nothing."""

    @property
    def objective_(self) -> float: ...

    @property
    def dual_gap_(self) -> float: ...


class Evidence(NamedTuple):
    """What is known of the optimum."""

    kind: str
    optimum: float  # The oracle's value, or a lower bound.
    error: float
    rival: Point | None  # A feasible point.
    unit: float  # The objective's natural size.
    seconds: float

    @classmethod
    def of_oracle(cls, program: Program, solution: Solution, rival: Point) -> "Evidence":
        optimum, error, seconds = solution.objective, solution.error, solution.solve_time
        return cls(ORACLE_CHECK, optimum, error, rival, program.unit, seconds)

    def scale(self, objective: float) -> float:
        """What differences from this objective are relative to."""
        finite = objective if np.isfinite(objective) else 0.0
        return max(abs(finite), abs(self.optimum), SMALLEST_SCALE * self.unit)


def compare(
    problem: str,
    candidate: Point,
    oracle: Point,
    program: Program,
    solution: Solution,
    **options: Any,
) -> Report:
    """Judge `candidate` by the oracle's solution of `program`, with the options of `weigh`."""
    return weigh(problem, candidate, Evidence.of_oracle(program, solution, oracle), **options)


def weigh(
    problem: str,
    candidate: Point,
    evidence: Evidence,
    *,
    tol: float,
    model: Claims | None = None,
    optimal: str = "optimal",
    checks: tuple[Check, ...] = (),
    notes: tuple[str, ...] = (),
    at_least: float | None = None,
) -> Report:
    """Judge `candidate`, and the `objective_` and `dual_gap_` that `model` claims for it.

    Give `at_least` if the candidate's objective is known only from above.
    """
    scale, rival = evidence.scale(candidate.objective), evidence.rival
    difference = (candidate.objective - evidence.optimum) / scale
    # The rival is feasible, so the true error is at least this, however it was found.
    least = candidate.objective if at_least is None else at_least
    gain = max((least - rival.objective) / scale, 0.0) if rival else 0.0
    own_error = ORACLE_ERROR if evidence.kind == ORACLE_CHECK else RECOMPUTATION_ERROR
    allowed = tol + max(own_error, evidence.error / scale)
    side = "below" if difference < 0 else "above"
    detail = f"its objective is {abs(difference):.1e} {side} the {evidence.kind}'s"
    if difference > allowed and gain > tol and evidence.kind == BOUND_CHECK:
        detail = f"another point's objective is {gain:.1e} lower"
    detail += f"; tol is {tol:.0e}"
    found = [Check(optimal, bool(difference <= allowed), detail)]
    if difference < -allowed:
        detail = f"it is the worse of the two, by {-difference:.1e}, so it cannot vouch for this"
        found = [Check(evidence.kind, False, f"{detail} solution")]
    elif allowed < difference < np.inf and gain <= tol:
        detail = f"it is {difference:.1e} lower, but no point was found that gains more than tol"
        found = [Check(evidence.kind, False, detail)]
    gap = np.nan if model is None else model.dual_gap_ / scale
    if model is not None:
        found += _check_claims(abs(model.objective_ - candidate.objective) / scale, gap, gain)

    coef_difference = np.nan
    if rival:
        largest = max(np.abs(candidate.coef).max(), np.abs(rival.coef).max())
        # The oracle's zeros are not exact, so beside all-zero coefficients its noise is no error.
        both_zero = not candidate.coef.any() and (found[0].passed or not largest)
        coef_difference = 0.0 if both_zero else np.abs(candidate.coef - rival.coef).max() / largest
    if found[0].passed and coef_difference > 0.01:
        notes += (
            "The objectives agree but the coefficients do not: the optimum is flat or not unique.",
        )
    return Report(
        problem,
        (*found, *checks),
        candidate.objective,
        evidence.optimum,
        float(difference),
        float(coef_difference),
        float(gap),
        evidence.seconds,
        notes=notes,
        evidence=evidence.kind,
    )


def _check_claims(error: float, gap: float, gain: float) -> Iterator[Check]:
    """Judge the error of `objective_`, and a gap against what a rival gains. All are relative."""
    if not np.isnan(error):
        detail = f"it differs from the recomputed value by {error:.1e}"
        if ORACLE_ERROR < error <= gap - gain:
            yield Check(DIGITS_CHECK, False, f"{detail}, which the gap covers")
        else:
            yield Check("objective_", bool(error <= ORACLE_ERROR), detail)
    if not np.isnan(gap):
        holds = gap >= 0 and gain <= gap + RECOMPUTATION_ERROR
        detail = f"it claims an error of at most {gap:.1e}, and the best rival gains {gain:.1e}"
        detail += "" if holds else f", which is {gain - gap:.1e} more"
        yield Check("dual_gap_", bool(holds), detail)
