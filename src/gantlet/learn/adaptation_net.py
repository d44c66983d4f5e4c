"""`adaptation-net` (Madono et al. 2020): a classifier that learns on scrambled pictures. It protects nothing itself."""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor
from torch.nn import functional

from gantlet.data.tensors import Tensors
from gantlet.engine.game import Game, Player
from gantlet.engine.run import Run
from gantlet.engine.train import cosine, train
from gantlet.nets.adaptation import AdaptedClassifier
from gantlet.nets.spaces import ImageSpace

_SHIFT = 2  # Scrambled pictures cannot be shifted to augment them, but what the adaptation network gives can.
_OWN_RATE = 0.1  # Of each block's own weights, which overfit first.


@dataclass(frozen=True, kw_only=True)
class Config:
    """`block` is the scheme's block size, which is 1 for pe. `train` takes it from the pictures' seals."""

    steps: Annotated[int, 1, 10**7] = 1000
    batch: Annotated[int, 2, 65_536] = 128
    rate: Annotated[float, 1e-7, 1] = 5e-3
    width: Annotated[int, 2, 512] = 32
    block: Annotated[int, 1, 64] = 4


def fit(data: Tensors, space: ImageSpace, classes: int, config: Config, run: Run) -> AdaptedClassifier:
    """`data` gives batches of decoded pictures and their classes."""
    net = run.place(AdaptedClassifier(space, classes, config.block, config.width))

    def loss(pictures: Tensor, labels: Tensor) -> Tensor:
        maps = net.adaptation(pictures)
        roughness = sum(maps[:8].diff(dim=axis).square().mean() for axis in (2, 3))  # A few pictures suffice.
        down, across = torch.randint(-_SHIFT, _SHIFT + 1, (2,)).tolist()
        scores = net.body(functional.pad(maps, (across, -across, down, -down)))
        losses = functional.cross_entropy(scores, labels, reduction="none", label_smoothing=0.1)
        return losses + roughness + 1e-3 * _unlike_a_shuffle(net.adaptation.places)

    own = [net.adaptation.own]
    rest = [weight for weight in net.parameters() if weight is not own[0]]
    groups: list[dict[str, Any]] = [{"params": rest}, {"params": own, "lr": _OWN_RATE * config.rate}]
    optimizer = torch.optim.AdamW(groups, config.rate, weight_decay=0.05, fused=True)
    player = Player(name="classifier", module=net, optimizer=optimizer, loss=loss, schedule=cosine)
    train(Game(name="Training the classifier", players=[player], rounds=config.steps, batch=config.batch), data, run)
    return net.eval()


def _unlike_a_shuffle(places: Tensor | None) -> Tensor | float:
    """The L1 norm less the L2 norm of each row and column, which is 0 only if each has one entry."""
    if places is None:
        return 0.0
    return torch.stack([places.abs().sum(axis) - places.norm(dim=axis) for axis in (0, 1)]).mean()
