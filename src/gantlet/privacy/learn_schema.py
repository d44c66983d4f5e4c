"""Learn each column's type, values, spelling and range through charged mechanisms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from gantlet.data.column_type import STYLES, decide_type
from gantlet.data.domain import PLACEHOLDERS, Domain
from gantlet.data.errors import InputError
from gantlet.data.kinds import Kind, kinds_of
from gantlet.data.schema import Schema
from gantlet.privacy.allowance import Allowance, fewest_rows
from gantlet.privacy.census import take_census
from gantlet.privacy.draft import Draft
from gantlet.privacy.private_data import Histogram, PrivateData
from gantlet.privacy.ranges import learn_spreads

# For each search for common values: the noise wanted as a share of the rows, and the least and most of
# the budget. What a search finds no longer takes weight from the next, which so reaches rarer values.
_SEARCHES = ((1 / 100, 0.01, 0.2), (1 / 800, 0.02, 0.08), (1 / 1500, 0.02, 0.04))
_STYLE_SEARCHES = 2


@dataclass(frozen=True, kw_only=True)
class LearnedSchema:
    """All of this may be published. `rows` is noisy."""

    domains: list[Domain]
    rows: float
    notes: list[str] = field(default_factory=list)


def learn_schema(data: PrivateData, names: list[str], schema: Schema) -> LearnedSchema:
    """Fill in what `schema` leaves out about the named columns."""
    ledger = data.ledger
    undeclared = sum(not schema[name].complete for name in names)
    allowance = Allowance(ledger, _rows(data, max(undeclared, len(names) / 10)), data.limit)
    delta = ledger.threshold_delta / (len(_SEARCHES) + 1 + _STYLE_SEARCHES) * (1 - 1e-9)

    drafts = _types(data, names, schema, allowance)
    _find_values(data, drafts, allowance, delta)
    histograms = {name: Histogram(draft.census_size, draft.census_bins) for name, draft in drafts.items()}
    counts, scale = take_census(data, histograms, {n: d.usual_bin for n, d in drafts.items()}, allowance)
    for name, draft in drafts.items():
        draft.counts, draft.scale = counts[name], scale
    rows = _pooled_rows(counts, allowance.rows)
    _find_rare_categories(data, drafts, allowance, delta)

    ranged = {name: draft for name, draft in drafts.items() if draft.needs_range(allowance)}
    _find_styles(data, drafts, ranged, allowance, delta)
    ticks = data.map({name: draft.ticks for name, draft in ranged.items()})
    spreads = learn_spreads(ticks, {name: draft.first_spread() for name, draft in ranged.items()}, allowance)

    domains = [draft.domain(spreads.get(name), allowance) for name, draft in drafts.items()]
    return LearnedSchema(domains=domains, rows=rows, notes=[n for d in drafts.values() for n in d.notes])


def _rows(data: PrivateData, columns: float) -> float:
    """The noisy number of rows. It is measured again, more finely, if it is near the fewest that will do."""
    ledger = data.ledger
    fewest = fewest_rows(columns, data.limit, ledger.rho)
    rows, scale = data.size("number of rows", 0.002 * ledger.rho)
    if rows < fewest + 6 * scale:
        rows, scale = data.size("number of rows", 0.04 * ledger.rho)
    if rows < fewest:
        raise InputError(
            f"There are too few people for epsilon {ledger.epsilon:g}: noise would drown every value. These "
            f"columns need about {float(f'{fewest:.2g}'):,.0f} rows to give anything, and ten times that to be of "
            "use. More rows, a larger --epsilon, fewer columns (--drop), or a --schema that states the "
            "categories and ranges would help."
        )
    return rows


def _pooled_rows(counts: Mapping[str, np.ndarray], fallback: float) -> float:
    """Each histogram adds up to the number of rows, and the shorter ones do so with less noise."""
    totals, sizes = zip(*((histogram.sum(), len(histogram)) for histogram in counts.values()), strict=True)
    return max(float(np.average(totals, weights=1 / np.array(sizes))), fallback / 2)


def _types(data: PrivateData, names: list[str], schema: Schema, allowance: Allowance) -> dict[str, Draft]:
    asked = {name: Histogram(len(Kind), kinds_of) for name in names if not schema[name].complete}
    tallies: dict[str, np.ndarray] = {}
    scale = 0.0
    if asked:
        rho = allowance.rho(len(asked), noise=1 / 100, least=0.003, most=0.1)
        tallies, scale = data.count("types", rho, asked, distinct=True)
    drafts = {}
    for name in names:
        own = tallies.get(name, np.zeros((2, len(Kind))))
        drafts[name] = Draft(name, schema[name], decide_type(name, schema[name], own, scale), own, scale)
    return drafts


def _find_values(data: PrivateData, drafts: Mapping[str, Draft], allowance: Allowance, delta: float) -> None:
    """Find the categories, and the single numbers and marks of missingness, that many people share."""
    searched = {n: d for n, d in drafts.items() if d.type not in PLACEHOLDERS and d.declared.categories is None}
    if not searched:
        return
    for search, (noise, least, most) in enumerate(_SEARCHES):
        rho = allowance.rho(len(searched) if search == 0 else 1, noise=noise, least=least, most=most)
        keyers = {
            name: partial(draft.unfound, everything=search < len(_SEARCHES) - 1) for name, draft in searched.items()
        }
        found = data.discover("common values", rho, delta, keyers, floor=_floor(allowance, rho, 0.15))
        for name, values in found.items():
            searched[name].add(values, first=search == 0)


def _floor(allowance: Allowance, rho: float, deviations: float) -> int:
    """The weight below which keys are ignored. Noising millions of hopeless ones would be slow."""
    return round(max(allowance.rows / 50_000, deviations / math.sqrt(2 * rho)))


def _find_rare_categories(data: PrivateData, drafts: Mapping[str, Draft], allowance: Allowance, delta: float) -> None:
    """Search once more where the census shows rows in unpublished categories, the harder the more there are."""
    left = {name: draft.unpublished for name, draft in drafts.items() if draft.unpublished is not None}
    scale = next(iter(drafts.values())).scale
    sure = [rows for rows in left.values() if rows > allowance.rare(scale, 2.5)]
    # Many columns can each hide a few such rows under the noise.
    rows = max(sum(sure), sum(left.values()) - allowance.rare(scale * math.sqrt(len(left)), 2))
    if rows <= 0:
        return
    share = rows / allowance.rows
    most = min(3 * math.sqrt(share / len(drafts)), 0.2)
    rho = allowance.rho(1, noise=1 / 5000, least=most / 3, most=most)
    keyers = {name: partial(drafts[name].unfound, everything=False) for name in left}
    found = data.discover("rare categories", rho, delta, keyers, floor=_floor(allowance, rho, 0))
    for name, weights in found.items():
        # A person's weight is spread over their rare values, so a weight is a little less than a count.
        spread = math.sqrt(1 + 0.7 * max(share - left[name] / allowance.rows, 0))
        drafts[name].add_rare({value: w * spread for value, w in weights.items()}, spread / math.sqrt(2 * rho))


def _find_styles(
    data: PrivateData,
    drafts: Mapping[str, Draft],
    ranged: Mapping[str, Draft],
    allowance: Allowance,
    delta: float,
) -> None:
    def shapes(draft: Draft, values: pl.Series) -> list[pl.Series]:
        listed = values.is_in(draft.values)
        return [pl.select(pl.when(~listed).then(s)).to_series() for s in STYLES[draft.type].shapes(values)]

    found: dict[str, dict[str, float]] = {}
    for search in range(_STYLE_SEARCHES):
        # The second search is for columns that have nothing else to go by.
        asked = {n: d for n, d in ranged.items() if search == 0 or not (found[n] or len(d.values) > 1)}
        if asked:
            keys = sum(3 if draft.type == "date" else 1 for draft in asked.values())
            rho = allowance.rho(keys, noise=1 / (100 + 300 * search), least=0.005, most=0.05)
            found |= data.discover("spellings", rho, delta, {n: partial(shapes, d) for n, d in asked.items()})
    for name, draft in drafts.items():
        draft.choose_style(found.get(name, {}))
