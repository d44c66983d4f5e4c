"""Learn where a column's numbers lie, with no range given, from noisy histograms that zoom in.

The first histogram has fixed edges at 1, 2, 5, 10, 20... Each later one cuts up the cells that
hold many rows and drops the empty ends. Every edge is thus a function of noisy counts alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from gantlet.privacy import allowance as needs
from gantlet.privacy.allowance import Allowance
from gantlet.privacy.private_data import Histogram, PrivateData

_MOST_ZOOMS = 6
_MOST_CELLS = 256


@dataclass(frozen=True, kw_only=True)
class Spread:
    """Noisy `counts` of the ticks between neighbouring `edges`, which are `whole` numbers or any at all.

    The ends of a `fixed` spread were declared, and stay where they are. `near` spans the column's
    published single values, next to which other values are likely.
    """

    edges: np.ndarray
    counts: np.ndarray
    whole: bool
    fixed: bool = False
    near: tuple[float, float] | None = None
    rows: float = 0.0  # How many values the census expects here.
    sharp: bool = False  # Its ends are likely cliffs, as those of a period are, and worth more zooms.
    scale: float = 0.0

    @classmethod
    def anywhere(cls, whole: bool, listed: np.ndarray) -> Self:
        decades = 10.0 ** np.arange(0 if whole else -20, 21)
        outer = [1e50, 1e100, 1e200, 1e300]
        inner = [] if whole else [1e-300, 1e-200, 1e-100, 1e-50]
        positive = np.concatenate([inner, np.outer(decades, [1, 2, 5]).ravel(), outer])
        edges = np.concatenate([-positive[::-1], [0], positive])
        near = None
        if len(listed) > 1 and np.ptp(listed) > 0:
            near = low, high = listed.min(), listed.max() + whole
            reach = (high - low) * np.array([0, 0.5, 2])
            reach = np.ceil(reach) if whole else reach
            # Zero stays an edge, so that no cell mixes signs.
            apart = (edges < low - reach[-1]) | (edges > high + reach[-1]) | (edges >= low) & (edges <= high)
            edges = np.unique([*edges[apart], 0, *(low - reach), *(high + reach)])
        return cls(edges=edges, counts=np.zeros(len(edges) - 1), whole=whole, near=near)

    @classmethod
    def within(cls, low: float, high: float, rows: float, whole: bool) -> Self:
        edges = np.array([low, high + 1 if whole else np.nextafter(high, np.inf)])
        return cls(edges=edges, counts=np.array([max(rows, 1.0)]), whole=whole, fixed=True)

    @property
    def crowded(self) -> bool:
        """Whether a cell that could be cut further holds much of the column."""
        wide = np.diff(self.edges) > (1 if self.whole else 0)
        return bool((self.counts[wide] > max(0.25 * self.counts.sum(), 12 * self.scale)).any())


def learn_spreads(ticks: PrivateData, spreads: Mapping[str, Spread], allowance: Allowance) -> dict[str, Spread]:
    """Refine each column's first spread. A column is left out if its numbers are too few to find."""
    spreads = dict(spreads)
    unknown = {name: spread for name, spread in spreads.items() if not spread.fixed}
    for need in needs.FIRST_LOOKS:
        if unknown:
            edges = {name: spread.edges for name, spread in unknown.items()}
            counts, scale = _count(ticks, edges, allowance.rho(need, len(edges)))
            for name, spread in unknown.items():
                spreads[name] = _hull(replace(spread, counts=counts[name], scale=scale), allowance)
            # Columns with few numbers get a second look, with less noise since the others are done.
            unknown = {
                name: spread for name, spread in unknown.items() if spreads[name].counts.sum() <= spread.rows / 2
            }
    spreads = {name: spread for name, spread in spreads.items() if len(spread.counts)}
    # Where noise is scarce, a second zoom is better spent on the few columns that need it.
    usual = 2 if allowance.affords(needs.SECOND_ZOOM, len(spreads)) else 1
    for zoom in range(_MOST_ZOOMS):
        names = [name for name, spread in spreads.items() if zoom < (4 if spread.sharp else usual) or spread.crowded]
        if not names:
            break
        rho = allowance.rho(needs.ZOOM if zoom < usual else needs.LATE_ZOOM, len(names))
        edges = {name: _cut(spreads[name], allowance.limit * np.sqrt(len(names) / (2 * rho))) for name in names}
        counts, scale = _count(ticks, edges, rho)
        for name in names:
            spreads[name] = _reconcile(spreads[name], edges[name], counts[name], scale, allowance, zoom)
    return {name: _tighten(spread) for name, spread in spreads.items()}


