"""Finding out why an answer is not optimal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from validation.verification import causes
from validation.verification.evidence import by_a_bound
from validation.verification.inputs import Answer
from validation.verification.penalty import from_above
from validation.verification.report import (
    Report,
)
from validation.verification.statement import Statement

# Part of the way to a better point. If that gains, an answer is refuted without another fit.
PROBES = (1.0, 0.1, 0.01)


def explain(problem: Statement, answer: Answer, report: Report, tol: float) -> Report:
    """Add the causes to a report on an answer that is not optimal."""
    answer, better = Answer(answer.coef_, answer.intercept_), problem.rival
    if not (best := problem.objective(better, from_above)) < report.objective:
        return report
    if slip := next(_slips(problem, answer, better, best + tol * abs(best)), None):
        return replace(report, causes=(slip,))

    found, alpha = list(problem.differences(answer, better)), np.nan
    for other in _restatements(problem, answer):
        if _is_optimal(other, answer, better, tol):
            found, alpha = [_describe(problem, other), *found[:1]], other.alpha
            break
    else:
        errors = np.abs(answer.coef_ - better.coef_) * problem.columns.spreads
        row, column = divmod(int(errors.argmax()), errors.shape[1])
        found.append(
            f"The coefficient furthest off is that of feature {problem.feature_names[column]!r}"
            f"{problem.whose(row)}: {answer.coef_[row, column]:.6g}, where the optimum has "
            f"{better.coef_[row, column]:.6g}."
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
        row = int(np.nanargmax(np.abs(answer.intercept_ - intercept)))
        yield (
            f"The coefficients are optimal, but the intercept{problem.whose(row)} should be "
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
