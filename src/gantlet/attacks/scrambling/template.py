"""Place pixels where the reference pictures have pixels that behave alike. This suits faces, scans and digits.

A pixel is described by its mean, its spread and its loadings on the principal components. The two sets'
components are aligned a few at a time, by nearest neighbours and an orthogonal fit in turn (Melzi et al. 2019).
"""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gantlet.attacks.scrambling.algebra import components, matched, unit

_COMPONENTS, _TRIED = 60, 4  # Of the first few, every sign is tried.


def placement(grey: Tensor, reference: Tensor) -> Tensor:
    """The row of `grey` for each row of `reference`. Either may be the other's negative."""
    count = max(1, min(_COMPONENTS, grey.shape[1] // 2, reference.shape[1] // 2, len(grey) // 4))
    (moments, loadings, _), (known_moments, known, sizes) = (_described(own, count) for own in (grey, reference))
    weights = (sizes / (sizes[0] + 1e-6)) ** 0.3

    def gaps(sign: float, turn: Tensor, step: int) -> Tensor:
        used = len(turn)
        own = torch.cat([moments * torch.tensor([sign, 1]), loadings[:, :used] @ turn * weights[:used]], 1)
        return torch.cdist(own[::step], torch.cat([known_moments, known[:, :used] * weights[:used]], 1)[::step])

    def aligned(sign: float, turn: Tensor, sizes: list[int], step: int) -> tuple[float, float, Tensor]:
        own, others = loadings[::step], known[::step]
        for size in sizes:
            apart = gaps(sign, turn, step)
            (forth, theirs), (back, ours) = apart.min(1), apart.min(0)
            left, _, right = torch.linalg.svd((own.T @ others[theirs] + own[ours].T @ others)[:size, :size])
            turn = left @ right
        return float(forth.square().mean() + back.square().mean()), sign, turn

    starts = product((1.0, -1.0), repeat=1 + min(_TRIED, count))
    _, sign, turn = min(
        (
            aligned(sign, torch.tensor(signs).diag(), [4, 6, 8, 10, 10], 1 + len(grey) // 1100)
            for sign, *signs in starts
        ),
        key=lambda found: found[0],
    )
    _, _, turn = aligned(sign, turn, [10, 12, 14, 17, 20, 24, 29, 35, 42, 50, _COMPONENTS, _COMPONENTS], 1)
    return matched(-gaps(sign, turn, 1).T.square())


def _described(grey: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    means, scale = grey.mean(1), len(grey) ** 0.5
    left, sizes, _ = components(grey - means[:, None], count)
    return unit(torch.stack([means, grey.std(1, correction=0)])).T * scale / 2, normalize(left, dim=0) * scale, sizes
