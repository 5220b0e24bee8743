"""Live work: a frame beside the peers, a day's memory, and twenty cameras over HTTP.

The traffic is the simulated junction's, laid over itself until about 50 objects are in view. The peers only
name each track's route; `Monitor.update` also raises the alerts and counts the trips.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import Row, best_time
from simulate import damage, simulate
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import gprf

OBJECTS, FPS, CAMERAS = 50, 25, 20
LOOP_SECONDS, SERVED_SECONDS = 300, 30


def crowd(rate, objects=OBJECTS):
    """Frames of (ids, xy, classes) that can be played in a loop, with `objects` in view on average."""
    table = damage(simulate(seconds=LOOP_SECONDS, rate=rate, seed=2), parked=0)[0]
    table = table.with_columns(frame=(pl.col("t") * rate).round().cast(pl.Int64))
    count = LOOP_SECONDS * rate
    layers = round(objects * count / len(table))
    shifted = [
        table.with_columns(
            pl.col("frame") + layer * count // layers, pl.col("track_id").cast(pl.Int64) * layers + layer
        )
        for layer in range(layers)
    ]
    table = pl.concat(shifted).with_columns(pl.col("frame") % count)
    parts = table.partition_by("frame", as_dict=True)
    return [
        (part["track_id"].to_numpy(), part.select("x", "y").to_numpy(order="c"), part["class"].to_list())
        for part in (parts.get((frame,), table.clear()) for frame in range(count))
    ]


def resampled(t, xy):
    moments = np.linspace(t[0], t[-1], 6)
    return np.concatenate([np.interp(moments, t, xy[:, axis]) for axis in (0, 1)])


def peer_times(tracks):
    """For one frame, with the features ready: extra trees, and a route's two GPs on the newest points."""
    labels = tracks.per_track("route").to_numpy()
    features = np.array(
        [resampled(tracks.t[rows], tracks.xy[rows]) for rows in map(tracks.rows, range(len(tracks)))]
    )
    trees = ExtraTreesClassifier(random_state=0).fit(features, labels)
    processes = []
    for route in np.unique(labels):
        points = tracks.take(labels == route).xy
        rows = np.random.default_rng(0).integers(len(points) - 1, size=100)
        processes += [
            GaussianProcessRegressor(RBF(10.0), alpha=0.1, optimizer=None).fit(points[rows], velocity)
            for velocity in (points[rows + 1] - points[rows]).T
        ]
    return {
        "extra trees": best_time(lambda: trees.predict_proba(features[:OBJECTS]), 20),
        "scikit-learn GPs": best_time(
            lambda: [process.predict(tracks.xy[:OBJECTS], return_std=True) for process in processes], 20
        ),
    }


def frame_rows(scene, tracks, frames):
    monitor, clock = gprf.Monitor(scene), iter(range(sys.maxsize))

    def play(some):
        for frame in some:
            monitor.update(next(clock) / FPS, *frame)

    ours = best_time(lambda: play(frames), 3) / len(frames)
    work = f"`Monitor.update`, {np.mean([len(frame[0]) for frame in frames]):.0f} live tracks"
    rows = [
        Row(work, peer, ours * 1e3, theirs * 1e3, 30, "ms") for peer, theirs in peer_times(tracks).items()
    ]

    # Fifty that never leave: each goes to and fro along a lane.
    monitor, lanes = gprf.Monitor(scene), [lane.centre for lane in scene.flow.lanes]
    sway = (1 - np.cos(np.linspace(0, 2 * np.pi, 1000, endpoint=False))) / 2
    paths = [
        [np.interp(np.roll(sway, 20 * k), np.linspace(0, 1, len(line)), axis) for axis in line.T]
        for k, line in ((k, lanes[k % len(lanes)]) for k in range(OBJECTS))
    ]
    lap = [(np.arange(OBJECTS), xy) for xy in np.ascontiguousarray(np.transpose(paths, (2, 0, 1)))]
    young = best_time(lambda: play(lap), 3)
    play(lap * 40)
    old = best_time(lambda: play(lap), 3)
    per_frame = 1e3 / len(lap)
    work = "`Monitor.update`, tracks half an hour old"
    return [*rows, Row(work, "two minutes old", old * per_frame, young * per_frame, 1.2, "ms", at_most=True)]


