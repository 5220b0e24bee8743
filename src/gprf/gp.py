"""Zero-mean Gaussian process regression with a squared-exponential ARD kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from gprf.space import Floats

# Bounds, as multiples of the mean square of y and of each input's range.
_SIGNAL_BOUNDS = (1e-4, 1e3)
_NOISE_BOUNDS = (1e-6, 1e2)
_LENGTH_BOUNDS = (1e-2, 1e2)
# (length, noise) multiples; the search begins at the likeliest.
_STARTS = ((0.1, 0.03), (0.3, 0.03), (0.3, 0.3), (1.0, 0.3))
# Below this the kernel is zero to working precision, and subnormal numbers would slow every later step.
_LEAST_EXPONENT = -60.0
_BLOCK_ENTRIES = 1 << 16


@dataclass(frozen=True)
class Hyperparameters:
    signal_variance: float
    length_scales: tuple[float, ...]
    noise_variance: float

    def to_log(self) -> Floats:
        """Logarithms in the order of the fields, which is the order of the gradient too."""
        return np.log([self.signal_variance, *self.length_scales, self.noise_variance])

    @classmethod
    def from_log(cls, logs: Floats) -> Self:
        signal, *lengths, noise = np.exp(logs).tolist()
        return cls(signal, tuple(lengths), noise)


def kernel(a: Floats, b: Floats, hyperparameters: Hyperparameters) -> Floats:
    """The prior covariance between each row of `a` and each row of `b`, without noise."""
    scale = np.sqrt(0.5) / np.asarray(hyperparameters.length_scales)
    exponent = cdist(a * scale, b * scale, "sqeuclidean")
    np.minimum(exponent, -_LEAST_EXPONENT, out=exponent)
    np.subtract(np.log(hyperparameters.signal_variance), exponent, out=exponent)
    return np.exp(exponent, out=exponent)


class GaussianProcess:
    """The posterior given `y` at the rows of `x`.

    A point's noise is `noise_variance / weight`, so the mean of w observations is one point of weight w.
    """

    def __init__(
        self, x: Floats, y: Floats, hyperparameters: Hyperparameters, weights: Floats | None = None
    ) -> None:
        self.x, self.y, self.weights = _as_data(x, y, weights)
        self.hyperparameters = hyperparameters
        self._prior = kernel(self.x, self.x, hyperparameters)
        covariance = self._prior.copy()
        covariance.flat[:: len(self.y) + 1] += hyperparameters.noise_variance / self.weights
        factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        self._inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        self._alpha = self._inverse_factor.T @ (self._inverse_factor @ self.y)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """Posterior mean and variance of the latent function; add the noise for a new observation."""
        x = np.asarray(x, float).reshape(-1, self.x.shape[1])
        mean, explained = np.empty(len(x)), np.empty(len(x))
        step = max(64, _BLOCK_ENTRIES // len(self.x))
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            cross = kernel(x[block], self.x, self.hyperparameters)
            mean[block] = cross @ self._alpha
            whitened = blas.dtrmm(1.0, self._inverse_factor, cross.T, lower=True, overwrite_b=True)
            explained[block] = np.einsum("ij,ij->j", whitened, whitened)
        return mean, np.maximum(self.hyperparameters.signal_variance - explained, 0.0)

    def log_marginal_likelihood(self) -> tuple[float, Floats]:
        """Its value, and its gradient with respect to `hyperparameters.to_log()`."""
        value = np.log(self._inverse_factor.diagonal()).sum()
        value -= 0.5 * (self.y @ self._alpha + len(self.y) * np.log(2 * np.pi))
        # Each derivative is half the sum of (alpha alpha' - K^-1) * dK, taken element by element.
        slope = np.outer(self._alpha, self._alpha)
        slope -= self._inverse_factor.T @ self._inverse_factor
        by_noise = 0.5 * self.hyperparameters.noise_variance * (slope.diagonal() / self.weights).sum()
        slope *= self._prior
        # Expanding (a - b)^2 needs no (n, n) array of differences for each input.
        scaled = (self.x - self.x[0]) / self.hyperparameters.length_scales
        row_sums = slope.sum(axis=1)
        by_length = row_sums @ scaled**2 - (scaled * (slope @ scaled)).sum(axis=0)
        return float(value), np.array([0.5 * row_sums.sum(), *by_length, by_noise])


def fit(
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    length_bounds: tuple[npt.ArrayLike, npt.ArrayLike] | None = None,
    tolerance: float = 1e-5,
) -> GaussianProcess:
    """The process whose hyperparameters maximise the marginal likelihood, found by L-BFGS.

    `length_bounds` is (least, greatest), each a number or one per input. `tolerance` is the relative gain
    in log likelihood at which the search stops.
    """
    from scipy.optimize import minimize

    x, y, weights = _as_data(x, y, weights)
    span = np.ptp(x, axis=0)
    span[span == 0] = 1.0
    power = float(np.mean(y**2)) or 1e-12
    unit = np.log([power, *span, power * weights.mean()])
    bounds = unit[:, None] + np.log([_SIGNAL_BOUNDS, *[_LENGTH_BOUNDS] * len(span), _NOISE_BOUNDS])
    # The heaviest point keeps enough noise for the Cholesky factor to exist.
    bounds[-1, 0] = max(bounds[-1, 0], np.log(1e-8 * power * weights.max()))
    if length_bounds is not None:
        bounds[1:-1, 0], bounds[1:-1, 1] = np.log(length_bounds[0]), np.log(length_bounds[1])

    def loss(logs: Floats) -> tuple[float, Floats]:
        process = GaussianProcess(x, y, Hyperparameters.from_log(logs), weights)
        value, gradient = process.log_marginal_likelihood()
        # Per point and free of y's unit, so that neither the first step nor the stop depends on those.
        return -value / len(y) - 0.5 * unit[0], -gradient / len(y)

    starts = [
        np.clip(unit + np.log([1.0, *[length] * len(span), noise]), *bounds.T) for length, noise in _STARTS
    ]
    start = min(starts, key=lambda logs: loss(logs)[0])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": tolerance})
    return GaussianProcess(x, y, Hyperparameters.from_log(best.x), weights)


def _as_data(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    y = np.asarray(y, float)
    x = np.asarray(x, float).reshape(len(y), -1)
    return x, y, np.ones(len(y)) if weights is None else np.asarray(weights, float)
