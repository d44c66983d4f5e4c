"""BEGAN (Berthelot et al. 2017): the critic is an autoencoder, which should rebuild real rows better than fakes."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from gantlet.engine.game import Watch
from gantlet.gans.duel import Config, Duel
from gantlet.gans.task import Task
from gantlet.nets.critics import body_for
from gantlet.nets.generators import Generator, generator_for
from gantlet.nets.spaces import Space


@dataclass(frozen=True, kw_only=True)
class BeganConfig(Config):
    """`diversity` is the wanted ratio of the fakes' error to the real rows'."""

    diversity: Annotated[float, 0.01, 1] = 0.75


class _Autoencoder(nn.Module):
    """Gives each row's error. `balance` is the weight of the fakes' error in the critic's loss."""

    balance: Tensor

    def __init__(self, space: Space, classes: int, width: int) -> None:
        super().__init__()
        code = max(1, min(32, space.size // 8))  # Through a wide code, everything would be rebuilt alike.
        self.decoder, body = generator_for(space, classes, width, latent=code), body_for(space, width)
        # Normalised codes make a batch of fakes that are all alike hard to rebuild.
        self.encoder = nn.Sequential(body, nn.Linear(body.features, code), nn.BatchNorm1d(code))
        self.register_buffer("balance", torch.tensor(0.0))

    def forward(self, rows: Tensor, labels: Tensor) -> Tensor:
        rebuilt = self.decoder.logits(self.encoder(rows), labels).float()
        return ((rebuilt - rows).square().flatten(1).mean(1) + 1e-8).sqrt()


class _Equilibrium(Duel):
    critic: _Autoencoder

    def real(self, rows: Tensor, labels: Tensor) -> Tensor:
        return self.critic(rows, labels)

    def fake(self, *batch: Tensor) -> Tensor:
        errors = self.critic(*batch)
        # The value is the plain error, which the balance follows. The gradient is that of -balance * error.
        return errors.detach() - self.critic.balance.clone() * (errors - errors.detach())

    def fool(self, noise: Tensor, labels: Tensor) -> Tensor:
        logits = self.generator.logits(noise, labels)
        # Blank pictures are the easiest to rebuild, and a generator that saturates on them never recovers.
        saturation = (logits.float().abs() - 2.5).relu().square().flatten(1).mean(1)
        return self.critic(self.task.space.realise(logits), labels) + 0.1 * saturation


def began(task: Task, config: BeganConfig) -> Generator:
    task = task.conditional(config.conditional)
    generator = generator_for(task.space, task.classes, config.width)
    critic = _Autoencoder(task.space, task.classes, config.width)

    def rebalance(real: Tensor, fake: Tensor) -> None:
        critic.balance.add_(0.01 * (config.diversity - fake / real)).clamp_(0, 1)

    duel = _Equilibrium(task=task, config=config, generator=generator, critic=critic)
    return duel.play(watch=Watch("BEGAN's balance", rebalance))
