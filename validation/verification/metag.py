"""Verifying a solution of problem (3), with or without paths that the tasks share."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulations.losses import OF_RESIDUALS
from formulations.modelling import task_matrix, task_pairs
from formulations.names import column_names
from formulations.program import finite_array, sums_by
from validation.verification import kinds
from validation.verification.answers import arrange
from validation.verification.columns import Columns
from validation.verification.inputs import Answer, Data
from validation.verification.losses import Loss
from validation.verification.network import read_network
from validation.verification.pairs import Pairs
from validation.verification.penalty import check_paths, from_above
from validation.verification.report import Report
from validation.verification.task_statement import TaskStatement
from validation.verification.tasks import check_components, check_groups, read_tasks
from validation.verification.verdict import Standard, decide

SMOOTHING_NOTE = "With fixed smoothing, SPG minimises an approximation of problem (3)."


def verify_metag(model: Any, data: Data, answer: Answer, standard: Standard) -> Report:
    """Judge the coefficients, and the components, groups and paths if there are any."""
    settings, table = kinds.settings_of(model), read_tasks(model, data, answer)
    m, names = len(table.labels), [data.feature_names[j] for j in table.features]
    graph = model.feature_graph if settings.feature_alpha else None
    labels = names if column_names(data.X) else None
    fitted_dag = None if graph is None else answer.dag_
    layout = read_network(graph, labels, len(names), settings.gamma, {}, fitted_dag)

    used, rows = np.unique(table.rows, return_inverse=True)
    name, threshold = kinds.loss_of(model)
    # Each task has the same share, and the squared loss has no half.
    weights = table.weights / sums_by(table.task, table.weights)[table.task]
    weights *= (2 if name in OF_RESIDUALS else 1) / m
    problem = TaskStatement(
        columns=Columns(table.table[used], sums_by(rows, table.weights), model.fit_intercept),
        loss=Loss(name, table.y[:, None], weights, table.offset, threshold),
        fit_intercept=model.fit_intercept,
        feature_names=names if labels or data.names else list(range(len(names))),
        row_names=table.labels,
        rows=rows,
        task=table.task,
        given_weights=table.weights,
        pairs=Pairs(m, *task_pairs(m, task_matrix(model.task_graph, table.labels))),
        level_factors=float(model.level_ratio) ** -np.arange(model.n_levels),
        # All nodes have the same costs, so they can be numbered as their columns.
        network=replace(layout.network, edges=layout.columns[layout.network.edges]),
        **settings._asdict(),
    )
    answer, checks = arrange(problem, answer, infinite_intercepts=True), list(layout.checks)
    if answer.components_ is not None:
        levels = finite_array("components", answer.components_, (model.n_levels, m, len(names)))
        checks.append(check_components(levels, answer.coef_))
    if answer.groups_ is not None:
        checks.append(check_groups(answer.components_, answer.groups_))
    if answer.paths_ is not None and settings.feature_alpha:
        demand = problem.demand(answer.coef_)
        paths = [(layout.columns[list(nodes)].tolist(), weight) for nodes, weight in answer.paths_]
        value = from_above(problem.network, demand)
        checks.append(check_paths(problem.network, demand, paths, value, standard.tol, names))
    report = decide(problem, answer, standard)
    notes = [SMOOTHING_NOTE] if kinds.uses_spg(model) and model.smoothing is not None else []
    return report.extended(checks, notes)
