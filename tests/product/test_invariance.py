"""Nothing may depend on where the scene lies, how it is turned or measured, or how its rows are written."""

from functools import cache

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from simulate import damage, inject_incidents, simulate

import gprf


@cache
def traffic():
    return damage(inject_incidents(simulate(seconds=900, rate=5, seed=5), each=1)[0])[0]


def outcome(table, north):
    """By the ids in the column `own`: each track's route, each trip, and each alert."""
    result = gprf.analyze(gprf.read_tracks(table, y_axis="up"), north=north)
    own = dict(table.select("track_id", "own").unique().rows())
    trips = result.trips.select("track_ids", "status", "movement").rows()
    return (
        {own[track]: route for track, route in result.scores.select("track_id", "route").rows()},
        {(tuple(map(own.get, tracks)), *fate) for tracks, *fate in trips},
        {(own[track], *rest) for track, *rest in result.alerts.select("track_id", "t", "kind").rows()},
        result.counts.rows(),
    )


@cache
def expected():
    return outcome(traffic().with_columns(own="track_id"), 0)


@settings(max_examples=5)
@given(
    turn=st.integers(1, 359),
    scale=st.sampled_from([0.001, 0.3, 1, 25, 1000]),
    shift=st.sampled_from([0, -70 + 20j, 6e5 + 5.8e6j]),
    seed=st.integers(0, 99),
)
def test_routes_counts_and_alerts_stay_as_they_were(turn, scale, shift, seed):
    table = traffic()
    z = (
        (table["x"].to_numpy() + 1j * table["y"].to_numpy()) * np.exp(-1j * np.radians(turn)) + shift
    ) * scale
    names = np.random.default_rng(seed).permutation(table["track_id"].max() + 1)[table["track_id"]]
    changed = table.with_columns(
        x=z.real, y=z.imag, own="track_id", track_id=pl.format("car {}", pl.Series(names))
    )
    assert len(expected()[2]) >= 5
    assert outcome(changed.sample(fraction=1, shuffle=True, seed=seed), turn) == expected()
