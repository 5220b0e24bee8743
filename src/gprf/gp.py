"""Zero-mean Gaussian process regression with a squared-exponential ARD kernel."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import numpy.typing as npt
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from gprf.space import Floats

# Bounds, as multiples of the mean square of y and of each input's range.
_SIGNAL_BOUNDS = (1e-4, 1e3)
_NOISE_BOUNDS = (1e-6, 1e2)
_LENGTH_BOUNDS = (1e-2, 1e2)
# (length, noise) multiples; the search begins at the likeliest.
_STARTS = ((0.1, 0.03), (0.3, 0.03), (0.3, 0.3), (1.0, 0.3))
# Below this the kernel is zero to working precision, and subnormal numbers would slow every later step.
_LEAST_EXPONENT = -60.0
_BLOCK_ENTRIES = 1 << 15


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

    def predict(self, x: Floats, *, single: bool = False) -> tuple[Floats, Floats]:
        """Posterior mean and variance of the latent function; add the noise for a new observation.

        `single` precision takes half the time, and keeps five digits unless the noise is tiny.
        """
        x = np.asarray(x, float).reshape(-1, self.x.shape[1])
        signal = self.hyperparameters.signal_variance
        alpha, whitener = self._single if single else (self._alpha * signal, self._inverse_factor * signal)
        times_triangle = blas.strmm if single else blas.dtrmm
        least = _LEAST_EXPONENT / 2 if single else _LEAST_EXPONENT
        mean, explained = np.empty(len(x)), np.empty(len(x))
        asked = self._expand(x)
        step = max(64, _BLOCK_ENTRIES // len(self.x))
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            cross = (self._expanded @ asked[:, block]).astype(alpha.dtype, copy=False)
            np.exp(cross.clip(least, 0.0, out=cross), out=cross)
            mean[block] = alpha @ cross
            whitened = times_triangle(1.0, whitener, cross.T, side=1, lower=1, trans_a=1, overwrite_b=1)
            explained[block] = np.einsum("ij,ij->i", whitened, whitened)
        return mean, np.maximum(signal - explained, 0.0)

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

    def _expand(self, x: Floats) -> Floats:
        """A column (b, -|b|^2 / 2, 1) for each row of `x`, where b is that row in length scales."""
        columns = np.ones((x.shape[1] + 2, len(x)))
        scaled = np.subtract(x.T, self.x[0, :, None], out=columns[:-2])
        scaled /= np.array(self.hyperparameters.length_scales)[:, None]
        columns[-2] = -0.5 * np.einsum("ij,ij->j", scaled, scaled)
        return columns

    @cached_property
    def _expanded(self) -> Floats:
        """Rows (a, 1, -|a|^2 / 2), so that one matrix product gives every exponent -|a - b|^2 / 2."""
        columns = self._expand(self.x)
        columns[-2:] = columns[[-1, -2]]
        return np.ascontiguousarray(columns.T)

    @cached_property
    def _single(self) -> tuple[np.ndarray, np.ndarray]:
        signal = self.hyperparameters.signal_variance
        whitener = self._inverse_factor * signal
        whitener[abs(whitener) < 1e-12 * whitener.max()] = 0.0
        return (self._alpha * signal).astype(np.float32), whitener.astype(np.float32, order="F")


def fit(
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    length_bounds: tuple[npt.ArrayLike, npt.ArrayLike] | None = None,
    signal_bounds: tuple[float, float] | None = None,
    noise_bounds: tuple[float, float] | None = None,
    tolerance: float = 1e-5,
) -> GaussianProcess:
    """The process whose hyperparameters maximise the marginal likelihood, found by L-BFGS.

    Bounds are (least, greatest), and by default follow the data's scale; those of the lengths may be one per
    input. `tolerance` is the relative gain in log likelihood at which the search stops.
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
    if signal_bounds is not None:
        bounds[0] = np.log(signal_bounds)
    if noise_bounds is not None:
        bounds[-1] = np.log(noise_bounds)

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


def one_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread for a block: on matrices this small, its threads cost more than they save."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _as_data(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    y = np.asarray(y, float)
    x = np.asarray(x, float).reshape(len(y), -1)
    return x, y, np.ones(len(y)) if weights is None else np.asarray(weights, float)
