"""How numbers are spelled: marks, grouping, decimals, leading zeros, currencies and units."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gantlet.data.table import encode, mend

MAX_DECIMALS = 9
PLAIN_INTEGER = "|9||"  # The shape of 1234.

_DIGITS = (
    r"[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+"
    r"|[0-9]{1,3}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?"
    r"|[0-9]{1,3}(?:\.[0-9]{3})+(?:,[0-9]+)?"
    r"|[0-9]{1,3}(?:[ '][0-9]{3})+(?:[.,][0-9]+)?"
)
_UNIT = r" ?[%$€£¥₹]| ?°[CF]?| [A-Za-zμ][A-Za-zμ/]{0,7}|kg|mg|cm|mm|km|ml|lbs?"
_NUMBER = (
    rf"^(?P<sign>[-+]?)(?P<prefix>(?:[$€£¥₹] ?)?)(?P<late_sign>-?)(?P<digits>{_DIGITS})"
    rf"(?P<exponent>(?:[eE][-+]?[0-9]{{1,3}})?)(?P<suffix>(?:{_UNIT})?)$"
)


def _tidy(values: pl.Series) -> pl.Series:
    values = mend(values, lambda odd: odd.str.normalize("NFKC").str.replace_many({"\u2212": "-", "\u2019": "'"}))
    if (values.str.ends_with(")") | values.str.ends_with("-")).any():  # Accountants' negatives: (5.00) and 5.00-.
        return values.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    return values


def _parts(values: pl.Series) -> pl.DataFrame:
    return _tidy(values).str.extract_groups(_NUMBER).struct.unnest()


@dataclass(frozen=True, kw_only=True)
class NumberStyle:
    """One way to write numbers. `decimals` is None at full precision, and `whole` is for `12.0`, `40.0`."""

    mark: str = "."
    thousands: str = ""
    decimals: int | None = 0
    min_decimals: int = 0
    whole: bool = False
    width: int = 0
    prefix: str = ""
    suffix: str = ""

    @property
    def step(self) -> float:
        """The distance between neighbouring values that can be written, or 0 for no such limit."""
        return 0.0 if self.decimals is None else 1.0 if self.whole else 10.0**-self.decimals

    def parse(self, values: pl.Series) -> np.ndarray:
        """Each text's number, or NaN. A number in another unit or currency is not one of ours."""
        numbers = np.full(len(values), np.nan)
        if self.mark == ".":
            numbers = values.cast(pl.Float64, strict=False).to_numpy(writable=True)
        dressed = np.flatnonzero(np.isnan(numbers))
        if len(dressed):
            numbers[dressed] = self._parse_dressed(values.gather(dressed))
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _parse_dressed(self, values: pl.Series) -> np.ndarray:
        grouping = [" ", "'", "," if self.mark == "." else "."]
        digits = pl.col("digits").str.replace_many(grouping, [""]).str.replace(",", ".", literal=True)
        ours = (
            pl.col("prefix").str.strip_chars().is_in(["", self.prefix.strip()])
            & pl.col("suffix").str.strip_chars().is_in(["", self.suffix.strip()])
            & ~pl.col("digits").str.contains(rf"[{grouping[-1]}][0-9]{{0,2}}$|[{grouping[-1]}][0-9]{{4}}")
        )
        plain = pl.when(ours).then(pl.concat_str("sign", "late_sign", digits, "exponent"))
        return _parts(values).select(plain.cast(pl.Float64, strict=False)).to_series().to_numpy()

    def render(self, numbers: np.ndarray) -> pl.Series:
        numbers = numbers if self.decimals is None else np.round(numbers, self.decimals)
        sizes = pl.Series(np.abs(numbers))
        if self.decimals is None or sizes.gt(1e28).any():
            text = sizes.cast(pl.String)
        else:
            text = sizes.cast(pl.Decimal(38, self.decimals)).cast(pl.String)
            text = text.str.zfill(self.width + (self.decimals + 1 if self.decimals else 0))
            if self.thousands:
                whole = text.str.extract(r"^([0-9]+)").str.reverse().str.replace_all(r"([0-9]{3})\B", "${1},")
                text = whole.str.reverse() + text.str.strip_chars_start("0123456789")
            if self.min_decimals < self.decimals:
                text = text.str.replace(rf"(\.[0-9]{{{self.min_decimals}}}[0-9]*?)0+$", "${1}")
                text = text.str.strip_suffix(".")
        text = text.str.replace_many([",", "."], [self.thousands, self.mark])
        lead = pl.Series([self.prefix, "-" + self.prefix]).gather((numbers < 0).astype(np.int8))
        return lead + text + self.suffix

    @staticmethod
    def recognises(values: pl.Series) -> np.ndarray:
        """Which texts are numbers in some style."""
        return _tidy(values).str.contains(_NUMBER).to_numpy()

    @staticmethod
    def shapes(values: pl.Series) -> list[pl.Series]:
        """What each number looks like with its digits hidden: `$1,204.50` gives `$|9,999.99||`."""
        masked, codes = encode(_tidy(values).str.replace_many(list("12345678"), ["9"]))
        digits = (
            pl.col("digits")
            .str.replace(r"^0?([.,]|$)", "0_${1}")  # `0.125` cannot be grouped thousands.
            .str.replace(r"^9[09]{3,}([.,])", "0_${1}")  # Nor can `1234.125`.
            .str.replace(r"^9[09]*", "9")
        )
        padded = digits.str.contains(r"^0[09]")
        hidden = digits.str.replace_all("0", "9").str.replace(r"^9_$", "9")
        long = pl.col("digits").str.contains(rf"[.,][0-9]{{{MAX_DECIMALS + 1}}}") | (pl.col("exponent") != "")
        body = (
            pl.when(long)
            .then(pl.when(pl.col("digits").str.contains(",")).then(pl.lit("9,e")).otherwise(pl.lit("9.e")))
            .when(padded)
            .then(hidden.str.replace("^9", "0"))
            .otherwise(hidden)
        )
        zeros = pl.when(pl.col("digits").str.contains(r"[.,]0+$")).then(pl.lit("zeros")).otherwise(pl.lit(""))
        shapes = _parts(masked).select(pl.concat_str("prefix", body, "suffix", zeros, separator="|"))
        return [shapes.to_series().gather(codes)]

    @classmethod
    def from_shapes(cls, shapes: Mapping[str, float]) -> Self:
        """The style that explains a column's common shapes, given with their weights."""
        found = [(*shape.split("|"), weight) for shape, weight in (shapes or {PLAIN_INTEGER: 1.0}).items()]
        prefixes, bodies, suffixes, zeros, weights = zip(*found, strict=True)
        mark = _decimal_mark(bodies, weights)
        wholes, _, fractions = zip(*(body.partition(mark) for body in bodies), strict=True)
        lengths = np.array([np.inf if "e" in body else len(f) for body, f in zip(bodies, fractions, strict=True)])
        # A few longer fractions, such as one family of codes among whole ones, do not set the precision.
        longest = np.quantile(lengths, 0.85, weights=weights, method="inverted_cdf")
        affixes = list(zip(prefixes, suffixes, strict=True))
        prefix, suffix = max(affixes, key=lambda a: np.dot(weights, [a == other for other in affixes]))
        return cls(
            mark=mark,
            thousands=next((c for c in "".join(wholes) if c in ",. '"), ""),
            decimals=None if np.isinf(longest) else int(longest),
            min_decimals=0 if np.isinf(longest) else int(lengths.min()),
            whole=all(zero or not length for zero, length in zip(zeros, lengths, strict=True)),
            width=max((len(whole) for whole in wholes if whole.startswith("0")), default=0),
            prefix=prefix,
            suffix=suffix,
        )


def units_of(shapes: Iterable[str]) -> list[str]:
    """The different currencies and units among some shapes."""
    parts = (shape.split("|") for shape in shapes)
    return sorted({(part[0] + part[2]).strip().lower().removesuffix("s") for part in parts} - {""})


def _decimal_mark(bodies: Sequence[str], weights: Sequence[float]) -> str:
    votes = {".": 0.0, ",": 0.0}
    other = {".": ",", ",": "."}
    for body, weight in zip(bodies, weights, strict=True):
        marks = [c for c in body if c in votes]
        if not marks or body in ("9.999", "9,999"):
            continue
        votes[other[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]] += weight
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    # Only `1.234` is left. Beside whole numbers and no shorter fractions, its point groups thousands.
    # Alone it may be read either way: the output is spelled the same.
    return "," if "9.999" in bodies and "9" in bodies else "."
