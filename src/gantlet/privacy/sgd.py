"""DP-SGD (Abadi et al. 2016): the Poisson sample, the clipping, the noise and their charge, in one place."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from gantlet.data.errors import InputError
from gantlet.data.seeding import WORDS, others_seeded, seeded
from gantlet.data.tensors import Batch, Tensors
from gantlet.privacy.clipping.checks import Loss
from gantlet.privacy.clipping.clipper import Clipper, trained
from gantlet.privacy.ledger import Part
from gantlet.privacy.private_tensors import PrivateTensors


@dataclass(frozen=True, kw_only=True)
class Clipping:
    """`groups` gives each trained parameter the number of its group, and each group has a bound of its own.

    With a `quantile`, each bound moves until that share of rows is within it. The shares are noisy,
    and are paid for from the same steps (Andrew et al. 2021).
    """

    bound: float = 1.0
    quantile: float | None = None
    groups: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if not 1e-9 <= self.bound < 1e9:
            raise InputError(f"The clipping bound must be from 1e-9 to 1e9, not {self.bound}.")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise InputError(f"The clipping quantile must be between 0 and 1, not {self.quantile}.")


@dataclass(frozen=True)
class Free:
    """A term of a loss that reads no data. `draw` makes a number of rows, such as fakes, and `loss` scores each."""

    draw: Callable[[int], Batch]
    loss: Loss


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`steps` steps on samples of about `batch` rows, at the cost `rho`."""

    name: str
    steps: int
    batch: int
    rho: float
    clipping: Clipping = Clipping()
    bfloat16: bool = False


class PrivateGradient:
    """The noisy gradient of `loss`, averaged over the data. All steps are charged when this is built.

    The rows of a `free` term are clipped alike, so that the two terms pull equally hard. Their number
    is fixed, and they need no noise.
    """

    def __init__(self, module: nn.Module, loss: Loss, data: PrivateTensors, plan: Plan, free: Free | None = None):
        self._parameters, self._data, self._free, self._quantile = trained(module), data, free, plan.clipping.quantile
        self._bfloat16 = plan.bfloat16
        rate = min(1.0, plan.batch / max(data.rows, 1))
        self._expected = rate * max(data.rows, 1)
        groups = list(plan.clipping.groups or [0] * len(self._parameters))
        spread = 2 * math.sqrt(self._expected * (1 - rate) * data.limit)
        self._clippers = [
            Clipper(module, own, most_rows=math.ceil(rows), groups=groups, bfloat16=plan.bfloat16)
            for own, rows in [(loss, self._expected + spread)] + ([(free.loss, self._expected)] if free else [])
        ]
        self._lay_out(groups)
        self.bounds = torch.full((max(groups) + 1,), float(plan.clipping.bound), device=self._parameters[0].device)
        self._clippers[0].prepare(data._tensors)
        self.series = data.ledger.series(plan.name, plan.steps, plan.rho, rate)
        # Enough that a share is known to within about a tenth.
        wanted = len(self.bounds) * (5 * self.series.scale * data.limit / self._expected) ** 2
        self._counting = 0.0 if self._quantile is None else float(np.clip(wanted, 0.002, 0.1))
        people, self._places = data._persons()
        self._order = np.argsort(people, kind="stable")
        self._starts = np.searchsorted(people[self._order], np.arange(self._places + 1))

    def _lay_out(self, groups: Sequence[int]) -> None:
        """Place the gradients in one flat tensor, group by group, each with its parameter's strides."""
        order = sorted(range(len(groups)), key=lambda at: groups[at])
        starts = dict(zip(order, accumulate((self._parameters[at].numel() for at in order), initial=0), strict=False))
        self._layout = [(p.shape, torch.empty_like(p).stride(), starts[at]) for at, p in enumerate(self._parameters)]
        self._sizes = np.bincount(groups, [own.numel() for own in self._parameters]).astype(int).tolist()

    @property
    def way(self) -> str:
        return self._clippers[0].way

    def backward(self) -> None:
        """Set each trained parameter's `grad`, from a fresh sample. An empty sample gives noise alone."""
        flat = self._parameters[0].new_zeros(sum(self._sizes))
        totals = [flat.as_strided(*layout) for layout in self._layout]
        self._clippers[0].prepare(self._data._tensors)  # A change of mode can change the way.
        # Under a seed that others know, draws for one row would shift with the presence of another.
        foreign = self._data._tensors.foreign or self.way == "row by row"
        with (
            seeded(self.series.words(WORDS), flat.device),
            others_seeded(self.series.words(8)) if foreign else nullcontext(),
        ):
            norms = self._clippers[0].add(totals, self._data._tensors, self._sample(), self.bounds)
        limit, share = self._data.limit, (1 - self._counting) / len(self.bounds)
        parts = [
            Part(own, limit * c, share) for own, c in zip(flat.split(self._sizes), self.bounds.tolist(), strict=True)
        ]
        if self._quantile is not None:
            within = (norms <= self.bounds[:, None]).sum(1) - norms.shape[1] / 2
            parts.append(Part(within, limit * math.sqrt(len(within)) / 2, self._counting))
        self.series.add_noise(parts)
        if self._free:
            with torch.no_grad(), torch.autocast(flat.device.type, torch.bfloat16, self._bfloat16, False):
                rows = Tensors.of(*self._free.draw(round(self._expected)))
            self._clippers[1].add(totals, rows, torch.arange(len(rows)), self.bounds)
        if self._quantile is not None:
            shares = (within / self._expected + 0.5).clamp(0, 1)
            self.bounds.mul_(torch.exp(-0.2 * (shares - self._quantile))).clamp_(1e-9, 1e9)
        flat /= self._expected
        for parameter, total in zip(self._parameters, totals, strict=True):
            parameter.grad = total

    def _sample(self) -> Tensor:
        """All the rows of the people who are drawn."""
        people = self.series.sample(self._places)
        if self._data._people is None:
            return torch.from_numpy(people)
        sizes = self._starts[people + 1] - self._starts[people]
        places = np.repeat(self._starts[people] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        return torch.from_numpy(self._order[places])
