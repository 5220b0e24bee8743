import pytest
from simulate import simulate

import gprf


@pytest.fixture(scope="session")
def known():
    return simulate(seconds=1200, rate=5, seed=3)


@pytest.fixture(scope="session")
def others():
    return simulate(seconds=1200, rate=5, seed=4)


@pytest.fixture(scope="session")
def labelled(known):
    return gprf.learn(known, label="route")


@pytest.fixture(scope="session")
def found(known):
    return gprf.learn(gprf.read_tracks(known, unit="m", y_axis="up"), north=0)
