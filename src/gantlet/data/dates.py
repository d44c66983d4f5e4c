"""How dates and times are spelled. Their values are seconds since 1970, in UTC where a zone is given."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gantlet.data.errors import InputError

DAY = 86_400
EARLIEST, LATEST = -30_610_224_000.0, 253_402_214_400.0  # The years 1000 to 9999.


def _day_formats() -> list[str]:
    formats = ["%Y-%m-%d", "%Y/%m/%d", "%Y/%-m/%-d", "%Y-%-m-%-d", "%Y.%m.%d", "%Y%m%d"]
    for year, (day, month) in itertools.product(["%Y", "%y"], [("%d", "%m"), ("%-d", "%-m")]):
        formats += [mark.join([day, month, year]) for mark in "/.-"]
        formats += [mark.join([month, day, year]) for mark in "/-"]
        formats += [f"{day}-%b-{year}", f"{day} %b {year}"]
    for day in ("%d", "%-d"):
        formats += [f"{day} %B %Y", f"%b {day}, %Y", f"%B {day}, %Y", f"%b {day} %Y"]
    return [*formats, "%d%b%Y", "%Y-%m", "%Y%m"]


DAY_FORMATS = _day_formats()

_DAY = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|(?:1[89]|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:[0-2][0-9]|3[01])?"
    r"|(?:1[89]|20)[0-9]{2}-[01][0-9]"
    r"|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{2}){1,2}"
    r"|[0-9]{1,2}[- ]?[A-Za-z]{3,9}[- ]?(?:[0-9]{2}){1,2}|[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4}"
)
_STAMP = (
    rf"^(?P<day>{_DAY})?(?:(?P<join>^|[ T:]|, )(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?P<fraction>\.[0-9]{1,9})?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?:Z|UTC|GMT(?:[-+][01]?[0-9])?|[-+][01][0-9](?::?[0-5][0-9])?))?)?$"
)


def _parts(values: pl.Series) -> pl.DataFrame:
    return values.str.extract_groups(_STAMP).struct.unnest()


def _to_date(day_format: str) -> pl.Expr:
    """Read the first column. A month alone is its first day, and two-digit years run from 1940 to 2039."""
    if "d" not in day_format:
        return pl.when(pl.first().str.len_chars() == len(day_format) + 2).then(
            (pl.first() + " 01").str.to_date(f"{day_format} %d", strict=False)
        )
    date = pl.first().str.to_date(day_format, strict=False)
    if day_format == "%Y%m%d":
        return pl.when(pl.first().str.len_chars() == 8).then(date)
    return (
        pl.when(date.dt.year() >= 2040).then(date.dt.offset_by("-100y")).otherwise(date) if "%y" in day_format else date
    )


def _days(texts: pl.Series, formats: list[str]) -> pl.Series:
    """Days since 1970 by the first format that fits each text."""
    distinct = texts.drop_nulls().unique()
    readings = [_to_date(f).cast(pl.Float64) for f in formats]
    plausible = (pl.when(days.is_between(EARLIEST / DAY, LATEST / DAY)).then(days) for days in readings)
    days = distinct.to_frame().select(pl.coalesce(plausible)).to_series()
    return texts.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)


def _offset(zone: pl.Expr) -> pl.Expr:
    hours = zone.str.extract(r"([0-9]{1,2})").cast(pl.Float64).fill_null(0)
    minutes = zone.str.extract(r"[0-9]{2}:?([0-9]{2})").cast(pl.Float64).fill_null(0)
    return (hours * 3600 + minutes * 60) * pl.when(zone.str.contains("-")).then(-1).otherwise(1)


def _order(day_format: str) -> str:
    """`d` or `m` for a format of numbers that starts with the day or the month, else nothing."""
    first = day_format.replace("-", "")[1:2]
    return first if first in ("d", "m") and "b" not in day_format.lower() else ""


@dataclass(frozen=True, kw_only=True)
class DateStyle:
    """One way to write dates: strftime formats of the day and of the clock, and a fixed zone."""

    day: str = "%Y-%m-%d"
    clock: str = ""
    zone: str = ""
    capitals: bool = False
    monthly: str = ""  # "first" or "last", if every date is that day of its month.
    step: float = DAY

    def parse(self, values: pl.Series) -> np.ndarray:
        """Each text's moment, or NaN. Other spellings count too, unless they swap day and month."""
        if self.day not in [*DAY_FORMATS, ""]:
            stamps = values.str.to_datetime(self.day, strict=False, time_unit="ms")
            return stamps.dt.epoch("ms").to_numpy() / 1000
        parts = _parts(values)
        others = [f for f in DAY_FORMATS if _order(f) in ("", _order(self.day))]
        days = _days(parts["day"], [self.day, *others]) if self.day else parts["hour"].cast(pl.Float64) * 0
        hour, minute, second, fraction = (
            pl.col(part).cast(pl.Float64).fill_null(0) for part in ("hour", "minute", "second", "fraction")
        )
        afternoon = pl.col("half").str.contains("[Pp]").cast(pl.Float64)
        hour = (hour % 12 + 12 * afternoon).fill_null(hour)
        clock = hour * 3600 + minute * 60 + second + fraction - _offset(pl.col("zone").fill_null(self.zone))
        return (days * DAY + parts.select(clock).to_series()).to_numpy()

    def render(self, seconds: np.ndarray) -> pl.Series:
        local = np.clip(seconds + pl.select(_offset(pl.lit(self.zone))).item(), EARLIEST, LATEST)
        stamps = pl.Series(np.round(local * 1000).astype(np.int64)).cast(pl.Datetime("ms"))
        if self.monthly:
            first = stamps.dt.offset_by("15d").dt.month_start()
            stamps = first if self.monthly == "first" else first.dt.offset_by("-1d")
        text = stamps.dt.strftime(self.day + self.clock) + self.zone
        return text.str.to_uppercase() if self.capitals else text

    @staticmethod
    def recognises(values: pl.Series) -> np.ndarray:
        """Which texts are dates or times in some style."""
        found = (values.str.contains(_STAMP) & (values != "")).to_numpy(writable=True)
        if found.any():
            day = _parts(values.filter(found))["day"]
            found[found] = (day.is_null() | _days(day, DAY_FORMATS).is_not_null()).to_numpy()
        return found

    @staticmethod
    def shapes(values: pl.Series) -> list[pl.Series]:
        """For each date, the day formats that could have written it, its clock format, and its zone."""
        parts = _parts(values)
        distinct = parts["day"].drop_nulls().unique()
        day = pl.first()
        dates = {f: _to_date(f) for f in DAY_FORMATS}
        fitting = [
            pl.when(date.dt.strftime(f).str.to_lowercase() == day.str.to_lowercase(), date.dt.year() >= 1000).then(
                pl.lit(f)
            )
            for f, date in dates.items()
        ]
        case = pl.when(day.str.contains("[A-Z]{3}")).then(pl.lit("DAY")).otherwise(pl.lit("day"))
        date = pl.coalesce(
            pl.when(fits.is_not_null()).then(date) for fits, date in zip(fitting, dates.values(), strict=True)
        )
        place = pl.when(date.dt.day() == 1).then(pl.lit("first")).when(date == date.dt.month_end()).then(pl.lit("last"))
        shape = pl.concat_str(case, place.otherwise(pl.lit("")), *fitting, separator="|", ignore_nulls=True)
        days = distinct.to_frame().select(shape).to_series()
        return [
            parts["day"].replace_strict(distinct, days, default=None, return_dtype=pl.String),
            parts.select(_clock_shape()).to_series(),
            "zone|" + parts["zone"],
        ]

    @classmethod
    def from_shapes(cls, shapes: Mapping[str, float]) -> Self:
        """The style that explains a column's common shapes, given with their weights."""
        ranked = [shape.split("|") for shape in sorted(shapes, key=shapes.__getitem__, reverse=True)]
        clocks = [shape[1:] for shape in ranked if shape[0] == "clock"]
        clock = clocks[0][0] if clocks else ""
        if any("%-" in other for other, _ in clocks):
            clock = clock.replace("%H", "%-H").replace("%I", "%-I")
        places = {shape[1] for shape in ranked if shape[0].lower() == "day"}
        timeless = clocks and not places and clock[0] == "%"
        return cls(
            day="" if timeless else _day_format(shapes),
            clock=clock,
            zone=next((shape[1] for shape in ranked if shape[0] == "zone"), ""),
            capitals=any(shape[0] == "DAY" for shape in ranked),
            monthly=places.pop() if len(places) == 1 else "",
            step=min((float(step) for _, step in clocks), default=DAY),
        )


