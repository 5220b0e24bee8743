import pytest
from simulate import simulate

import gprf


@pytest.fixture(scope="session")
def morning():
    """A table to learn from."""
    return simulate(seconds=900, seed=0)


@pytest.fixture(scope="session")
def evening():
    """Other traffic at the same junction."""
    return simulate(seconds=900, seed=1)


@pytest.fixture(scope="session")
def unseen(evening):
    return gprf.read_tracks(evening)


@pytest.fixture(scope="session")
def paper_scene(morning):
    return gprf.learn(gprf.read_tracks(morning), "route", "paper")
