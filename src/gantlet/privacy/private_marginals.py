"""Select and measure one-way and two-way marginals of protected rows."""

from collections.abc import Callable, Sequence

import numpy as np

from gantlet.privacy.ledger import Ledger


class Views:
    """Ways to look at each column. A view puts every cell of its column in exactly one group.

    A marginal is a pair of views, so each row falls in exactly one of its entries; a view paired
    with itself is a one-way marginal, on the diagonal. Cells and groups are each numbered end to
    end across columns, which makes all marginals blocks of one matrix.
    """

    def __init__(self, groupings: Sequence[Sequence[np.ndarray]]) -> None:
        self.groupings = [grouping for column in groupings for grouping in column]
        self.columns = np.repeat(np.arange(len(groupings)), [len(column) for column in groupings])
        self.sizes = np.array([grouping.max() + 1 for grouping in self.groupings])
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.cell_starts = np.concatenate([[0], np.cumsum([len(column[0]) for column in groupings])])
        self.membership = np.zeros((self.cell_starts[-1], self.starts[-1]), dtype=np.float32)
        for view, grouping in enumerate(self.groupings):
            first = self.cell_starts[self.columns[view]]
            self.membership[first + np.arange(len(grouping)), self.starts[view] + grouping] = 1

    def groups(self, view: int) -> slice:
        return slice(self.starts[view], self.starts[view + 1])

    def cells(self, column: int) -> slice:
        return slice(self.cell_starts[column], self.cell_starts[column + 1])

    def grouped(self, cell_pairs: np.ndarray) -> np.ndarray:
        """Add up a matrix over pairs of cells into one over pairs of groups."""
        membership = self.membership.astype(cell_pairs.dtype, copy=False)
        return membership.T @ cell_pairs @ membership

    def block_sums(self, group_pairs: np.ndarray) -> np.ndarray:
        """Add up each marginal's block."""
        return np.add.reduceat(np.add.reduceat(group_pairs, self.starts[:-1], 0), self.starts[:-1], 1)


def pair_counts(cells: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How many rows fall in each pair of cells. `starts` numbers each column's first cell, then the end."""
    counts = np.zeros((starts[-1], starts[-1]))
    for at in range(0, len(cells), 4096):  # Sums this short are exact in single precision.
        chunk = cells[at : at + 4096]
        one_hot = np.zeros((len(chunk), starts[-1]), dtype=np.float32)
        np.put_along_axis(one_hot, chunk + starts[:-1], 1, axis=1)
        counts += one_hot.T @ one_hot
    return counts


class PrivateMarginals:
    """One person moves any marginal by at most `limit`, in the L1 norm and so in the L2 norm."""

    def __init__(self, cells: np.ndarray, views: Views, ledger: Ledger, limit: int) -> None:
        cells = np.clip(cells, 0, np.diff(views.cell_starts) - 1)
        self._counts = views.grouped(pair_counts(cells, views.cell_starts)).astype(np.int64)
        self.views, self.ledger, self.limit = views, ledger, limit

    def against(self, expected: np.ndarray) -> Callable[[str, float, np.ndarray, np.ndarray], tuple[int, int]]:
        """A way to pick among pairs of views, favouring a large L1 distance from public `expected` counts."""
        # Whole numbers keep the scores exact, so that rounding cannot add to their sensitivity.
        errors = self.views.block_sums(np.abs(self._counts - np.rint(expected).astype(np.int64)))

        def choose(step: str, rho: float, candidates: np.ndarray, handicaps: np.ndarray) -> tuple[int, int]:
            scores = errors[candidates[:, 0], candidates[:, 1]] - np.rint(handicaps).astype(np.int64)
            first, second = candidates[self.ledger.select(step, scores, self.limit, rho)]
            return int(first), int(second)

        return choose

    def measure(self, step: str, rho: float, first: int, second: int) -> tuple[np.ndarray, float]:
        """A noisy marginal, and the noise's scale. A one-way marginal comes as a vector."""
        block = self._counts[self.views.groups(first), self.views.groups(second)]
        return self.ledger.gaussian(step, np.diag(block) if first == second else block, self.limit, rho)
