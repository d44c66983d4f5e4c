"""Turn what has been learned of a column into its published bins. Only noisy answers are read here."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gantlet.data.column_type import STYLES
from gantlet.data.domain import OTHER, PLACEHOLDERS, Domain, to_ticks
from gantlet.data.kinds import Kind
from gantlet.data.numbers import NumberStyle
from gantlet.data.schema import Declared
from gantlet.privacy.allowance import Allowance
from gantlet.privacy.draft import BLANK, STRAY, Draft
from gantlet.privacy.ranges import Spread


class _Bin(NamedTuple):
    label: str | None
    rows: float
    variance: float
    low: float = np.nan
    high: float = np.nan


def finish(draft: Draft, spread: Spread | None, allowance: Allowance) -> Domain:
    if spread is not None and _is_serial_number(draft, spread):
        draft.type, draft.style, draft.values, spread = "identifier", NumberStyle(), [], None
        draft.counts = np.array([draft.counts[BLANK], draft.unlisted, 0])
    bins = _listed_bins(draft)
    if spread is not None:
        bins += _range_bins(draft, spread, [b.low for b in bins if not np.isnan(b.low)])
    if draft.needs_range(allowance) and (spread is None or spread.counts.sum() < draft.unlisted / 4):
        draft.notes.append(f"Some numbers of {draft.name!r} are too rare to place; a declared range would keep them.")
    bins += _special_bins(draft, allowance, alone=not bins)
    bins.sort(key=lambda b: (not np.isnan(b.low), np.nan_to_num(b.low), b.label or ""))
    labels, counts, variances, lows, highs = zip(*bins, strict=True)
    integer = draft.type == "number" and draft.style is not None and draft.style.step == 1
    return Domain(
        name=draft.name,
        type="integer" if integer else draft.type,
        style=draft.style,
        labels=labels,
        lows=np.array(lows),
        highs=np.array(highs),
        counts=np.array(counts),
        variances=np.array(variances),
    )


def _is_serial_number(draft: Draft, spread: Spread) -> bool:
    """Whole numbers that never repeat although they fill their range: rows numbered in turn."""
    distinct, repeats = draft.tallies[:, Kind.NUMBER]
    undeclared = draft.declared == Declared() and draft.type == "number" and not draft.values
    dense = 0.7 < np.ptp(spread.edges) / max(draft.unlisted, 1) < 1.5
    return bool(undeclared and draft.style and draft.style.step == 1 and dense and repeats < 0.1 * distinct)


def _listed_bins(draft: Draft) -> list[_Bin]:
    variances = [draft.scale**2] * (len(draft.values) - len(draft.late_variances)) + list(draft.late_variances)
    bins = list(map(_Bin, draft.values, draft.counts, variances))
    if draft.style is None or draft.type in PLACEHOLDERS:
        return bins
    numbers = draft.style.parse(pl.Series(draft.values, dtype=pl.String))
    low, high = draft.declared.range or (-np.inf, np.inf)
    whole = draft.declared.type == "integer"
    return [
        own._replace(low=tick, high=tick + bool(draft.style.step))
        for own, x, tick in zip(bins, numbers, to_ticks(numbers, draft.style), strict=True)
        if np.isnan(x) or (low <= x <= high and not (whole and x % 1))
    ]


def _range_bins(draft: Draft, spread: Spread, listed: list[float]) -> list[_Bin]:
    """The spread's cells, cut around the listed values, which have bins of their own."""
    taken = np.array(listed)
    cuts = np.union1d(spread.edges, [taken, taken + spread.whole])
    cuts = cuts[(cuts >= spread.edges[0]) & (cuts <= spread.edges[-1])]
    free = ~np.isin(cuts[:-1], taken) if spread.whole else np.ones(len(cuts) - 1, dtype=bool)
    lows, highs = cuts[:-1][free], cuts[1:][free]
    cells = np.searchsorted(spread.edges, lows, side="right") - 1
    shares = (highs - lows) / np.bincount(cells, highs - lows)[cells]
    counts = spread.counts[cells] * shares
    counts *= max(draft.unlisted, 1) / max(counts.sum(), 1e-9)
    found = zip(counts, shares, lows, highs, strict=True)
    return [_Bin(None, count, share * spread.scale**2, low, high) for count, share, low, high in found if count > 0]


def _special_bins(draft: Draft, allowance: Allowance, alone: bool) -> list[_Bin]:
    """Blanks, and words too rare to publish, where there surely are some."""
    blank, stray = draft.counts[BLANK], draft.counts[STRAY]
    closed = draft.declared.categories is not None or (draft.type in STYLES and draft.declared.type is not None)
    has_stray = stray > allowance.rare(draft.scale, 4)
    has_blank = blank > allowance.rare(draft.scale, 4) or "" in (draft.declared.categories or ())
    if draft.type in STYLES and stray < 0.01 * allowance.rows:
        closed = True
    if closed and has_stray:
        draft.notes.append(f"Some values of {draft.name!r} do not fit its type or categories, and count as missing.")
        blank, has_blank = blank + stray, True
    if draft.declared.missing is not None:
        has_blank = draft.declared.missing
    bins = [_Bin("", blank, draft.scale**2)] if has_blank else []
    if (has_stray and not closed) or (alone and not bins) or (draft.type in PLACEHOLDERS and not has_blank):
        bins.append(_Bin(OTHER, stray + alone * draft.unlisted, draft.scale**2))
    return bins
