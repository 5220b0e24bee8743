import io

import numpy as np
import polars as pl
import pytest
from matplotlib.quiver import Quiver

import gprf
from gprf import figures

FORMULA = r"$\left$"


@pytest.fixture(scope="module", params=["paper", "flow"])
def scene(request, morning):
    table = morning.filter(pl.col("route").is_in(["EBL", "EBT", "NBT"]))
    table = table.with_columns(pl.col("route").replace("EBL", FORMULA))
    return gprf.learn(gprf.read_tracks(table, y_axis="down"), "route", request.param)


@pytest.fixture(scope="module")
def turning(unseen):
    return unseen.take((unseen.per_track("route") == "EBL").arg_true()[:2].to_numpy())


def drawn(figure):
    """Drawing fails on a route's name that is taken for a formula."""
    figure.savefig(io.BytesIO(), dpi=30)
    return figure


def test_every_route_rises_through_time(scene):
    figure = drawn(figures.mean_flow(scene))
    assert len(figure.legends[0].texts) == 3
    for line in figure.axes[0].lines[::2]:
        t = line.get_data_3d()[2]
        assert (np.diff(t) >= 0).all()
        assert (t[0], t[-1]) == pytest.approx((0, 1), abs=0.05)


def test_one_routes_flow_is_coloured_by_variance(scene):
    space, colour_bar = drawn(figures.mean_flow(scene, FORMULA)).axes
    assert len(space.collections[0].get_segments()) > 20
    assert ("variance" if scene.method == "paper" else "deviation") in colour_bar.get_ylabel()


def test_slices_point_the_way_of_travel(scene):
    early, late, _ = drawn(figures.flow_slices(scene, FORMULA, [0.02, 0.98])).axes
    first, last = (axes.findobj(Quiver)[0] for axes in (early, late))
    assert np.median(first.U) > 3 * abs(np.median(first.V))
    assert np.median(last.V) > 3 * abs(np.median(last.U))
    assert early.yaxis_inverted()


def test_bars_are_the_sorted_shares(scene, turning):
    bars = drawn(figures.sorted_dominance(scene, turning, turning.keys["track_id"][1])).axes[0]
    paper = scene.method == "paper"
    shares = scene.model.match(turning).dominance if paper else scene.model.probabilities(turning, False)
    assert [bar.get_height() for bar in bars.patches] == pytest.approx(sorted(shares[1], reverse=True))


def test_probabilities_along_a_track_end_at_its_route(scene, turning):
    figure = drawn(figures.along_track(scene, turning, turning.keys["track_id"][0]))
    routes = next(axes for axes in figure.axes if axes.get_ylabel() == "route probability")
    lines = {
        text.get_text(): line for text, line in zip(routes.get_legend().texts, routes.lines, strict=True)
    }
    chances = lines[FORMULA.replace("$", r"\$")].get_ydata()
    assert len(chances) == turning.sizes[0]
    assert chances[-1] > 0.5


def test_wrong_requests_say_what_to_do(scene, unseen):
    with pytest.raises(gprf.InputError, match=r"the routes are .*EBT"):
        figures.mean_flow(scene, "nowhere")
    with pytest.raises(gprf.InputError, match="shares from 0 to 1"):
        figures.flow_slices(scene, "EBT", [8])
    with pytest.raises(gprf.InputError, match="no track 99999"):
        figures.along_track(scene, unseen, 99999)
    with pytest.raises(gprf.InputError, match="choose by id"):
        figures.sorted_dominance(scene, unseen)
