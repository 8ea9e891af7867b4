"""Every loss keeps one contract, checked against numerical derivatives and conjugates."""

import numpy as np
import pytest
from scipy import optimize, sparse

from fastpath._shared.losses import LOSSES, Huber, Logistic, read_loss

N_ROWS = 7


@pytest.fixture(params=[*LOSSES.values(), Huber(0.8)], ids=lambda loss: loss.name)
def loss(request):
    random = np.random.default_rng(0)
    targets = {
        "squared": random.normal(size=(2, N_ROWS)),
        "huber": random.normal(size=(2, N_ROWS)),
        "gamma": random.gamma(2.0, size=(2, N_ROWS)),
        "poisson": random.poisson(1.5, (1, N_ROWS)),
        "logistic": np.arange(N_ROWS)[None] % 2,
        "multinomial": np.arange(N_ROWS) % 3 == np.arange(3)[:, None],
    }[request.param.name]
    offset = None if "l" in request.param.name else random.normal(size=N_ROWS)
    return request.param.on(1.0 * targets, random.uniform(0.5, 2, N_ROWS), offset)


def scores(loss, seed):
    return np.random.default_rng(seed).normal(size=(loss.n_outputs, N_ROWS))


def test_derivatives_match_finite_differences(loss):
    z, step = scores(loss, 1), 1e-6 * scores(loss, 2)
    rise = loss.value(z + step) - loss.value(z - step)
    assert 2 * np.vdot(loss.gradient(z), step) == pytest.approx(rise, rel=1e-6)
    bend = loss.gradient(z + step) - loss.gradient(z - step)
    assert 2 * loss.curvature(z).times(step) == pytest.approx(bend, rel=1e-5)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_gram_and_diagonal_are_those_of_the_operator(loss, kind):
    curvature = loss.curvature(scores(loss, 1))
    units = np.eye(loss.n_outputs * N_ROWS).reshape(-1, loss.n_outputs, N_ROWS)
    hessian = np.array([curvature.times(unit).ravel() for unit in units])
    assert curvature.gram([kind(np.eye(N_ROWS))] * loss.n_outputs) == pytest.approx(hessian)
    assert curvature.diagonal.ravel() == pytest.approx(hessian.diagonal())


def test_the_fenchel_gap_is_the_error_of_a_tilted_loss(loss):
    z, dual = scores(loss, 1), 0.7 * loss.gradient(scores(loss, 2))

    def tilted(flat):
        return loss.value(flat.reshape(z.shape)) - flat @ dual.ravel()

    error = tilted(z.ravel()) - optimize.minimize(tilted, z.ravel()).fun
    assert loss.fenchel_gap(z, dual) == pytest.approx(error, rel=1e-6)
    assert loss.fenchel_gap(z, 0 * dual) == pytest.approx(loss.value(z))


def test_an_impossible_dual_point_has_no_gap(loss):
    dual = np.full((loss.n_outputs, N_ROWS), 100.0 if loss.name == "gamma" else -100.0)
    assert np.isfinite(loss.fenchel_gap(scores(loss, 1), dual)) == loss.is_quadratic


def test_null_scores_are_the_best_constants(loss):
    z = np.repeat(loss.null_scores()[:, None], N_ROWS, axis=1)
    assert loss.gradient(z).sum(axis=1) == pytest.approx(0, abs=1e-12)


def test_a_confident_row_keeps_the_digits_of_its_gradient():
    gradient = Logistic().on(np.array([[1.0, 0.0]]), np.ones(2)).gradient(np.array([[50.0, -50.0]]))
    assert gradient[0] * np.exp(50) == pytest.approx([-1, 1])


def test_the_held_out_loss_is_the_mean_over_those_rows(loss):
    z, test = scores(loss, 1), np.array([1, 4, 4])
    mean = loss.on_rows(test).normalized().value(z[:, test])
    z[:, 0] = np.inf
    assert loss.held_out(z, np.array([0, 2]), test) == pytest.approx(mean)


@pytest.mark.parametrize("size", [30, 300])
def test_the_gap_at_the_gradient_vanishes_far_from_the_targets(loss, size):
    z = size * np.tanh(scores(loss, 1))
    assert abs(loss.fenchel_gap(z, loss.gradient(z))) <= 1e-13 * loss.value(z)


@pytest.mark.parametrize("outlier", [1e3, 1e30, 1e300])
def test_hubers_centre_ignores_how_far_an_outlier_is(outlier):
    loss = Huber(1.0).on(np.array([[2.0, 2, 2, 2, outlier]]), np.ones(5))
    assert loss.null_scores() == pytest.approx([2.25])
    assert loss.value(np.full((1, 5), 2.0)) == pytest.approx(outlier - 2.5)


@pytest.mark.parametrize(("targets", "centre"), [([7.0, 7, 7], 7), ([1.0, 2, 9], 2)])
def test_hubers_centre_is_the_median_at_a_tiny_threshold(targets, centre):
    assert Huber(1e-30).on(np.array([targets]), np.ones(3)).null_scores() == pytest.approx([centre])


@pytest.mark.parametrize("threshold", [0, -1, np.nan, np.inf, "1", None, True])
def test_hubers_threshold_is_a_positive_number(threshold):
    with pytest.raises((TypeError, ValueError), match="threshold"):
        Huber(threshold)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_gamma_loss_has_no_units(unit):
    y, z = np.array([[0.5, 1, 4]]), np.array([[0.3, -1, 2]])
    plain, scaled = (LOSSES["gamma"].on(y * each, np.ones(3)) for each in (1, unit))
    assert plain.value(z) == pytest.approx((y * np.exp(-z) + z - np.log(y) - 1).sum())
    assert scaled.value(z + np.log(unit)) == pytest.approx(plain.value(z))
    assert scaled.null_scores() == pytest.approx([np.log(y.mean() * unit)])


def test_the_gamma_loss_refuses_zero():
    with pytest.raises(ValueError, match="must be positive"):
        LOSSES["gamma"].check_targets(np.array([[1.0, 0.0]]))


@pytest.mark.parametrize("loss", ["huber", Huber])
def test_a_loss_without_its_parameters_is_refused_with_the_way_out(loss):
    with pytest.raises(ValueError, match=r"loss=fastpath\.Huber\(threshold\)"):
        read_loss(loss)
