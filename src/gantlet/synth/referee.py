"""The referee: privately find the marginals that the generator gets most wrong, and measure them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gantlet.privacy.private_marginals import PrivateMarginals

_SELECTION_SHARE = 0.1
_HANDICAP = 0.35  # The error, in noise scales an entry, that is left after a marginal is measured and fitted.
_TARGET_SHARE = 0.125  # Of the turns: those that choose among the target's pairs alone.


@dataclass(frozen=True)
class Measurement:
    """Noisy counts of a pair of views."""

    first: int
    second: int
    counts: np.ndarray
    variances: np.ndarray | float


class Referee:
    """Spends all that is left of the budget, in equal parts, on a number of `turns`."""

    def __init__(self, marginals: PrivateMarginals, turns: int, target: int | None) -> None:
        self._marginals, self.turns = marginals, turns
        views = marginals.views
        self._finest = np.searchsorted(views.columns, views.columns)
        first, second = np.triu_indices(len(views.sizes))
        pair = (views.columns[first] != views.columns[second]) & (views.sizes[first] > 1) & (views.sizes[second] > 1)
        self._candidates = np.column_stack([first, second])[pair | (first == second)]
        sizes, self._columns = views.sizes[self._candidates], views.columns[self._candidates]
        one_way = self._columns[:, 0] == self._columns[:, 1]
        self._entries = np.where(one_way, sizes[:, 0], sizes.prod(axis=1))
        self._of_target = (self._columns == target).any(axis=1) & ~one_way

    def play(self, expected: np.ndarray, turns: int) -> Iterator[Measurement]:
        """Measure several marginals, each of other columns, given the generator's counts for pairs of groups."""
        ledger, limit = self._marginals.ledger, self._marginals.limit
        choose = self._marginals.against(expected)
        fresh = np.ones(len(self._candidates), dtype=bool)
        last = max(self.turns - turns, 0)
        while self.turns > last and fresh.any():
            rho = ledger.left / self.turns
            for_target = self.turns * _TARGET_SHARE % 1 < _TARGET_SHARE and (fresh & self._of_target).any()
            allowed = fresh & self._of_target if for_target else fresh
            handicaps = _HANDICAP * limit / math.sqrt(2 * rho) * self._entries[allowed]
            pair = choose("choosing links", rho * _SELECTION_SHARE, self._candidates[allowed], handicaps)
            fresh &= (self._columns != self._marginals.views.columns[list(pair)]).any(axis=1)
            measurement, determined = self._measure(*pair, expected)
            yield measurement
            # Coarse groups that determine each other suggest that the cells within them do too.
            finest = int(self._finest[pair[0]]), int(self._finest[pair[1]])
            if determined and finest != pair and self.turns:
                yield self._measure(*finest, expected)[0]

    def _measure(self, first: int, second: int, expected: np.ndarray) -> tuple[Measurement, bool]:
        ledger, views = self._marginals.ledger, self._marginals.views
        rho = ledger.left / self.turns
        self.turns -= 1
        counts, scale = self._marginals.measure("measuring links", rho, first, second)
        block = expected[views.groups(first), views.groups(second)]
        independent = np.outer(block.sum(axis=1), block.sum(axis=0)) / block.sum()
        empty = _empty_entries(counts, scale, independent) if first != second else None
        if empty is None:
            return Measurement(first, second, counts, scale**2), False
        variances = np.where(empty, scale**2 / 5, scale**2)
        determined = independent[empty].sum() > 0.4 * independent.sum()
        return Measurement(first, second, np.where(empty, 0, counts), variances), determined


def _empty_entries(counts: np.ndarray, scale: float, independent: np.ndarray) -> np.ndarray | None:
    """The entries that are pure noise, if the full ones account for every row.

    Least squares would fit the positive half of that noise, and so break an exact link.
    """
    empty = counts < 3 * scale
    if empty.all() or not empty.any():
        return None
    sizes = np.array([empty.sum(), (~empty).sum()])
    held = np.average([counts[empty].sum(), independent.sum() - counts[~empty].sum()], weights=1 / sizes)
    doubt = scale / math.sqrt((1 / sizes).sum())
    unlinked = independent[empty].sum()
    return empty if held < min(2.5 * doubt, 0.05 * unlinked) and unlinked > 10 * doubt else None
