"""The adaptation network of Madono et al. (2020), which learns to read each block of a scrambled picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gantlet.data.errors import InputError
from gantlet.nets.spaces import ImageSpace

CHANNELS, SLOPE = 16, 0.1
_MOST_WEIGHTS = 2**28


class Adaptation(nn.Module):
    """For each block its own convolution, BatchNorm and LeakyReLU, then a pixel shuffle to 16 channels.

    All blocks are one batched product. BatchNorm undoes any scaling of the weights, so they need no
    spectral norm. Each block's weights are its own plus some that all share: that is the same family of
    functions, but what holds for all blocks is learned from all of them. With `moving`, a learned
    matrix also carries the blocks to other places.
    """

    def __init__(self, space: ImageSpace, block: int, moving: bool = False) -> None:
        super().__init__()
        if space.height % block or space.width % block:
            raise InputError(f"Blocks of {block} pixels do not divide {space.width} by {space.height}: --set block=N.")
        self._block, self._grid = block, (space.height // block, space.width // block)
        blocks, inputs, outputs = self._grid[0] * self._grid[1], space.channels * block**2, CHANNELS * block**2
        if blocks * (inputs * outputs + moving * blocks) > _MOST_WEIGHTS:
            raise InputError(f"For these pictures and blocks, the network would pass {_MOST_WEIGHTS:,} weights.")
        self.shared = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.own = nn.Parameter(torch.zeros(blocks, inputs, outputs))
        self.norm = nn.BatchNorm1d(blocks * outputs)
        self.places = nn.Parameter(torch.eye(blocks)) if moving else None

    def forward(self, pictures: Tensor) -> Tensor:
        count, side, (down, across) = len(pictures), self._block, self._grid
        blocks = pictures.unflatten(3, (across, side)).unflatten(2, (down, side)).permute(2, 4, 0, 3, 5, 1)
        features = blocks.reshape(down * across, count, -1) @ (self.shared + self.own)
        features = functional.leaky_relu_(self.norm(features.transpose(0, 1).flatten(1)), SLOPE)
        if self.places is not None:
            features = self.places @ features.view(count, down * across, -1)
        pixels = features.view(count, down, across, side, side * CHANNELS).transpose(2, 3)
        return pixels.reshape(count, down * side, across * side, CHANNELS).permute(0, 3, 1, 2)


class AdaptedClassifier(nn.Module):
    """The adaptation network, and a small convolutional network on what it gives."""

    def __init__(self, space: ImageSpace, classes: int, block: int, width: int) -> None:
        super().__init__()
        self.design = {"block": block, "width": width}
        self.adaptation = Adaptation(space, block, moving=block > 1)
        layers: list[nn.Module] = []
        for inputs, outputs, stride in [
            (CHANNELS, width, 2),
            (width, width, 1),
            (width, 2 * width, 2),
            (2 * width, 2 * width, 1),
            (2 * width, 4 * width, 2),
        ]:
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]
        self.body = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, classes))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.body(self.adaptation(pictures))
