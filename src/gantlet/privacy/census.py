"""Count every column's published values, with less noise where most cells hold their column's usual value."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from gantlet.privacy import allowance as needs
from gantlet.privacy.allowance import Allowance
from gantlet.privacy.private_data import Histogram, PrivateData

_STEP = "frequencies"
_WIDE = 25  # With fewer columns, finding out that a table is sparse costs more than it saves.


def take_census(
    data: PrivateData, histograms: Mapping[str, Histogram], usual: Mapping[str, int], allowance: Allowance
) -> tuple[dict[str, np.ndarray], float]:
    """Noisy histograms that each hold every row, and the noise's scale. `usual` guesses each one's fullest bin.

    The usual bins follow from the others and the number of rows. Leaving them out means that a row
    of a table of 300 diagnoses is in 4 histograms instead of 300.
    """
    rho = allowance.rho(needs.CENSUS, len(histograms))
    if len(histograms) >= _WIDE:
        unusual = {
            name: Histogram(histogram.size, partial(_without, usual[name], histogram))
            for name, histogram in histograms.items()
        }
        most = _most_filled(data, unusual, rho / 10)
        if most < 0.6 * len(histograms):
            counts, scale = data.count_sparse(_STEP, 0.8 * rho, unusual, most)
            rows, _ = data.size(_STEP, rho / 10)
            for name, at in usual.items():
                counts[name][at] = rows - np.delete(counts[name], at).sum()
            return counts, scale
    return data.count(_STEP, rho, histograms)


def _without(usual: int, histogram: Histogram, values: pl.Series) -> np.ndarray:
    bins = histogram.bins(values)
    return np.where(bins == usual, -1, bins)


def _most_filled(data: PrivateData, histograms: Mapping[str, Histogram], rho: float) -> int:
    """A number of unusual cells that hardly any row exceeds."""
    edges = np.unique(np.geomspace(1, len(histograms), 24).round().astype(int))
    rows = data.count_filled(_STEP, rho, histograms, edges)
    occupied = np.flatnonzero(rows > 3 * data.limit / np.sqrt(2 * rho))
    return int(edges[min(occupied[-1] + 1, len(edges) - 1)]) if len(occupied) else len(histograms)
