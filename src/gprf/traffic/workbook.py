"""The counts as a formatted workbook."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range, xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from gprf.files import PathLike, replacing
from gprf.traffic.counts import Tally
from gprf.traffic.intervals import COMPLETE, Moment, is_repeated

if TYPE_CHECKING:
    from gprf.traffic.compare import Comparison

MOST_CLASS_SHEETS = 20
FIRST_ROW = 5
"""Of a grid's counts, below its title and two rows of headings."""
STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15},
    "section": {"bold": True, "font_size": 12},
    "muted": {"font_color": "#5D6879"},
    "head": {
        "bold": True,
        "font_color": "#FFFFFF",
        "bg_color": "#1B2433",
        "align": "center",
        "text_wrap": True,
    },
    "left": {"align": "left"},
    "count": {"num_format": "#,##0"},
    "sum": {"bold": True, "bg_color": "#F4F6F9"},
    "foot": {"bold": True, "bg_color": "#F4F6F9", "top": 1},
    "peak": {"bg_color": "#FFF3D1"},
    "partial": {"italic": True, "font_color": "#8A93A1"},
    "share": {"num_format": "0%"},
    "error": {"num_format": "+0.0%;-0.0%;0.0%"},
    "decimal": {"num_format": "0.00"},
    "dated": {"num_format": "yyyy-mm-dd hh:mm", "align": "left"},
    "dated_finely": {"num_format": "yyyy-mm-dd hh:mm:ss", "align": "left"},
    "elapsed": {"num_format": "[h]:mm:ss", "align": "left"},
}


