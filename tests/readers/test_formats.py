import json

import numpy as np
import pytest
from readers.samples import BOXES, FILES, POINTS, ottrk

import gprf

FEET = POINTS.sort("track_id", "t").select("x", "y").to_numpy()
FRAMES = np.tile(np.arange(1, 7), 2)


@pytest.mark.parametrize(
    ("name", "format", "seconds", "left_out"),
    [
        ("csv", "table", True, 0),
        ("json", "JSON", True, 0),
        ("jsonl", "JSON", True, 0),
        ("parquet", "parquet", True, 0),
        ("workbook", "workbook", True, 0),
        ("mot", "MOT", False, 0),
        ("cvat", "CVAT", False, 2),
        ("kitti", "KITTI", False, 1),
        ("obsmat", "ETH/UCY obsmat", False, 0),
        ("petrack", "PeTrack", True, 0),
        ("sumo", "SUMO", True, 0),
    ],
)
def test_each_format_is_recognised_by_content(read, name, format, seconds, left_out):
    tracks = read(FILES[name])
    assert tracks.reading.format == format
    assert tracks.keys["track_id"].to_list() == [0, 1]
    np.testing.assert_allclose(tracks.xy, FEET)
    np.testing.assert_allclose(tracks.t, FRAMES / 4 if seconds else FRAMES)
    assert tracks.clock.unit == ("s" if seconds else "frames")
    assert (tracks.reading.rows, sum(tracks.reading.left_out.values())) == (12 + left_out, left_out)


def test_drone_boxes_stand_at_their_centre_unless_told(read):
    tracks = read(FILES["sdd"])
    np.testing.assert_allclose(tracks.xy, FEET - [0, 20])
    assert tracks.reading.left_out == {"marked as lost": 1}
    assert tracks.classes.to_list() == ["Biker", "Biker"]
    assert not tracks.table["keyframe"].any()
    np.testing.assert_allclose(read(FILES["sdd"], anchor="bottom").xy, FEET)
    np.testing.assert_allclose(read(FILES["mot"], anchor="centre").xy, FEET - [0, 20])


@pytest.mark.parametrize("content", [FILES["packed ottrk"], ottrk("1.1"), ottrk("1.0", centred=True)])
def test_each_version_of_ottrk(read, content):
    tracks = read(content)
    np.testing.assert_allclose(tracks.xy, FEET)
    assert tracks.t.tolist() == (1715670000 + FRAMES / 4).tolist()


def test_gpx_is_projected_to_metres(read):
    tracks = read(FILES["gpx"])
    assert tracks.keys["track_id"].to_list() == ["ride 0", "ride 1"]
    # At 48 degrees north, a degree of latitude is 111,190 m.
    np.testing.assert_allclose(np.diff(tracks.xy[:6], axis=0), [[0, 11.119]] * 5, atol=1e-3)
    np.testing.assert_allclose(tracks.space.from_ground(tracks.xy), tracks.table.select("x", "y"), atol=1e-9)


@pytest.mark.parametrize(
    ("tail", "kind"),
    [("1,-1,-1,-1", None), ("1,4.5,5.5,0", None), ("0,3,0.25", "car"), ("1,1,1", "pedestrian"), ("", None)],
)
def test_mot_of_every_year(read, tail, kind):
    rows = (f"{f},{i}.0,{left},{top},{w},{h},{tail}".rstrip(",") for f, i, left, top, w, h in BOXES)
    tracks = read("\n".join(rows))
    np.testing.assert_allclose(tracks.xy, FEET)
    assert tracks.keys["track_id"].to_list() == [0, 1]
    assert tracks.classes.to_list() == [kind, kind]


def test_mot_detections_are_refused(read):
    with pytest.raises(gprf.InputError, match="detections, not tracks"):
        read("".join(f"{f},-1,10,20,30,40,0.9,-1,-1,-1\n" for f in range(1, 5)))


def test_mot17_counts_each_sequence_once(save, tmp_path):
    for name in ("MOT17-02", "MOT17-04"):
        for detector in ("DPM", "FRCNN", "SDP"):
            save(FILES["mot"], f"train/{name}-{detector}/gt/gt.txt")
            save("1,-1,1,2,3,4,1\n", f"train/{name}-{detector}/det/det.txt")
            save("[Sequence]\nframeRate=4\n", f"train/{name}-{detector}/seqinfo.ini")
    tracks = gprf.read_tracks(tmp_path)
    assert tracks.keys.rows() == [(0, "MOT17-02"), (1, "MOT17-02"), (0, "MOT17-04"), (1, "MOT17-04")]
    assert tracks.t[:6].tolist() == (FRAMES[:6] / 4).tolist()


def test_a_cvat_track_resumes_after_being_outside(read):
    points = "".join(
        f'<points frame="{f}" points="{f}.5,7" outside="{int(f == 2)}" keyframe="0"/>' for f in (0, 1, 2, 900)
    )
    tracks = read(f'<annotations><track id="4" label="ball">{points}</track></annotations>')
    assert (len(tracks), tracks.xy.tolist()) == (1, [[0.5, 7], [1.5, 7], [900.5, 7]])


