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


@dataclass(frozen=True, kw_only=True)
class Config:
    """`block` is the scheme's block size, which is 1 for pe. `train` takes it from the pictures' seals."""

    steps: Annotated[int, 1, 10**7] = 1500
    batch: Annotated[int, 2, 65_536] = 128
    rate: Annotated[float, 1e-7, 1] = 5e-3
    width: Annotated[int, 2, 512] = 32
    block: Annotated[int, 1, 64] = 4
    smooth: float = 0.1
    perm: float = 1e-3
    own: float = 1.0
    shift: int = 2
    decay: float = 0.05
    drop: float = 0.0


def fit(data: Tensors, space: ImageSpace, classes: int, config: Config, run: Run) -> AdaptedClassifier:
    """`data` gives batches of decoded pictures and their classes."""
    net = run.place(AdaptedClassifier(space, classes, config.block, config.width))

    def loss(pictures: Tensor, labels: Tensor) -> Tensor:
        maps = net.adaptation(pictures)
        roughness = sum(maps[:8].diff(dim=axis).square().mean() for axis in (2, 3))
        down, across = torch.randint(-config.shift, config.shift + 1, (2,)).tolist()
        if config.drop:
            maps = maps * functional.interpolate((torch.rand(len(maps), 1, 8, 8) > config.drop).to(maps.dtype), scale_factor=4)
        scores = net.body(functional.pad(maps, (across, -across, down, -down)))
        losses = functional.cross_entropy(scores, labels, reduction="none", label_smoothing=0.1)
        return losses + config.smooth * roughness + config.perm * _unlike_a_shuffle(net.adaptation.places)

    own = [net.adaptation.own]
    rest = [weight for weight in net.parameters() if weight is not own[0]]
    groups: list[dict[str, Any]] = [{"params": rest}, {"params": own, "lr": config.own * config.rate}]
    optimizer = torch.optim.AdamW(groups, config.rate, weight_decay=config.decay, fused=True)
    player = Player(name="classifier", module=net, optimizer=optimizer, loss=loss, schedule=cosine)
    train(Game(name="Training the classifier", players=[player], rounds=config.steps, batch=config.batch), data, run)
    return net.eval()


def _unlike_a_shuffle(places: Tensor | None) -> Tensor | float:
    """The L1 norm less the L2 norm of each row and column, which is 0 only if each has one entry."""
    if places is None:
        return 0.0
    return torch.stack([places.abs().sum(axis) - places.norm(dim=axis) for axis in (0, 1)]).mean()
