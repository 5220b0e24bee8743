"""Every public sample, against a count made with the standard library alone."""

import bz2
import csv
import gzip
import json
from collections import Counter
from xml.etree import ElementTree

import pyarrow.parquet
import pytest

import gprf


def split(path, separator=None):
    lines = path.read_text().splitlines()
    return [line.split(separator) for line in lines if line.strip() and not line.startswith("#")]


def column(name, *same):
    """Each point's id. Rows that agree in the `same` columns too are copies."""

    def ids(path):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            rows = csv.reader(file)
            places = list(map(next(rows).index, (name, *same)))
            points = [tuple(row[at] for at in places) for row in rows]
        return [point[0] for point in (set(points) if same else points)]

    return ids


def cvat(path):
    tracks = ElementTree.parse(path).iter("track")
    return [track.get("id") for track in tracks for shape in track if shape.get("outside") == "0"]


COUNTS = {
    "*/*.parquet": lambda path: pyarrow.parquet.read_table(path)["track_id"].to_pylist(),
    "mot/*/*/gt/gt.txt": lambda path: [row[1] for row in split(path, ",")],
    "mot/BoT-SORT/*.txt": lambda path: [int(float(row[1])) for row in split(path, ",")],
    "mot/sdd-*.txt": lambda path: [row[0] for row in split(path) if row[6] == "0"],
    "formats/cvat-*.xml": cvat,
    "formats/*.gpx": lambda path: [0] * path.read_text().count("<trkpt"),
    "formats/*obsmat.txt": lambda path: [int(float(row[1])) for row in split(path)],
    "formats/kitti-*.txt": lambda path: [row[1] for row in split(path) if row[1] != "-1"],
    "formats/ngsim.csv": column("Vehicle_ID"),
    "formats/*.ottrk": lambda path: [
        row["track-id"] for row in json.loads(bz2.decompress(path.read_bytes()))["data"]["detections"]
    ],
    "formats/petrack.txt": lambda path: [row[0] for row in split(path)],
    "formats/sumo-fcd.xml": lambda path: [
        e.get("id") for e in ElementTree.parse(path).iterfind("timestep/*")
    ],
    "formats/supervision.csv": column("tracker_id"),
    "real/ais-*.csv": column("MMSI", "BaseDateTime"),
    "real/dlr-ut.csv.gz": column("id"),
    "real/vtp-drone.txt": lambda path: [int(float(row[1])) for row in split(path)],
}


@pytest.mark.parametrize("pattern", COUNTS)
def test_points_and_ids(shared_data, pattern):
    paths = sorted(shared_data.glob(pattern))
    assert paths
    for path in paths:
        tracks = gprf.read_tracks(path, columns="frame,id,x,y" if "vtp" in pattern else None)
        ids = COUNTS[pattern](path)
        found = dict(tracks.table["track_id"].cast(str).value_counts().rows())
        if path.suffix == ".gpx":
            assert list(found.values()) == [len(ids)]
        else:
            assert found == {str(name): count for name, count in Counter(ids).items()}, path


def test_labels_without_frames_are_refused(shared_data):
    with pytest.raises(gprf.InputError, match="no frame numbers"):
        gprf.read_tracks(shared_data / "formats" / "ultralytics-no-frames.txt")
