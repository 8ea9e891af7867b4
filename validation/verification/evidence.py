"""Reaching a verdict on a convex problem, by the oracle or by a lower bound, and explaining it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real

import numpy as np

from formulations import OracleError
from validation.verification import causes
from validation.verification.inputs import LIMITS, QUICK, Answer, check_size
from validation.verification.penalty import by_oracle, from_above, from_below
from validation.verification.report import (
    BOUND_CHECK,
    ORACLE_CHECK,
    RECOMPUTATION_ERROR,
    Evidence,
    Point,
    Report,
    compare,
    weigh,
)
from validation.verification.statement import Statement

# Part of the way to a better point. If that gains, an answer is refuted without another fit.
PROBES = (1.0, 0.1, 0.01)
PRECISION_OF_A_FAILURE = 1e-3  # A report prints two digits of an excess.


@dataclass(frozen=True)
class Standard:
    """What a solution must meet, and how that may be shown."""

    tol: float
    evidence: str = "auto"
    force: bool = False
    explain: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.tol, Real) or not float(self.tol) >= 0:
            raise ValueError(f"tol must be a number that is not negative, got {self.tol!r}.")
        if self.evidence not in ("auto", ORACLE_CHECK, BOUND_CHECK):
            raise ValueError(
                f"evidence must be 'auto', 'oracle' or 'bound', got {self.evidence!r}."
            )

    def by_the_oracle_alone(self, what: str) -> "Standard":
        """The standard for a problem that has no lower bound."""
        if self.evidence == BOUND_CHECK:
            raise ValueError(f"Only the oracle can check {what}: there is no lower bound for it.")
        return replace(self, evidence=ORACLE_CHECK, explain=False)


def decide(problem: Statement, answer: Answer, standard: Standard) -> Report:
    """Ask the quicker source of evidence, and the other if that leaves the answer undecided."""
    sources = [by_a_bound]
    if standard.evidence == ORACLE_CHECK:
        check_size(standard.force, problem.sizes)
        sources = [by_the_oracle]
    elif standard.evidence == "auto" and (standard.force or _is_within(problem, LIMITS)):
        sources.insert(0 if _is_within(problem, QUICK) else 1, by_the_oracle)
    report = None
    for source in sources:
        try:
            report = source(problem, answer, standard.tol)
        except OracleError:
            if source is sources[-1] and report is None:
                raise
            continue
        if report.checks[0].name == "optimal":
            break
    assert report is not None
    if standard.explain and report.checks[0][:2] == ("optimal", False):
        with np.errstate(all="ignore"):  # Wrong coefficients can overflow.
            return _explain(problem, answer, report, standard.tol)
    return report


def by_the_oracle(problem: Statement, answer: Answer, tol: float) -> Report:
    """Solve the problem again, with nothing from fastpath."""
    program = problem.program()
    solution = program.solve()
    candidate, rival = (
        Point(point.coef_, problem.objective(point, by_oracle))
        for point in (answer, problem.answer_from(solution))
    )
    return compare(problem.title, candidate, rival, program, solution, tol=tol, model=answer)


def by_a_bound(problem: Statement, answer: Answer, tol: float) -> Report:
    """Raise a lower bound until it vouches for the answer, or find a point that beats it."""
    start, objective = time.perf_counter(), problem.objective(answer, from_above)
    unit = problem.loss.natural_size(problem.fit_intercept)
    known = Evidence(BOUND_CHECK, problem.loss.infimum, 0.0, None, unit, 0.0)
    scale, at_least = known.scale(objective), None
    # A gap that the answer claims is confirmed too, if that can be done.
    enough = objective - np.fmin(tol * scale, answer.dual_gap_) - RECOMPUTATION_ERROR * scale / 2

    def raised(near: Answer, most: int | None = None) -> Evidence:
        # Where the answer has been beaten, the bound only has to say by how much.
        wanted = max(RECOMPUTATION_ERROR * scale, (objective - best) * PRECISION_OF_A_FAILURE)
        bound, wanted = known.optimum, min(enough, best - wanted)
        with np.errstate(all="ignore"):  # A bound that is not a number is no bound.
            for value in islice(problem.lower_bounds(near, (best - wanted) / scale / 2), most):
                if (bound := max(bound, value)) >= wanted:
                    break
        return known._replace(optimum=float(bound))

    # A very good answer needs no other fit. Refining it is worthwhile only if its zeros and groups
    # are exact, as those of fastpath are.
    best = objective
    known = raised(answer, 1 if np.isnan(answer.objective_) else None)
    if not known.optimum >= enough:
        best = problem.objective(problem.rival, from_above)
        known = raised(problem.rival)._replace(rival=Point(problem.rival.coef_, best))
    if not known.optimum >= enough and best < enough:
        at_least = problem.objective(answer, from_below)
    known = known._replace(seconds=time.perf_counter() - start)
    candidate = Point(answer.coef_, objective)
    return weigh(problem.title, candidate, known, tol=tol, model=answer, at_least=at_least)


def _explain(problem: Statement, answer: Answer, report: Report, tol: float) -> Report:
    """Add the causes to a report on an answer that is not optimal."""
    answer = Answer(answer.coef_, answer.intercept_)
    enough = report.oracle_objective + tol * abs(report.oracle_objective)
    if not problem.objective(better := problem.rival, from_above) < report.objective:
        return report
    if slip := next(_slips(problem, answer, better, enough), None):
        return replace(report, causes=(slip,))

    found, alpha = [], np.nan
    for other in _restatements(problem, answer):
        if _is_optimal(other, answer, better, tol):
            found.append(_describe(problem, other))
            alpha = other.alpha
            break
    found += problem.differences(answer, better)
    errors = np.abs(answer.coef_ - better.coef_) * problem.columns.spreads
    row, column = np.unravel_index(errors.argmax(), errors.shape)
    name = problem.feature_names[column]
    owner = f" for {problem.row_names[row]!r}" * (len(errors) > 1)
    found.append(
        f"The coefficient furthest off is that of feature {name!r}{owner}: "
        f"{answer.coef_[row, column]:.6g}, where the optimum has {better.coef_[row, column]:.6g}."
    )
    return replace(report, causes=tuple(found), optimal_alpha=float(alpha))


def _slips(problem: Statement, answer: Answer, better: Answer, enough: float) -> Iterator[str]:
    """Causes that account for the whole failure."""

    def passes(coef: np.ndarray, intercept: np.ndarray) -> bool:
        return problem.objective(Answer(coef, intercept), from_above) <= enough

    if passes(answer.coef_, answer.intercept_):
        yield "The sum of the components is optimal, but the cheapest level should hold all of it."
    yield from causes.of_rounding(answer.coef_, better.coef_)
    intercept = better.intercept_ + (better.coef_ - answer.coef_) @ problem.columns.means
    if problem.fit_intercept and passes(answer.coef_, intercept):
        row = np.nanargmax(np.abs(answer.intercept_ - intercept))
        owner = f" for {problem.row_names[row]!r}" * (len(intercept) > 1)
        yield (
            f"The coefficients are optimal, but the intercept{owner} should be "
            f"{intercept[row]:.8g}, not {answer.intercept_[row]:.8g}."
        )
    if passes(-answer.coef_, -answer.intercept_):
        yield "The signs are reversed: minus these coefficients is optimal."


def _restatements(problem: Statement, answer: Answer) -> Iterator[Statement]:
    """The problems that other software may have solved in place of this one."""
    yield from problem.restatements(answer)
    if not np.allclose(problem.columns.spreads / problem.columns.spreads[0], 1):
        yield (other := replace(problem, standardize=not problem.standardize))
        yield from other.restatements(answer)


def _is_optimal(problem: Statement, answer: Answer, other: Answer, tol: float) -> bool:
    if not all(0 < strength < np.inf for strength in problem.strengths.values()):
        return False
    objective = problem.objective(answer, from_above)
    for share in PROBES:
        coef = (1 - share) * answer.coef_ + share * other.coef_
        intercept = (1 - share) * answer.intercept_ + share * other.intercept_
        if problem.objective(Answer(coef, intercept), from_above) < objective - tol * abs(
            objective
        ):
            return False
    return by_a_bound(problem, answer, tol).ok


def _describe(problem: Statement, other: Statement) -> str:
    changes = [f"standardize={other.standardize}"] * (other.standardize != problem.standardize)
    for name, stated in problem.strengths.items():
        if (value := other.strengths[name]) != stated:
            ratio = (
                f"{value / stated:.4g} times"
                if value > stated > 0
                else f"1/{stated / value:.4g} of"
            )
            changes.append(f"{name}={value:.5g}" + f" ({ratio} the stated one)" * (stated > 0))
    return f"The coefficients are optimal for {' and '.join(changes)}."


def _is_within(problem: Statement, limits: dict[str, int]) -> bool:
    return all(size <= limits[what] for what, size in problem.sizes.items())
