import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from gprf.gp import GaussianProcess, Hyperparameters, fit

HYPER = Hyperparameters(1.7, (0.8, 2.5, 40.0), 0.05)


def sample(n=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, (n, 3)) * (4, 6, 50) + (0, -3, 1e4)
    return x, np.sin(2 * x[:, 0]) + 0.3 * x[:, 1] + rng.normal(0, 0.1, n)


def test_posterior_matches_scikit_learn():
    x, y = sample()
    weights = np.random.default_rng(1).uniform(0.5, 20, len(y))
    asked, _ = sample(3000, seed=2)
    reference = GaussianProcessRegressor(
        ConstantKernel(1.7) * RBF(HYPER.length_scales), alpha=0.05 / weights, optimizer=None
    ).fit(x, y)
    mean, variance = GaussianProcess(x, y, HYPER, weights).predict(asked)
    expected_mean, expected_deviation = reference.predict(asked, return_std=True)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-6, rtol=0)
    np.testing.assert_allclose(variance, expected_deviation**2, atol=1e-6, rtol=0)


def test_likelihood_and_gradient_match_scikit_learn():
    x, y = sample()
    kernel = ConstantKernel(1.7) * RBF(HYPER.length_scales) + WhiteKernel(0.05)
    reference = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)
    expected = reference.log_marginal_likelihood(HYPER.to_log(), eval_gradient=True)
    value, gradient = GaussianProcess(x, y, HYPER).log_marginal_likelihood()
    assert value == pytest.approx(expected[0], abs=1e-6)
    np.testing.assert_allclose(gradient, expected[1], atol=1e-6, rtol=0)


def test_weighted_gradient_matches_finite_differences():
    x, y = sample(25)
    weights = np.linspace(1, 9, 25)

    def at(logs):
        return GaussianProcess(x, y, Hyperparameters.from_log(logs), weights).log_marginal_likelihood()

    logs = HYPER.to_log()
    numeric = [(at(logs + step)[0] - at(logs - step)[0]) / 2e-5 for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(at(logs)[1], numeric, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_fit_is_as_likely_as_scikit_learns_best_of_several_starts(seed):
    x, y = sample(seed=seed)
    kernel = ConstantKernel() * RBF([1, 1, 20], (1e-2, 5e3)) + WhiteKernel(0.1)
    reference = GaussianProcessRegressor(kernel, alpha=0, n_restarts_optimizer=2, random_state=0).fit(x, y)
    assert fit(x, y).log_marginal_likelihood()[0] > reference.log_marginal_likelihood_value_ - 0.2


def test_fit_does_not_depend_on_units():
    x, y = sample()
    np.testing.assert_allclose(
        fit(x * 1e3, y * 1e-4).predict(x * 1e3)[0] * 1e4, fit(x, y).predict(x)[0], atol=1e-4
    )


@pytest.mark.parametrize("level", [0.0, 3.0])
@pytest.mark.parametrize("n", [1, 2, 40])
def test_fit_reproduces_a_constant(n, level):
    x = np.arange(n, dtype=float)[:, None]
    mean, variance = fit(x, np.full(n, level), np.geomspace(1, 1e6, n)).predict(x)
    np.testing.assert_allclose(mean, level, rtol=0.5 if n == 1 else 1e-2)
    assert (variance >= 0).all()


def test_length_bounds_hold():
    x, y = sample()
    lengths = fit(x, y, length_bounds=([3, 1, 1], 5)).hyperparameters.length_scales
    assert lengths[0] >= 3 - 1e-9
    assert max(lengths) <= 5 + 1e-9


@pytest.mark.parametrize("n", [1, 7, 72])
@pytest.mark.parametrize("inputs", [1, 3])
def test_single_precision_keeps_four_digits(n, inputs):
    x, y = sample(n)
    hyper = Hyperparameters(1.7, HYPER.length_scales[-inputs:], 0.05)
    process = GaussianProcess(x[:, -inputs:], y, hyper)
    asked = np.vstack([sample(401, seed=2)[0], x, np.full((1, 3), 1e200)])[:, -inputs:]
    np.testing.assert_allclose(process.predict(asked, single=True), process.predict(asked), atol=2e-4, rtol=0)


def test_tiny_noise_is_not_lost_to_single_precision():
    x, y = sample()
    process = GaussianProcess(x, y, Hyperparameters(1.7, HYPER.length_scales, 1e-8))
    np.testing.assert_allclose(process.predict(x, single=True)[1], 1e-8, rtol=0.01)
