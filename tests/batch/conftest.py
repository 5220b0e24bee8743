from pathlib import Path

import polars as pl
import pytest

from gprf.job import Job
from gprf.readers import Options

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "junction.csv.gz"


@pytest.fixture(scope="session")
def days(tmp_path_factory):
    """Two short recordings of the example junction."""
    folder, table = tmp_path_factory.mktemp("days"), pl.read_csv(EXAMPLE)
    for number, name in enumerate(["monday", "unlucky"]):
        table.filter(pl.col("track_id") // 100 == number).write_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(scope="session")
def serial(days, tmp_path_factory):
    """What `analyze` writes for each of them, and the last one's result."""
    folder = tmp_path_factory.mktemp("serial")
    for path in sorted(days.iterdir()):
        result = Job(north=0).run([path], folder / path.stem, Options(), title=path.stem)
    return folder, result
