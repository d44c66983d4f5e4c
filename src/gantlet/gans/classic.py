"""GANs that differ only in their networks and losses. None has a guarantee, unless its data is private."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

from gantlet.engine.game import Clipping
from gantlet.gans import losses
from gantlet.gans.duel import Config, Duel, adam
from gantlet.gans.task import Task
from gantlet.nets.blocks import Blurred
from gantlet.nets.critics import Critic, body_for, convolutional_body, dense_body
from gantlet.nets.generators import ConvolutionalGenerator, DenseGenerator, Generator, generator_for
from gantlet.nets.spaces import images_only


@dataclass(frozen=True, kw_only=True)
class MultipleConfig(Config):
    generators: Annotated[int, 1, 100] = 4


@dataclass(frozen=True, kw_only=True)
class NoiseConfig(Config):
    noise: Annotated[float, 0, 100] = 0.5


def usual(task: Task, config: Config, heads: int = 1, **options: object) -> Duel:
    """The duel of the networks that suit the data."""
    task = task.conditional(config.conditional)
    generator = generator_for(task.space, task.classes, config.width, heads=heads)
    critic = Critic.on(body_for(task.space, config.width), task.classes)
    return Duel(task=task, config=config, generator=generator, critic=critic, **options)  # type: ignore[arg-type]


def gan(task: Task, config: Config) -> Generator:
    """Goodfellow et al. (2014): dense networks and the logistic loss, which the generator plays in reverse."""
    task = task.conditional(config.conditional)
    generator = DenseGenerator(task.space, task.classes, config.width)
    critic = Critic.on(dense_body(task.space.size, 12 * config.width), task.classes)
    return Duel(task=task, config=config, generator=generator, critic=critic).play()


def dcgan(task: Task, config: Config) -> Generator:
    """Radford et al. (2016): strided convolutions, with batch normalisation in both networks."""
    task, space = task.conditional(config.conditional), images_only(task.space, "dcgan")
    generator = ConvolutionalGenerator(space, task.classes, config.width)
    critic = Critic.on(convolutional_body(space, config.width, normalised=True), task.classes)
    return Duel(task=task, config=config, generator=generator, critic=critic).play()


def cgan(task: Task, config: Config) -> Generator:
    """Mirza and Osindero (2014): both networks see the class. On private data it is DP-CGAN in its sound form."""
    return usual(task, config).play(Clipping(bound=0.5))


def lsgan(task: Task, config: Config) -> Generator:
    """Mao et al. (2017): least squares, with the targets 0, 1 and 1."""
    return usual(task, config, losses=losses.LEAST_SQUARES).play()


def wgan(task: Task, config: Config) -> Generator:
    """Arjovsky et al. (2017): clipped weights and RMSProp. On private data it is DPGAN in its sound form."""
    duel = usual(task, config, losses=losses.WASSERSTEIN, optimizer=partial(adam, momentum=0.0))
    return duel.play(Clipping(bound=1e-3), after=partial(clip_weights, duel.critic))


@torch.no_grad()
def clip_weights(critic: nn.Module, bound: float = 0.03) -> None:
    for weight in critic.parameters():
        weight.clamp_(-bound, bound)


def wgan_gp(task: Task, config: Config) -> Generator:
    """Gulrajani et al. (2017): a penalty holds the critic's slope near 1 between real rows and fakes."""
    return usual(task, config, losses=losses.WASSERSTEIN, penalty=10, critic_rate=2).play()


def mwgan(task: Task, config: MultipleConfig) -> Generator:
    """Several generators that share all but their first layer, against one Wasserstein critic."""
    return usual(task, config, config.generators, losses=losses.WASSERSTEIN, penalty=10, critic_rate=2).play()


def sagan(task: Task, config: Config) -> Generator:
    """Zhang et al. (2019): self-attention, a spectrally normalised and faster critic, and the hinge loss."""
    task, space = task.conditional(config.conditional), images_only(task.space, "sagan")
    generator = ConvolutionalGenerator(space, task.classes, config.width, attention=True)
    critic = Critic.on(convolutional_body(space, config.width, attention=True), task.classes)
    for layer in [own for own in critic.modules() if isinstance(own, nn.Conv2d | nn.Linear)]:
        spectral_norm(layer)
    return Duel(task=task, config=config, generator=generator, critic=critic, losses=losses.HINGE, critic_rate=4).play()


def noise_layer_gan(task: Task, config: NoiseConfig) -> Generator:
    """Triastcyn and Faltings (2018): a conditional GAN whose critic has a layer of noise.

    The layers before the noise learn from raw rows, so the paper's guarantee does not hold.
    """
    task = task.conditional(config.conditional)
    critic = Critic.on(body_for(task.space, config.width), task.classes)
    critic.body.append(Blurred(config.noise))  # type: ignore[operator]
    generator = generator_for(task.space, task.classes, config.width)
    return Duel(task=task, config=config, generator=generator, critic=critic).play()
