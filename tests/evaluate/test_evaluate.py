import json

import numpy as np
import polars as pl
import pytest

import gprf
from gprf.evaluate import evaluate
from gprf.evaluate.anomalies import marked

MARKUP = "<b>=north</b>"
QUICK = ("--methods", "dtw", "--seen", 1)


@pytest.fixture(scope="module")
def table():
    """Two parallel roads, which have the same derivatives, and one across. Tracks 36 to 38 go backwards."""
    rng, tracks = np.random.default_rng(0), []
    roads = [("near", (0, 0), (100, 0)), ("far", (0, 30), (100, 30)), (MARKUP, (50, -40), (50, 60))]
    for track in range(39):
        name, start, end = roads[track % 3]
        xy = np.linspace(start, end, rng.integers(20, 30)) + rng.normal(0, 0.5, 2)
        xy = (xy + rng.normal(0, 0.05, xy.shape))[:: 1 if track < 36 else -1]
        columns = {"track_id": track, "t": np.arange(len(xy)) / 2, "x": xy[:, 0], "y": xy[:, 1]}
        tracks.append(pl.DataFrame(columns | {"route": name, "odd": "no" if track < 36 else "yes"}))
    return pl.concat(tracks)


@pytest.fixture(scope="module")
def tracks(table):
    return gprf.read_tracks(table)


@pytest.fixture(scope="module")
def result(tracks):
    return evaluate(tracks, "route", anomalies="odd", seen=[0.5])


@pytest.fixture
def file(table, tmp_path):
    table.filter(odd="no").write_csv(tmp_path / "tracks.csv")
    return tmp_path / "tracks.csv"


def test_only_ddtw_confuses_parallel_roads(result):
    top1 = dict(result.summary.select("method", "top1").rows())
    assert top1.pop("ddtw") < 0.85
    assert top1 == {"flow": 1, "paper": 1, "dtw": 1}
    assert result.by_route.filter(method="ddtw", route=MARKUP)["recall"].item() == 1
    assert result.by_share.filter(pl.col("method") != "ddtw", seen=0.5)["top1"].to_list() == [1, 1, 1]


def test_anomalies_are_found_and_neither_taught_nor_tested(result):
    assert result.summary["auc"].min() == 1
    assert sorted(result.predictions["track_id"]) == list(range(36))


def test_similarity_matrices_have_a_diagonal_and_then_the_anomalies(result):
    assert result.shown.tolist() == [0, 1, 2, -1, -1, -1]
    for method in ("flow", "paper", "dtw"):
        for matrix in result.outcomes[method].matrices.values():
            assert matrix[:, :3].argmax(axis=0).tolist() == [0, 1, 2]


def test_the_files_agree_with_the_tables_and_names_stay_text(result, tmp_path):
    result.write(tmp_path)
    page, figures = ((tmp_path / name).read_text("utf-8") for name in ("report.html", "evaluation.json"))
    assert MARKUP not in page
    assert "&lt;b&gt;=north" in page
    assert page.count("<img") == 3
    given = pl.read_csv(tmp_path / "predictions.csv")
    assert json.loads(figures)["methods"]["ddtw"]["top1"] == (given["ddtw"] == given["label"]).mean()


def test_random_labels_are_not_learned(table):
    labels = dict(enumerate(np.random.default_rng(1).permutation(39) % 3))
    shuffled = gprf.read_tracks(table.with_columns(route=pl.col("track_id").replace_strict(labels)))
    assert evaluate(shuffled, "route", methods=["dtw", "paper"], seen=[]).summary["top1"].max() < 0.6


def test_the_seed_decides_the_folds(tracks):
    first, again, other = (
        evaluate(tracks, "route", methods=["dtw"], seen=[], seed=seed).tested for seed in (3, 3, 4)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_a_track_given_no_route_counts_as_wrong(table, tmp_path):
    astray = table.filter(odd="no").with_columns(pl.col("y") + 900 * (pl.col("track_id") == 0))
    result = evaluate(gprf.read_tracks(astray), "route", methods=["paper"], seen=[])
    assert result.predictions.filter(track_id=0)["paper"].item() is None
    assert result.summary["top1"].item() == pytest.approx(35 / 36)
    result.write(tmp_path)
    assert "near \N{RIGHTWARDS ARROW} no route (1)" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "content",
    [
        b"track_id\n36\n37\n38\n",
        b"\xef\xbb\xbfTrack ID;note\r\n36.0;a, b\r\n37;\r\n\r\n 38;c\r\n;\r\n",
        "id\tanomalous\n1\t0\n2\t\n36\t1\n37\tTRUE\n38\tu-turn\n".encode("utf-16"),
    ],
)
def test_a_list_of_anomalies_as_people_save_it(tracks, tmp_path, content):
    (tmp_path / "odd.csv").write_bytes(content)
    assert np.flatnonzero(marked(tracks, tmp_path / "odd.csv")).tolist() == [36, 37, 38]


@pytest.mark.parametrize(
    ("content", "message"),
    [("36\n37\n", "needs a track_id column"), ("track_id\n", "mark no track"), ("", "odd.csv")],
)
def test_an_unusable_list_of_anomalies(tracks, tmp_path, content, message):
    (tmp_path / "odd.csv").write_text(content)
    with pytest.raises(gprf.InputError, match=message):
        marked(tracks, tmp_path / "odd.csv")


def test_the_table_in_the_terminal(gprf_command, file):
    code, printed, _ = gprf_command("evaluate", file, "--label", "route", *QUICK)
    assert code == 0
    assert "36 tracks of 3 routes" in printed
    assert "right, whole track 100.0 %" in " ".join(printed.split())


def test_json_and_settings(gprf_command, file):
    def matrix(*more):
        printed = gprf_command("evaluate", file, "--label", "route", "--json", "--methods", "paper", *more)[1]
        return json.loads(printed)["methods"]["paper"]["matrices"]["likelihood"]

    assert np.max(matrix("--setting", "least_noise=2.0", "frames=8")) < 0.5 * np.max(matrix())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--label", "rout"), 'no column "rout"'),
        (("--label", "odd"), "two routes"),
        (("--label", "track_id"), "two routes"),
        (("--label", "route", "--seen", 50), "seen is 50"),
        (("--label", "route", "--folds", 1), "folds is 1"),
        (("--label", "route", "--folds", 99), "use fewer"),
        (("--label", "route", "--anomalies", "missing.csv"), "neither a file nor a column"),
        (("--label", "route", "--setting", "frames"), "such as frames=48"),
        (("--label", "route", "--setting", "l=3"), 'no option "l"'),
    ],
)
def test_mistakes_exit_with_a_message(gprf_command, file, arguments, message):
    code, printed, errors = gprf_command("evaluate", file, *arguments)
    assert (code, printed) == (2, "")
    assert message in " ".join(errors.split())
