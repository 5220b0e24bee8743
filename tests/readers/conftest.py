import pytest

import gprf


@pytest.fixture
def save(tmp_path):
    def write(content, name="tracks.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    """Read this text or these bytes from a file whose name says nothing of its format."""
    return lambda content, **options: gprf.read_tracks(save(content), **options)
