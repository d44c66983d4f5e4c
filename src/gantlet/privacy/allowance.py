"""How much of the budget each step of schema learning takes."""

import math
from dataclasses import dataclass

from gantlet.privacy.ledger import Ledger


@dataclass(frozen=True)
class Allowance:
    """A step spends what makes its noise small beside the table's noisy size, within two shares of the budget.

    A large table therefore leaves nearly everything for its links, and a small one spends most on
    its columns, without which links are of no use.
    """

    ledger: Ledger
    rows: float
    limit: int

    def rho(self, columns: int, *, noise: float, least: float, most: float) -> float:
        """`noise` is the wanted scale as a share of the rows, when counting this many columns at once."""
        needed = columns * self.limit**2 / (2 * (noise * self.rows) ** 2)
        # No step takes more than a third of what is left, so the later ones always have some.
        return min(max(needed, least * self.ledger.rho), most * self.ledger.rho, self.ledger.left / 3)

    def rare(self, scale: float, deviations: float) -> float:
        """The noisy count up to which a bin may be empty, or hold only a few people."""
        return deviations * scale + 3 * self.limit


def fewest_rows(columns: float, limit: int, rho: float) -> float:
    """Below this size, even a value that most rows share could not be published."""
    return limit * (10 + 12 * math.sqrt(columns / rho))
