"""Choosing the evidence on which a convex problem is decided."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from formulations import OracleError
from validation.verification.evidence import by_a_bound, by_the_oracle, is_within
from validation.verification.explanation import explain
from validation.verification.inputs import LIMITS, QUICK, Answer, check_size
from validation.verification.report import (
    BOUND_CHECK,
    ORACLE_CHECK,
    Report,
)
from validation.verification.statement import Statement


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
    elif standard.evidence == "auto" and (standard.force or is_within(problem, LIMITS)):
        sources.insert(0 if is_within(problem, QUICK) else 1, by_the_oracle)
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
            return explain(problem, answer, report, standard.tol)
    return report
