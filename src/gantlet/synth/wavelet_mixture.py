"""`wavelet-mixture`: a private mixture sketches pictures, a network finishes them, and a private classifier names them.

Differentially private at the ledger's budget. The finisher learns only from noisy means of fixed
wavelet features, and the classifier is trained on such features by DP-SGD.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from gantlet.data.tensors import Batch
from gantlet.engine.game import Free, Game, Player
from gantlet.engine.train import cosine, train
from gantlet.gans.duel import adam
from gantlet.gans.task import Task
from gantlet.learn import dp_sgd
from gantlet.nets.classifiers import Whitened
from gantlet.nets.generators import Sampler
from gantlet.nets.mixtures import ImageMixture, LabelledMixture
from gantlet.nets.spaces import images_only
from gantlet.synth import dp_mixture
from gantlet.synth.clusters import shifts

_DIMENSIONS = 512


@dataclass(frozen=True, kw_only=True)
class Config(dp_mixture.Config):
    """`labelling` is the classifier's share of the budget, and `rounds` are the finisher's."""

    labelling: Annotated[float, 0, 0.9] = 0.3
    rounds: Annotated[int, 1, 10**6] = 1000


def wavelet_mixture(task: Task, config: Config) -> Sampler:
    space, ledger = images_only(task.space, "wavelet-mixture"), task.private.ledger
    labelling = config.labelling * (task.classes > 1)
    rho = (1 - labelling) * ledger.left
    mixture = dp_mixture.fit_mixture(task, config, 0.85 * rho, finished=True)
    assert isinstance(mixture, ImageMixture)
    _train_finisher(task, mixture, 0.15 * rho * (1 - 1e-9), config.rounds)
    if not labelling:
        return mixture
    labelled = task.run.place(LabelledMixture(space, task.classes, _DIMENSIONS, **mixture.settings))
    labelled.mixture = mixture
    whitened = labelled.labeller.whitened
    whitened.fit(task.examples(mixture))
    centre = whitened.centre.clone()
    labelled.kinship.copy_(0.6 * _kinship(task, mixture))
    dp_sgd.fit(labelled.labeller, task.private, task.classes, dp_sgd.Config(), task.run)
    whitened.centre.copy_(centre)  # It will judge synthetic pictures, so it looks from their centre.
    return labelled


@torch.no_grad()
def _kinship(task: Task, mixture: ImageMixture) -> Tensor:
    """For two classes, the log of how often a sketch of one lies nearest to a cluster of the other.

    Synthetic pictures are new to the classifier, and this keeps it from giving them outlandish classes.
    """
    labels, owners = task.labels(10_000), mixture.weights.argmax(0)
    sketches = (mixture.sketch(mixture.noise(own), own).flatten(1) for own in labels.split(500))
    found = torch.cat([owners[torch.cdist(own, mixture.means).argmin(1)] for own in sketches])
    counts = (labels * task.classes + found).bincount(minlength=task.classes**2).view(task.classes, -1)
    counts = counts + counts.T + 0.1 + torch.eye(task.classes).to(counts)
    return (counts / counts.diagonal()[:, None]).clamp(max=1).log()


class _Gaps(nn.Module):
    """A running mean, for each class, of how far the fakes' features lie from the real ones."""

    totals: Tensor
    weights: Tensor

    def __init__(self, wanted: Tensor) -> None:
        super().__init__()
        self._wanted = wanted
        self.register_buffer("totals", torch.zeros_like(wanted))
        self.register_buffer("weights", torch.full_like(wanted[:, :1], 1e-3))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """Its gradient is that of the squared gap. One batch's own mean would also punish variety."""
        losses = 2 * ((self.totals / self.weights)[labels] * features).sum(1)
        self.totals.mul_(0.5).index_add_(0, labels, features.detach() - self._wanted[labels])
        self.weights.mul_(0.5).index_add_(0, labels, torch.ones_like(self.weights[labels]))
        return losses


def _train_finisher(task: Task, mixture: ImageMixture, rho: float, rounds: int) -> None:
    whitened = task.run.place(Whitened(task.space, second_order=False, dimensions=_DIMENSIONS))
    whitened.fit(examples := task.examples(mixture))
    assert whitened.directions is not None
    length = whitened(examples[:1000]).norm(dim=1).median().clamp(min=1e-3)
    features = task.private.map(lambda rows, labels: (whitened(rows) / length, labels)).stored()
    counts = task.counts.to(task.run.device)
    centre = shifts(features, "overall texture", rho / 4, lambda rows, labels: (rows, 0 * labels), counts.sum()[None])
    gaps = _Gaps(centre + shifts(features, "class textures", 0.75 * rho, lambda rows, y: (rows - centre, y), counts))

    def sketches(rows: int) -> Batch:
        labels = task.labels(rows)
        return mixture.sketch(mixture.noise(labels), labels), labels

    def loss(sketches: Tensor, labels: Tensor) -> Tensor:
        pictures = mixture.finish(sketches)
        drift = functional.avg_pool2d(pictures - sketches.clamp(-1, 1), 2).square().mean((1, 2, 3)) / 4
        return gaps(whitened(pictures) / length, labels) + drift

    finisher = mixture.finisher
    player = Player(
        name="finisher", module=finisher, optimizer=adam(finisher, 3e-3), free=Free(sketches, loss), schedule=cosine
    )
    train(Game(name="Learning textures", players=[player], rounds=rounds, batch=128, state=[gaps]), run=task.run)
