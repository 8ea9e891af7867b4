"""The tree's passes against one dense Gaussian over all rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Squared
from fastpath._tasktree.inference.level_variances import _entry_scores
from fastpath._tasktree.inference.membership import membership
from fastpath._tasktree.inference.posterior import infer
from fastpath._tasktree.inference.prior import Level, Prior
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.units import Units

GROUPS = np.array([[0] * 6, [0, 0, 1, 0, 1, 1], range(6)])
TASKS = np.repeat(np.arange(6), [1, 2, 8, 5, 3, 6])
WIDE = 1e6  # A prior this wide stands in for the root's free height.


@pytest.fixture(scope="module")
def example():
    random, n = np.random.default_rng(0), len(TASKS)
    X, y = random.normal(1, 1, (n, 3)), random.normal(size=n)
    units = Units(np.zeros(3), np.ones(3), np.eye(3), np.zeros(3, dtype=bool), True, 1)
    data = TaskData(X, np.arange(n), y, np.ones(n), np.searchsorted(TASKS, range(7)))
    panel = Panel(data, Squared().on(y[None], data.weights), units)
    likelihood = panel.expand(np.zeros((6, 4)), has_noise=False)
    unexplained = np.bincount(TASKS, y**2) - np.sum(likelihood.targets**2, axis=1)  # No floors.
    levels = (
        Level.uncorrelated(GROUPS[0], np.array([0, 0.7, 0.7, 0.7])),
        Level.uncorrelated(GROUPS[1], random.uniform(0.1, 1, 4)),
        Level(GROUPS[2], random.uniform(0.1, 1, 4), random.normal(size=(4, 2))),
    )
    prior = Prior(units.layout, levels, np.linspace(0.5, 2, 6), np.linspace(2, 0.3, 6))
    return likelihood._replace(unexplained=unexplained), prior, np.c_[np.ones(n), X], y


def dense(prior, features):
    """Return the covariance of all tasks' models, the design, and the covariance of y."""
    joint = WIDE * np.kron(np.ones((6, 6)), np.diag([1, 0, 0, 0]))
    for level in prior.levels[:-1]:
        joint += np.kron(level.labels[:, None] == level.labels, level.covariance)
    stretch = np.c_[np.ones(6), np.outer(np.sqrt(prior.strays), np.ones(3))].ravel()
    joint += np.kron(np.eye(6), prior.levels[-1].covariance) * np.outer(stretch, stretch)
    design = (np.eye(6)[TASKS, :, None] * features[:, None]).reshape(len(TASKS), -1)
    return joint, design, design @ joint @ design.T + np.diag(prior.noise[TASKS])


def log_evidence(prior, features, y):
    density = multivariate_normal(cov=dense(prior, features)[2]).logpdf(y)
    return density + (len(y) * np.log(2 * np.pi) + np.log(WIDE)) / 2


def test_means_covariances_and_evidence(example):
    likelihood, prior, features, y = example
    joint, design, total = dense(prior, features)
    gain = joint @ design.T @ np.linalg.inv(total)
    blocks = (joint - gain @ design @ joint).reshape(6, 4, 6, 4)[range(6), :, range(6)]
    posterior = infer(likelihood, prior)
    assert_allclose(posterior.beliefs[-1].means.ravel(), gain @ y, atol=1e-4)
    assert_allclose(posterior.beliefs[-1].covariances, blocks, atol=2e-3)
    leverages = np.einsum("nj,njk,nk->n", features, blocks[TASKS], features) / prior.noise[TASKS]
    assert_allclose(posterior.beliefs[-1].freedom, np.bincount(TASKS, leverages), rtol=1e-2)
    assert_allclose(posterior.log_evidence, log_evidence(prior, features, y), atol=1e-4)


def test_gradient_in_variances_and_loadings(example):
    likelihood, prior, features, y = example

    def moved(step):
        labels, variances, loadings = prior.levels[2]
        level = Level(labels, variances * np.exp(step[:4]), loadings + step[4:].reshape(2, 4).T)
        return log_evidence(prior.with_level(2, level), features, y)

    slopes = [(moved(h) - moved(-h)) / 2e-2 for h in 1e-2 * np.eye(12)]
    assert_allclose(_entry_scores(infer(likelihood, prior), 2)[0], slopes, atol=2e-3)


def test_membership_is_near_that_of_moving_each_task(example):
    likelihood, prior, features, y = example
    exact = []
    for task, own in enumerate(GROUPS[1]):
        odds = []
        for home in 0, 1:
            labels = np.where(np.arange(6) == task, home, GROUPS[1])
            moved = prior.with_level(1, prior.levels[1]._replace(labels=labels))
            odds.append(log_evidence(moved, features, y) + np.log(np.sum(labels == home) - 1))
        exact.append(softmax(odds)[own])
    assert np.ptp(exact) > 0.1
    assert_allclose(membership(infer(likelihood, prior))[1], exact, atol=0.08)
