"""Learn each column's type, values, spelling and range through charged mechanisms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from gantlet.data.column_type import STYLES, decide_type
from gantlet.data.domain import PLACEHOLDERS, Domain
from gantlet.data.errors import InputError, listing
from gantlet.data.kinds import Kind, kinds_of
from gantlet.data.numbers import PLAIN_INTEGER
from gantlet.data.rules import Rule
from gantlet.data.schema import Schema
from gantlet.privacy import allowance as needs
from gantlet.privacy.allowance import Allowance, fewest_rows
from gantlet.privacy.binning import finish
from gantlet.privacy.census import take_census
from gantlet.privacy.date_order import learn_date_order
from gantlet.privacy.draft import Draft
from gantlet.privacy.private_data import Histogram, PrivateData
from gantlet.privacy.ranges import learn_spreads


@dataclass(frozen=True, kw_only=True)
class LearnedSchema:
    """All of this may be published. `rows` is noisy."""

    domains: list[Domain]
    rows: float
    rules: list[Rule]
    notes: list[str] = field(default_factory=list)


def learn_schema(data: PrivateData, names: list[str], schema: Schema) -> LearnedSchema:
    """Fill in what `schema` leaves out about the named columns."""
    ledger = data.ledger
    undeclared = sum(not schema[name].complete for name in names)
    allowance = Allowance(ledger, _rows(data, max(undeclared, len(names) / 10)), data.limit)
    delta = ledger.threshold_delta / (len(needs.SEARCHES) + 1 + len(needs.SPELLINGS)) * (1 - 1e-9)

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

    domains = [finish(draft, spreads.get(name), allowance) for name, draft in drafts.items()]
    ruled = [set(rule.columns) for rule in schema.rules]
    orders = [rule for rule in learn_date_order(data, domains, allowance) if set(rule.columns) not in ruled]
    notes = [note for draft in drafts.values() for note in draft.notes]
    notes += [f"Hardly any row breaks {listing(map(str, orders))}, so no synthetic row does."] * bool(orders)
    return LearnedSchema(domains=domains, rows=rows, rules=[*schema.rules, *orders], notes=notes)


def _rows(data: PrivateData, columns: float) -> float:
    """The noisy number of rows, unless they are too few."""
    ledger = data.ledger
    fewest = fewest_rows(columns, data.limit, ledger.rho)
    rows = data.rough_size(fewest)
    if rows < fewest:
        raise InputError(
            f"There are too few people for epsilon {ledger.epsilon:g}: noise would drown every value. These "
            f"columns need about {float(f'{fewest / data.limit:.2g}'):,.0f} people to give anything, and ten "
            "times that to be of use. More people, a larger --epsilon, fewer columns (--drop), or a --schema that "
            "states the categories and ranges would help."
        )
    return rows


def _pooled_rows(counts: Mapping[str, np.ndarray], fallback: float) -> float:
    """Each histogram adds up to the number of rows, and the shorter ones do so with less noise."""
    totals, sizes = zip(*((histogram.sum(), len(histogram)) for histogram in counts.values()), strict=True)
    return max(float(np.average(totals, weights=1 / np.array(sizes))), fallback / 2)


def _kinds(values: pl.Series) -> np.ndarray:
    """Each cell's kind, with one more for plain integers: a column of those has no spelling to learn."""
    kinds = kinds_of(values)
    plain = values.str.contains(r"^(0|-?[1-9][0-9]*)$").to_numpy() & (kinds == Kind.NUMBER)
    return np.where(plain, len(Kind), kinds)


def _types(data: PrivateData, names: list[str], schema: Schema, allowance: Allowance) -> dict[str, Draft]:
    asked = {name: Histogram(len(Kind) + 1, _kinds) for name in names if not schema[name].complete}
    counts, scale = (
        data.count("types", allowance.rho(needs.TYPES, len(asked)), asked, distinct=True) if asked else ({}, 0.0)
    )
    drafts = {}
    for name in names:
        tallies, plain = np.split(counts.get(name, np.zeros((2, len(Kind) + 1))), [len(Kind)], axis=1)
        dressed = tallies[:, Kind.NUMBER].sum() if name in counts else np.inf
        tallies[:, Kind.NUMBER] += plain[:, 0]
        column_type = decide_type(name, schema[name], tallies, scale)
        drafts[name] = Draft(name, schema[name], column_type, tallies, scale, dressed)
    return drafts


def _find_values(data: PrivateData, drafts: Mapping[str, Draft], allowance: Allowance, delta: float) -> None:
    """Find the categories, and the single numbers and marks of missingness, that many people share."""
    searched = {n: d for n, d in drafts.items() if d.type not in PLACEHOLDERS and d.declared.categories is None}
    # Numbers that seldom repeat thin the other columns' weight, so their spikes are a luxury.
    spikes = allowance.affords(needs.SEARCHES[0], len(searched))
    for search, need in enumerate(needs.SEARCHES):
        everything = spikes and search < len(needs.SEARCHES) - 1
        keyers = {
            name: partial(draft.unfound, numbers=everything or not draft.scattered)
            for name, draft in searched.items()
            if (everything or not draft.scattered or draft.has_words) and (search == 0 or not draft.declared.complete)
        }
        if keyers:
            rho = allowance.rho(need, len(keyers) if search == 0 else 1) * (len(keyers) / len(searched)) ** 0.5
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
    promise = max(drafts[name].promise for name in left if left[name] >= min(sure or left.values()))
    rho = allowance.rho(needs.RARE_SEARCH, 1) * min(12 * math.sqrt(share / len(drafts)), 1) * promise
    # The search must at least be able to find a column's leftover rows if they are all one category.
    reach = needs.RARE_SEARCH._replace(precision=10 * allowance.rows / max(left.values()), least=0)
    rho = max(rho, allowance.rho(reach, 1))
    keyers = {name: partial(drafts[name].unfound, numbers=True) for name in left}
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

    found = {name: {PLAIN_INTEGER: 1.0} if draft.is_plain else {} for name, draft in ranged.items()}
    for search, need in enumerate(needs.SPELLINGS):
        # The second search is for columns that have nothing else to go by.
        asked = {n: d for n, d in ranged.items() if not found[n] and (search == 0 or len(d.values) < 2)}
        if asked:
            rho = allowance.rho(need, sum(3 if draft.type == "date" else 1 for draft in asked.values()))
            found |= data.discover("spellings", rho, delta, {n: partial(shapes, d) for n, d in asked.items()})
    for name, draft in drafts.items():
        draft.choose_style(found.get(name, {}))
