"""Each equation against values worked out on paper, or by plain loops over scipy and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import gprf
from gprf.gp import GaussianProcess, Hyperparameters
from gprf.paper import PaperModel, RegressionFlow
from gprf.paper.measures import Match, excess_kurtosis
from gprf.paper.sampling import Spans, draw

# One sample at the origin, of velocity (4, 0, 16 / 3), with signal 3 and noise 1.
ONE_SAMPLE = RegressionFlow(
    tuple(GaussianProcess([[0, 0, 0]], [y], Hyperparameters(3, (1, 2, 4), 1)) for y in (4, 0, 16 / 3)),
    units=np.ones(3),
    frames=1,
)


def road(name, first_id, heading, side=0.0, count=5, power=1.0):
    """Tracks 100 long, of different durations, 0.2 apart."""
    ahead = np.array([np.cos(heading), np.sin(heading)])
    tracks = []
    for k in range(count):
        t = np.linspace(0, 10 + 3 * k, 97)
        xy = np.outer(100 * (t / t[-1]) ** power, ahead) + (side + 0.2 * k) * ahead[::-1] * (-1, 1)
        tracks.append(
            pl.DataFrame({"track_id": first_id + k, "t": t, "x": xy[:, 0], "y": xy[:, 1], "route": name})
        )
    return pl.concat(tracks)


@pytest.fixture(scope="module")
def roads():
    return gprf.read_tracks(
        pl.concat([road("a", 0, 0), road("b", 10, 0.05), road("c", 20, 0, power=2), road("d", 30, 1)])
    )


@pytest.fixture(scope="module")
def model(roads):
    """It spaces a scored track's samples evenly in time, which the references below can follow."""
    return PaperModel.learn(roads, roads.per_track("route"), frames=12, scales=4, time_weight=1e6)


def reference_local(flow, points, velocities):
    """Eqs. 1 to 3."""
    means, deviations = [], []
    for process in flow.processes:
        h = process.hyperparameters
        kernel = ConstantKernel(h.signal_variance) * RBF(h.length_scales)
        regressor = GaussianProcessRegressor(kernel, alpha=h.noise_variance, optimizer=None)
        mean, deviation = regressor.fit(process.x, process.y).predict(points, return_std=True)
        means.append(mean)
        deviations.append(np.sqrt(deviation**2 + h.noise_variance))
    return [
        stats.norm.pdf(y / np.linalg.norm(y) * np.linalg.norm(mean), mean, deviation).prod()
        for y, mean, deviation in zip(
            velocities / flow.units, np.transpose(means), np.transpose(deviations), strict=True
        )
    ]


def steady(start, end):
    xy = np.linspace(start, end, 31)
    return gprf.read_tracks(pl.DataFrame({"track_id": 1, "t": np.arange(31.0), "x": xy[:, 0], "y": xy[:, 1]}))


def test_eqs_1_and_2_mean_flow_variance_and_band():
    # At the sample k = 3; one length scale away along each axis, k = 3 exp(-3 / 2). K* = 4.
    points, k = [[0, 0, 0], [1, 2, 4]], 3 * np.exp(-1.5)
    mean, variance = ONE_SAMPLE.predict(points)
    np.testing.assert_allclose(mean, [[3, 0, 4], [k, 0, 4 * k / 3]])
    np.testing.assert_allclose(variance, [[0.75] * 3, [3 - k * k / 4] * 3])
    np.testing.assert_allclose(ONE_SAMPLE.confidence_band(points)[0], 1.6974, rtol=1e-4)


@pytest.mark.parametrize("size", [0.01, 1, 70])
def test_eq_3_compares_directions_whatever_the_magnitude(size):
    # The mean is (3, 0, 4) and each variance 0.75 + 1. The second is scaled to (0, 3, 4): 18 away, squared.
    found = ONE_SAMPLE.local_likelihood(np.zeros((2, 3)), size * np.array([[3, 0, 4], [0, 3, 4]]))
    np.testing.assert_allclose(found, (3.5 * np.pi) ** -1.5 * np.exp([0, -18 / 3.5]), rtol=1e-4)


