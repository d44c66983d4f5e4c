"""Layers that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SLOPE = 0.2


def leaky(inputs: Tensor) -> Tensor:
    return functional.leaky_relu(inputs, SLOPE)


def widths(base: int, stages: int) -> list[int]:
    """The channels at each scale, from half the picture's size down to the coarsest."""
    return [base * min(2**stage, 4) for stage in range(stages)]


def smooth_noise(like: Tensor, channels: int, down: int, across: int) -> Tensor:
    """Noise at the knots of a grid, interpolated to the pictures' size."""
    first, second = (
        functional.interpolate(torch.eye(knots, device=like.device)[None, None], (size, knots), mode="bicubic")[0, 0]
        for knots, size in zip((down, across), like.shape[2:], strict=True)
    )
    return (first @ torch.randn(len(like), channels, down, across, device=like.device) @ second.T).float()


class SelfAttention(nn.Module):
    """Each position looks at all others. It starts as the identity (Zhang et al. 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._keys = max(channels // 8, 4)
        self.project = nn.Conv2d(channels, 2 * self._keys + channels, 1)
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, maps: Tensor) -> Tensor:
        queries, keys, values = self.project(maps).flatten(2).mT.tensor_split([self._keys, 2 * self._keys], 2)
        attended = (queries @ keys.mT).softmax(2) @ values
        return maps + self.gain * attended.mT.reshape(maps.shape)


class Modulated(nn.Module):
    """A convolution whose input channels a style scales, with noise added after it (Karras et al. 2020)."""

    def __init__(self, inputs: int, outputs: int, styles: int) -> None:
        super().__init__()
        self.style, self.convolution = nn.Linear(styles, inputs), nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False)
        self.bias, self.noise = nn.Parameter(torch.zeros(outputs, 1, 1)), nn.Parameter(torch.zeros(()))

    def forward(self, maps: Tensor, styles: Tensor) -> Tensor:
        scales = 1 + self.style(styles)
        spreads = (scales.square() @ self.convolution.weight.square().sum((2, 3)).T + 1e-8).rsqrt()
        maps = self.convolution(maps * scales[..., None, None]) * spreads[..., None, None]
        return leaky(maps + self.bias.to(maps.dtype) + self.noise * torch.randn_like(maps[:, :1]))


class Blurred(nn.Module):
    """Clip each row's activations to a length, and add Gaussian noise."""

    def __init__(self, deviation: float) -> None:
        super().__init__()
        self._deviation = deviation

    def forward(self, rows: Tensor) -> Tensor:
        clipped = rows / rows.square().mean(1, keepdim=True).clamp(min=1).sqrt()
        return clipped + self._deviation * torch.randn_like(rows)
