"""Verifying a fitted estimator, or coefficients for the problem that an estimator states."""

import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from formulations.names import column_names, positions
from validation.verification import kinds
from validation.verification.inputs import Answer, Data, check_size, with_columns
from validation.verification.metag import verify_metag
from validation.verification.pathfit import verify_path_fit
from validation.verification.report import Report
from validation.verification.tasks import read_tasks
from validation.verification.tasktree import verify_task_tree
from validation.verification.verdict import Standard

OPEN_NOTE = "which is what a fit would choose. Give 0 if the other software has no such term."
LOOSE_NOTE = "The model was fitted with a looser tol than it was checked with."


def verify(
    model: Any,
    X: Any,
    y: ArrayLike,
    tasks: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    offset: ArrayLike | None = None,
    tol: float | None = None,
    time_fit: bool = False,
    force: bool = False,
    evidence: str = "auto",
) -> Report:
    """Check a fitted estimator.

    The objective is recomputed from the data and compared with the oracle's optimum or, on a large
    problem, with a lower bound that is checked here. What the model says of itself is checked too:
    `objective_`, that `dual_gap_` bounds the error, and that
    `components_`, `groups_` or `paths_` match `coef_`.

    Any value that the library chose is taken as given, and so is the tree of a task tree.
    A fit with phi is checked to be a local solution; if it is small, the report also gives
    its distance to the global one.

    Parameters
    ----------
    model : estimator
        A fitted MeTaG, task-tree or path-coding estimator.
    X, y, tasks, sample_weight, offset
        What `fit` was given.
    tol : float, optional
        The largest relative difference between objectives that passes: by default 1e-6, or 1e-4
        for ``solver="spg"``. The oracle is allowed a further 2e-8 for its own error.
    time_fit : bool
        Whether to fit a clone of `model` as well, and report the time as `fit_time`.
    force : bool
        Whether the oracle may be asked about a problem that is over its size limit.
    evidence : {"auto", "oracle", "bound"}
        By default the quicker is used, and then the other if the first leaves the verdict open.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If only the oracle can decide, as for phi and task trees, and the problem is too large.
    formulations.OracleError
        If only the oracle can decide, and its solver fails.
    """
    kinds.check_kind(model)
    check_is_fitted(model)
    data = Data(X, y, tasks, sample_weight, offset)
    if data.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {data.shape[1]} columns, but fit was given {model.n_features_in_}."
        )
    # scikit-learn's convention: the attribute exists only after a fit on named columns.
    if (labels := column_names(X)) and hasattr(model, "feature_names_in_"):
        order = positions("The columns of X", labels, list(model.feature_names_in_))
        data = replace(data, X=with_columns(X, order))
    report = verify_answer(model, data, kinds.answer_of(model), tol, force, evidence)
    if not time_fit:
        return report
    fresh, start = clone(model), time.perf_counter()
    fresh.fit(data.X, y, **data.keywords)
    return replace(report, fit_time=time.perf_counter() - start)


def verify_coef(
    model: Any,
    X: Any,
    y: ArrayLike,
    tasks: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    offset: ArrayLike | None = None,
    coef: ArrayLike,
    intercept: ArrayLike | None = None,
    tol: float = 1e-6,
    force: bool = False,
    evidence: str = "auto",
) -> Report:
    """Check coefficients from other software, and say what is wrong if they are not optimal.

    Parameters
    ----------
    model : estimator
        A MeTaG or path-coding estimator whose parameters state the problem, alpha included. It
        need not be fitted.
    X, y, tasks, sample_weight, offset
        What `model.fit` would be given.
    coef : array-like
        In the shape of `model.coef_`, with tasks and classes in sorted order. For MeTaG it may
        instead hold the components, with shape (n_levels, n_tasks, n_features). The labels of a
        Series, a data frame or a dictionary are matched to the features and tasks by name.
    intercept : array-like, optional
        In the shape of `model.intercept_`. Needed exactly when `model.fit_intercept` is set.
    tol : float
        The largest relative difference between objectives that passes.
    force : bool
        Whether the oracle may be asked about a problem that is over its size limit.
    evidence : {"auto", "oracle", "bound"}
        By default the quicker is used, and then the other if the first leaves the verdict open.

    Returns
    -------
    Report
    """
    kinds.check_kind(model)
    if isinstance(model, kinds.TREES + kinds.CROSS_VALIDATED):
        raise TypeError(f"model must state one problem, with an alpha; got {type(model).__name__}.")
    is_open = isinstance(model, kinds.METAG) and kinds.leaves_feature_alpha_open(model)
    if model.alpha is None or is_open:
        name = "alpha" if model.alpha is None else "feature_alpha"
        raise ValueError(
            f"model leaves {name} open, so it states no problem to check against. Give it the "
            "value that the coefficients were fitted with, and standardize=True if that applies."
        )
    if (intercept is not None) != kinds.fits_intercept(model):
        raise ValueError("intercept must be given if model.fit_intercept is set, and only then.")
    data, components = Data(X, y, tasks, sample_weight, offset), None
    if np.ndim(coef) == 3 and isinstance(model, kinds.METAG):
        components, coef = np.asarray(coef), np.sum(coef, axis=0)
    answer = Answer(coef, intercept, components_=components)
    notes, model = [], clone(model)
    ridges = [name for name in ("l2", "intercept_l2") if model.get_params().get(name, 0) is None]
    if kinds.needs_ridge(model):
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y, **data.keywords)
        settings = kinds.settings_of(model)._asdict()
        if chosen := [f"{name}={settings[name]:.6g}" for name in ridges if settings[name]]:
            notes.append(f"The problem has {' and '.join(chosen)}, {OPEN_NOTE}")
    else:
        model.set_params(**dict.fromkeys(ridges, 0.0))
    return verify_answer(model, data, answer, tol, force, evidence).extended([], notes)


def verify_answer(
    model: Any,
    data: Data,
    answer: Answer,
    tol: float | None = None,
    force: bool = False,
    evidence: str = "auto",
) -> Report:
    """Check an answer to the problem that `model` and `data` state."""
    if tol is None:
        tol = 1e-4 if kinds.uses_spg(model) else 1e-6
    standard = Standard(tol, evidence, force)
    if isinstance(model, kinds.TREES):
        standard.by_the_oracle_alone("a task tree")
        check_size(force, {"entries of the design matrix": np.size(data.targets()) * data.shape[1]})
        return verify_task_tree(model, read_tasks(model, data, answer), tol, force)
    check = verify_metag if isinstance(model, kinds.METAG) else verify_path_fit
    report = check(model, data, answer, standard)
    if report.objective_difference > tol and model.tol > tol and not np.isnan(answer.objective_):
        return report.extended([], [LOOSE_NOTE])
    return report
