"""`dp-sgd` (Abadi et al. 2016): a classifier that is differentially private at the ledger's budget."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gantlet.data.errors import InputError
from gantlet.engine.game import Clipping, Game, Player
from gantlet.engine.run import Run
from gantlet.engine.train import cosine, train
from gantlet.nets.classifiers import LinearClassifier
from gantlet.privacy.private_tensors import PrivateTensors


@dataclass(frozen=True, kw_only=True)
class Config:
    """A `rate` of 0 lets the learning rate follow the data's size and the budget."""

    steps: Annotated[int, 1, 10**7] = 400
    batch: Annotated[int, 1, 10**7] = 2048
    rate: Annotated[float, 0, 1e4] = 0.0
    clip: Annotated[float, 1e-6, 1e6] = 0.3


def fit(model: nn.Module, data: PrivateTensors, classes: int, config: Config, run: Run) -> None:
    """Train any module that gives a logit a class, or one logit for two classes."""
    model.to(run.device)
    if not isinstance(model, LinearClassifier):
        rate = config.rate or min(0.3, 20 * (data.signal / 6000) ** 0.7 / config.steps)
        return _descend(model, data, classes, config, run, rate)
    run.progress("Computing features", 0)
    features = data.map(lambda rows, labels: (model.whitened(rows), labels)).stored()
    rho = 0.03 * data.ledger.left
    bound = features.norm("size of the features", rho / 3, lambda rows, _: rows, 0.8)
    total, _ = features.sums("mean of the features", 2 * rho / 3, lambda rows, labels: (rows, 0 * labels), 1, bound)
    centre = total[0] / data.rows
    model.whitened.centre += centre
    features = features.map(lambda rows, labels: (model.normalised(rows - centre), labels))
    # The less noise there is, the farther it pays to go.
    rate = config.rate or min(15_000, 400 * (data.signal / 2000) ** 1.15) / config.steps
    return _descend(model.head, features, classes, config, run, rate)


def class_scores(model: nn.Module, rows: Tensor, classes: int) -> Tensor:
    scores = model(rows.contiguous())  # A user's network may expect the usual layout.
    if classes == 2 and isinstance(scores, Tensor) and scores.numel() == len(rows):
        return torch.cat([torch.zeros_like(scores).view(-1, 1), scores.view(-1, 1)], 1)
    if not isinstance(scores, Tensor) or scores.ndim != 2 or scores.shape[1] < classes:
        found = tuple(scores.shape[1:]) if isinstance(scores, Tensor) else type(scores).__name__
        raise InputError(f"The model must give a score for each of {classes} classes, but gives {found}.")
    return scores[:, :classes]


def _descend(model: nn.Module, data: PrivateTensors, classes: int, config: Config, run: Run, rate: float) -> None:
    player = Player(
        name="classifier",
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), rate / config.clip, momentum=0.9),
        loss=lambda rows, labels: cross_entropy(class_scores(model, rows, classes), labels, reduction="none"),
        schedule=cosine,
        clipping=Clipping(bound=config.clip),
    )
    batch = min(config.batch, math.ceil(data.rows))
    train(Game(name="Training the classifier", players=[player], rounds=config.steps, batch=batch), data, run)
    model.eval()
