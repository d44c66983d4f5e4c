"""How much of the budget each step of schema learning takes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gantlet.privacy.ledger import Ledger


class Need(NamedTuple):
    """A step wants noise of the table's size over `precision`, for between two shares of the budget."""

    precision: float
    least: float
    most: float


TYPES = Need(40, 0.003, 0.05)
# What one search finds no longer takes weight from the next, which so reaches rarer values.
SEARCHES = (Need(60, 0.01, 0.1), Need(800, 0.02, 0.08), Need(1500, 0.02, 0.03))
CENSUS = Need(600, 0.04, 0.08)
RARE_SEARCH = Need(5500, 0.06, 0.3)
SPELLINGS = (Need(40, 0.005, 0.04), Need(200, 0.005, 0.04))
FIRST_LOOKS = (Need(100, 0.01, 0.06), Need(1000, 0.01, 0.04))
DATE_ORDER = Need(300, 0.005, 0.04)
ZOOM = Need(400, 0.01, 0.06)
LATE_ZOOM = Need(200, 0.005, 0.04)
SECOND_ZOOM = ZOOM._replace(precision=100)  # Every column gets one if this much is affordable.


@dataclass(frozen=True)
class Allowance:
    """A large table leaves most of the budget for its links. A small one spends most on its columns."""

    ledger: Ledger
    rows: float
    limit: int

    def _wanted(self, need: Need, columns: int) -> float:
        return columns * (self.limit * need.precision / self.rows) ** 2 / 2

    def affords(self, need: Need, columns: int) -> bool:
        return self._wanted(need, columns) <= need.most * self.ledger.rho

    def rho(self, need: Need, columns: int) -> float:
        """The cost of counting this many columns at once. It leaves something for the later steps."""
        share = min(max(self._wanted(need, columns) / self.ledger.rho, need.least), need.most)
        return min(share * self.ledger.rho, self.ledger.left / 3)

    def rare(self, scale: float, deviations: float) -> float:
        """The noisy count up to which a bin may be empty, or hold only a few people."""
        return deviations * scale + 3 * self.limit


def fewest_rows(columns: float, limit: int, rho: float) -> float:
    """Below this size, even a value that most rows share could not be published."""
    return limit * (10 + 16 * math.sqrt(columns / rho))
