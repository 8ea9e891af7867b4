"""A cvxpy problem in normalised units, and its solution in the user's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from formulations.solver import OracleError, minimise

Floats = NDArray[np.float64]

# How numpy, pandas, polars and pyarrow name the types that they would cast to ticks of a clock.
TEMPORAL = re.compile("date|time|duration|period", re.IGNORECASE)


@dataclass(frozen=True)
class Solution:
    """An optimum in the data's own units. `solution["coef"]` is short for `values["coef"]`.

    Attributes
    ----------
    objective : float
        The optimal value.
    values : dict of ndarray
        The value of each of the program's named expressions.
    solve_time : float
        Seconds that the solver reports for its successful run, without cvxpy's modelling.
    error : float
        How far `objective` may be from the optimum, as estimated from the solver's residuals.

    Examples
    --------
    >>> from formulations import PathGraph, psi_prox
    >>> solution = psi_prox(PathGraph([(0, 1)], 2, gamma=2), [5.0, 5.0], 1.0).solve()
    >>> round(solution.objective, 6), solution["coef"].round(6)
    (16.0, array([3., 3.]))
    """

    objective: float
    values: dict[str, Floats]
    solve_time: float
    error: float = 0.0

    def __getitem__(self, name: str) -> Floats:
        return self.values[name]


@dataclass(frozen=True)
class Program:
    """Minimise `unit * cost` subject to `constraints`.

    The variables are scaled so that the solver sees numbers near one, whatever the data's units.
    `program["coef"]` and the other named expressions are in the data's units, ready for
    constraints of your own: ``program.solve([program["coef"] >= 0])``.

    Attributes
    ----------
    cost : cvxpy.Expression
        The objective divided by `unit`.
    constraints : list of cvxpy.Constraint
    expressions : dict of cvxpy.Expression
        What a `Solution` reports, by name.
    unit : float
        The natural size of the objective.
    may_be_infinite : bool
        Whether an infeasible program means that the value is infinite, and is no error.

    Examples
    --------
    >>> from formulations import PathGraph, psi_prox
    >>> program = psi_prox(PathGraph([(0, 1)], 2, gamma=2), [5.0, 5.0], 1.0)
    >>> program.solve([program["coef"] <= 2])["coef"].round(6)
    array([2., 2.])
    """

    cost: cp.Expression
    constraints: list[cp.Constraint]
    expressions: dict[str, cp.Expression]
    unit: float = 1.0
    may_be_infinite: bool = False

    def __getitem__(self, name: str) -> cp.Expression:
        return self.expressions[name]

    @property
    def problem(self) -> cp.Problem:
        """A cvxpy problem to solve as you like. Its value times `unit` is the objective."""
        return cp.Problem(cp.Minimize(self.cost), self.constraints)

    def solve(
        self, constraints: Sequence[cp.Constraint] = (), *, tol: float = 1e-10, max_iter: int = 200
    ) -> Solution:
        """Solve with HiGHS if the program is linear or boolean, and with Clarabel otherwise.

        Parameters
        ----------
        constraints : sequence of cvxpy.Constraint
            Further constraints.
        tol : float
            The relative gap and infeasibility at which Clarabel aims. HiGHS always runs to an
            optimal vertex.
        max_iter : int
            The limit on Clarabel's iterations.

        Returns
        -------
        Solution

        Raises
        ------
        OracleError
            Unless the answer's estimated error is within ``max(10 * tol, 2e-7)`` of the optimum,
            relatively, plus 1e-10 of `unit`.
        """
        best = minimise(self.cost, [*self.constraints, *constraints], tol, max_iter)
        if best.optimum == np.inf:
            if self.may_be_infinite:
                return Solution(np.inf, {}, best.seconds)
            raise OracleError("The constraints cannot all be met.")
        values = {name: np.array(value.value, float) for name, value in self.expressions.items()}
        return Solution(self.unit * best.optimum, values, best.seconds, self.unit * best.error)


def finite_array(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> Floats:
    """Return `values` as finite floats of the given shape, in which None is any length."""
    if isinstance(values, cp.Expression):
        raise TypeError(
            f"{name} must hold numbers. For a penalty of a cvxpy expression, use formulations.psi, "
            "phi or fusion."
        )
    array = numbers(name, values)
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        expected = str(shape).replace("None", "any")
        raise ValueError(f"{name} has shape {array.shape}, expected {expected}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def numbers(name: str, values: Any) -> Floats:
    """Return `values` as floats. Dates are refused, since their unit would be a guess."""
    if isinstance(values, cp.Expression):
        raise TypeError(
            f"{name} must be a number or hold numbers, not a cvxpy {type(values).__name__}: the "
            "program is scaled by its value. Pass its .value, and build the program anew for each."
        )
    try:
        if not (clocks := [kind for kind in column_types(values) if TEMPORAL.match(str(kind))]):
            return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    raise ValueError(
        f"{name} holds dates or durations ({clocks[0]}). Convert them to numbers in a unit of your "
        "choice, such as days."
    )


def column_types(values: Any) -> list[Any]:
    """The type of each column of a table, or the one type of anything else."""
    if hasattr(values, "column_names"):
        return list(values.schema.types)
    if hasattr(values, "columns"):
        return list(values.dtypes)
    if hasattr(values, "to_pylist"):
        return [values.type]
    return [values.dtype if hasattr(values, "dtype") else np.asarray(values).dtype]


def check_non_negative(**arguments: ArrayLike) -> None:
    """Refuse the first argument with an entry that is negative or NaN."""
    for name, values in arguments.items():
        if not np.all(numbers(name, values) >= 0):
            raise ValueError(f"{name} must not be negative or NaN.")


def sums_by(labels: NDArray[np.intp], values: Floats) -> Floats:
    """The sum of the values that have each label, from 0 to the largest."""
    return np.bincount(labels, values).astype(float)


def size_of(values: ArrayLike) -> float:
    """The root mean square of the non-zero entries, or one if there are none."""
    magnitudes = np.abs(np.asarray(values, dtype=float))
    if not magnitudes.any():
        return 1.0
    largest = magnitudes.max()
    return float(largest * np.sqrt(np.mean((magnitudes[magnitudes > 0] / largest) ** 2)))