def test_eq_3_far_from_the_samples_is_the_priors_density():
    found = ONE_SAMPLE.local_likelihood([[50, 50, 50]], [[1, 2, 3]])[0]
    assert found == pytest.approx((8 * np.pi) ** -1.5) == ONE_SAMPLE.far_likelihood


def test_eqs_4_to_6_and_9_on_paper():
    local = np.array([[8, 1, 0, 0], [6, 2, 0, 0], [2, 1, 1, 0], [0, 20, 3, 0]], float)
    found = Match.of(local[None, None], np.full(4, 0.25), np.ones(1))
    np.testing.assert_allclose(found.likelihood, [[4, 6, 1, 0]])
    np.testing.assert_allclose(found.dominance, [[0.75, 0.25, 0, 0]])
    np.testing.assert_allclose(found.similarity, [[3, 1.5, 0, 0]])
    assert found.route == [0]  # although the second has the greater likelihood
    np.testing.assert_allclose(found.probabilities, [[2 / 3, 1 / 3, 0, 0]])
    # The departures from the mean are 2, 0, -1 and -1 quarters: 4.5 / 1.5^2 - 3.
    np.testing.assert_allclose(found.kurtosis, [-1])
    np.testing.assert_allclose(found.normality, [0.5 * (-1 + 2) * 3])


def test_eqs_7_and_8_on_paper():
    local = np.array([[[9, 0], [1, 2]], [[3, 1], [2, 8]]], float)  # by scale, sample and class
    found = Match.of(local[None], np.array([0.25, 0.75]), np.array([0.5, 1.0]))
    assert found.seen == [1.0]  # without the weights, the first scale and class would win
    np.testing.assert_allclose(found.likelihood, [[2.25, 6.25]])
    np.testing.assert_allclose(found.dominance, [[0.25, 0.75]])


def test_a_whole_track_from_its_points_to_its_normality(model):
    start, end = np.array([0, 0.5]), np.array([100, 3.0])
    shares = (np.arange(12) + 0.5) / 12
    points = np.column_stack([start + np.outer(shares, end - start), 12 * shares])
    velocities = np.tile([*(end - start) / 12, 1], (12, 1))
    local = np.array([reference_local(flow, points, velocities) for flow in model.flows])
    dominance = np.bincount(local.argmax(axis=0), minlength=4) / 12
    similarity = dominance * local.mean(axis=1)
    assert dominance.max() < 1
    row = model.score(steady(start, end), False, 0).row(0, named=True)
    assert row["route"] == similarity.argmax()
    assert row["dominance"] == pytest.approx(dominance[row["route"]])
    assert row["similarity"] == pytest.approx(similarity.max(), rel=1e-3)
    assert row["kurtosis"] == pytest.approx(stats.kurtosis(dominance))
    assert row["normality"] == pytest.approx((stats.kurtosis(dominance) + 2) * similarity.max() / 2, rel=1e-3)


