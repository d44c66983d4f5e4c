"""Networks that name a row's class."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gantlet.nets.spaces import ImageSpace, Space
from gantlet.nets.wavelets import Wavelets


class Whitened(nn.Module):
    """Fixed features of a row, less a centre, and if `dimensions` is given along that many directions."""

    centre: Tensor
    directions: Tensor | None

    def __init__(self, space: Space, second_order: bool, dimensions: int = 0) -> None:
        super().__init__()
        self.fixed = Wavelets(space, second_order) if isinstance(space, ImageSpace) else nn.Identity()
        inputs = self.fixed.features if isinstance(self.fixed, Wavelets) else space.size
        self.features = min(dimensions, inputs) or inputs
        self.register_buffer("directions", torch.eye(inputs, self.features) if dimensions else None)
        self.register_buffer("centre", torch.zeros(self.features))

    def forward(self, rows: Tensor) -> Tensor:
        with torch.autocast(rows.device.type, enabled=False):
            features = self.fixed(rows)
            return (features if self.directions is None else features @ self.directions) - self.centre

    @torch.no_grad()
    def fit(self, rows: Tensor) -> None:
        """Follow the main directions of rows that are public, and even out all but the strongest few."""
        assert self.directions is not None
        features = torch.cat([self.fixed(own) for own in rows.split(256)])
        _, spreads, directions = torch.pca_lowrank(features, self.features, niter=1)
        variances = spreads**2 / len(rows)
        self.directions.copy_(directions / (variances + variances[min(30, len(variances) - 1)] + 1e-6).sqrt())
        self.centre.copy_(features.mean(0) @ self.directions)


class LinearClassifier(nn.Module):
    """A linear model on fixed features of length 1. Few weights need little noise."""

    def __init__(self, space: Space, classes: int, dimensions: int = 0) -> None:
        super().__init__()
        self.whitened = Whitened(space, second_order=True, dimensions=dimensions)
        self.head = nn.Linear(self.whitened.features + 1, classes, bias=False)
        nn.init.zeros_(self.head.weight)

    @staticmethod
    def normalised(features: Tensor) -> Tensor:
        """The constant stands for a bias. It is small, so that it takes little of a row's clipped gradient."""
        return functional.pad(functional.normalize(features), (0, 1), value=0.2)

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.normalised(self.whitened(rows)))


class SmallClassifier(nn.Module):
    """Two strided convolutions, and a dense layer whose outputs serve as a picture's features."""

    def __init__(self, space: ImageSpace, classes: int) -> None:
        super().__init__()
        grid = [min(side // 4, 8) for side in (space.height, space.width)]
        shrink = [nn.AdaptiveAvgPool2d((grid[0], grid[1]))] * (max(space.height, space.width) > 35)
        self.body = nn.Sequential(
            *[nn.Conv2d(space.channels, 32, 4, 2, 1), nn.ReLU(), nn.Conv2d(32, 64, 4, 2, 1), nn.ReLU(), *shrink],
            *[nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * grid[0] * grid[1], 96), nn.ReLU()],
        )
        self.head = nn.Linear(96, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.body(pictures))
