import numpy as np
from numpy.testing import assert_allclose

from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Multinomial, Poisson
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.units import standard_units


def panel_of(X, y, n_tasks, loss, n_outputs=1):
    bounds = np.arange(0, len(y) + 1, len(y) // n_tasks)
    data = TaskData(X, np.arange(len(y)), y, np.ones(len(y)), bounds)
    units = standard_units(data, np.zeros(X.shape[1], dtype=bool), True, n_outputs)
    return Panel.of(data, loss, units, centred=False)


def test_the_step_towards_a_lone_large_count_ends_on_it():
    y, start = np.array([3.0, 3e3, 3e9]), np.zeros((3, 1))
    panel = panel_of(np.empty((3, 0)), y, 3, Poisson())
    assert_allclose(panel.towards(start, (y - 1)[:, None]), np.log(y)[:, None])


def test_classes_that_are_nearly_certain_keep_their_quadratics():
    random = np.random.default_rng(0)
    panel = panel_of(random.normal(size=(1000, 3)), np.arange(1000.0) % 3, 500, Multinomial(), 3)
    models = 10 * random.normal(size=(500, 8))
    design, hessians = (
        panel.expand(models).design,
        panel.hessians(panel.curvatures(panel.scores(models))),
    )
    assert_allclose(design.mT @ design, hessians, atol=1e-10)
