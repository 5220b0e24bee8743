"""A camera on loopback that drops its connection."""

import logging

import pytest
from video import clips

from gprf import InputError, video
from gprf.video import feed


def test_a_camera_is_reconnected_and_its_password_is_never_shown(caplog, monkeypatch):
    monkeypatch.setattr(feed, "FIRST_RETRY_SECONDS", 0.01)
    stream, times, ids = clips.transport_stream(), [], set()
    with caplog.at_level(logging.INFO, "gprf"), clips.camera([stream], None, [stream]) as url:
        camera = video.follow(url)
        for t, boxes in camera:
            times.append(t)
            ids.update(boxes.tracker_id.tolist())
            if len(times) == 95:
                camera.stop()
    assert len(ids) == 4 and times == sorted(set(times))
    assert "is back" in caplog.text and clips.PASSWORD not in caplog.text + camera.name


def test_a_refusal_names_the_camera_without_its_password(gprf_command, tmp_path):
    with clips.camera(None) as url:
        with pytest.raises(InputError, match=r"127\.0\.0\.1") as refusal:
            video.follow(url)
        code, _, said = gprf_command("analyze", url, "-o", tmp_path)
    assert code == 2 and clips.PASSWORD not in said + str(refusal.value)
