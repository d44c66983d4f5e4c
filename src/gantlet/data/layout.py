"""Find a file's separator and the row that holds its column names.

Only rows that are too narrow to name the table's columns are ever passed over, and only the
majority of the rows below has a say. `header.py` then checks the row that is found.
"""

import csv
import itertools
from collections import Counter
from collections.abc import Sequence

import polars as pl

from gantlet.data.errors import InputError, listing
from gantlet.data.numbers import NumberStyle

Row = Sequence[str]

_SEPARATORS = ";\t,|"
_PREAMBLE = 30  # Rows that may stand above the header.
_VOTERS = 200


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def usual_length(rows: Sequence[Row]) -> int:
    return Counter(len(row) for row in rows if extent(row)).most_common(1)[0][0]


def first_filled(rows: Sequence[Row]) -> int:
    for at, row in enumerate(rows):
        if extent(row):
            return at
    raise InputError("it is empty")


def wide_header(rows: Sequence[Row]) -> int | None:
    """The header's position below any titles and export details, or None if the rows make just one column."""
    first = first_filled(rows)
    for width in (3, 2):
        at = next((at for at, row in enumerate(rows[: first + _PREAMBLE]) if extent(row) >= width), None)
        if at is None:
            continue
        # Spreadsheets pad titles with empty cells, so passing over one takes filled cells below.
        sizes = [len(row) if at == first else extent(row) for row in rows[at + 1 : at + _VOTERS] if extent(row)]
        if 2 * sum(size >= width for size in sizes) > len(sizes) or (at == first and not sizes):
            return at
    return None


def is_one_number(row: Row) -> bool:
    """Whether a row that was split at commas is really one number, such as 1,5."""
    return bool(NumberStyle.recognises(pl.Series([",".join(row[: extent(row)])]))[0])


def find_separator(lines: Sequence[str], has_header: bool) -> str:
    """The separator that splits the topmost row, of those that also split most of the rows below."""
    found = {}
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = list(itertools.islice(reader, _PREAMBLE + _VOTERS))
        if any(map(extent, rows)) and (at := wide_header(rows)) is not None:
            found[separator] = at, -extent(rows[at])
    best = min(found, key=found.__getitem__, default=",")
    firmer = [separator for separator in found if separator in ";\t"]
    # A title with one comma looks like a header, if decimal commas follow it.
    titled = best == "," and found.get(",", (0, 0))[1] == -2 and firmer
    if titled or (not has_header and len(found) > 1):
        raise InputError(f"its separator could be any of {listing(found)}; name it with --separator")
    return best
