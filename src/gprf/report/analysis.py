"""The report of the main job."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gprf.files import PathLike, write_text
from gprf.report.page import render

if TYPE_CHECKING:
    from gprf.analysis import Analysis
    from gprf.traffic.compare import Comparison


def write_report(
    analysis: Analysis, path: PathLike, title: str | None = None, comparison: Comparison | None = None
) -> None:
    tally = analysis.tally
    totals = dict(zip(tally.movements, tally.grid(tally.counted).sum(axis=0).tolist(), strict=True))
    page = render("analysis.html", title=title, totals=totals, notes=analysis.notes, comparison=comparison)
    write_text(path, page)
