"""What the verdict and its explanation may ask of a convex problem."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from formulations import Program, Solution
from formulations.program import Floats
from validation.verification.columns import Columns
from validation.verification.inputs import Answer
from validation.verification.losses import Loss
from validation.verification.penalty import Valuation

# A bound loses the first order of a fit's error, and the fit's gap may see only the second.
RIVAL_TOL, LAST_RIVAL_TOL = 1e-8, 1e-11


@dataclass(frozen=True, kw_only=True, eq=False)
class Statement(ABC):
    """A problem in arrays that validation has read itself. Coefficients are in the units of X.

    An `Answer` to it has a row of coefficients and an intercept for each score or task.
    """

    columns: Columns
    loss: Loss
    alpha: float
    l2: float
    fit_intercept: bool
    standardize: bool
    feature_names: list[Any]
    row_names: list[Any]  # The task, class or target of each row of coefficients.

    @property
    def scales(self) -> Floats:
        """The factors on the coefficients in all penalties."""
        return self.columns.spreads if self.standardize else np.ones(len(self.feature_names))

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """What the oracle's time depends on, under the names of its limits."""

    @abstractmethod
    def objective(self, answer: Answer, psi: Valuation) -> float:
        """Recompute the objective, with this way of valuing psi."""

    @abstractmethod
    def program(self) -> Program:
        """The problem as the oracle states it."""

    @abstractmethod
    def answer_from(self, solution: Solution) -> Answer:
        """The oracle's solution, made strictly feasible."""

    @abstractmethod
    def lower_bounds(self, near: Answer, slack: float) -> Iterator[float]:
        """Ever dearer bounds on the optimum. They hold for any `near`, and are tight if it is.

        Nothing is spent on a relative gain of less than `slack`.
        """

    @abstractmethod
    def restatements(self, answer: Answer) -> Iterator[Self]:
        """The problem at other strengths, at which rescaling the answer would gain nothing."""

    @abstractmethod
    def differences(self, answer: Answer, better: Answer) -> Iterator[str]:
        """Say how the structure of an answer should change, in the user's names."""

    @property
    def strengths(self) -> dict[str, float]:
        return {"alpha": self.alpha}

    def whose(self, row: int) -> str:
        """A phrase that says which row of coefficients is meant, if there are several."""
        return f" for {self.row_kind} {self.row_names[row]!r}" if len(self.row_names) > 1 else ""

    @property
    @abstractmethod
    def row_kind(self) -> str: ...

    @abstractmethod
    def _fit(self, tol: float) -> Answer: ...

    @cached_property
    def rival(self) -> Answer:
        """Fastpath's answer, which is nearly always close enough."""
        return self.fit_quietly(RIVAL_TOL)

    def fit_quietly(self, tol: float) -> Answer:
        """Nothing that fastpath claims here is believed, so its warnings are of no use."""
        with warnings.catch_warnings(action="ignore"):
            return self._fit(tol)
