"""Putting coefficients into the order of a problem's rows and columns, by their names if any."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from formulations.names import entry_names, index_of, positions
from formulations.program import finite_array, numbers
from validation.verification.inputs import Answer
from validation.verification.statement import Statement


def arrange(problem: Statement, answer: Answer, *, infinite_intercepts: bool = False) -> Answer:
    """Return the answer with a row of coefficients and an intercept for each score or task."""
    shape = len(problem.row_names), len(problem.feature_names)
    coef = answer.coef_.toarray() if sparse.issparse(answer.coef_) else answer.coef_
    rows, columns = index_of(coef) if np.ndim(coef) == 2 else None, entry_names(coef)
    coef = np.atleast_2d(_values("coef", coef))
    if coef.shape[1] == 1 and shape[0] == 1 < len(coef):  # A column, as R and MATLAB have it.
        coef, rows, columns = coef.T, None, rows
    if columns is not None:
        if problem.feature_names == list(range(shape[1])) and isinstance(columns[0], str):
            raise ValueError(
                "coef has names, but the columns of X have none. Pass X as a data frame, or coef "
                "as an array in the order of its columns."
            )
        coef = coef[:, positions("The features of coef", columns, problem.feature_names)]
    if rows is not None and shape[0] > 1:
        coef = coef[positions("The rows of coef", rows, problem.row_names)]

    given = np.zeros(shape[0]) if answer.intercept_ is None else answer.intercept_
    intercept = _values("intercept", given).ravel()
    # Without labels of its own, an intercept goes with its row of coef.
    if (labels := entry_names(given) or rows) and len(labels) == len(intercept) > 1:
        intercept = intercept[positions("The labels of intercept", labels, problem.row_names)]
    finite_array("intercept", np.sign(intercept) if infinite_intercepts else intercept, shape[:1])
    if not problem.fit_intercept and intercept.any():
        raise ValueError("The model has intercepts although fit_intercept is False.")
    return replace(answer, coef_=finite_array("coef", coef, shape), intercept_=intercept)


def _values(name: str, values: Any) -> np.ndarray:
    return numbers(name, list(values.values()) if isinstance(values, Mapping) else values)
