"""The two kinds of evidence on a convex problem: the oracle's optimum, and a lower bound."""

import time
from itertools import islice

import numpy as np

from validation.verification.inputs import QUICK, Answer
from validation.verification.penalty import by_oracle, from_above, from_below
from validation.verification.report import (
    BOUND_CHECK,
    RECOMPUTATION_ERROR,
    Evidence,
    Point,
    Report,
    compare,
    weigh,
)
from validation.verification.statement import LAST_RIVAL_TOL, Statement

PRECISION_OF_A_FAILURE = 1e-3  # A report prints two digits of an excess.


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
    scale = known.scale(objective)
    # A gap that the answer claims is confirmed too, if that can be done.
    enough = objective - np.fmin(tol * scale, answer.dual_gap_) - RECOMPUTATION_ERROR * scale / 2

    def raised(near: Answer, best: float, most: int | None = None) -> Evidence:
        # Where the answer has been beaten, the bound only has to say by how much.
        wanted = max(RECOMPUTATION_ERROR * scale, (objective - best) * PRECISION_OF_A_FAILURE)
        bound, wanted = known.optimum, min(enough, best - wanted)
        with np.errstate(all="ignore"):  # A bound that is not a number is no bound.
            for value in islice(problem.lower_bounds(near, (best - wanted) / scale / 2), most):
                if (bound := max(bound, value)) >= wanted:
                    break
        return known._replace(optimum=float(bound))

    def challenged(rival: Answer) -> Evidence:
        point = Point(rival.coef_, problem.objective(rival, from_above))
        best = min(point, known.rival or point, key=lambda point: point.objective)
        return raised(rival, point.objective)._replace(rival=best)

    def is_beaten() -> bool:
        return known.rival is not None and known.rival.objective < enough

    # A very good answer needs no other fit. Refining it is worthwhile only if its zeros and groups
    # are exact, as those of fastpath are.
    known = raised(answer, objective, 1 if np.isnan(answer.objective_) else None)
    if not known.optimum >= enough:
        known = challenged(problem.rival)
    # The last digits can take ten fits' time, so on a large problem only the verdict is worth them.
    goal = enough if is_within(problem, QUICK) else objective - tol * scale
    if not known.optimum >= goal and not is_beaten():
        known = challenged(problem.fit_quietly(LAST_RIVAL_TOL))
    at_least = problem.objective(answer, from_below) if is_beaten() else None
    known = known._replace(seconds=time.perf_counter() - start)
    candidate = Point(answer.coef_, objective)
    return weigh(problem.title, candidate, known, tol=tol, model=answer, at_least=at_least)


def is_within(problem: Statement, limits: dict[str, int]) -> bool:
    return all(size <= limits[what] for what, size in problem.sizes.items())
