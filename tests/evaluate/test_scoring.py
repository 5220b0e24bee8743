"""The parts of an evaluation against scikit-learn, scipy and plain loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from gprf.evaluate import metrics
from gprf.evaluate.contenders import warping_distances
from gprf.evaluate.splits import stratified_folds

SEEDS = st.integers(0, 1000)


@given(SEEDS)
def test_per_route_figures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(0, 4, 40), rng.integers(-1, 3, 40)
    found = metrics.per_route(metrics.confusion(truth, predicted, 4))
    precision, recall, *_ = reference.precision_recall_fscore_support(
        truth, predicted, labels=range(4), zero_division=0
    )
    np.testing.assert_allclose(found["precision"], precision)
    np.testing.assert_allclose(found["recall"], recall)
    np.testing.assert_allclose(
        found["accuracy"], [((truth == k) == (predicted == k)).mean() for k in range(4)]
    )


@given(SEEDS)
def test_roc_with_ties_matches_scikit_learn(seed):
    anomalous = np.arange(50) < 9
    scores = np.random.default_rng(seed).integers(0, 8, 50) + 2.0 * anomalous
    false, true, area = metrics.roc(anomalous, scores)
    np.testing.assert_allclose(
        [false, true], reference.roc_curve(anomalous, scores, drop_intermediate=False)[:2]
    )
    assert area == pytest.approx(reference.roc_auc_score(anomalous, scores))


@pytest.mark.parametrize("right", [0, 7, 20])
def test_interval_matches_scipy(right):
    expected = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert metrics.wilson_interval(right, 20) == pytest.approx(tuple(expected), abs=1e-4)


def plain_warping(query, known, open_end):
    cost = np.full((len(query) + 1, len(known) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(len(query), len(known)):
        cost[i + 1, j + 1] = np.hypot(*query[i] - known[j]) + min(cost[i, j], cost[i + 1, j], cost[i, j + 1])
    return cost[-1, 1:].min() if open_end else cost[-1, -1]


@given(SEEDS, st.booleans())
def test_warping_matches_the_recurrence(seed, open_end):
    rng = np.random.default_rng(seed)
    queries, known = ([rng.normal(size=(n, 2)).cumsum(axis=0) for n in rng.integers(2, 14, 4)] for _ in "ab")
    expected = [[plain_warping(query, other, open_end) for other in known] for query in queries]
    np.testing.assert_allclose(warping_distances(queries, known, open_end), expected)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=6), st.integers(2, 5), st.integers(1, 20), SEEDS)
def test_folds_are_stratified_and_never_test_what_they_teach(sizes, folds, examples, seed):
    rng = np.random.default_rng(seed)
    routes = rng.permutation(np.repeat(np.arange(-1, len(sizes)), [3, *sizes]))
    splits = list(stratified_folds(routes, folds, examples, 10_000, rng))
    assert sorted(np.concatenate([test for _, test in splits])) == np.flatnonzero(routes >= 0).tolist()
    for training, test in splits:
        held = np.bincount(routes[test], minlength=len(sizes))
        assert not set(training) & set(test)
        assert (abs(held - np.array(sizes) / folds) < 1).all()
        assert np.bincount(routes[training]).tolist() == np.minimum(sizes - held, examples).tolist()


def test_a_limit_on_tested_tracks_keeps_each_routes_share():
    routes = np.repeat([0, 1, 2], [900, 98, 2])
    tests = [test for _, test in stratified_folds(routes, 2, 5, 100, np.random.default_rng(0))]
    assert np.bincount(routes[np.concatenate(tests)]).tolist() == [90, 10, 1]
