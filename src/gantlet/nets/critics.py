"""Networks that score or encode a row."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from gantlet.nets.blocks import SLOPE, SelfAttention, leaky, widths
from gantlet.nets.spaces import ImageSpace, Space


class Body(nn.Sequential):
    """Layers that turn a row into `features` numbers."""

    def __init__(self, layers: Sequence[nn.Module], features: int) -> None:
        super().__init__(*layers)
        self.features = features


def dense_body(size: int, hidden: int, depth: int = 2) -> Body:
    layers = [(nn.Linear(inputs, hidden), nn.LeakyReLU(SLOPE)) for inputs in [size, *[hidden] * (depth - 1)]]
    return Body([nn.Flatten(), *sum(layers, ())], hidden)


def convolutional_body(space: ImageSpace, width: int, normalised: bool = False, attention: bool = False) -> Body:
    stages = space.stages + (min(space.height, space.width) >> space.stages >= 6)  # So that one unit sees most of it.
    channels, layers = widths(width, stages), list[nn.Module]()
    for at, (inputs, outputs) in enumerate(pairwise([space.channels, *channels])):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), *[nn.BatchNorm2d(outputs)] * (normalised and at > 0)]
        layers += [nn.LeakyReLU(SLOPE), *[SelfAttention(outputs)] * (attention and at == min(1, space.stages - 1))]
    return Body([*layers, nn.Flatten()], channels[-1] * (space.height >> stages) * (space.width >> stages))


def body_for(space: Space, width: int) -> Body:
    """Convolutions for pictures, and dense layers for tables."""
    return convolutional_body(space, width) if isinstance(space, ImageSpace) else dense_body(space.size, 8 * width)


class Critic(nn.Module):
    """Scores a row for its class, by projection (Miyato and Koyama 2018). `extras` more outputs can be asked for."""

    def __init__(self, body: nn.Module, features: int, classes: int, extras: int = 0) -> None:
        super().__init__()
        self.body, self._classes = body, classes
        self.head = nn.Linear(features, 1 + classes * (classes > 1) + extras)

    @classmethod
    def on(cls, body: Body, classes: int, extras: int = 0) -> "Critic":
        return cls(body, body.features, classes, extras)

    def outputs(self, rows: Tensor | Sequence[Tensor], labels: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, and the extra outputs."""
        outputs = self.head(self.body(rows)).float()
        if self._classes == 1:
            return outputs[:, 0], outputs[:, 1:]
        return outputs[:, 0] + outputs.gather(1, 1 + labels[:, None])[:, 0], outputs[:, 1 + self._classes :]

    def forward(self, rows: Tensor | Sequence[Tensor], labels: Tensor) -> Tensor:
        return self.outputs(rows, labels)[0]


class Pyramid(nn.Module):
    """A body with a way in at every scale.

    Given a picture, it looks at only `depth` doublings above the coarsest scale, the last perhaps in
    part. Given the pictures of all scales, finest first, it looks at them all.
    """

    depth: Tensor

    def __init__(self, space: ImageSpace, width: int) -> None:
        super().__init__()
        channels = [max(width // 2, 1), *widths(width, space.stages)]
        self._space, self.features = space, channels[-1] * math.prod(space.coarsest)
        self.readers = nn.ModuleList(nn.Conv2d(space.channels, own, 1) for own in channels)
        self.blocks = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in pairwise(channels))
        self.register_buffer("depth", torch.tensor(float(space.stages)))

    def scales(self, pictures: Tensor) -> list[Tensor]:
        height, width = (side << self._space.stages for side in self._space.coarsest)
        scales = [functional.pad(pictures, (0, width - pictures.shape[3], 0, height - pictures.shape[2]), "replicate")]
        for _ in self.blocks:
            scales.append(functional.avg_pool2d(scales[-1], 2))
        return scales

    def forward(self, pictures: Tensor | Sequence[Tensor]) -> Tensor:
        scales = self.scales(pictures) if isinstance(pictures, Tensor) else pictures
        start = len(self.blocks) - math.ceil(depth := float(self.depth))
        maps = leaky(self.readers[start](scales[start]))
        for at in range(start + 1, len(scales)):
            maps = leaky(self.blocks[at - 1](maps))
            share = (math.ceil(depth) - depth) * (at == start + 1) if isinstance(pictures, Tensor) else 0.5
            if share:
                maps = maps.lerp(leaky(self.readers[at](scales[at])), share)
        return maps.flatten(1)
