"""Decide a column's type from its name, its schema and counts of its kinds of cell, noisy or exact."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gantlet.data import kinds
from gantlet.data.dates import DAY, DAY_FORMATS, DateStyle
from gantlet.data.errors import InputError
from gantlet.data.kinds import Kind, Style
from gantlet.data.numbers import NumberStyle
from gantlet.data.schema import Declared

STYLES: dict[str, Any] = {"number": NumberStyle, "date": DateStyle}


def decide_type(name: str, declared: Declared, tallies: np.ndarray, scale: float = 0.0) -> str:
    """One of category, number, date, identifier, name and text.

    `tallies` has a column for each `Kind`, and two rows: distinct values, and repeats of them.
    `scale` is the noise in each.
    """
    if declared.role not in (None, "data"):
        return {"person": "identifier"}.get(str(declared.role), str(declared.role))
    if declared.type:
        return {"integer": "number"}.get(declared.type, declared.type)
    rows = tallies.sum(axis=0)
    kind = main_kind(tallies)
    plain = {Kind.NUMBER: "number", Kind.DATE: "date"}.get(kind, "category")
    if declared.role == "data":
        return plain
    if kinds.names_a_person(name) or (kind == Kind.EMAIL and rows[kind] > 4 * scale):
        return "identifier"
    if kinds.names_personal_details(name):
        return "name"
    distinct = tallies[0, kind]
    variety = distinct / max(rows[kind], 1) if distinct > 20 + 3 * scale else 0.0
    if variety and kinds.names_a_person_loosely(name):
        return "identifier"
    if variety > 0.5 and kind != Kind.DATE and kinds.names_an_identifier(name):
        return "identifier"
    if kind == Kind.WORDS and variety > 0.1 and kinds.names_a_label(name):
        return "name" if name.lower().endswith("name") else "text"
    if kind == Kind.NUMBER and kinds.names_an_identifier(name) and rows[Kind.WORDS] > 0.02 * rows[kind] + 4 * scale:
        return "category"  # Codes of which some happen to be all digits.
    if kind == Kind.NUMBER and kinds.names_a_postcode(name) and variety < 0.03:
        return "category"  # Drawing the rarer ones from ranges would invent places.
    return "text" if kind == Kind.WORDS and variety > 0.5 else plain


def main_kind(tallies: np.ndarray) -> Kind:
    """The commonest kind among the cells that are not missing."""
    return Kind(1 + int(tallies.sum(axis=0)[1:].argmax()))


def decide_style(name: str, column_type: str, declared: Declared, shapes: dict[str, float]) -> Style:
    """The style of a number or date column with these common shapes, bowing to what its schema says."""
    if column_type == "number":
        number = NumberStyle.from_shapes(shapes)
        if declared.decimals is not None and not (declared.decimals == 0 and number.step == 1):
            fewest = min(number.min_decimals, declared.decimals) if shapes else declared.decimals
            return replace(number, decimals=declared.decimals, min_decimals=fewest, whole=False)
        return number
    if declared.format and declared.format not in DAY_FORMATS:
        timed = any(code in declared.format for code in ("H", "I", "T", "R"))
        return DateStyle(day=declared.format, step=1 if timed else DAY)
    if declared.format:
        shapes = {shape: weight for shape, weight in shapes.items() if not shape.lower().startswith("day|")}
        shapes[f"day||{declared.format}"] = 1.0
    try:
        return DateStyle.from_shapes(shapes)
    except InputError as error:
        raise InputError(f"Column {name!r}: {error}.") from error


def exact_shapes(column_type: str, values: pl.Series, weights: np.ndarray) -> dict[str, float]:
    """The total weight of each shape that these values have."""
    shapes = pl.concat(
        pl.DataFrame({"shape": series.cast(pl.String), "weight": weights.astype(float)})
        for series in STYLES[column_type].shapes(values)
    )
    return dict(shapes.drop_nulls().group_by("shape").sum().sort("shape").iter_rows())
