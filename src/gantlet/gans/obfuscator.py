"""GANobfuscator (Xu et al. 2019) and dp-GAN (Zhang et al. 2018): a private WGAN-GP with a bound for each layer.

Differentially private at the ledger's budget. The groups of one batch are one mechanism, the
bounds follow noisy counts, and the warm start uses only data that the user has declared public.
"""

from dataclasses import dataclass, replace
from typing import Annotated

from gantlet.engine.game import Clipping
from gantlet.engine.train import train
from gantlet.gans import losses
from gantlet.gans.classic import usual
from gantlet.gans.duel import Config
from gantlet.gans.task import Task
from gantlet.nets.generators import Generator


@dataclass(frozen=True, kw_only=True)
class ObfuscatorConfig(Config):
    public_rounds: Annotated[int, 1, 10**7] = 500


def ganobfuscator(task: Task, config: ObfuscatorConfig) -> Generator:
    duel = usual(task, config, losses=losses.WASSERSTEIN, penalty=10, critic_rate=2)
    if duel.task.public:
        warm = replace(duel.game(), name="Training on the public data", rounds=config.public_rounds, batch=64)
        train(warm, duel.task.public, task.run)
    weights = [own.ndim > 1 for own in duel.critic.parameters()]
    groups = [sum(weights[: at + 1]) - 1 for at in range(len(weights))]  # A bias goes with its layer's weight.
    return duel.play(Clipping(quantile=0.5, groups=groups))
