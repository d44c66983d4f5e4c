"""What is publicly known of one column while its schema is learned."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gantlet.data.column_type import STYLES, decide_style, exact_shapes, main_kind
from gantlet.data.domain import OTHER, to_ticks
from gantlet.data.errors import InputError, listing
from gantlet.data.kinds import Kind, Style, is_missing
from gantlet.data.numbers import NumberStyle, units_of
from gantlet.data.schema import Declared
from gantlet.privacy.allowance import Allowance
from gantlet.privacy.ranges import Spread

# The census has a bin for each listed value, and then these.
BLANK, STRAY, UNLISTED = -3, -2, -1


@dataclass
class Draft:
    """Holds declared facts and noisy answers only. Methods that take `values` judge each on its own."""

    name: str
    declared: Declared
    type: str
    tallies: np.ndarray
    tally_scale: float
    dressed: float  # The numbers that are not plain integers.
    scale: float = 0.0  # The noise of `counts`.
    values: list[str] = field(default_factory=list)
    usual: str | None = None
    counts: np.ndarray = field(default_factory=lambda: np.zeros(3))
    late_variances: np.ndarray = field(default_factory=lambda: np.zeros(0))
    style: Style | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.values = [value for value in self.declared.categories or () if value]

    def _ours(self, values: pl.Series) -> np.ndarray:
        """Which values are numbers in a column of numbers, or dates in a column of dates."""
        if self.type == "date" and self.declared.format:
            return ~np.isnan(decide_style(self.name, "date", self.declared, {}).parse(values))
        if self.type in STYLES:
            return STYLES[self.type].recognises(values)
        return np.zeros(len(values), dtype=bool)

    @property
    def scattered(self) -> bool:
        """Whether this is a column of numbers or dates that seldom repeat."""
        distinct, repeats = self.tallies[:, main_kind(self.tallies)]
        return self.type in STYLES and bool(distinct > max(repeats / 30, 3 * self.tally_scale))

    @property
    def has_words(self) -> bool:
        return bool(self.tallies[1, [Kind.MISSING, Kind.WORDS]].max() > 2 * self.tally_scale)

    @property
    def is_plain(self) -> bool:
        """Whether the unlisted values are surely plain integers."""
        doubt = 2.5 * self.tally_scale
        return self.type == "number" and self.dressed < doubt < self.unlisted / 2.5

    def unfound(self, values: pl.Series, numbers: bool) -> list[pl.Series]:
        """The values that are not yet listed, with or without the column's own numbers or dates."""
        wanted = ~values.is_in([*self.values, "", OTHER]).to_numpy()
        if self.type in STYLES and not (numbers and self.declared.type is None):
            wanted &= np.where(self._ours(values), numbers, is_missing(values) | (self.declared.type is None))
        return [pl.select(pl.when(pl.Series(wanted)).then(values)).to_series()]

    def add(self, found: dict[str, float], first: bool) -> None:
        self.values += found
        if first and found:
            self.usual = max(found, key=found.__getitem__)

    @property
    def census_size(self) -> int:
        return len(self.values) + 3

    def census_bins(self, values: pl.Series) -> np.ndarray:
        listed = {value: at for at, value in enumerate(self.values)}
        bins = values.replace_strict(listed, default=-1, return_dtype=pl.Int32).to_numpy()
        blank = is_missing(values) if self.type in STYLES else (values == "").to_numpy()
        rest = np.select([blank, self._ours(values)], [BLANK, UNLISTED], STRAY)
        return np.where(bins >= 0, bins, self.census_size + rest)

    @property
    def usual_bin(self) -> int:
        """A guess at the fullest bin of the census."""
        rows = self.tallies.sum(axis=0)
        if self.usual is not None:
            return self.values.index(self.usual)
        if rows.argmax() == Kind.MISSING and not self.declared.complete:
            return self.census_size + BLANK
        return 0 if self.values else self.census_size + (UNLISTED if self.type in STYLES else STRAY)

    @property
    def unpublished(self) -> float | None:
        """The rows in categories not yet found, or None if the column is not one of open categories.

        A column with a single common number, such as 0, may be a flag whose other value is rare.
        """
        if self.type == "category" and not self.declared.complete:
            return float(self.counts[STRAY])
        flag = self.type == "number" and len(self.values) == 1 and self.unlisted < 0.03 * self.counts.sum()
        return self.unlisted if flag else None

    @property
    def promise(self) -> float:
        """From 0.2 to 1: lower where the unpublished rows are spread over too many values for any to be found."""
        distinct = self.tallies[0, Kind.WORDS] - 2 * self.tally_scale - len(self.values)
        return float(np.clip(self.counts[STRAY] / (30 * distinct), 0.2, 1)) if distinct > 0 else 1.0

    def add_rare(self, counts: dict[str, float], scale: float) -> None:
        """Give values that were found after the census their part of the rows that it left unlisted."""
        bins = self.census_bins(pl.Series(list(counts), dtype=pl.String))
        rows = np.array(list(counts.values()))
        np.subtract.at(self.counts, bins, rows)
        self.counts = np.insert(self.counts, len(self.values), rows)
        self.late_variances = scale**2 + (rows / 10) ** 2
        self.values += counts

    @property
    def unlisted(self) -> float:
        return float(self.counts[UNLISTED])

    def needs_range(self, allowance: Allowance) -> bool:
        if self.type not in STYLES:
            return False
        return self.unlisted > allowance.rare(self.scale, 3) or bool(self.declared.range and not self.values)

    def choose_style(self, shapes: dict[str, float]) -> None:
        """Use the shapes found among the unlisted values, or else those of the listed ones."""
        if self.type == "number" and len(units := units_of(shapes)) > 1:
            raise InputError(
                f"Column {self.name!r} mixes {listing(units)}. Convert it to one unit, "
                "or put the unit in a column of its own."
            )
        if self.type in STYLES:
            listed = pl.Series(self.values, dtype=pl.String)
            shapes = shapes or exact_shapes(self.type, listed, np.maximum(self.counts[: len(listed)], 1))
            self.style = decide_style(self.name, self.type, self.declared, shapes)
            if not shapes and self.type == "number" and self.declared.decimals is None:
                self.style = NumberStyle(decimals=None)
        elif self.type == "identifier" and main_kind(self.tallies) == Kind.NUMBER:
            self.style = NumberStyle()

    def _bounds(self) -> tuple[float, float]:
        """The lowest and highest ticks that the schema allows."""
        assert self.style is not None
        low, high = self.declared.range or (-np.inf, np.inf)
        step = self.style.step
        if not step:
            return low, high
        lowest = np.ceil(np.round(low / step, 6))
        return lowest, max(lowest, np.floor(np.round(high / step, 6)))

    def ticks(self, values: pl.Series) -> np.ndarray:
        assert self.style is not None
        ticks = np.clip(to_ticks(self.style.parse(values), self.style), *self._bounds())
        return np.where(values.is_in(self.values).to_numpy(), np.nan, ticks)

    def first_spread(self) -> Spread:
        whole = bool(self.style and self.style.step)
        if self.declared.range:
            return Spread.within(*self._bounds(), self.unlisted, whole)
        assert self.style is not None
        listed = to_ticks(self.style.parse(pl.Series(self.values, dtype=pl.String)), self.style)
        listed = listed[~np.isnan(listed)]
        # A few spikes, such as 0 and 999, say little about where the rest of a column lies.
        spread = Spread.anywhere(whole, listed if self.unlisted < self.counts.sum() / 2 else listed[:0])
        return replace(spread, rows=self.unlisted, sharp=self.type == "date")
