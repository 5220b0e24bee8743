"""The paper's method beside the same Gaussian processes in scikit-learn, on one thread.

The peer gets the same samples, kernels and bounds, and shares the code for everything but the processes.
"""

import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from harness import Row, best_time
from simulate import simulate
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import gprf
from gprf import gp
from gprf.paper import PaperModel


class ScikitProcess:
    def __init__(self, x, y, hyperparameters):
        self.x, self.y, self.hyperparameters = x, y, hyperparameters
        kernel = ConstantKernel(hyperparameters.signal_variance) * RBF(hyperparameters.length_scales)
        self.regressor = GaussianProcessRegressor(
            kernel, alpha=hyperparameters.noise_variance, optimizer=None
        )
        self.regressor.fit(x, y)

    def predict(self, x, single=False):
        mean, deviation = self.regressor.predict(np.reshape(x, (-1, 3)), return_std=True)
        return mean, deviation**2


def scikit_fit(x, y, *, length_bounds, signal_bounds, noise_bounds):
    """One run of L-BFGS, from the middle of the bounds."""
    lengths = np.transpose(length_bounds)
    kernel = ConstantKernel(signal_bounds[0], signal_bounds) * RBF(np.sqrt(lengths.prod(axis=1)), lengths)
    fitted = GaussianProcessRegressor(kernel + WhiteKernel(noise_bounds[0], noise_bounds)).fit(x, y)
    return ScikitProcess(x, y, gp.Hyperparameters.from_log(fitted.kernel_.theta))


def measure() -> list[Row]:
    known, others = (gprf.read_tracks(simulate(seconds=1800, seed=seed), y_axis="up") for seed in (0, 1))
    labels = known.per_track("route")
    ours = PaperModel.learn(known, labels)
    flows = [
        replace(flow, processes=tuple(ScikitProcess(p.x, p.y, p.hyperparameters) for p in flow.processes))
        for flow in ours.flows
    ]
    theirs = replace(ours, flows=tuple(flows))
    heads = others.take(np.arange(100)).heads(0.5)
    np.testing.assert_allclose(ours.match(others).likelihood, theirs.match(others).likelihood, rtol=1e-2)

    def learn_with_scikit():
        with patch.multiple(gp, fit=scikit_fit, GaussianProcess=ScikitProcess), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            PaperModel.learn(known, labels)

    def scoring(work, tracks, partial):
        times = [
            best_time(lambda model=model: model.score(tracks, partial, 0), 3) for model in (ours, theirs)
        ]
        return Row(f"`score`, paper's method, {len(tracks)} {work}", peer, *times, target=4)

    peer = "the same GPs in scikit-learn"
    learning = best_time(lambda: PaperModel.learn(known, labels), 3), best_time(learn_with_scikit, 3)
    return [
        scoring("whole tracks", others, partial=False),
        scoring("tracks under way", heads, partial=True),
        Row(f"`learn`, paper's method, {len(known)} tracks", peer, *learning, target=2),
    ]
