"""Verifying a fit that is regularised by psi or phi."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from formulations.names import column_names
from formulations.program import Floats, finite_array
from validation.verification import kinds
from validation.verification.answers import arrange
from validation.verification.columns import Columns
from validation.verification.inputs import (
    Answer,
    Data,
    column_position,
    encode_classes,
    read_matrix,
)
from validation.verification.losses import CoxLoss, Loss
from validation.verification.network import read_network
from validation.verification.path_statement import PathStatement
from validation.verification.penalty import check_paths, from_above
from validation.verification.phi import verify_phi
from validation.verification.report import Check, Report
from validation.verification.verdict import Standard, decide


def verify_path_fit(model: Any, data: Data, answer: Answer, standard: Standard) -> Report:
    """Judge the coefficients, and the graph, paths and refit if there are any."""
    problem, checks = _state(model, data, answer)
    given = arrange(problem, answer)
    answer = problem.feasible(given)
    report = (decide if problem.convex else verify_phi)(problem, answer, standard)
    if problem.positive:  # Fastpath promises exact signs.
        tol = standard.tol if np.isnan(answer.objective_) else -np.inf
        checks += (problem.check_signs(given, tol),)
    if answer.refit is not None:
        answer = replace(answer, refit=arrange(problem, answer.refit))
        checks += (_check_refit(replace(problem, l2=model.l2_), answer, standard),)
    if answer.paths_ is not None:
        checks += tuple(_check_paths(problem, answer, standard.tol))
    return report.extended(checks)


def _state(model: Any, data: Data, answer: Answer) -> tuple[PathStatement, tuple[Check, ...]]:
    """Read the problem, and check a fitted graph against the given one."""
    if data.tasks is not None:
        raise ValueError("tasks was given, but path coding has no tasks.")
    settings, names = kinds.settings_of(model), data.feature_names
    covariates = np.array([] if model.covariates is None else model.covariates, object).ravel()
    columns = np.delete(np.arange(len(names)), [column_position(data.X, c) for c in covariates])
    layout = read_network(
        model.dag,
        [names[j] for j in columns] if column_names(data.X) else None,
        len(columns),
        settings.gamma,
        model.get_params(deep=False),
        answer.dag_,
        reorient=model.reorient,
    )
    loss, row_names, kept, weights = _read_loss(model, data, answer.classes_)
    X, fit_intercept = read_matrix(data.X), kinds.fits_intercept(model)
    problem = PathStatement(
        columns=Columns(X if kept.all() else X[kept], weights, fit_intercept or loss.name == "cox"),
        loss=loss,
        alpha=settings.alpha,
        l2=settings.l2,
        fit_intercept=fit_intercept,
        standardize=settings.standardize,
        feature_names=names,
        row_names=row_names,
        network=layout.network,
        nodes=columns[layout.columns],
        positive=model.positive,
        convex=model.convex,
    )
    return problem, layout.checks


def _read_loss(model: Any, data: Data, classes: Any) -> tuple[Loss, list[Any], np.ndarray, Floats]:
    """The loss, the names of its scores, the rows that have weight, and those weights."""
    (name, threshold), weights = kinds.loss_of(model), data.weights()
    y, kept = data.outcomes() if name == "cox" else data.targets(), weights > 0
    y, weights, names = y[kept], weights[kept], column_names(data.y) if y.ndim == 2 else None
    if is_classifier(model):
        names, y, weights = encode_classes(model.class_weight, classes, y.ravel(), weights)
        if len(names) > 2:
            name, y = "multinomial", np.eye(len(names))[y.astype(int)]
    kept[kept] = weighted = weights > 0  # A class may have weight zero.
    y, weights = finite_array("y", y, y.shape).reshape(len(y), -1)[weighted], weights[weighted]
    shares, offset = weights / weights.sum(), data.offsets()[kept]
    loss = Loss(name, y, shares, offset, threshold)
    if name == "cox":
        loss = CoxLoss(name, y, shares, offset, ties=model.ties, given_weights=weights)
    return loss, (names or list(range(loss.n_scores)))[-loss.n_scores :], kept, weights


def _check_paths(problem: PathStatement, answer: Answer, tol: float) -> Iterator[Check]:
    names = [problem.feature_names[j] for j in problem.nodes]
    is_nested = any(isinstance(paths, list) for paths in answer.paths_)
    covers = answer.paths_ if is_nested else [answer.paths_]
    for demand, paths in zip(problem.demands((answer.refit or answer).coef_), covers, strict=True):
        value = from_above(problem.network, demand)
        yield check_paths(problem.network, demand, paths, value, tol, names)


def _check_refit(problem: PathStatement, answer: Answer, standard: Standard) -> Check:
    """The refit is the best fit on the selected nodes, without the path penalty."""
    assert answer.refit is not None
    selected, coef = (
        answer.coef_[:, problem.nodes].any(axis=0),
        answer.refit.coef_[:, problem.nodes],
    )
    if coef[:, ~selected].any():
        return Check("refit", False, "it uses a node that was not selected")
    if problem.positive and coef.min() < 0:
        return Check("refit", False, "it has a negative coefficient")
    on_support = replace(
        problem, alpha=0.0, convex=True, support=np.broadcast_to(selected, coef.shape)
    )
    report = decide(on_support, answer.refit, replace(standard, explain=False))
    if report.verdict == "UNDECIDED":
        return report.checks[0]
    detail = f"it is {report.objective_difference:.1e} above the best fit on the selected nodes"
    return Check("refit", report.ok, detail)
