"""The handle on protected rows. It cannot be iterated: each operation charges the ledger, then answers.

Callers describe what to count with functions of a column's values. Such a function must treat
each value on its own, with the help of public facts only; the sensitivities here rest on that.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from gantlet.data.table import Column, Table, encode
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.private_marginals import PrivateMarginals, Views

if TYPE_CHECKING:
    from gantlet.privacy.private_tensors import PrivateTensors

Binner = Callable[[pl.Series], np.ndarray]
Keyer = Callable[[pl.Series], Sequence[pl.Series]]

_NORM = 1024  # One person's whole weight in `discover`, large so that its shares can be integers.


@dataclass(frozen=True)
class Histogram:
    """`bins` gives each value's bin, from 0 up to `size`, or -1 to leave it out."""

    size: int
    bins: Binner


class PrivateData:
    """Rows of which one person has at most `limit`. `people` numbers each row's person, unless rows are people."""

    def __init__(self, table: Table, ledger: Ledger, people: np.ndarray | None = None, limit: int = 1) -> None:
        if people is not None and np.bincount(people, minlength=1).max() > limit:
            raise ValueError("A person has more rows than the limit.")
        self._table, self._people = table, people
        self.ledger, self.limit = ledger, limit
        self.names = table.names

    def map(self, functions: Mapping[str, Binner]) -> Self:
        """The named columns with each value replaced, so that slow parsing is done once."""
        columns = {name: self._table.columns[name] for name in functions}
        mapped = {n: Column(pl.Series(functions[n](c.values)), c.codes) for n, c in columns.items()}
        return type(self)(Table(mapped), self.ledger, self._people, self.limit)

    def size(self, step: str, rho: float) -> tuple[float, float]:
        """The noisy number of rows, and the noise's scale."""
        noisy, scale = self.ledger.gaussian(step, np.array([len(self._table)]), self.limit, rho)
        return float(noisy[0]), scale

    def rough_size(self, fewest: float) -> float:
        """The noisy number of rows. It is measured again, more finely, if it is near the `fewest` that will do."""
        rows, scale = self.size("number of rows", 0.002 * self.ledger.rho)
        if rows < fewest + 6 * scale:
            rows, _ = self.size("number of rows", 0.04 * self.ledger.rho)
        return rows

    def count(
        self, step: str, rho: float, histograms: Mapping[str, Histogram], *, distinct: bool = False
    ) -> tuple[dict[str, np.ndarray], float]:
        """A noisy histogram of each named column, and the noise's scale.

        With `distinct`, each has two rows: distinct values, and repeats of them. A new row adds one
        to exactly one of the two, so the sensitivity is the same.
        """
        exact = {}
        for name, histogram in histograms.items():
            column = self._table.columns[name]
            tallies = column.tallies(_checked(histogram, column), histogram.size)
            exact[name] = tallies if distinct else tallies.sum(axis=0)
        return self._noisy(step, rho, exact, len(histograms))

    def count_filled(self, step: str, rho: float, histograms: Mapping[str, Histogram], edges: np.ndarray) -> np.ndarray:
        """A noisy histogram of how many of these histograms count a row. Bin i ends at `edges[i]`, inclusive."""
        filled = sum(self._row_bins(name, histogram) >= 0 for name, histogram in histograms.items())
        exact = np.bincount(np.searchsorted(edges[:-1], filled), minlength=len(edges))
        return self.ledger.gaussian(step, exact, self.limit, rho)[0]

    def count_sparse(
        self, step: str, rho: float, histograms: Mapping[str, Histogram], most: int
    ) -> tuple[dict[str, np.ndarray], float]:
        """As `count`, but a row is counted in at most `most` histograms, and so needs less noise.

        A row in more than that is left out of them all.
        """
        filled = sum(self._row_bins(name, histogram) >= 0 for name, histogram in histograms.items())
        exact = {
            name: np.bincount(self._row_bins(name, histogram)[filled <= most] + 1, None, histogram.size + 1)[1:]
            for name, histogram in histograms.items()
        }
        return self._noisy(step, rho, exact, most)

    def count_orders(self, step: str, rho: float, pairs: Sequence[tuple[str, str]]) -> tuple[np.ndarray, float]:
        """For each pair of columns of numbers, the noisy counts of rows where the first is smaller, and larger."""
        exact = []
        for names in pairs:
            first, second = (self._table.columns[name].cells().to_numpy() for name in names)
            exact.append([(first < second).sum(), (first > second).sum()])
        return self.ledger.gaussian(step, np.array(exact), self.limit * math.sqrt(len(pairs)), rho)

    def _row_bins(self, name: str, histogram: Histogram) -> np.ndarray:
        column = self._table.columns[name]
        return _checked(histogram, column)[column.codes]

    def _noisy(
        self, step: str, rho: float, exact: Mapping[str, np.ndarray], touched: int
    ) -> tuple[dict[str, np.ndarray], float]:
        flat = np.concatenate([counts.ravel() for counts in exact.values()]).astype(np.int64)
        noisy, scale = self.ledger.gaussian(step, flat, self.limit * math.sqrt(touched), rho)
        pieces = np.split(noisy, np.cumsum([counts.size for counts in exact.values()])[:-1])
        return {n: piece.reshape(exact[n].shape) for n, piece in zip(exact, pieces, strict=True)}, scale

    def discover(
        self, step: str, rho: float, delta: float, keyers: Mapping[str, Keyer], *, floor: int = 1
    ) -> dict[str, dict[str, float]]:
        """For each named column, the keys that many people hold, in alphabetical order, with noisy weights.

        A keyer gives a fixed number of series, each with a key or a null for every value. A person
        with k distinct keys gives each the weight 1/sqrt(k), so the fewer keys are asked about, the
        rarer those that can be found (Gopi et al. 2020; Swanberg et al. 2023). A key is never
        published unless more than `floor` people hold it.
        """
        holdings = {name: self._holdings(name, keyer) for name, keyer in keyers.items()}
        most = self.limit * sum(series for _, _, _, series in holdings.values())
        everyone = len(self._table) if self._people is None else int(self._people.max(initial=0)) + 1
        held = sum(np.bincount(people, minlength=everyone) for _, people, _, _ in holdings.values())
        shares = np.array([0, *(math.isqrt(_NORM**2 // k) for k in range(1, most + 1))])[held]
        weights: dict[tuple[str, str], int] = {}
        floor = max(floor, 1) * _NORM
        for name, (keys, people, codes, _) in holdings.items():
            totals = np.bincount(codes, shares[people], len(keys)).astype(np.int64)
            heavy = totals > floor
            weights |= {(name, k): w for k, w in zip(keys.filter(heavy), totals[heavy].tolist(), strict=True)}
        kept = self.ledger.threshold(step, weights, norm=_NORM, keys=most, floor=floor, rho=rho, delta=delta)
        found: dict[str, dict[str, float]] = {name: {} for name in keyers}
        for name, key in sorted(kept):  # The order in which values first appear is secret.
            found[name][key] = kept[name, key] / _NORM
        return found

    def _holdings(self, name: str, keyer: Keyer) -> tuple[pl.Series, np.ndarray, np.ndarray, int]:
        """A column's keys; each distinct pair of a person and a key's position; the most keys that a row has."""
        column = self._table.columns[name]
        series = keyer(column.values)
        spelled = pl.concat([keys.cast(pl.String).rename("") for keys in series])
        keys, codes = encode(spelled.fill_null(""))
        codes = np.where(spelled.is_null().to_numpy(), -1, codes).reshape(len(series), -1)[:, column.codes]
        people = np.arange(len(self._table), dtype=np.int32) if self._people is None else self._people
        people, codes = np.broadcast_to(people, codes.shape)[codes >= 0], codes[codes >= 0]
        if self._people is not None or len(series) > 1:
            people, codes = np.divmod(np.unique(people.astype(np.int64) * len(keys) + codes), len(keys))
        return keys, people, codes, len(series)

    def where(self, name: str, keep: Binner) -> Self:
        """The rows whose value in this column is kept."""
        column = self._table.columns[name]
        kept = keep(column.values)[column.codes]
        people = None if self._people is None else self._people[kept]
        return type(self)(self._table.take(kept), self.ledger, people, self.limit)

    def tensors(self, functions: Mapping[str, Binner], rows: float) -> "PrivateTensors":
        """One tensor for each named column, whose function gives an array for each value. `rows` is the noisy size."""
        import torch

        from gantlet.data.tensors import Tensors
        from gantlet.privacy.private_tensors import PrivateTensors

        columns = [self._table.columns[name] for name in functions]
        arrays = (function(own.values)[own.codes] for function, own in zip(functions.values(), columns, strict=True))
        return PrivateTensors(Tensors.of(*map(torch.from_numpy, arrays)), self.ledger, rows, self._people, self.limit)

    def marginals(self, histograms: Mapping[str, Histogram], views: Views) -> PrivateMarginals:
        """The tables of each pair of columns, which are binned as given and seen through `views`."""
        cells = [self._row_bins(name, histogram).astype(np.int16) for name, histogram in histograms.items()]
        return PrivateMarginals(np.stack(cells, axis=1), views, self.ledger, self.limit)


def _checked(histogram: Histogram, column: Column) -> np.ndarray:
    return np.clip(histogram.bins(column.values), -1, histogram.size - 1).astype(np.int64)
