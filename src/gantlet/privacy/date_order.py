"""Find pairs of dates that are always in one order, such as admission and discharge."""

import itertools
from collections.abc import Sequence

from gantlet.data.dates import DateStyle
from gantlet.data.domain import Domain
from gantlet.data.rules import Rule
from gantlet.privacy import allowance as needs
from gantlet.privacy.allowance import Allowance
from gantlet.privacy.private_data import PrivateData

_MOST_DATES = 5


def learn_date_order(data: PrivateData, domains: Sequence[Domain], allowance: Allowance) -> list[Rule]:
    """Rules that hardly any row breaks. The generator's cells are too coarse to keep such an order by themselves."""
    styles = {d.name: d.style for d in domains if isinstance(d.style, DateStyle) and d.style.day and d.words < len(d)}
    pairs = list(itertools.combinations(list(styles)[:_MOST_DATES], 2))
    if not pairs:
        return []
    dates = data.map({name: style.parse for name, style in styles.items()})
    counts, scale = dates.count_orders("order of dates", allowance.rho(needs.DATE_ORDER, len(pairs)), pairs)
    rules = []
    for (first, second), (earlier, later) in zip(pairs, counts, strict=True):
        if min(earlier, later) < 3 * scale < max(earlier, later) / 10:
            rules.append(Rule(first, "<=" if earlier > later else ">=", second))
    return rules
