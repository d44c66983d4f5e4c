"""`sia-gan` (Madono et al. 2021): learn to restore scrambled pictures from real ones that are not paired with them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gantlet.data.tensors import Batch
from gantlet.engine.game import Free, Game, Player
from gantlet.engine.run import Run
from gantlet.engine.train import train
from gantlet.gans.losses import HINGE
from gantlet.nets.restorers import Restorer, RestorerCritic
from gantlet.nets.spaces import ImageSpace

UNKNOWN = -1  # As a label.


@dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are the CPU size. `rate` is the generator's; the critic's is four times that."""

    rounds: Annotated[int, 1, 10**8] = 1200
    batch: Annotated[int, 2, 4096] = 32
    width: Annotated[int, 2, 512] = 16
    critic_width: Annotated[int, 2, 512] = 16
    rate: Annotated[float, 1e-7, 1] = 4e-4
    class_weight: Annotated[float, 0, 100] = 1.0
    adaptation: bool = True
    block: Annotated[int, 1, 64] = 4


PAPER = {"batch": 64, "width": 64, "critic_width": 128, "rate": 1e-4}


def fit(scrambled: Batch, real: Batch, classes: int, config: Config, run: Run) -> Restorer:
    """Both sets are stored pictures and their labels. Classes are learned from real pictures, if those have any."""
    space = ImageSpace(*scrambled[0].shape[1:])
    generator = run.place(Restorer(space, config.block if config.adaptation else None, config.width))
    critic = run.place(RestorerCritic(space, config.critic_width, classes))
    intercepted, photographs = (space.decoded(run.device, *own) for own in (scrambled, real))
    labels_are_real = bool((real[1] != UNKNOWN).any())

    def draw(rows: int) -> Batch:
        return intercepted.take(torch.randint(len(intercepted), (rows,)))

    def draw_restored(rows: int) -> Batch:
        pictures, labels = draw(rows)
        return generator(pictures), labels

    def loss(side: int, pictures: Tensor, labels: Tensor, classify: bool) -> Tensor:
        scores = critic(pictures)
        losses = HINGE[side](scores[:, 0])
        if classes and classify:
            losses = losses + config.class_weight * cross_entropy(
                scores[:, 1:], labels, ignore_index=UNKNOWN, reduction="none"
            )
        return losses

    def adam(module: torch.nn.Module, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(module.parameters(), rate, (0.0, 0.9), fused=True)

    players = [
        Player(
            name="critic",
            module=critic,
            optimizer=adam(critic, 4 * config.rate),
            loss=lambda pictures, labels: loss(0, pictures, labels, labels_are_real),
            free=Free(draw_restored, lambda pictures, labels: loss(1, pictures, labels, not labels_are_real)),
        ),
        Player(
            name="generator",
            module=generator,
            optimizer=adam(generator, config.rate),
            free=Free(draw, lambda pictures, labels: loss(2, generator(pictures), labels, True)),
        ),
    ]
    train(Game(name="Training SIA-GAN", players=players, rounds=config.rounds, batch=config.batch), photographs, run)
    return generator.eval()


def restore(generator: Restorer, pixels: np.ndarray, run: Run) -> np.ndarray:
    space, step = ImageSpace(*pixels.shape[1:]), max(1, 2**19 // pixels[0].size)
    with torch.no_grad():
        batches = (torch.tensor(pixels[at : at + step], device=run.device) for at in range(0, len(pixels), step))
        return torch.cat([space.encode(generator(space.decode(own))).cpu() for own in batches]).numpy()
