"""Models that each learn from one shard of the people, without noise, and are heard only through noise.

A person is in one shard, so they can sway one member's answer and no other. The members' weights
are as secret as the rows, and their optimiser must treat each weight on its own, as Adam does.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gantlet.privacy.ledger import Part, Series
from gantlet.privacy.private_tensors import PrivateTensors

Member = Callable[..., Tensor]


class Committee(nn.Module):
    """`size` models from `make`. Each person's shard is drawn secretly, and apart from everyone else's."""

    def __init__(self, make: Callable[[], nn.Module], data: PrivateTensors, size: int) -> None:
        super().__init__()
        members = [make() for _ in range(size)]
        weights, buffers = torch.func.stack_module_state(members)
        if buffers:
            raise ValueError(f"A committee's members cannot hold state, such as {next(iter(buffers))!r}.")
        self.size, self.weights = size, nn.ParameterList(weights.values())
        self._names, self._shape, self._rows = list(weights), members[:1], data._tensors
        people, places = data._persons()
        shards = (data.ledger.coins(places) * size).astype(np.int64)[people]
        self._order = torch.from_numpy(np.argsort(shards, kind="stable"))
        self._sizes = torch.from_numpy(np.bincount(shards, minlength=size))

    def _each(self, function: Callable[..., Tensor], *own: Tensor) -> Tensor:
        """Call a function with each member, and with that member's part of each tensor."""

        def call(weights: dict[str, Tensor], *own: Tensor) -> Tensor:
            return function(lambda *inputs: torch.func.functional_call(self._shape[0], weights, inputs), *own)

        return torch.func.vmap(call, randomness="different")(dict(zip(self._names, self.weights, strict=True)), *own)

    def losses(self, loss: Callable[..., Tensor], rows: int) -> Tensor:
        """Each member's `loss(member, *batch)` on rows of its own shard. An empty shard has rows of zeros."""
        starts, sizes = (self._sizes.cumsum(0) - self._sizes)[:, None], self._sizes[:, None]
        places = starts + (torch.rand(self.size, rows, dtype=torch.float64) * sizes).long()
        batch = self._rows.take(self._order[places.flatten().clamp(max=len(self._order) - 1)])
        empty = (self._sizes == 0).repeat_interleave(rows).nonzero()[:, 0]
        shards = (own.index_fill(0, empty.to(own.device), 0).unflatten(0, (self.size, rows)) for own in batch)
        return self._each(loss, *shards)

    def votes(self, series: Series, first: Tensor, second: Tensor, *conditions: Tensor) -> Tensor:
        """For each pair of rows, the noisy share of members who score the first higher."""
        with torch.no_grad():
            margins = self._each(lambda member: member(first, *conditions) - member(second, *conditions))
        exact = (margins > 0).view(self.size, len(first)).sum(0)
        noisy = series.counts(exact.cpu().numpy(), math.sqrt(len(exact)))
        return torch.tensor(noisy / self.size, dtype=torch.float32, device=exact.device)

    def slopes(self, series: Series, inputs: Tensor, *conditions: Tensor) -> Tensor:
        """For each row, the noisy mean of the directions in which its panel's scores rise fastest.

        Each member is on one row's panel, and gives a direction of length 1. A person can turn one
        of those right around, so the sensitivity is 2.
        """

        def slope(member: Member, row: Tensor, *own: Tensor) -> Tensor:
            return torch.func.grad(lambda row: member(row[None], *(c[None] for c in own)).float().sum())(row)

        panels = torch.arange(self.size, device=inputs.device) % len(inputs)
        with torch.no_grad():
            exact = self._each(slope, *(own.detach()[panels] for own in (inputs, *conditions)))
        exact = exact.flatten(1).float().nan_to_num(0, 0, 0).double()
        exact *= (1 - 1e-7) / exact.norm(dim=1, keepdim=True).clamp(min=1e-30)
        sums = exact.new_zeros(len(inputs), exact.shape[1]).index_add_(0, panels, exact).flatten()
        series.add_noise([Part(sums, 2)])
        return sums.float().view(inputs.shape) * (len(inputs) / self.size)