def write_workbook(
    tally: Tally, path: PathLike, title: str | None = None, comparison: Comparison | None = None
) -> None:
    """A summary, the counts of all motor vehicles and of each class, and how far they rest on repairs."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as workbook:
        # The date of writing would make the same input give different files.
        workbook.set_properties({"created": datetime(2000, 1, 1)})
        book = _Book(workbook, tally, title or "Traffic count")
        summary = book.sheet("Summary", "Summary")
        main, subject = tally.counted.filter("main"), tally.subject
        totals = book.grid("Counts", f"All {subject}", main, overview=True)
        book.summary(summary, totals)
        for place, name in enumerate(tally.classes[:MOST_CLASS_SHEETS] if len(tally.classes) > 1 else ()):
            own, shown = tally.counted.filter(pl.col("class").eq_missing(name)), name or "no class"
            tab = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", f"{place + 1}. {shown}")[:31]
            book.grid(tab, f"Class: {shown}", own)
        book.grid("Repaired", f"Of all {subject}: joined from fragments, or split", main.filter("repaired"))
        book.grid("Doubtful", f"Of all {subject}: counted on partial evidence", main.filter("doubtful"))
        if comparison is not None:
            book.comparison(comparison)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())


class _Book:
    def __init__(self, workbook: Workbook, tally: Tally, title: str) -> None:
        self.workbook, self.tally, self.title = workbook, tally, title
        self.formats: dict[tuple[str, ...], Any] = {}

    def style(self, *names: str) -> Any:
        if names not in self.formats:
            properties = {key: value for name in names for key, value in STYLES[name].items()}
            self.formats[names] = self.workbook.add_format(properties)
        return self.formats[names]

    def put(self, sheet: Worksheet, row: int, column: int, value: Any, *styles: str) -> None:
        """Text is written as text, whatever it looks like."""
        if value is None:
            sheet.write_blank(row, column, None, self.style(*styles))
        elif isinstance(value, str):
            sheet.write_string(row, column, value, self.style(*styles))
        else:
            sheet.write_number(row, column, value, self.style(*styles))

    def line(self, sheet: Worksheet, row: int, values: Iterable[Any], *styles: str, column: int = 0) -> None:
        for at, value in enumerate(values, column):
            self.put(sheet, row, at, value, *styles)

    def time(self, sheet: Worksheet, row: int, column: int, moment: Moment, *styles: str) -> None:
        if not isinstance(moment, datetime):
            elapsed = self.tally.clock.unit == "s" and moment >= 0
            self.put(
                sheet,
                row,
                column,
                moment / 86400 if elapsed else moment,
                "elapsed" if elapsed else "left",
                *styles,
            )
        elif is_repeated(moment):
            self.put(sheet, row, column, f"{moment:%Y-%m-%d %H:%M %Z}", *styles)
        else:
            look = "dated_finely" if self.tally.length % 60 else "dated"
            sheet.write_datetime(row, column, moment.replace(tzinfo=None), self.style(look, *styles))

    def sheet(self, tab: str, heading: str) -> Worksheet:
        sheet, clock = self.workbook.add_worksheet(tab), self.tally.clock
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")
        times = "Times are in frames, as there is no frame rate" if clock.unit == "frames" else None
        times = times or (
            "Times are as recorded" if clock.time_zone is None else f"Time zone {clock.time_zone}"
        )
        self.put(sheet, 0, 0, self.title, "title")
        self.put(sheet, 1, 0, f"{heading}. Intervals of {self.tally.interval_name}. {times}.", "muted")
        return sheet

    def grid(self, tab: str, heading: str, trips: pl.DataFrame, overview: bool = False) -> int:
        """A row per interval and a column per movement, with totals as formulas. Gives the totals' column."""
        tally, sheet = self.tally, self.sheet(tab, heading)
        labels = ["Source"] * tally.has_sources + ["Start", "End"]
        self.line(sheet, 3, [None] * len(labels), "head")
        self.line(sheet, 4, labels, "head")
        blocks, column = [], len(labels)
        for approach, names in tally.approaches.items():
            end = column + len(names)
            sheet.merge_range(3, column, 3, end, "", self.style("head"))
            self.put(sheet, 3, column, approach, "head")
            self.line(sheet, 4, [*names, "Total"], "head", column=column)
            sheet.set_column(column, end, min(max(8, *(len(name) + 2 for name in names)), 24))
            blocks.append((column, end, tally.grid(trips, names)))
            column = end + 1
        after = ["Total", "Recorded"] + ["Unassigned"] * overview
        self.line(sheet, 3, [None] * len(after), "head", column=column)
        self.line(sheet, 4, after, "head", column=column)
        sheet.set_row(3, 30)
        sheet.set_column(0, len(labels) - 1, 21 if tally.clock.dated or tally.has_sources else 11)
        sheet.set_column(column, column + 2, 12)
        sheet.freeze_panes(FIRST_ROW, len(labels))
        sheet.repeat_rows(3, 4)
        totals = tally.grid(trips).sum(axis=1)
        lost = tally.trips.filter(pl.col("status") == "unassigned")["interval"].to_numpy()
        unassigned = np.bincount(lost, minlength=len(totals))
        seen = np.bincount(tally.counted["interval"].to_numpy(), minlength=len(totals)) > 0
        rows = tally.intervals.select("source", "start", "end", "recorded").rows()
        for i, (source, start, end, recorded) in enumerate(rows):
            row = FIRST_ROW + i
            look = ("partial",) if recorded < COMPLETE else ("peak",) if tally.in_peak[i] else ()
            self.line(sheet, row, [source] * tally.has_sources, *look)
            self.time(sheet, row, len(labels) - 2, start, *look)
            self.time(sheet, row, len(labels) - 1, end, *look)
            self.put(sheet, row, column + 1, recorded, "share", *look)
            if not recorded and not seen[i]:
                continue
            for first, last, counts in blocks:
                self.line(sheet, row, counts[i], "count", *look, column=first)
                self.add(sheet, row, last, xl_range(row, first, row, last - 1), counts[i].sum(), "sum", *look)
            parts = "+".join(xl_rowcol_to_cell(row, last) for _, last, _ in blocks) or "0"
            self.add(sheet, row, column, parts, totals[i], "sum", *look)
            self.line(sheet, row, [unassigned[i]] * overview, "count", *look, column=column + 2)
        foot = FIRST_ROW + len(rows)
        self.line(sheet, foot, ["Total"] + [None] * (column + len(after) - 1), "foot")
        sums = {column: totals.sum()} | ({column + 2: unassigned.sum()} if overview else {})
        for first, _, counts in blocks:
            sums |= dict(enumerate([*counts.sum(axis=0), counts.sum()], first))
        for at, value in sums.items():
            self.add(sheet, foot, at, xl_range(FIRST_ROW, at, foot - 1, at), value, "foot")
        legend = "Yellow: a peak hour. Grey italics: only partly recorded. Empty: not recorded."
        self.put(sheet, foot + 2, 0, legend, "muted")
        return column

    def add(self, sheet: Worksheet, row: int, column: int, cells: str, value: int, *styles: str) -> None:
        sheet.write_formula(row, column, f"=SUM({cells})", self.style("count", *styles), int(value))

    def summary(self, sheet: Worksheet, totals_column: int) -> None:
        tally, classes = self.tally, self.tally.classes
        sheet.set_column(0, 0, 38)
        sheet.set_column(1, max(len(classes), len(tally.movements)) + 4, 11)
        self.put(sheet, 3, 0, "Totals by class", "section")
        self.line(sheet, 4, ["Class", "Total", *tally.movements], "head")
        cells = {key[:2]: key[2] for key in tally.counted.group_by("class", "movement").len().rows()}
        row = 5
        for name in classes:
            counts = [cells.get((name, movement), 0) for movement in tally.movements]
            self.line(sheet, row, [name or "no class", sum(counts), *counts], "count")
            row += 1
        main = tally.grid(tally.counted.filter("main")).sum(axis=0)
        self.line(sheet, row, [f"All {tally.subject}", main.sum(), *main], "count", "foot")
        row += 2
        if tally.peaks:
            self.put(sheet, row, 0, f"Peak hours, {tally.subject}", "section")
            self.line(sheet, row + 1, ["Hour", "Total", *tally.movements, "Peak hour factor"], "head")
            row += 2
            for peak in sorted(tally.peaks, key=lambda peak: (peak.source or "", peak.since)):
                label = f"{peak.source or ''} {tally.span_label(peak.start, peak.end)}".strip()
                counts = [peak.by_movement.get(movement, 0) for movement in tally.movements]
                self.line(sheet, row, [label, peak.volume, *counts], "count")
                self.put(sheet, row, len(counts) + 2, peak.factor, "decimal")
                row += 1
            row += 1
        self.put(sheet, row, 0, "What became of the tracks", "section")
        for label, count in tally.outcomes.items():
            row += 1
            self.line(sheet, row, [label, count], "count")
        for note in tally.notes:
            row += 2
            self.put(sheet, row, 0, note, "muted")
        if len(tally.intervals) > 1:
            sheet.insert_chart(row + 2, 0, self.chart(totals_column))

    def chart(self, totals_column: int) -> Any:
        tally, last = self.tally, FIRST_ROW + len(self.tally.intervals) - 1
        chart, start = self.workbook.add_chart({"type": "column"}), int(tally.has_sources)
        chart.add_series(
            {
                "categories": ["Counts", FIRST_ROW, start, last, start],
                "values": ["Counts", FIRST_ROW, totals_column, last, totals_column],
                "fill": {"color": "#2563C9"},
                "gap": 30,
            }
        )
        chart.set_title({"name": f"All {tally.subject} per {tally.interval_name}", "name_font": {"size": 12}})
        chart.set_x_axis({"text_axis": True})
        chart.set_y_axis({"min": 0, "major_gridlines": {"visible": True, "line": {"color": "#DDE2EA"}}})
        chart.set_legend({"none": True})
        chart.set_size({"width": 900, "height": 300})
        return chart

    def comparison(self, comparison: Comparison) -> None:
        sheet, row = self.sheet("Comparison", "Beside a manual count"), 2
        sheet.set_column(0, 1, 21)
        sheet.set_column(2, 8, 12)
        self.put(sheet, row, 0, comparison.summary)
        for table in (comparison.by_movement, comparison.table):
            row += 2
            headings = (
                "GEH" if name == "geh" else name.replace("_", " ").capitalize() for name in table.columns
            )
            self.line(sheet, row, headings, "head")
            for values in table.rows(named=True):
                row += 1
                for column, (name, value) in enumerate(values.items()):
                    if name in ("start", "end"):
                        self.time(sheet, row, column, value)
                    elif name == "percent_error":
                        self.put(sheet, row, column, None if value is None else value / 100, "error")
                    else:
                        self.put(sheet, row, column, value, "decimal" if name == "geh" else "count")
