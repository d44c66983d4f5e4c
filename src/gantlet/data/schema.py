"""The public facts that a user declares about a table, in TOML. What is left out is learned privately."""

import datetime
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from gantlet.data.errors import InputError, listing
from gantlet.data.frames import spell
from gantlet.data.numbers import MAX_DECIMALS
from gantlet.data.rules import Rule, constant
from gantlet.data.table import Column, find_name

VERSION = 1
TYPES = ("category", "integer", "number", "date")
ROLES = ("data", "person", "identifier", "name", "text", "drop")
MAX_CATEGORIES = 10_000


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What is public about one column. A `range` is inclusive, in numbers or seconds since 1970."""

    type: str | None = None
    role: str | None = None
    range: tuple[float, float] | None = None
    categories: tuple[str, ...] | None = None
    decimals: int | None = None
    format: str | None = None
    missing: bool | None = None

    @property
    def complete(self) -> bool:
        """Whether the column's possible values are known."""
        return self.categories is not None or self.range is not None

    @classmethod
    def parse(cls, facts: Any) -> Self:
        if not isinstance(facts, Mapping):
            raise InputError('it should be a table of facts, such as type = "integer"')
        _check_keys(facts, [known.name for known in fields(cls)])
        for key, valid, wanted in (
            ("type", TYPES.__contains__, f"one of {listing(TYPES)}"),
            ("role", ROLES.__contains__, f"one of {listing(ROLES)}"),
            ("decimals", lambda d: type(d) is int and 0 <= d <= MAX_DECIMALS, f"from 0 to {MAX_DECIMALS}"),
            ("format", _is_date_format, 'a date format such as "%d/%m/%Y"'),
            ("missing", lambda m: isinstance(m, bool), "true or false"),
            ("range", lambda r: isinstance(r, list | tuple) and len(r) == 2, "[lowest, highest]"),
            ("categories", _is_category_list, f"a list of 1 to {MAX_CATEGORIES:,} values"),
        ):
            if key in facts and not valid(facts[key]):
                raise InputError(f"{key} should be {wanted}, not {facts[key]!r:.80}")
        parsed: dict[str, Any] = dict(facts, type=_implied_type(facts))
        if parsed["type"] == "integer":
            parsed["decimals"] = 0
        if "range" in facts:
            low, high = parsed["range"] = tuple(constant(spell(bound)) for bound in facts["range"])
            if not (math.isfinite(high - low) and low <= high):
                raise InputError("range should be two numbers or two ISO dates, the lower first")
        if "categories" in facts:
            spelled = pl.Series([spell(value) for value in facts["categories"]])
            parsed["categories"] = tuple(Column.of(spelled).values)
        return cls(**parsed)


def _is_category_list(values: Any) -> bool:
    return isinstance(values, list | tuple) and 0 < len(values) <= MAX_CATEGORIES


def _is_date_format(layout: Any) -> bool:
    try:
        written = pl.Series([datetime.datetime(2001, 2, 3)]).dt.strftime(layout)
        return "%" in layout and written.str.to_datetime(layout, strict=False).null_count() == 0
    except (pl.exceptions.PolarsError, TypeError, ValueError):
        return False


def _implied_type(facts: Mapping[str, Any]) -> str | None:
    allowed = list(TYPES)
    if "range" in facts:
        numeric = all(isinstance(bound, int | float) for bound in facts["range"])
        allowed = ["number", "integer"] if numeric else ["date"]
    for key, types in (("categories", ["category"]), ("format", ["date"]), ("decimals", ["number"])):
        allowed = [name for name in allowed if name in types] if key in facts else allowed
    if "type" in facts:
        allowed = [name for name in allowed if name == facts["type"]]
    if not allowed:
        raise InputError(f"{listing(sorted(facts.keys() - {'role', 'missing'}))} do not fit one type of column")
    return None if len(allowed) == len(TYPES) else allowed[0]


def _check_keys(facts: Mapping[str, Any], known: list[str]) -> None:
    if unknown := [key for key in facts if key not in known]:
        raise InputError(f"{listing(unknown)} is not known here; the choices are {listing(known)}")


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, Declared] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()

    def __getitem__(self, name: str) -> Declared:
        return self.columns.get(name, Declared())

    def with_person(self, unit: str | None) -> Self:
        """The same, with the column that `--unit` names marked as a person's identifier."""
        return self if unit is None else replace(self, columns={**self.columns, unit: Declared(role="person")})

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Mapping[str, Any] | None, names: list[str]) -> Self:
        """Read a TOML file, or a mapping of the same shape, for a table with these columns."""
        where = "the schema" if source is None or isinstance(source, Mapping) else str(source)
        try:
            if source is None or isinstance(source, Mapping):
                return cls._parse(source or {}, names)
            return cls._parse(tomllib.loads(Path(source).read_text("utf-8-sig")), names)
        except (InputError, OSError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise InputError(f"Cannot use {where}: {cause}.") from error

    @classmethod
    def _parse(cls, document: Mapping[str, Any], names: list[str]) -> Self:
        _check_keys(document, ["version", "rules", "columns"])
        if document.get("version", VERSION) != VERSION:
            raise InputError(f"it has version {document['version']}, and this Gantlet reads version {VERSION}")
        rules, tables = document.get("rules", []), document.get("columns", {})
        if not isinstance(rules, list) or not isinstance(tables, Mapping):
            raise InputError('write rules = ["start <= end"] as a list, and each column as [columns.NAME]')
        columns = {}
        for heading, facts in tables.items():
            name = find_name(heading, names, "[columns]")
            try:
                columns[name] = Declared.parse(facts)
            except InputError as error:
                raise InputError(f"column {name!r}: {error}") from error
        return cls(columns, tuple(Rule.parse(str(rule), names) for rule in rules))
