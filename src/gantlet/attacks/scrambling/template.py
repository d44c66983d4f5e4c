"""Place values where the reference pictures have values that behave alike. This suits faces, scans and digits.

A value is described by its mean, its spread and its loadings on the principal components. The two sets'
components are aligned a few at a time, by nearest neighbours and an orthogonal fit in turn (Melzi et al. 2019).
"""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gantlet.attacks.scrambling.algebra import components, dealt, matched, unit

_COMPONENTS, _TRIED = 60, 4  # Of the first few, every sign is tried.


def placement(values: Tensor, reference: Tensor, channels: int) -> Tensor:
    """The row of `values` for each row of `reference`, by pixel and channel. Either may be the other's negative."""
    count = max(1, min(_COMPONENTS, values.shape[1] // 2, reference.shape[1] // 2, len(values) // 4))
    (moments, loadings, _), (known_moments, known, sizes) = (_described(own, count) for own in (values, reference))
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

    step = 1 + channels * round(len(values) / channels / 1700)  # So that it visits every channel.
    starts = product((1.0, -1.0), repeat=1 + min(_TRIED, count))
    _, sign, turn = min(
        (aligned(sign, torch.tensor(signs).diag(), [4, 6, 8, 10, 10], step) for sign, *signs in starts),
        key=lambda found: found[0],
    )
    _, _, turn = aligned(sign, turn, [10, 12, 14, 17, 20, 24, 29, 35, 42, 50, _COMPONENTS, _COMPONENTS], 1)
    profits = gaps(sign, turn, 1).square_().neg_().view(len(values), -1, channels)
    planes = dealt(profits.amax(1))
    return torch.stack([rows[matched(profits[rows, :, at].T)] for at, rows in enumerate(planes)], 1)


def _described(values: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    means, scale = values.mean(1), len(values) ** 0.5
    left, sizes, _ = components(values - means[:, None], count)
    return unit(torch.stack([means, values.std(1, correction=0)])).T * scale / 2, normalize(left, dim=0) * scale, sizes
