"""Protected rows as tensors. Like `PrivateData`, it cannot be iterated: each operation charges, then answers.

Callers describe what to add up with functions of a batch. Such a function must treat each row on
its own, with the help of public facts only; the sensitivities here rest on that. Whatever it gives
is clipped here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gantlet.data.tensors import Batch, Tensors
from gantlet.privacy.ledger import Ledger

Grouped = Callable[..., tuple[Tensor, Tensor]]  # From a batch to a vector and a group for each row.

_OCTAVES, _STEPS = 12, 4  # Norms are counted from 2^-12 to 2^12, in quarters of an octave.


@dataclass(frozen=True)
class PrivateTensors:
    """`rows` is a noisy size. `people` numbers each row's person, who has at most `limit`, unless rows are people."""

    _tensors: Tensors = field(repr=False)
    ledger: Ledger
    rows: float
    _people: np.ndarray | None = field(default=None, repr=False)
    limit: int = 1

    @classmethod
    def sized(cls, tensors: Tensors, ledger: Ledger, rho: float) -> Self:
        """Protect rows that are people, and pay `rho` for their number."""
        noisy, scale = ledger.gaussian("number of rows", np.array([len(tensors)]), 1, rho)
        return cls(tensors, ledger, max(float(noisy[0]), scale, 1.0))

    @property
    def signal(self) -> float:
        """How far a sum over all rows would stand out of its noise, with all the budget that is left."""
        return self.rows * self.ledger.left**0.5 / self.limit

    def unprotected(self) -> Tensors:
        """The raw rows, for a method with no proof. The ledger then states no epsilon."""
        self.ledger.void = True
        return self._tensors

    def map(self, function: Callable[..., Batch]) -> Self:
        return replace(self, _tensors=self._tensors.map(function))

    def stored(self) -> Self:
        return replace(self, _tensors=self._tensors.stored())

    def count(self, step: str, rho: float, bins: Callable[..., Tensor], size: int) -> tuple[Tensor, float]:
        """A noisy histogram, and the noise's scale."""
        found = (bins(*batch).clamp(0, size - 1).view(len(batch[0])) for batch in self._tensors.chunks())
        exact = torch.stack([own.bincount(minlength=size) for own in found]).sum(0)
        noisy, scale = self.ledger.gaussian(step, exact.cpu().numpy(), self.limit, rho)
        return torch.tensor(noisy, dtype=torch.float32, device=exact.device), scale

    def norm(self, step: str, rho: float, vectors: Callable[..., Tensor], quantile: float) -> float:
        """A length that about this share of the vectors do not pass, from a noisy histogram."""

        def bins(*batch: Tensor) -> Tensor:
            octaves = vectors(*batch).norm(dim=1).log2().nan_to_num(0).clamp(-_OCTAVES, _OCTAVES)
            return ((octaves + _OCTAVES) * _STEPS).long()

        noisy, scale = self.count(step, rho, bins, 2 * _OCTAVES * _STEPS)
        # Most bins are empty, and their noise would add up, so only those near the densest stretch count.
        densest = int(np.convolve(noisy.cpu().numpy(), np.bartlett(2 * _STEPS + 1), "same").argmax())
        near = (torch.arange(len(noisy), device=noisy.device) - densest).abs() <= _STEPS
        counts = (noisy * (near | (noisy > 4 * scale))).clamp(min=0).double().cpu().numpy() + 1e-9 * near.cpu().numpy()
        place = np.interp(quantile * counts.sum(), np.append(0, counts.cumsum()), np.arange(len(counts) + 1))
        return float(2 ** (place / _STEPS - _OCTAVES))

    def sums(self, step: str, rho: float, grouped: Grouped, groups: int, bound: float) -> tuple[Tensor, float]:
        """Each group's noisy sum of vectors, which are clipped to `bound`, and the noise's scale."""
        exact = None
        for batch in self._tensors.chunks():
            vectors, members = _clipped(*grouped(*batch), groups, bound)
            exact = vectors.new_zeros(groups, vectors.shape[1]) if exact is None else exact
            exact.index_add_(0, members, vectors)
        assert exact is not None
        return self.ledger.normal(step, exact, self.limit * bound, rho)

    def products(self, step: str, rho: float, grouped: Grouped, groups: int, bound: float) -> tuple[Tensor, float]:
        """Each group's noisy sum of outer products, made symmetric, and the noise's scale off the diagonal."""
        exact = None
        for batch in self._tensors.chunks():
            vectors, members = _clipped(*grouped(*batch), groups, bound)
            exact = vectors.new_zeros(groups, vectors.shape[1], vectors.shape[1]) if exact is None else exact
            present, sizes = members.unique(return_counts=True)
            for group, own in zip(present.tolist(), vectors[members.argsort()].split(sizes.tolist()), strict=True):
                exact[group].addmm_(own.T, own)
        assert exact is not None
        noisy, scale = self.ledger.normal(step, exact, self.limit * bound**2, rho)
        return (noisy + noisy.mT) / 2, scale / 2**0.5

    def _persons(self) -> tuple[np.ndarray, int]:
        """Each row's person, and the number of places for people."""
        people = np.arange(len(self._tensors)) if self._people is None else self._people
        return people, int(people.max(initial=-1)) + 1


def _clipped(vectors: Tensor, members: Tensor, groups: int, bound: float) -> tuple[Tensor, Tensor]:
    vectors = vectors.detach().float().nan_to_num(0, 0, 0).double()
    scales = (bound * (1 - 1e-7) / vectors.norm(dim=1, keepdim=True)).clamp_(max=1)
    return vectors.mul_(scales), members.clamp(0, groups - 1)