def _count(ticks: PrivateData, edges: Mapping[str, np.ndarray], rho: float) -> tuple[dict[str, np.ndarray], float]:
    def cells(cuts: np.ndarray, values: pl.Series) -> np.ndarray:
        found = np.searchsorted(cuts, values.to_numpy(), side="right") - 1
        return np.where(found < len(cuts) - 1, found, -1)

    histograms = {name: Histogram(len(cuts) - 1, partial(cells, cuts)) for name, cuts in edges.items()}
    return ticks.count("ranges", rho, histograms)


def _hull(spread: Spread, allowance: Allowance) -> Spread:
    """Keep the stretch between the cells that surely hold rows, and likely cells next to it."""
    counts, edges, scale = spread.counts, spread.edges, spread.scale
    sure = counts > allowance.rare(scale, 5)
    for width in (3, 7):
        together = np.convolve(counts, np.ones(width), "same") / np.sqrt(width)
        sure |= (together > allowance.rare(scale, 4.7)) & (counts > allowance.rare(scale, 2))
    if spread.near:
        sure |= (edges[:-1] >= spread.near[0]) & (edges[1:] <= spread.near[1])
    if not sure.any():
        return replace(spread, edges=edges[:1], counts=counts[:0])
    first, last = np.flatnonzero(sure)[[0, -1]]
    likely = counts > allowance.rare(scale, 1.5)
    while first > 0 and likely[first - 1] and edges[first] != 0:
        first -= 1
    while last + 1 < len(counts) and likely[last + 1] and edges[last + 1] != 0:
        last += 1
    edges, counts = edges[first : last + 2], np.maximum(counts[first : last + 1], 0)
    # Cells shrink toward zero, so those near it can each look empty and still hold many rows together.
    if edges[0] > 0 and not spread.near:
        edges, counts = np.insert(edges, 0, 0), np.insert(counts, 0, 0)
    if edges[-1] < 0 and not spread.near:
        edges, counts = np.append(edges, 0), np.append(counts, 0)
    return replace(spread, edges=edges, counts=counts)


def _cut(spread: Spread, scale: float) -> np.ndarray:
    """Join runs of nearly empty cells, and cut full ones into pieces that will stand clear of the noise."""
    counts, total = spread.counts, spread.counts.sum()
    light = counts < max(1.5 * spread.scale, 0.25 * total / _MOST_CELLS)
    pieces = np.clip(counts / max(4 * scale, total / _MOST_CELLS), 1, 20)
    pieces[[0, -1]] = np.maximum(pieces[[0, -1]], 2)
    pieces[counts > 0.6 * total] = np.clip(total / scale, 4, 25)
    cuts = [spread.edges[[0, -1]], spread.edges[1:-1][~(light[1:] & light[:-1])]]
    for low, high, count in zip(spread.edges[:-1][~light], spread.edges[1:][~light], pieces[~light], strict=True):
        if count >= 1.5:
            width = _round_number(max((high - low) / count, 1 if spread.whole else 1e-300, abs(high) * 1e-14))
            inner = np.arange(np.ceil(low / width), np.ceil(high / width)) * width
            cuts.append(inner[(inner > low + width / 1e3) & (inner < high - width / 1e3)])
    # The rows of a thin end cell most likely lie against its neighbour.
    for end, border, outward, even in _ends(spread):
        reaches = _round_number(max(even, 1 if spread.whole else 1e-300)) * np.array([1, 4])
        cuts.append(spread.edges[border] + outward * reaches[reaches < np.diff(spread.edges)[end] / 3])
    return np.unique(np.concatenate(cuts))


