"""Read CSV, TSV, Parquet and Excel files, and data frames, as tables of text."""

import codecs
import csv
import gzip
import io
import itertools
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import webencodings

from gantlet.data import header
from gantlet.data.errors import InputError
from gantlet.data.frames import from_frame, spell
from gantlet.data.header import Row
from gantlet.data.table import Column, Form, Table, check_size

MAX_BYTES = 2**31
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")

_SEPARATORS = ",;\t|"
_CELLS_A_CHUNK = 300_000
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`header` is True or False where the user has said whether the first row holds column names."""

    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


def read_table(source: Any, options: ReadOptions | None = None) -> Table:
    """Read a path or a data frame."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        return _read_file(Path(source), options or ReadOptions()) if is_path else from_frame(source)
    except (
        InputError,
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {source if is_path else 'the data'}: {cause}.") from error


def _read_file(path: Path, options: ReadOptions) -> Table:
    name = path.name.lower()
    with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
        data = b"".join(itertools.islice(iter(lambda: file.read(2**24), b""), MAX_BYTES // 2**24 + 1))
    _check_bytes(len(data))
    name = name.removesuffix(".gz")
    if name.endswith(PARQUET_SUFFIXES):
        return _read_parquet(data)
    if name.endswith(EXCEL_SUFFIXES):
        return _from_rows(_sheet_rows(data, options.sheet), Form(container="excel"), options)
    return _read_text(data, options)


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB when unpacked")


def _read_parquet(data: bytes) -> Table:
    scan = pl.scan_parquet(io.BytesIO(data))
    check_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    frame = scan.drop("__index_level_0__", strict=False).collect()
    table = from_frame(frame)
    # Only the name of a type is kept: an enum's list of categories is data.
    types = {name: type(dtype).__name__ for name, dtype in zip(table.names, frame.dtypes, strict=True)}
    return replace(table, form=replace(table.form, container="parquet", types=types))


def _sheet_rows(data: bytes, sheet: str | None) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(io.BytesIO(data)):
        _check_bytes(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names if sheet in (None, name)}
    except CalamineError as error:
        raise InputError(f"it is not a readable workbook ({error})") from error
    used = [found for found in sheets.values() if found.height]
    if len(used) > 1 or not sheets:
        raise InputError(f"choose one of its sheets with --sheet: {', '.join(map(repr, book.sheet_names))}")
    return ([spell(cell) for cell in row] for found in used for row in found.iter_rows())


def _read_text(data: bytes, options: ReadOptions) -> Table:
    try:
        text, encoding = webencodings.decode(data, options.encoding, errors="strict")
    except LookupError as error:
        raise InputError(f"{options.encoding!r} is not an encoding; try utf-8 or windows-1252") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not {options.encoding} text. Name the file's encoding, "
            "for example --encoding windows-1252, or save it as UTF-8"
        ) from error
    line_end = re.search(r"\r\n|\r|\n|$", text)
    form = Form(
        container="text",
        separator=_separator(text[:1_000_000]),
        line_end=(line_end and line_end.group()) or "\n",
        encoding=encoding.codec_info.name,
        byte_order_mark=data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
    )
    return _from_rows(_text_rows(text, form.separator), form, options)


def _lines(text: str) -> Iterator[str]:
    return (line.group() for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(f"the quotes that open on line {line + 1} do not close properly ({error})") from error


def _separator(start: str) -> str:
    """The separator that gives most of the first lines, the header among them, the same width."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in start.splitlines()[:60] if line.strip()]

    def merit(separator: str) -> tuple[bool, int, bool]:
        widths = Counter(line.count(separator) for line in lines)
        width, agreeing = widths.most_common(1)[0] if lines else (0, 0)
        first = next((line for line in lines if line.count(separator) == width), "")
        # One column of decimal commas also agrees on a width, but its only heading does not.
        headed = bool(re.search(r"[^\W\d]", first)) or first == lines[0] if lines else False
        return width > 0 and headed, agreeing, separator != ","

    best = max(_SEPARATORS, key=merit)
    if merit(best)[0]:
        return best
    return ";" if any(re.fullmatch(r"-?[\d.]+,\d+", line.strip()) for line in lines[1:]) else ","


def _from_rows(rows: Iterator[Row], form: Form, options: ReadOptions) -> Table:
    start = list(itertools.islice(rows, header.PREAMBLE + header.SAMPLE))
    at, headings = header.locate(start, options.header)
    names, labels = header.name_columns(headings)
    rows = itertools.chain(start[at:], rows)
    chunks: list[pl.DataFrame] = []
    while chunk := list(itertools.islice(rows, _CELLS_A_CHUNK // len(names))):
        even = (row if len(row) == len(names) else _fit(row, len(names), at + i) for i, row in enumerate(chunk))
        cells = zip(*even, strict=True)
        chunks.append(pl.DataFrame([pl.Series(n, c, pl.String) for n, c in zip(names, cells, strict=True)]))
        at += len(chunk)
        check_size(at, len(names))
    if not chunks:
        raise InputError("it has no rows of data")
    has_header = options.header is not False
    columns = {name: Column.of(pl.concat([chunk.drop_in_place(name) for chunk in chunks])) for name in names}
    table = Table(columns, replace(form, header=has_header, labels=labels if has_header else {}))
    return _records(table, headings)


def _fit(row: Row, width: int, position: int) -> Row:
    if header.extent(row) > width:
        raise InputError(
            f"row {position + 1} has {header.extent(row)} cells, but there are {width} column names. "
            "Name every column, and quote any cell that holds the separator"
        )
    return [*row[:width], *[""] * (width - len(row))]


def _records(table: Table, headings: list[str]) -> Table:
    """Leave out empty rows, repeats of the header, and a last row of totals, which depends on everyone."""

    def rows_equal_to(cells: list[str]) -> np.ndarray:
        equal = np.ones(len(table), dtype=bool)
        for column, cell in zip(table.columns.values(), cells, strict=True):
            equal &= (column.values == cell).to_numpy()[column.codes]
        return equal

    kept = np.flatnonzero(~rows_equal_to([""] * len(headings)) & ~rows_equal_to(headings))
    if len(kept):
        last = (column.values[int(column.codes[kept[-1]])] for column in table.columns.values())
        kept = kept[:-1] if _TOTAL.fullmatch(next(filter(None, last))) else kept
    if not len(kept):
        raise InputError("it has no rows of data")
    return table if len(kept) == len(table) else table.take(kept)