def test_an_incomplete_track_by_eq_7_as_printed(model):
    start, end, tau, frames = np.array([0, 0.5]), np.array([55, 1.5]), 4, 12
    i = np.arange(1, tau + 1)
    weights, tried = i / i.sum(), {}
    for seen in (1 / 16, 4 / 16, 9 / 16, 1):
        alpha = frames / (tau / seen)  # l / (tau + j)
        points = np.column_stack([start + np.outer((i - 0.5) / tau, end - start), (i - 0.5) * alpha])
        velocities = np.tile([*(end - start) / tau, alpha], (tau, 1))
        tried[seen] = np.array([reference_local(flow, points, velocities) for flow in model.flows])
    best = max(tried, key=lambda seen: (tried[seen] @ weights).max())
    found = model.match(steady(start, end), partial=True)
    assert found.seen[0] == best == 9 / 16
    np.testing.assert_allclose(found.likelihood[0], tried[best] @ weights, rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(found.dominance[0], np.bincount(tried[best].argmax(axis=0), weights, 4))


@given(st.lists(st.integers(0, 24), min_size=4, max_size=20).filter(lambda counts: len(set(counts)) > 1))
def test_kurtosis_matches_scipy(counts):
    shares = np.array(counts) / sum(counts)
    assert excess_kurtosis(shares[None])[0] == pytest.approx(stats.kurtosis(shares), abs=1e-9)


def test_kurtosis_still_tells_ambiguity_with_two_or_three_classes():
    two = excess_kurtosis(np.array([[1, 0], [0.8, 0.2], [0.5, 0.5]]))
    three = excess_kurtosis(np.array([[1, 0, 0], [0.8, 0.2, 0], [0.5, 0.5, 0], [1 / 3] * 3]))
    np.testing.assert_allclose(two[[0, 2]], [22 / 7, -2 / 3])  # one of eight, and two of eight
    np.testing.assert_allclose(three[:3], two)
    assert (np.diff(three) < 0).all()


def test_equal_dominance_is_the_most_ambiguous():
    assert excess_kurtosis(np.full((1, 5), 0.2)) == [-2]


def test_gamma_is_the_least_training_normality_and_half_of_it_the_limit(model, roads):
    trained = model.score(roads, False, 0)
    assert trained["route"].to_list() == np.repeat(range(4), 5).tolist()
    np.testing.assert_allclose(model.gammas, trained["normality"].to_numpy().reshape(4, 5).min(axis=1))
    drifting = gprf.read_tracks(road("a", 0, 0, side=-12, count=60))
    scores = model.score(drifting, False, 0).drop_nulls("route")
    assert scores["anomalous"].to_list() == (scores["normality"] < 0.5 * scores["gamma"]).to_list()
    assert scores["anomalous"].any()
    assert not scores.filter(pl.col("normality") < pl.col("gamma"))["anomalous"].all()


def test_time_is_normalised_and_every_class_has_as_many_samples(model):
    for flow in model.flows:
        np.testing.assert_allclose(flow.samples[:, 2], np.repeat(np.arange(12) + 0.5, 3))
    # Class c is at u = 100 (t / 12)^2 whatever a track's duration, so y_u = 200 t / 144 a frame.
    flow = model.flow("c")
    u, _, t = flow.samples.T
    np.testing.assert_allclose(u, 100 * (t / 12) ** 2, atol=1e-9)
    np.testing.assert_allclose(flow.processes[0].y * flow.units[0], 200 * t / 144)
    np.testing.assert_allclose(flow.processes[2].y * flow.units[2], 1)


def test_the_learned_trajectory_follows_the_class(model):
    points, flow = model.flow("a").learned_trajectory()
    np.testing.assert_allclose(points[:, 0], 100 * (np.arange(12) + 0.5) / 12)
    np.testing.assert_allclose(points[:, 1], 0.4, atol=0.41)
    np.testing.assert_allclose(flow, np.tile([100 / 12, 0, 1], (12, 1)), rtol=0.03, atol=1e-6)


def test_the_learned_trajectory_has_the_least_variance_in_its_frame(model):
    flow = model.flow("a")
    points = flow.learned_trajectory()[0]
    for aside in (-0.2, 0.2):
        assert (flow.uncertainty(points + np.array([0, aside, 0])) > flow.uncertainty(points)).all()


def test_samples_are_drawn_evenly_and_without_replacement():
    chosen = draw(5, 1000, 3, np.random.default_rng(0))[0]
    assert all(len(set(frame)) == 3 for frame in chosen.reshape(-1, 3))
    assert stats.chisquare(np.bincount(chosen)).pvalue > 0.01


def test_a_class_of_one_track_gets_as_many_distinct_samples():
    chosen, moments = draw(1, 10, 3, np.random.default_rng(0))
    assert set(chosen) == {0}
    assert len(set(moments)) == 30


@given(st.lists(st.floats(0.01, 100), max_size=30), st.integers(0, 100))
def test_positions_match_numpy_at_uneven_times(gaps, seed):
    rng, t = np.random.default_rng(seed), np.cumsum([5.0, *gaps])
    xy, moments = rng.normal(size=(len(t), 2)), np.array([0, 1, *rng.random(20)])
    found = Spans(t, xy, np.array([0]), np.array([len(t)])).positions(moments)[0]
    expected = [np.interp(t[0] + moments * (t[-1] - t[0]), t, axis) for axis in xy.T]
    np.testing.assert_allclose(found.T, expected, atol=1e-9)