def memory_row(scene):
    """The resident size of the process, with one car parked in view all day and ids that never come back."""
    rate, monitor, sizes = 2, gprf.Monitor(scene), []
    frames, parked = crowd(rate, 10), np.array([[25.0, 25.0]])
    issued, fresh = {}, iter(range(1, sys.maxsize))
    jitter = np.random.default_rng(0).normal(0, 0.1, (len(frames), 2))
    for number in range(24 * 3600 * rate):
        ids, xy, _ = frames[number % len(frames)]
        for track in ids.tolist():
            earlier, seen = issued.get(track, (0, -np.inf))
            issued[track] = earlier if number - seen < 30 * rate else next(fresh), number
        xy = np.vstack([xy, parked + jitter[number % len(frames)]])
        monitor.update(number / rate, [*(issued[track][0] for track in ids.tolist()), 0], xy)
        if (number + 1) % (3600 * rate) == 0:
            sizes.append(psutil.Process().memory_info().rss / 1e6)
    return Row(
        "`Monitor`, most memory in 24 hours", "after the first", max(sizes), sizes[0], 1.1, "MB", at_most=True
    )


async def camera(port, name, bodies, start):
    """Post each frame when it is due, or at once if that has passed. Gives the events and the delays."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    events, delays = [], []
    for number, body in enumerate(bodies):
        due = start + number / FPS
        await asyncio.sleep(due - time.perf_counter())
        head = f"POST /scenes/{name}/observations HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        writer.write(head.encode() + b"\r\n\r\n" + body)
        reply = (await reader.readuntil(b"\r\n\r\n")).lower()
        content = await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        assert reply.split()[1] == b"200", content
        events += json.loads(content)["events"]
        delays.append(time.perf_counter() - due)
    writer.close()
    return events, delays


def service_rows(scene, frames):
    frames, names = frames[: SERVED_SECONDS * FPS], [f"camera{number}" for number in range(CAMERAS)]
    bodies = [
        json.dumps({"t": number / FPS, "ids": ids.tolist(), "xy": xy.tolist(), "classes": classes}).encode()
        for number, (ids, xy, classes) in enumerate(frames)
    ]
    monitor = gprf.Monitor(scene)
    expected = [
        event for number, frame in enumerate(frames) for event in monitor.update(number / FPS, *frame)
    ]
    last = monitor.close()

    async def post_all(port):
        start = time.perf_counter()
        return await asyncio.gather(
            *(camera(port, name, bodies, start + k / CAMERAS / FPS) for k, name in enumerate(names))
        )

    with tempfile.TemporaryDirectory() as folder:
        scene.save(Path(folder, "scene.gprf"))
        command = [
            sys.executable,
            "-m",
            "gprf",
            "serve",
            *(f"{name}=scene.gprf" for name in names),
            "--port",
            "0",
        ]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stdout.readline().rstrip("/\n").rpartition(":")[2])
                process = psutil.Process(server.pid)
                before = sum(process.cpu_times()[:2])
                results = asyncio.run(post_all(port))
                busy = sum(process.cpu_times()[:2]) - before
            finally:
                server.terminate()
        with closing(sqlite3.connect(Path(folder, "gprf-events.sqlite"))) as database:
            stored = Counter(name for (name,) in database.execute("SELECT scene FROM events"))

    assert expected and all(len(events) == len(expected) for events, _ in results), "events were lost"
    assert stored == dict.fromkeys(names, len(expected) + len(last)), "events were not stored"
    delays = np.array([delays for _, delays in results])
    work = f"`serve`, {CAMERAS} cameras at {FPS} frames a second, nothing lost"
    return [
        Row(f"{work}: processor time", "the time filmed", busy, SERVED_SECONDS, 1, at_most=True),
        Row(
            f"{work}: median reply",
            "a frame's time",
            np.median(delays) * 1e3,
            1e3 / FPS,
            1,
            "ms",
            at_most=True,
        ),
        Row(
            f"{work}: slowest reply",
            "a frame's time",
            delays.max() * 1e3,
            1e3 / FPS,
            None,
            "ms",
            at_most=True,
        ),
    ]


def measure() -> list[Row]:
    tracks = gprf.read_tracks(simulate(seconds=1800, seed=0), y_axis="up")
    scene, frames = gprf.analyze(tracks).scene, crowd(FPS)
    return [*frame_rows(scene, tracks, frames), memory_row(scene), *service_rows(scene, frames)]
