"""What every solver returns, and what is said when it stops short of `tol`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from fastpath._shared.arrays import Floats
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.warn import warn


class Stop(Enum):
    """Why a solver stopped. The value is the way out."""

    CONVERGED = ""
    OUT_OF_STEPS = "Raise max_iter or tol."
    NO_MINIMISER = (
        "The targets seem separable: coefficients that nothing holds back predict some rows with "
        "certainty, and grow without end. Raise l2 above zero, or alpha, or drop covariates."
    )
    COLLINEAR = (
        "Some columns are too nearly collinear or constant for float64, but not exactly so. "
        "Replace them by their differences, subtract their offsets, or drop one."
    )
    UNEVEN_UNITS = "Some columns are in far larger units than the others: set standardize=True."
    INTERPOLATES = "The fit is so nearly exact that few digits are left: raise alpha or l2."
    ROUNDING = "Rounding errors are as large as the gap that is left: raise tol."
    POORLY_DETERMINED = "The data barely determine the coefficients: raise l2, alpha or tol."
    SMOOTHED = "A fixed smoothing leaves a gap: lower it, or set smoothing=None."


@dataclass(frozen=True, kw_only=True)
class Solution:
    """A point in the user's units, with a row of `coef` for each output or task."""

    coef: Floats
    intercept: Floats
    objective: float
    gap: float  # Bounds `objective` minus the optimum. NaN if the problem is not convex.
    n_iter: int
    stop: Stop = Stop.CONVERGED
    columns: tuple[int, ...] = ()  # Of `coef`: those that `stop` is about.
    detail: Any = None  # What its own kind of problem needs to resume from it, or to describe it.

    @property
    def relative_gap(self) -> float:
        return self.gap / abs(self.objective) if self.objective else float("inf")

    def warn_if_short(self, what: str, tol: float, names: Sequence[Any]) -> None:
        """Warn unless the solver converged. `names` are those of the columns of `coef`."""
        if self.stop is Stop.CONVERGED:
            return
        where = f"at a relative duality gap of {self.relative_gap:.2e}, above tol={tol:.2e}"
        if self.gap != self.gap:
            where = "while it was still finding better supports"
        blamed = [names[column] for column in self.columns]
        columns = f" The columns are {show_labels(blamed)}." if blamed else ""
        warn(f"{what} stopped {where}. {self.stop.value}{columns}", ConvergenceWarning)


def worst_of(solutions: Iterable[Solution]) -> Solution:
    """Return the solution that fell furthest short of `tol`, or any if none did."""
    return max(solutions, key=lambda s: (s.stop is not Stop.CONVERGED, s.relative_gap))
