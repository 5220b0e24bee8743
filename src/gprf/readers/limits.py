"""The sizes past which input is refused. docs/formats.md states them."""

MAX_BYTES = 16 << 30
"""Of one file, unpacked. Ten million rows are about half a gigabyte."""
MAX_PACKING = 200
"""Unpacked over packed size. Track files pack 5 to 50 times."""
ANY_PACKING_BYTES = 64 << 20
"""Up to this unpacked size, any ratio is accepted."""
MAX_LINE_BYTES = 1 << 20
MAX_NESTING = 32
MAX_COLUMNS = 2_000
MAX_CELLS = 2_000_000_000
"""Rows times columns of a Parquet file, whose unpacked size is not known beforehand."""
MAX_SHEET_CELLS = 100_000_000
"""Rows times columns of a sheet, which is held with its empty cells."""


def unpacked_limit(packed: int) -> int:
    return min(MAX_BYTES, max(ANY_PACKING_BYTES, MAX_PACKING * packed))