def _clock_shape() -> pl.Expr:
    def choose(condition: pl.Expr, yes: str, no: str | pl.Expr) -> pl.Expr:
        return pl.when(condition).then(pl.lit(yes)).otherwise(pl.lit(no) if isinstance(no, str) else no)

    digits = pl.col("fraction").str.len_chars().fill_null(0).cast(pl.Int32) - 1
    on_the_minute = pl.col("second").fill_null("00") == "00"
    on_the_quarter = on_the_minute & pl.col("minute").is_in(["00", "15", "30", "45"])
    midnight = on_the_minute & (pl.col("minute") == "00") & pl.col("hour").is_in(["0", "00"])
    midnight |= (
        on_the_minute
        & (pl.col("minute") == "00")
        & (pl.col("hour") == "12")
        & (pl.col("half").fill_null("").str.contains("[Aa]"))
    )
    return pl.concat_str(
        pl.lit("clock|"),
        "join",
        choose(pl.col("hour").str.len_chars() == 1, "%-", "%"),
        choose(pl.col("half").is_null(), "H:%M", "I:%M"),
        choose(pl.col("second").is_null(), "", ":%S"),
        choose(digits < 0, "", choose(digits <= 3, "%.3f", choose(digits <= 6, "%.6f", "%.9f"))),
        pl.col("half").str.replace("[AP][Mm]", "%p").str.replace("[ap][Mm]", "%P").fill_null(""),
        choose(
            pl.col("fraction").fill_null("").str.contains("[1-9]"),
            "|0.001",
            choose(midnight, f"|{DAY}", choose(on_the_quarter, "|900", choose(on_the_minute, "|60", "|1"))),
        ),
    )


def _day_format(shapes: Mapping[str, float]) -> str:
    votes = dict.fromkeys(DAY_FORMATS, 0.0)
    for shape, weight in shapes.items():
        kind, _, *formats = shape.split("|")
        for day_format in formats if kind.lower() == "day" else []:
            votes[day_format] += weight
    top = max(votes.values())
    best = [day_format for day_format, weight in votes.items() if weight == top]
    if top and {"d", "m"} <= {_order(day_format) for day_format in best}:
        raise InputError(
            "its dates could be day first or month first. Say which in a schema, "
            'with type = "date" and format = "%d/%m/%Y" or "%m/%d/%Y"'
        )
    return best[0]
