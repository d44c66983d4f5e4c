"""`marginal-game`: a generator against a referee who privately picks its worst marginal.

Of the family of MWEM (Hardt et al. 2012), GEM (Liu et al. 2021) and AIM (McKenna et al. 2022).
The rows are read only through `PrivateMarginals`, so the result is differentially private at the
ledger's budget.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import polars as pl

from gantlet.data.domain import Domain
from gantlet.data.threads import single_threaded
from gantlet.privacy.learn_schema import LearnedSchema
from gantlet.privacy.private_data import Histogram, PrivateData
from gantlet.privacy.private_marginals import Views
from gantlet.synth.cells import plan_cells
from gantlet.synth.generator import Generator
from gantlet.synth.mixture import Mixture
from gantlet.synth.referee import Referee

_RATE = 0.2


@dataclass(frozen=True, kw_only=True)
class Config:
    """`rounds` is the number of marginals measured; 0 lets it follow the budget and the table's size."""

    rounds: Annotated[int, 0, 5000] = 0
    components: Annotated[int, 1, 10_000] = 512
    shrinkage: Annotated[float, 0, 10] = 0.7
    final_steps: Annotated[int, 1, 100_000] = 200


def fit(
    data: PrivateData,
    schema: LearnedSchema,
    config: Config,
    *,
    target: int | None,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[Generator, list[np.ndarray]]:
    """The generator, and for each column the generator's cell of each bin."""
    rows, columns = schema.rows, sum(len(domain) > 1 for domain in schema.domains)
    signal = rows * math.sqrt(data.ledger.left) / data.limit
    rounds = config.rounds or int(np.clip(0.42 * math.sqrt(signal * columns), 1, min(columns**2 + 1, 400)))
    cells, views = plan_cells(schema.domains, noise=rows / signal * math.sqrt(rounds / 2), rows=rows)
    histograms = {
        domain.name: Histogram(own.max() + 1, partial(_cells, domain, own))
        for domain, own in zip(schema.domains, cells, strict=True)
    }
    referee = Referee(data.marginals(histograms, views), rounds, target)
    with single_threaded() if views.cell_starts[-1] < 500 else nullcontext():
        mixture = _start(schema, cells, views, config, rng)

        # Refitting a wide table is slow, so its referee takes several turns at a time.
        turns = math.ceil(rounds / np.clip(1.5e9 / float(views.cell_starts[-1]) ** 3, 20, 45))
        while referee.turns:
            for seen in referee.play(rows * views.grouped(mixture.marginals()), turns):
                mixture.observe(seen.first, seen.second, seen.counts / rows, seen.variances / rows**2)
            mixture.fit(6 if turns < 3 else 9, _RATE, _RATE)
            progress(0.7 * (1 - referee.turns / rounds))
        mixture.fit(config.final_steps, _RATE / 2, _RATE / 20)

    generator = Generator(weights=mixture.weights, probabilities=mixture.probabilities, starts=views.cell_starts)
    return (generator if target is None else generator.with_target(target, rng)), cells


def _cells(domain: Domain, cells: np.ndarray, values: pl.Series) -> np.ndarray:
    return cells[domain.encode(values)]


def _start(
    schema: LearnedSchema, cells: list[np.ndarray], views: Views, config: Config, rng: np.random.Generator
) -> Mixture:
    """A mixture fitted to the one-way counts that learning the schema has already paid for."""
    marginals = []
    for domain, own in zip(schema.domains, cells, strict=True):
        counts, variances = np.bincount(own, domain.counts), np.bincount(own, domain.variances) + 0.01
        counts += (schema.rows - counts.sum()) * variances / variances.sum()
        marginals.append((counts / schema.rows, variances / schema.rows**2))
    shares = np.maximum(np.concatenate([shares for shares, _ in marginals]), 1 / schema.rows)
    mixture = Mixture(views, shares, config.components, config.shrinkage, rng)
    for finest, marginal in zip(np.unique(views.columns, return_index=True)[1], marginals, strict=True):
        mixture.observe(finest, finest, *marginal)
    mixture.fit(24, _RATE, _RATE)
    return mixture
