"""GANs that build a picture scale by scale."""

from dataclasses import replace

import torch
from torch import Tensor

from gantlet.data.tensors import Batch
from gantlet.gans import losses
from gantlet.gans.duel import Config, Duel, averaged
from gantlet.gans.task import Task
from gantlet.nets.critics import Critic, Pyramid, convolutional_body
from gantlet.nets.generators import Generator, PyramidGenerator, StyleGenerator
from gantlet.nets.spaces import images_only

_GROWING = 0.5  # The share of ProGAN's rounds before it reaches the full size.


def _pyramids(task: Task, config: Config, name: str) -> tuple[PyramidGenerator, Pyramid, Critic]:
    space = images_only(task.space, name)
    body = Pyramid(space, config.width)
    return PyramidGenerator(space, task.classes, config.width), body, Critic(body, body.features, task.classes)


def progan(task: Task, config: Config) -> Generator:
    """Karras et al. (2018): both networks start at the coarsest scale, and each doubling fades in."""
    task = task.conditional(config.conditional)
    generator, body, critic = _pyramids(task, config, "progan")
    stages = len(body.blocks)

    def grow(done: float) -> None:
        stage, within = divmod(min(done / _GROWING, 1) * stages, 1)
        for net in (generator, body):
            net.depth.fill_(stage + max(0.0, 2 * within - 1))  # Half of a stage settles, and half fades.

    grow(0)
    duel = Duel(task=task, config=config, generator=generator, critic=critic, losses=losses.WASSERSTEIN, penalty=10)
    averaged(replace(duel.game(), after_round=grow), generator, task)
    grow(1)
    return generator


class _AllScales(Duel):
    generator: PyramidGenerator
    critic: Critic

    def draw(self, rows: int) -> Batch:
        noise, labels = self.noise(rows)
        return *self.generator.scales(noise, labels), labels

    def real(self, rows: Tensor, labels: Tensor) -> Tensor:
        return self.losses.real(self.critic(self.critic.body.scales(rows), labels))  # type: ignore[operator]

    def fake(self, *batch: Tensor) -> Tensor:
        return self.losses.fake(self.critic(batch[:-1], batch[-1]))

    def fool(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self.losses.generator(self.critic(self.generator.scales(noise, labels), labels))


def msggan(task: Task, config: Config) -> Generator:
    """Karnewar and Wang (2020): the critic sees the generator's picture at every scale, so each gets gradients."""
    task = task.conditional(config.conditional)
    generator, _, critic = _pyramids(task, config, "msggan")
    return _AllScales(task=task, config=config, generator=generator, critic=critic).play()


class _Flattened(Duel):
    def real(self, rows: Tensor, labels: Tensor) -> Tensor:
        """With the R1 penalty on the slope at real rows, which is taken on one step in four."""
        scores = self.losses.real(self.critic(rows, labels))
        if torch.rand(()) > 0.25:
            return scores
        return scores + self.penalty * losses.slopes(lambda own: self.critic(own, labels), rows) ** 2


def stylegan(task: Task, config: Config) -> Generator:
    """Karras et al. (2019, 2020): a mapping network, modulated convolutions and noise at each layer."""
    task, space = task.conditional(config.conditional), images_only(task.space, "stylegan")
    generator = StyleGenerator(space, task.classes, config.width)
    critic = Critic.on(convolutional_body(space, config.width), task.classes)
    return _Flattened(task=task, config=config, generator=generator, critic=critic, penalty=1).play()
