"""Put values back on the grid, knowing only how they vary together over many pictures."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gantlet.attacks.scrambling import lattice, template
from gantlet.attacks.scrambling.algebra import components, dealt, matched, unit
from gantlet.scramblers.blocks import turned


def arrange(values: Tensor, reference: np.ndarray) -> Tensor:
    """The row of `values` for each place of a reference picture, up to a turn, a mirror and the channels' order."""
    _, height, width, channels = reference.shape
    known, pixels = torch.tensor(reference[:2000]).float().flatten(1).T, _pixels(values, channels)
    cells = torch.cartesian_prod(torch.arange(height), torch.arange(width)).float()
    apart = torch.cdist(cells, cells)
    touching = (apart > 0.5) * ((apart < 1.2) + 0.5 * ((apart > 1.2) & (apart < 1.5)))
    distances = _distances(values[pixels].mean(1))
    guesses = (pixels[_polished(own, distances, touching)] for own in lattice.placements(distances, height, width))
    smoothest = min(
        (own.view(height, width, channels) for own in guesses), key=lambda own: _roughness(values[own, :500])
    )
    pixels = template.placement(values, known, channels)
    likest = pixels[_polished(torch.arange(len(pixels)), _distances(values[pixels].mean(1)), touching)]
    spreads = known.std(1, correction=0).view(height, width, channels).mean(2, keepdim=True)
    return min(smoothest, likest.view_as(smoothest), key=lambda own: _fault(values[own, :500], spreads))


def _roughness(pictures: Tensor) -> float:
    return sum(float(pictures.diff(dim=axis).abs().sqrt().mean()) for axis in (0, 1))


def _fault(pictures: Tensor, spreads: Tensor) -> float:
    """How rough the pictures are, and how unlike the reference's in where they vary.

    Without the second, a subject on a plain background would be smoothest if pushed into a corner.
    """
    own, known = (
        part / (part.mean() + 1e-6) for part in (pictures.std(3, correction=0).mean(2, keepdim=True), spreads)
    )
    turns = (turned(own.numpy(), way) for way in range(8 if own.shape[0] == own.shape[1] else 4))
    return math.log(_roughness(pictures) + 1e-6) + min(float(np.abs(turn - known.numpy()).mean()) for turn in turns)


def _detail(values: Tensor) -> Tensor:
    """What is left without the leading components, with every picture counting alike."""
    values = unit(values)
    left, sizes, right = components(values, min(200, values.shape[1] // 3, len(values) // 12))
    detail = values - (left * (sizes - sizes[-1])) @ right.T
    return unit(detail / (detail.norm(dim=0) + 0.2 * detail.norm(dim=0).mean() + 1e-6))


def _pixels(values: Tensor, channels: int) -> Tensor:
    """The rows of each pixel, with the channels in one order. Fine detail is nearly the same in all channels."""
    if channels == 1:
        return torch.arange(len(values))[:, None]
    detail = _detail(values)
    likeness = detail @ detail.T
    near = likeness.topk(6 * channels).indices

    def around(rows: Tensor, count: int) -> Tensor:
        return embedding_bag(near[:, :count], rows, mode="mean")

    # Against its surroundings, a value shows its channel's share of each picture's tint.
    planes = components(values - around(values, 6 * channels), 3)[0][:, 0].argsort().view(channels, -1)
    tints = values - around(values, 3 * channels)
    for _ in range(3 if len(values) < 4000 else 2):
        tints = unit(tints)
        tints /= tints[planes].std(1).mean(0) + 0.03  # A picture counts by how clear its tint is.
        means = tints[planes].mean(1)
        planes = dealt(tints @ means.T - means.square().sum(1) / 2)
        pixels = [planes[channels // 2]]
        for plane in [*planes[: channels // 2], *planes[channels // 2 + 1 :]]:
            pixels.append(plane[matched(torch.stack([likeness[own][:, plane] for own in pixels]).sum(0))])
        grey = torch.empty_like(values)
        grey[torch.stack(pixels)] = values[torch.stack(pixels)].mean(0)
        tints = values - around(grey, 3 * channels)
    return torch.stack(pixels, 1)


def _distances(grey: Tensor) -> Tensor:
    """How unlike each two pixels are. Large differences are capped, since most are edges between neighbours."""
    angles = grey / (grey.std() + 1e-6)
    waves = [wave(frequency * angles) for frequency in (0.8, 2.2, 5.0) for wave in (torch.cos, torch.sin)]
    features = torch.cat(waves, 1)
    return 1 - features @ features.T / (features.shape[1] / 2)


def _polished(pixels: Tensor, distances: Tensor, touching: Tensor) -> Tensor:
    """Swap pixels while that makes neighbours more alike."""
    around, sparse = (touching + torch.eye(len(pixels)) > 0).numpy(), touching.to_sparse()
    for _ in range(min(40, 2**15 // len(pixels))):
        placed = distances[pixels].index_select(1, pixels)
        costs = sparse @ placed  # Of each pixel in each cell.
        costs -= costs.diag()[:, None]
        gains, partners = placed.mul_(touching).mul_(2).add_(costs).add_(costs.T).min(1)
        if not (worthwhile := int((gains < -1e-3).sum())):
            break
        busy = np.zeros(len(pixels), bool)
        for cell in gains.argsort()[:worthwhile].tolist():
            if not (busy[cell] or busy[other := int(partners[cell])]):
                pixels[[cell, other]] = pixels[[other, cell]]
                busy |= around[cell] | around[other]
    return pixels