def test_ultralytics_takes_the_frame_from_each_name(save, tmp_path):
    for frame in (1, 2, 10):
        save(f"2 0.{frame:02} 0.5 0.1 0.2 7\n0 0.9 0.9 0.1 0.1\n", f"labels/clip_{frame}.txt")
    tracks = gprf.read_tracks(tmp_path / "labels")
    assert tracks.t.tolist() == [1, 2, 10]
    np.testing.assert_allclose(tracks.xy, [[0.01, 0.6], [0.02, 0.6], [0.1, 0.6]])
    assert tracks.reading.left_out == {"no id": 3}
    with pytest.raises(gprf.InputError, match="no frame numbers"):
        gprf.read_tracks(save("2 0.1 0.5 0.1 0.2 7\n2 0.2 0.5 0.1 0.2 7\n"))


def test_petrack_in_centimetres(read):
    tracks = read("# framerate: 25\n# ID frame x y z\n1 0 100 250 176\n1 5 110 250 176\n")
    assert (tracks.space.unit, tracks.xy.tolist(), tracks.t.tolist()) == (
        "m",
        [[1, 2.5], [1.1, 2.5]],
        [0, 0.2],
    )


def test_sumo_csv_with_empty_steps_and_persons(read):
    tracks = read(
        "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_type;person_id;person_x;person_y\n"
        "0.00;;;;;;;\n1.00;f.0;1.5;2;bus;;;\n1.00;;;;;p;7;8\n2.00;f.0;2.5;2;bus;;;\n"
    )
    assert tracks.table.select("track_id", "t", "x").rows() == [("f.0", 1, 1.5), ("f.0", 2, 2.5), ("p", 1, 7)]


def test_ind_takes_rate_and_class_from_the_files_beside_it(save):
    save("recordingId,frameRate\n3,25\n", "03_recordingMeta.csv")
    save("recordingId,trackId,class\n3,0,bicycle\n", "03_tracksMeta.csv")
    rows = "recordingId,trackId,frame,xCenter,yCenter,width,length\n3,0,0,1,2,0.5,2\n3,0,5,2,2,0.5,2\n"
    tracks = gprf.read_tracks(save(rows, "03_tracks.csv"))
    assert (tracks.t.tolist(), tracks.xy.tolist()) == ([0, 0.2], [[1, 2], [2, 2]])
    assert (tracks.classes.to_list(), tracks.space.unit) == (["bicycle"], "m")


@pytest.mark.parametrize(
    ("header", "row", "step", "unit"),
    [
        ("Vehicle_ID,Frame_ID,Global_Time,Local_X,Local_Y", "7,{n},1163368{n}00,3,{n}", 0.1, "ft"),
        ("track_id,frame_id,timestamp_ms,agent_type,x,y", "7,{n},{n}00,car,3,{n}", 0.1, "m"),
        ("timestamp,id,center_easting,center_northing", "2024-05-14 07:00:0{n}+00:00,7,3,{n}", 1, "m"),
        ("BaseDateTime,LON,LAT,MMSI", "2024-05-14T07:0{n}:00,-74.{n},40.5,7", 60, "m"),
        ("time,icao24,lat,lon,callsign", "17156700{n}0,7,50.{n},8.5,DLH1", 10, "m"),
        (
            "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_index",
            "{n},2,9,4,0,0.9,7,{n}",
            1,
            "px",
        ),
    ],
)
def test_published_tables_by_their_names(read, header, row, step, unit):
    tracks = read("\n".join([header, *(row.format(n=n) for n in (1, 2, 3))]))
    assert (tracks.keys.rows(), tracks.space.unit) == ([(7,)], unit)
    np.testing.assert_allclose(np.diff(tracks.t), step, atol=1e-6)


def test_nested_json_records(read):
    frames = [{"frame": f, "objects": [{"id": 3, "xyxy": [f, 0, f + 2, 5]}]} for f in (0, 1)]
    assert read("\n".join(map(json.dumps, frames))).xy.tolist() == [[1, 5], [2, 5]]
    paths = {"tracks": [{"id": 3, "points": [{"t": t, "x": t, "y": 5} for t in (1, 2)]}]}
    assert read(json.dumps(paths, indent=1)).xy.tolist() == [[1, 5], [2, 5]]


def test_an_unknown_headerless_file_shows_its_first_row(read):
    rows = "0 7 1.5 2.5\n1 7 2.5 2.5\n"
    with pytest.raises(gprf.InputError, match=r'"0 7 1.5 2.5".*--columns'):
        read(rows)
    assert read(rows, columns="frame,id,x,y").xy.tolist() == [[1.5, 2.5], [2.5, 2.5]]


def test_format_overrules_the_content(read):
    rows = "1,7,10,20,0,0\n2,7,11,20,0,0\n"
    with pytest.raises(gprf.InputError, match="no header"):
        read(rows)
    assert read(rows, format="mot").xy.tolist() == [[10, 20], [11, 20]]