def _ends(spread: Spread) -> Iterator[tuple[int, int, int, float]]:
    """Each end cell, its inner edge, its direction, and the width that it would have at its neighbour's density."""
    for end, inner, outward in ((0, 1, -1), (-1, -2, 1)):
        if len(spread.counts) > 1 and spread.counts[inner] > 0 and spread.counts[end] > 0:
            yield end, inner, outward, np.diff(spread.edges)[inner] * spread.counts[end] / spread.counts[inner]


def _round_number(width: float) -> float:
    """The nearest of 1, 2, 5, 10...: the limits that real columns have are round numbers too."""
    choices = 10.0 ** np.floor(np.log10(width)) * np.array([1, 2, 5, 10])
    return float(choices[np.abs(np.log(choices / width)).argmin()])


def _reconcile(
    before: Spread, edges: np.ndarray, counts: np.ndarray, scale: float, allowance: Allowance, zoom: int
) -> Spread:
    """Combine new counts with those of the cells that they were cut from, and drop the empty ends."""
    parents = np.searchsorted(before.edges, edges[:-1], side="right") - 1
    estimates = np.zeros(len(counts))
    for parent in np.unique(parents):
        own = parents == parent
        low, high = edges[:-1][own][0], edges[1:][own][-1]
        trust = 0.0
        if high == before.edges[parent + 1] and before.counts[parent] > 0:
            trust = own.sum() * scale**2 / (own.sum() * scale**2 + before.scale**2)
        total = trust * before.counts[parent] + (1 - trust) * counts[own].sum()
        even = total * np.diff(edges)[own] / (high - low)
        excess = counts[own] - counts[own].mean() - (even - even.mean())
        # James-Stein: believe the departure from an even spread as far as it exceeds the noise.
        belief = max(0.0, 1 - (own.sum() - 1) * scale**2 / max(excess @ excess, 1e-12))
        estimates[own] = _nonnegative(even + belief * excess, total)
    first, last = 0, len(counts)
    if not before.fixed:
        counts = (counts + estimates) / 2
        evidence = counts - allowance.rare(scale, 0.6 if zoom == 0 else 1.2)
        evidence = np.where(evidence < 0, np.minimum(evidence, -scale / 2), evidence)
        if before.near:
            inside = (edges[:-1] >= before.near[0]) & (edges[1:] <= before.near[1])
            evidence[inside] = np.maximum(evidence[inside], 1e-9)
        peak = int(evidence.argmax())
        first = peak - _reach(evidence[:peak][::-1], counts[:peak][::-1], scale, allowance)
        last = peak + 1 + _reach(evidence[peak + 1 :], counts[peak + 1 :], scale, allowance)
    return replace(before, edges=edges[first : last + 1], counts=estimates[first:last], scale=scale)


def _reach(evidence: np.ndarray, counts: np.ndarray, scale: float, allowance: Allowance) -> int:
    """How many cells to keep on one side of the peak: as far as their evidence adds up best.

    Cells beyond that stay too if, though each is faint, they surely hold rows between them.
    """
    kept = int(np.cumsum([0, *evidence]).argmax())
    beyond = np.cumsum(counts[kept:]) / np.sqrt(np.arange(1, len(counts) - kept + 1))
    return kept + int(beyond.argmax()) + 1 if (beyond > allowance.rare(scale, 3)).any() else kept


def _tighten(spread: Spread) -> Spread:
    """An end cell that is thinner than its neighbour most likely ends early: shorten it to match."""
    edges = spread.edges.copy()
    if not spread.fixed and len(edges) > 3:
        for end, border, outward, even in _ends(spread):
            width = np.clip(even, *np.diff(spread.edges)[end] * np.array([0.4, 1]))
            edges[end] = edges[border] + outward * (max(1, np.round(width)) if spread.whole else width)
    return replace(spread, edges=edges)


def _nonnegative(counts: np.ndarray, total: float) -> np.ndarray:
    """The nearest counts that are not negative and add up to `total`."""
    if total <= 0:
        return np.zeros(len(counts))
    falling = np.sort(counts)[::-1]
    cuts = (np.cumsum(falling) - total) / np.arange(1, len(counts) + 1)
    return np.maximum(counts - cuts[np.flatnonzero(falling >= cuts)[-1]], 0)
