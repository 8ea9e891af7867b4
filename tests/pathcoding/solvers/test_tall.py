"""What spares passes over a tall X changes no fit: compression, the screen and kept Hessians."""

import numpy as np
import pytest

from fastpath import DAG, PathCodingClassifier, PathCodingRegressor
from fastpath._pathcoding.solvers import data, hessian, screen
from fastpath._shared.design.columns import ColumnDesign
from fastpath._shared.design.dense import DenseStore
from fastpath._shared.losses import Squared

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 300))
Y = X[:, :6].sum(axis=1) + 0.1 * RANDOM.normal(size=400)


@pytest.mark.parametrize("duration", [1e7, 1e4, 1e2])
def test_compressed_samples_have_the_same_loss_within_their_distortion(duration):
    start, weights = 1.7e9 + 1e7 * X[:, 3], np.full(400, 1 / 400)
    store = DenseStore(np.c_[X[:, :3], start, start + duration * X[:, 4]], weights)
    design, loss = ColumnDesign(store, weights), Squared().on(np.sin(Y)[None], weights)
    fit = data.FitData.build(design, loss, np.array([0]), fit_intercept=True)
    w, b = np.array([1, -1, -1 / duration, 1 / duration]), np.ones((1, 2))
    smooths = (each.smooths(np.arange(1, 5), 0.0, 0.0)[0] for each in (fit, fit.compressed))
    whole, small = (smooth.value(smooth.point(w, b)) for smooth in smooths)
    assert fit.compressed.loss.weights.size == 7
    assert abs(small / whole - 1) <= fit.compressed.distortion < 1e-13 * (3e7 / duration) ** 2


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("kind", [PathCodingRegressor, PathCodingClassifier])
def test_a_screened_path_with_kept_hessians_is_the_same(kind, positive, monkeypatch):
    model = kind(DAG.grid(15, 20), gamma=1, positive=positive, l2=1e-3, tol=1e-9)
    y, passes = Y if kind is PathCodingRegressor else Y > 0, []
    products = DenseStore.products
    monkeypatch.setattr(DenseStore, "products", lambda *given: passes.append(1) or products(*given))
    plain, n_plain = model.fit_path(X, y, alphas=20, eps=0.1), len(passes)
    monkeypatch.setattr(screen, "MIN_ENTRIES", 0)
    monkeypatch.setattr(hessian, "MIN_KEPT_WORK", 0)
    spared = model.fit_path(X, y, alphas=20, eps=0.1)
    assert len(passes) - n_plain < 0.8 * n_plain
    np.testing.assert_allclose(spared.objectives, plain.objectives, rtol=2e-9)
