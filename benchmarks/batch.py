"""`gprf batch` beside a loop over `gprf analyze`.

`camera_day` gives the cost of one camera's day for docs/scale.md (on Linux).
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from harness import GPRF, Row, run
from simulate import damage, simulate

SITES = 6


def camera_hour() -> pl.DataFrame:
    """1,200 vehicles at 10 points a second, as a poor tracker gives them."""
    return damage(simulate("junction", 3600))[0].select("track_id", "t", "x", "y", "class")


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        folder, hour = Path(name), camera_hour()
        sites = [folder / f"{number}.csv" for number in range(SITES)]
        for site in sites:
            hour.write_csv(site)
        run(*GPRF, "analyze", sites[0], "-o", folder / "warm")
        loop = sum(run(*GPRF, "analyze", site, "-o", folder / site.stem) for site in sites)
        first, again = (run(*GPRF, "batch", *sites, "-o", folder / "all") for _ in range(2))
    peer = "`analyze` on each in turn"
    return [
        Row(f"`batch`, {SITES} sites of an hour, all cores", peer, first, loop),
        Row("`batch`, the same again with nothing changed", peer, again, loop),
    ]


def camera_day() -> None:
    with TemporaryDirectory() as name:
        folder, hour = Path(name), camera_hour()
        hour.write_csv(folder / "hour.csv")
        run(*GPRF, "analyze", folder / "hour.csv", "-o", folder / "first")
        day = folder / "day.csv"
        pl.concat(
            hour.lazy().with_columns(pl.col("track_id") + 10**5 * at, (pl.col("t") + 3600 * at).round(1))
            for at in range(24)
        ).sink_csv(day)
        print(f"A day: {24 * len(hour):,} rows, {day.stat().st_size / 1e6:.0f} MB")
        for work, options in (("learning", []), ("with a scene", ["--scene", folder / "first/scene.gprf"])):
            command = [*GPRF, "batch", day, "-o", folder / work, *options]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            written = sum(file.stat().st_size for file in (folder / work).glob("*/*"))
            print(
                f"{work}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
                f"{usage.ru_maxrss * 1024 / 1e9:.1f} GB of memory, {written / 1e6:.0f} MB of results"
            )
