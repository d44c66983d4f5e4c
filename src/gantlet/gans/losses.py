"""The adversarial losses, each with one value a row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import relu, softplus


class Losses(NamedTuple):
    """Functions of a critic's score: its own loss on a real row and on a fake, and the generator's."""

    real: Callable[[Tensor], Tensor]
    fake: Callable[[Tensor], Tensor]
    generator: Callable[[Tensor], Tensor]


LOGISTIC = Losses(lambda s: softplus(-s), softplus, lambda s: softplus(-s))
LEAST_SQUARES = Losses(lambda s: (s - 1) ** 2 / 2, lambda s: s**2 / 2, lambda s: (s - 1) ** 2 / 2)
HINGE = Losses(lambda s: relu(1 - s), lambda s: relu(1 + s), torch.neg)
WASSERSTEIN = Losses(torch.neg, lambda s: s, torch.neg)


def slopes(score: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """The length of each row's gradient of its score, over all the inputs. It can be differentiated again."""
    inputs = tuple(own.detach().requires_grad_() for own in inputs)
    gradients = torch.autograd.grad(score(*inputs).sum(), inputs, create_graph=True)
    return (torch.stack([own.flatten(1).square().sum(1) for own in gradients]).sum(0) + 1e-12).sqrt()


def between(real: Sequence[Tensor], fakes: Sequence[Tensor]) -> list[Tensor]:
    """For each real row, a point on the line to a fake, which is drawn for it alone from a fixed pool."""
    picks = torch.randint(len(fakes[0]), (len(real[0]),), device=real[0].device)
    shares = torch.rand(len(picks), *[1] * (real[0].ndim - 1), device=picks.device)
    return [own.lerp(pool[picks], shares) for own, pool in zip(real, fakes, strict=True)]
