import pytest
from video import clips

import gprf


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Two cars that pass each other."""
    return clips.write(tmp_path_factory.mktemp("clips") / "two cars.mp4")


@pytest.fixture(scope="session")
def clip_tracks(clip):
    return gprf.track_video(clip)
