"""Join a column's bins into the cells that the generator models, and those into coarser views."""

from collections.abc import Sequence

import numpy as np

from gantlet.data.domain import Domain
from gantlet.privacy.private_marginals import Views

_MOST_CELLS = 1_000  # Over all columns, where they allow it: fitting costs its cube.
_COARSER = (16, 8, 4)


def plan_cells(domains: Sequence[Domain], noise: float, rows: float) -> tuple[list[np.ndarray], Views]:
    """Each bin's cell, column by column, and the views. `noise` is the scale of one measurement."""
    wanted = []
    for domain in domains:
        listed = domain.counts[[label is not None for label in domain.labels]].sum() > 0.9 * domain.counts.sum()
        # Listed values may be codes, whose order means nothing, so each gets a cell if it can.
        most = 100 if domain.words == len(domain) else 40 if listed else np.clip(rows / noise / 30, 16, 40)
        wanted.append(min(len(domain), int(most)))
    cap = next((cap for cap in range(100, 3, -1) if np.minimum(wanted, cap).sum() <= _MOST_CELLS), 3)
    nested = [
        _groupings(domain, [min(size, cap), *_COARSER], least=3 * noise)
        for domain, size in zip(domains, wanted, strict=True)
    ]
    firsts = [np.unique(own[0], return_index=True)[1] for own in nested]
    views = Views([[grouping[first] for grouping in own] for own, first in zip(nested, firsts, strict=True)])
    return [own[0] for own in nested], views


def plain_cells(domains: Sequence[Domain], rows: float) -> list[np.ndarray]:
    """Each bin's cell, for a network, which needs no views and can afford fewer cells than marginals can."""
    return plan_cells(domains, noise=rows / 500, rows=rows)[0]


def _groupings(domain: Domain, sizes: Sequence[int], least: float) -> list[np.ndarray]:
    """Nested groupings of the bins, finest first, with at most the given numbers of groups.

    The two lightest neighbours join first, so groups come out about equally full and a heavy value
    keeps a group to itself. All words are neighbours of each other, and never of a number. Groups
    with fewer than `least` rows between them always join.
    """
    words, masses = domain.words, np.maximum(domain.counts, 1e-9)
    owners = np.arange(len(domain))
    alive = np.ones(len(domain), dtype=bool)
    found: list[np.ndarray] = []
    for size in sizes:
        while pair := _lightest_pair(masses, np.flatnonzero(alive), words):
            kept, joined = pair
            if alive.sum() <= size and masses[kept] + masses[joined] >= least:
                break
            masses[kept] += masses[joined]
            owners[owners == joined] = kept
            alive[joined] = False
        grouping = np.unique(owners, return_inverse=True)[1]
        if not found or 0 < grouping.max() < 0.75 * found[-1].max():
            found.append(grouping)
    return found


def _lightest_pair(masses: np.ndarray, alive: np.ndarray, words: int) -> tuple[int, int] | None:
    pairs = []
    if len(unordered := alive[alive < words]) > 1:
        pairs.append(unordered[np.argpartition(masses[unordered], 1)[:2]])
    if len(ordered := alive[alive >= words]) > 1:
        at = (masses[ordered[:-1]] + masses[ordered[1:]]).argmin()
        pairs.append(ordered[at : at + 2])
    if not pairs:
        return None
    first, second = min(pairs, key=lambda pair: masses[pair].sum())
    return int(first), int(second)
