"""Find the header among a sheet's first rows.

Column names are published without protection, so a row of data must never pass for them.
"""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from gantlet.data.errors import InputError, listing
from gantlet.data.kinds import Kind, kinds_of
from gantlet.data.table import check_size

Row = Sequence[str]

PREAMBLE = 30  # Rows that may stand above the header.
SAMPLE = 500  # Rows that a header is compared with.


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def locate(rows: Sequence[Row], header: bool | None) -> tuple[int, list[str]]:
    """The position of the first row of data, and the headings. `header` is None unless the user said."""
    extents = Counter(extent(row) for row in rows if filled(row))
    if not extents:
        raise InputError("it is empty")
    usual = extents.most_common(1)[0][0]
    check_size(0, usual)
    if header is False:
        lengths = Counter(len(row) for row in rows if filled(row))
        return 0, [""] * lengths.most_common(1)[0][0]
    at = _first_wide_row(rows, usual)
    headings = [cell.strip() for cell in rows[at]]
    body = [row for row in rows[at + 1 : at + SAMPLE] if filled(row) and row != rows[at]]
    if header is None and (reason := _looks_like_data(headings, body)):
        raise InputError(
            f"row {at + 1} looks like data, not column names: {reason}. Column names are published, so "
            "pass --no-header if the file has none, or --header if these are its names"
        )
    return at + 1, headings[: extent(headings)]


def _first_wide_row(rows: Sequence[Row], usual: int) -> int:
    """Pass over titles, export details and a row of group names."""
    needed = min(usual, max(2, usual // 2 + 1))
    for at, (row, below) in enumerate(itertools.pairwise([*rows[:PREAMBLE], ()])):
        if filled(row) < needed or (row[0].lstrip().startswith("# ") and filled(row) < usual):
            continue
        distinct = len({cell.strip() for cell in row} - {""})
        narrow = extent(row) < usual and (extent(row) <= 2 or not filled(below))
        groups = distinct < usual - 1 and _all_names(below, usual) and distinct < filled(below)
        if not (narrow or (row[0].strip().endswith(":") and filled(row) == 2) or (groups and at < 3)):
            return at
    return next(at for at, row in enumerate(rows) if filled(row))


def _all_names(row: Row, usual: int) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(set(cells)) >= usual and bool(np.all(kinds_of(pl.Series(cells)) == Kind.WORDS))


def _looks_like_data(headings: list[str], body: Sequence[Row]) -> str:
    kinds = kinds_of(pl.Series(headings, dtype=pl.String))
    numbers = [heading for heading, kind in zip(headings, kinds, strict=True) if kind == Kind.NUMBER]
    counting = _counts_up(numbers, whole_row=len(numbers) == len(headings))
    for at, (heading, kind) in enumerate(zip(headings, kinds, strict=True)):
        if not heading or (kind == Kind.NUMBER and counting):
            continue
        below = [row[at].strip() for row in body if at < len(row)]
        if kind in (Kind.NUMBER, Kind.DATE) or re.fullmatch(r"\S+@\S+\.\w+", heading):
            return f"cell {at + 1} is a number, a date or an e-mail address"
        if below.count(heading) >= min(3, max(1, len(below) / 10)):
            return f"cell {at + 1} recurs in its column"
        if re.search(r"\d", heading):
            pattern = re.compile(re.sub(r"\d+", r"\\d+", re.escape(heading)))
            if sum(bool(pattern.fullmatch(cell)) for cell in below) > len(below) / 2:
                return f"cell {at + 1} has the pattern of the cells below it"
    return ""


def _counts_up(numbers: list[str], whole_row: bool) -> bool:
    """Whether numeric headings are a count from 0 or 1, or a run of years."""
    if len(numbers) < (2 if whole_row else 3) or not all(n.isascii() and n.isdigit() for n in numbers):
        return False
    first = int(numbers[0])
    run = [str(n) for n in range(first, first + len(numbers))]
    return numbers == run and (first <= 1 or 1800 <= first <= 2100)


def name_columns(headings: Sequence[object]) -> tuple[list[str], dict[str, str | int]]:
    """A distinct name for each column, and the headings that are not their column's name."""
    names = [str(heading).strip() or f"column_{at + 1}" for at, heading in enumerate(headings)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is named {listing(repeated)}; give each its own name")
    labels: dict[str, str | int] = {}
    for name, heading in zip(names, headings, strict=True):
        if name != heading:
            labels[name] = int(heading) if isinstance(heading, int | np.integer) else str(heading)
    return names, labels
