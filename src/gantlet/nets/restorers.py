"""SIA-GAN's networks (Madono et al. 2021): one restores a scrambled picture, and one tells that from a real one."""

import math
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from gantlet.nets.adaptation import CHANNELS, SLOPE, Adaptation
from gantlet.nets.blocks import SelfAttention
from gantlet.nets.spaces import ImageSpace


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return spectral_norm(nn.Conv2d(inputs, outputs, size, stride, 1))


def _leaky() -> nn.Module:
    return nn.LeakyReLU(SLOPE, inplace=True)


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(_convolution(width, width), _leaky(), _convolution(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class Restorer(nn.Sequential):
    """The adaptation network, unless `block` is None, and the feature decoder."""

    def __init__(self, space: ImageSpace, block: int | None, width: int) -> None:
        super().__init__(
            nn.Identity() if block is None else Adaptation(space, block),
            *[_convolution(space.channels if block is None else CHANNELS, width), _leaky()],
            *[_Residual(width) for _ in range(3)],
            *[_convolution(width, width), _leaky(), _convolution(width, space.channels), nn.Tanh()],
        )


class RestorerCritic(nn.Module):
    """Gives each picture a score, followed by a logit for each class."""

    def __init__(self, space: ImageSpace, width: int, classes: int) -> None:
        super().__init__()
        widths, layers = [space.channels, width, 2 * width, 4 * width], []
        for inputs, outputs in pairwise(widths):
            layers += [_convolution(inputs, outputs), _leaky(), _convolution(outputs, outputs, 4, 2), _leaky()]
        grid = [min(side // 8, 4) for side in (space.height, space.width)]
        layers += [nn.AdaptiveAvgPool2d((grid[0], grid[1]))] * (max(space.height, space.width) >= 40)
        layers += [SelfAttention(4 * width), _convolution(4 * width, 8 * width), _leaky(), SelfAttention(8 * width)]
        self.body = nn.Sequential(*layers, nn.Flatten())
        self.head = spectral_norm(nn.Linear(8 * width * math.prod(grid), 1 + classes))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.body(pictures)).float()
