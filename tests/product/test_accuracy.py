"""Accuracy moves one way: the figures in docs/accuracy.md are the limits."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES, COLUMNS, errors = map(
    runpy.run_path(ROOT / "benchmarks/accuracy.py").get, ("CASES", "COLUMNS", "errors")
)
PAGE = ROOT / "docs" / "accuracy.md"
SLACK = 0.8
"""Points of a percent, or three vehicles: what another processor's rounding may change."""


@pytest.mark.parametrize("name", ["roundabout", "camera's perspective", "2 frames a second", "50 tracks"])
def test_no_error_is_above_the_documented_one(name):
    row = next(line for line in PAGE.read_text().splitlines() if line.startswith(f"| {name} |"))
    committed = dict(zip(COLUMNS, map(float, row.strip("|").split("|")[1:]), strict=True))
    found = {column: 100 * error for column, error in errors(CASES[name]).items()}
    assert {column: error for column, error in found.items() if error > committed[column] + SLACK} == {}
