"""Rules such as `start <= end` that every output row obeys."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gantlet.data.dates import DateStyle
from gantlet.data.errors import InputError, listing
from gantlet.data.kinds import Style
from gantlet.data.numbers import NumberStyle
from gantlet.data.table import Column, find_name

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "!=": operator.ne, "<": operator.lt, ">": operator.gt}
_SIDE = r"\s*(`[^`]+`|[^`<>!=]+?)\s*"
_RULE = re.compile(rf"{_SIDE}({'|'.join(_COMPARISONS)}){_SIDE}")


def constant(text: str) -> float:
    """A plain number or an ISO date, as a user states one in a schema. NaN for anything else."""
    cell = pl.Series([text])
    number = NumberStyle().parse(cell)[0]
    return float(DateStyle().parse(cell)[0] if np.isnan(number) else number)


@dataclass(frozen=True)
class Rule:
    """Compares a column with another column or a constant. A row that lacks either value obeys it."""

    left: str
    comparison: str
    right: str | float

    @classmethod
    def parse(cls, text: str, names: list[str]) -> Self:
        match = _RULE.fullmatch(text)
        if not match:
            raise InputError(
                f"The rule {text!r} should compare a column with a column, a number or a date, using one of "
                f"{listing(_COMPARISONS)}. Put `backquotes` around a name that holds such a sign."
            )
        left, comparison, right = (part.strip("`") for part in match.groups())
        purpose = f"The rule {text!r}"
        bound = np.nan if right in names else constant(right)
        other = find_name(right, names, purpose) if np.isnan(bound) else bound
        return cls(find_name(left, names, purpose), comparison, other)

    @property
    def columns(self) -> list[str]:
        return [self.left, self.right] if isinstance(self.right, str) else [self.left]

    def check(self, types: Mapping[str, str]) -> None:
        """Refuse a rule that cannot be judged on columns of these types."""
        kinds = {types[name].replace("integer", "number") for name in self.columns}
        words = kinds == {"category"} and self.comparison == "!=" and len(self.columns) == 2
        if not (words or kinds in ({"number"}, {"date"})):
            found = ", ".join(f"{name!r} is of type {types[name]}" for name in self.columns)
            raise InputError(f"The rule {str(self)!r} needs numbers or dates, but {found}. Declare their type.")

    def holds(self, columns: Mapping[str, Column], styles: Mapping[str, Style]) -> np.ndarray:
        """Judge the rows as they are written, after rounding."""
        if self.comparison == "!=" and isinstance(self.right, str) and self.left not in styles:
            first, second = columns[self.left].cells(), columns[self.right].cells()
            return ((first != second) | (first == "")).to_numpy()

        def read(name: str) -> np.ndarray:
            column = columns[name]
            return styles[name].parse(column.values)[column.codes]

        left = read(self.left)
        right = read(self.right) if isinstance(self.right, str) else self.right
        return _COMPARISONS[self.comparison](left, right) | np.isnan(left) | np.isnan(right)

    def __str__(self) -> str:
        return f"{self.left} {self.comparison} {self.right}"
