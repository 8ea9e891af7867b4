"""The tree's passes against one dense Gaussian over all rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.losses import Squared
from fastpath._tasktree.inference.model import Prior
from fastpath._tasktree.inference.posterior import Posterior
from fastpath._tasktree.inference.variances import Coordinates, Rules
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.units import Units

GROUPS = np.array([[0] * 6, [0, 0, 1, 0, 1, 1], range(6)])
TASKS = np.repeat(np.arange(6), [1, 2, 8, 5, 3, 6])


@pytest.fixture(scope="module")
def example():
    random, n = np.random.default_rng(0), len(TASKS)
    X, y = random.normal(1, 1, (n, 3)), random.normal(size=n)
    units = Units(np.zeros(3), np.ones(3), np.eye(3), np.zeros(3, dtype=bool), True, 1)
    data = TaskData(X, np.arange(n), y, np.ones(n), np.searchsorted(TASKS, range(7)))
    likelihood = Panel.of(data, Squared(), units, centred=False).expand(random.normal(size=(6, 4)))
    variances, loadings = random.uniform(0.1, 1, (3, 4)), random.normal(size=(2, 4))
    scales, noise = np.linspace(0.5, 2, 6), np.linspace(2, 0.3, 6)
    prior = Prior(
        units.layout, GROUPS, random.normal(size=4), variances, loadings, scales, noise, 1.0
    )
    return likelihood, prior, np.c_[np.ones(n), X], y


def dense(prior, features):
    """Return the covariance of all tasks' models, the design, and the covariance of y."""
    own = np.diag(prior.variances[-1]) + prior.loadings.T @ prior.loadings
    stretch = np.c_[np.ones(6), np.outer(np.sqrt(prior.scales), np.ones(3))].ravel()
    joint = np.kron(np.eye(6), own) * np.outer(stretch, stretch)
    for labels, variances in zip(prior.groups[:-1], prior.variances, strict=False):
        joint += np.kron(labels[:, None] == labels, np.diag(variances))
    design = (np.eye(6)[TASKS, :, None] * features[:, None]).reshape(len(TASKS), -1)
    return joint, design, design @ joint @ design.T + np.diag(prior.noise[TASKS])


def log_likelihood(prior, features, y):
    density = multivariate_normal(features @ prior.mean, dense(prior, features)[2]).logpdf(y)
    return density + len(y) * np.log(2 * np.pi) / 2


def test_means_covariances_and_likelihood(example):
    likelihood, prior, features, y = example
    joint, design, total = dense(prior, features)
    gain = joint @ design.T @ np.linalg.inv(total)
    blocks = (joint - gain @ design @ joint).reshape(6, 4, 6, 4)[range(6), :, range(6)]
    posterior = Posterior(likelihood, prior)
    assert_allclose(
        (posterior.models - prior.mean).ravel(), gain @ (y - features @ prior.mean), atol=1e-9
    )
    assert_allclose(posterior.covariances()[-1], blocks, atol=1e-9)
    leverages = np.einsum("nj,njk,nk->n", features, blocks[TASKS], features) / prior.noise[TASKS]
    assert_allclose(2 * posterior.moments.noise.information, np.bincount(TASKS, 1 - leverages))
    assert_allclose(posterior.log_likelihood, log_likelihood(prior, features, y))


def test_gradient_in_variances_loadings_noise_and_scales(example):
    likelihood, prior, features, y = example

    coordinates = Coordinates(prior, Rules(1.0, 100.0, 0.1, False, False, 0.05))
    point = coordinates.point
    assert len(point) == 11 + 8 + 6 + 6  # The root's height is not tuned.
    ahead, behind = (
        np.array([log_likelihood(coordinates.prior(point + h), features, y) for h in steps])
        for steps in (1e-5 * np.eye(len(point)), -1e-5 * np.eye(len(point)))
    )
    found = coordinates.derivatives(Posterior(likelihood, prior))
    assert_allclose(found.gradient, (ahead - behind) / 2e-5, atol=1e-6)
