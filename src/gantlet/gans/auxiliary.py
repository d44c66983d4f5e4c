"""GANs whose critic must also read something out of a row: its class, or the generator's code."""

from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gantlet.data.tensors import Batch
from gantlet.gans.duel import Config, Duel
from gantlet.gans.task import Task
from gantlet.nets.critics import Critic, body_for
from gantlet.nets.generators import Generator, generator_for

_CONTINUOUS = 2  # The first numbers of the noise, which are part of InfoGAN's code.


@dataclass(frozen=True, kw_only=True)
class CodeConfig(Config):
    codes: Annotated[int, 2, 1000] = 10


class _Classifying(Duel):
    critic: Critic

    def _judged(self, side: str, rows: Tensor, labels: Tensor) -> Tensor:
        scores, guesses = self.critic.outputs(rows, labels)
        return getattr(self.losses, side)(scores) + cross_entropy(guesses, labels, reduction="none")

    def real(self, rows: Tensor, labels: Tensor) -> Tensor:
        return self._judged("real", rows, labels)

    def fake(self, *batch: Tensor) -> Tensor:
        return self._judged("fake", *batch)

    def fool(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self._judged("generator", self.generator(noise, labels), labels)


def acgan(task: Task, config: Config) -> Generator:
    """Odena et al. (2017): the critic is not told the class, and both players want it to name the class."""
    task = task.conditional(config.conditional)
    generator = generator_for(task.space, task.classes, config.width)
    critic = Critic.on(body_for(task.space, config.width), 1, task.classes)
    return _Classifying(task=task, config=config, generator=generator, critic=critic).play()


class _Informing(Duel):
    critic: Critic

    def _judged(self, side: str, rows: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        """The adversarial loss, less a lower bound on what the row tells of its code."""
        scores, guesses = self.critic.outputs(rows, codes)
        missed = (guesses[:, :_CONTINUOUS] - noise[:, :_CONTINUOUS]).square().sum(1)
        unread = cross_entropy(guesses[:, _CONTINUOUS:], codes, reduction="none") + 0.05 * missed
        return getattr(self.losses, side)(scores) + unread

    def draw(self, rows: int) -> Batch:
        noise, codes = self.noise(rows)
        return self.generator(noise, codes), codes, noise

    def fake(self, *batch: Tensor) -> Tensor:
        return self._judged("fake", *batch)

    def fool(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self._judged("generator", self.generator(noise, labels), labels, noise)


def infogan(task: Task, config: CodeConfig) -> Generator:
    """Chen et al. (2016): the generator's classes are codes of its own, which the critic must recover."""
    task = replace(task, counts=torch.ones(config.codes))
    generator = generator_for(task.space, config.codes, config.width)
    critic = Critic.on(body_for(task.space, config.width), 1, _CONTINUOUS + config.codes)
    _Informing(task=task, config=config, generator=generator, critic=critic).play()
    generator.coded = True
    return generator
