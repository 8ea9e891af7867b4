"""Conjugate gradients and their preconditioner, beside dense solves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from fastpath._metag.fusion.nested_sets import nested_sets
from fastpath._metag.fusion.task_graphs import all_pairs
from fastpath._metag.smooth import cholesky
from fastpath._metag.smooth.curvature import GramCurvature, RowCurvature
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.inputs.task_data import TaskData

M, RIDGE = 9, 0.1


def laplacian(graph, conductance):
    incidence = np.eye(M)[graph.heads] - np.eye(M)[graph.tails]
    return incidence.T * conductance @ incidence


@pytest.mark.parametrize("d", [1, 4, 5])
@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("by_rows", [False, True])
def test_solves_with_conductances_of_many_decades(monkeypatch, d, in_pieces, by_rows):
    random, graph = np.random.default_rng(d), all_pairs(M)
    if in_pieces:  # Of the graph, one of them a single task, and of the work.
        graph = graph.keep_pairs(graph.heads // 4 == graph.tails // 4)
        monkeypatch.setattr(cholesky, "KERNEL_FLOPS", 1)
    ones, conductance = np.ones(3 * M), 10 ** random.uniform(-3, 3, len(graph.heads))
    X, bounds = random.standard_normal((3 * M, d)), 3 * np.arange(M + 1)
    rows = TaskRows(TaskData(X, np.arange(3 * M), ones, ones, bounds), ones, centred=False)
    curvature = RowCurvature(rows, RIDGE) if by_rows else GramCurvature(rows.grams, M, RIDGE)
    blocks, forces = block_diag(*rows.grams) + RIDGE * np.eye(M * d), random.normal(size=(M, d))
    matrix = blocks + np.kron(laplacian(graph, conductance), np.eye(d))
    found = LinearSystem(curvature, graph, conductance).solve(forces, 1e-12)
    assert_allclose(matrix @ found.ravel(), forces.ravel(), atol=1e-8)
    assert_allclose(blocks @ curvature.solve_each(forces).ravel(), forces.ravel(), atol=1e-7)


def test_solves_with_the_laplacian_alone():
    random, graph = np.random.default_rng(0), all_pairs(M)
    conductance, supply = 10 ** random.uniform(-3, 3, len(graph.heads)), np.eye(M)[:, :2] - 1 / M
    found = LinearSystem(None, graph, conductance).solve(supply, 1e-12)
    assert_allclose(laplacian(graph, conductance) @ found, supply, atol=1e-9)


def test_tightly_coupled_tasks_get_a_bracket():
    graph = all_pairs(3)
    sets = nested_sets(graph, np.array([100.0, 1.0, 2.0]))
    assert sets.parents.tolist() == [3, 3, 5, 4, 5, 6, -1]
    assert sets.shifts.tolist() == [101, 102, 3, 203, 3, 6, 0]
    assert sets.signs.tolist() == [1, 1, 1, -1, 1, -1, 1]
