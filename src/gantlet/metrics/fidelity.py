"""How well a synthetic table keeps each column, and each pair of columns.

An error is a total variation distance: the share of rows that would have to change. Numbers are
cut at the real deciles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gantlet.metrics.aligned import Field, Rows, spell_cell
from gantlet.privacy.private_marginals import pair_counts

_ALL_WORDS = 2_000  # Words with a cell of their own, over all columns.
_SHOWN_PAIRS = 6


@dataclass(frozen=True)
class Cells:
    """A field's numbers up to each of `edges` and past the last, then its commonest `words`, then the rest."""

    field: Field
    edges: np.ndarray | None
    words: int

    @property
    def ranges(self) -> int:
        return 0 if self.edges is None else len(self.edges) + 1

    def __len__(self) -> int:
        return self.ranges + self.words + 1

    def of(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        ranges = 0 if self.edges is None else np.searchsorted(self.edges, numbers)
        return np.where(codes < 0, ranges, self.ranges + np.minimum(codes, self.words))

    def labels(self, real: np.ndarray) -> list[str]:
        """A range is named after the lowest and highest real number in it."""
        labels = []
        if self.edges is not None and self.field.style is not None:
            numbers = np.sort(real[~np.isnan(real)])
            ends = np.concatenate([[0], np.searchsorted(numbers, self.edges, "right"), [len(numbers)]])
            spans = numbers[np.clip([ends[:-1], ends[1:] - 1], 0, len(numbers) - 1)]
            lows, highs = (self.field.style.render(side) for side in spans)
            labels = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)]
            if ends[-2] == ends[-1]:
                labels[-1] = f"above {highs[-1]}"
        return [
            *labels,
            *(spell_cell(self.field, np.nan, code) for code in range(self.words)),
            "(all others)",
        ]


def cut(fields: Sequence[Field], real: Rows) -> list[Cells]:
    most = int(np.clip(_ALL_WORDS / len(fields), 3, 200))
    cells = []
    for field, numbers, codes in zip(fields, real.numbers.T, real.codes.T, strict=True):
        deciles = np.quantile(numbers[codes < 0], np.arange(1, 10) / 10) if (codes < 0).any() else None
        cells.append(Cells(field, None if deciles is None else np.unique(deciles), min(int(codes.max()) + 1, most)))
    return cells


def binned(cells: Sequence[Cells], rows: Rows) -> np.ndarray:
    return np.column_stack([own.of(rows.numbers[:, at], rows.codes[:, at]) for at, own in enumerate(cells)])


def fidelity(fields: Sequence[Field], real: Rows, synthetic: Rows) -> dict[str, Any]:
    cells = cut(fields, real)
    starts = np.concatenate([[0], np.cumsum([len(own) for own in cells])])
    spans = [slice(start, start + len(own)) for start, own in zip(starts, cells, strict=False)]
    truth, made = (pair_counts(binned(cells, rows), starts) / len(rows) for rows in (real, synthetic))

    def distances(other: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(np.abs(truth - other), starts[:-1], 0), starts[:-1], 1) / 2

    errors, links = distances(made), distances(np.outer(np.diag(truth), np.diag(truth)))
    columns = [
        {
            "name": own.field.name,
            "type": own.field.type,
            "error": float(errors[at, at]),
            "ranges": own.ranges,
            "labels": own.labels(real.numbers[:, at]),
            "real": np.diag(truth)[span].round(6).tolist(),
            "synthetic": np.diag(made)[span].round(6).tolist(),
        }
        for at, (own, span) in enumerate(zip(cells, spans, strict=True))
    ]
    first, second = np.triu_indices(len(cells), 1)
    # A pair is no better than its worse column, so pairs are ranked by what they lose beyond that.
    beyond = errors[first, second] - np.maximum(errors[first, first], errors[second, second])
    worst = np.argsort(-beyond, kind="stable")[:_SHOWN_PAIRS]
    pairs = [
        {
            "columns": [fields[a].name, fields[b].name],
            "error": float(errors[a, b]),
            "link": float(links[a, b]),
            "real": truth[spans[a], spans[b]].round(6).tolist(),
            "synthetic": made[spans[a], spans[b]].round(6).tolist(),
        }
        for a, b in zip(first[worst], second[worst], strict=True)
    ]
    return {
        "one_way_error": float(np.diag(errors).mean()),
        "two_way_error": float(errors[first, second].mean()) if pairs else None,
        "two_way_error_without_links": float(links[first, second].mean()) if pairs else None,
        "columns": columns,
        "worst_pairs": pairs,
    }


def differing_columns(fields: Sequence[Field], real: Rows, holdout: Rows) -> list[str]:
    """The columns in which two real samples differ far more than chance allows, by a chi-squared test."""
    cells = cut(fields, real)
    names = []
    for own, *samples in zip(cells, binned(cells, real).T, binned(cells, holdout).T, strict=True):
        seen = np.array([np.bincount(sample, minlength=len(own)) for sample in samples])
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        full = expected.min(axis=0) >= 5
        statistic = ((seen - expected)[:, full] ** 2 / expected[:, full]).sum()
        gap = np.abs(np.diff(seen / seen.sum(axis=1, keepdims=True), axis=0)).sum() / 2
        if full.any() and gap > 0.05 and special.chdtrc(full.sum(), statistic) < 1e-4 / len(cells):
            names.append(own.field.name)
    return names
