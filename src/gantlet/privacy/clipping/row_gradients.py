"""One parameter's gradients for a batch of rows: a bound on each row's norm, and their weighted sum.

The sum is formed in float32 or better from the very tensors that the norms were taken of, and the
norms allow for their own rounding. They therefore bound what is summed, in bfloat16 too.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import torch
from torch import Tensor

from gantlet.privacy.clipping.layers import Dense, Layer, Lookup

_ACCUMULATION = 2.0**-20  # The error of a float32 inner product, as a share of the product of the norms.
_FLOOR = 1e-25  # A squared norm that underflows must not hide a huge one that multiplies it.


class Use(NamedTuple):
    """One pass through a layer. A gradient penalty adds a second, as does a tied weight."""

    layer: Layer
    inputs: Tensor
    gradients: Tensor


def _wide(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.bfloat16, torch.float16) else tensor


def _squares(rows: Tensor) -> Tensor:
    if rows.shape[1] > 2**16:  # The quicker `vector_norm` loses digits along long rows.
        return rows.square().sum(1)
    return torch.linalg.vector_norm(rows, dim=1).square_()


def _along_rows(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


def _only(tensor: Tensor, finite: Tensor | None) -> Tensor:
    """Zero the other rows, since a scale of 0 does not remove a NaN."""
    return tensor if finite is None else tensor.masked_fill(_along_rows(~finite, tensor), 0)


@dataclass(frozen=True)
class Explicit:
    """Each row's gradient, flattened. `shaped` gives a flat gradient the parameter's shape."""

    rows: Tensor
    shaped: Callable[[Tensor], Tensor]

    @classmethod
    def of(cls, parts: Sequence[Tensor], shaped: Callable[[Tensor], Tensor]) -> "Explicit":
        first, *others = (_wide(part).reshape(part.shape[0], -1) for part in parts)
        return cls(sum(others, first), shaped)

    @classmethod
    def like(cls, parameter: Tensor, parts: Sequence[Tensor]) -> "Explicit":
        return cls.of(parts, lambda flat: flat.view(parameter.shape))

    def squared_norms(self) -> Tensor:
        return _squares(self.rows)

    def add_to(self, total: Tensor, scales: Tensor, finite: Tensor | None) -> None:
        total += self.shaped(scales.to(self.rows.dtype) @ _only(self.rows, finite))


@dataclass(frozen=True)
class Factored:
    """Gradients that are never formed row by row. Their norms come from Gram matrices of the factors."""

    uses: Sequence[Use]

    def squared_norms(self) -> Tensor:
        layer, inputs, gradients = self.uses[0]
        if len(self.uses) == 1 and isinstance(layer, Dense) and inputs.ndim == 2:  # Here nothing can cancel.
            return _squares(_wide(inputs)).add_(_FLOOR).mul_(_squares(_wide(gradients)).add_(_FLOOR))
        factors = [use.layer.factors(use.inputs, use.gradients) for use in self.uses]
        positions = sum(right.shape[2] for _, right in factors)
        terms = []
        for first, second in combinations_with_replacement(factors, 2):
            left, right = _gram(first[0], second[0]), _gram(first[1], second[1])
            rounding = sum(torch.finfo(own.dtype).eps for own in (left, right) if _wide(own[:0]).dtype != own.dtype)
            products = _wide(left) * right
            if rounding:
                products.add_(products.abs(), alpha=rounding)
            terms.append(products.sum((1, 2, 3)) * (1 if first is second else 2))
            if first is second:  # Terms that cancel leave only their errors, which grow with the terms' own norms.
                lefts, rights = (_wide(own.diagonal(dim1=2, dim2=3)) + _FLOOR for own in (left, right))
                terms.append((lefts * rights).sum((1, 2)) * (_ACCUMULATION * positions))
        return torch.stack(terms).sum(0)

    def add_to(self, total: Tensor, scales: Tensor, finite: Tensor | None) -> None:
        for layer, inputs, gradients in self.uses:
            scaled = _only(gradients, finite) * _along_rows(scales.to(total.dtype), gradients)
            total += layer.weight_gradient(_wide(_only(inputs, finite)), scaled)


def _gram(first: Tensor, second: Tensor) -> Tensor:
    """The inner products of two factors' positions."""
    if first.ndim == second.ndim == 3:
        return (first[..., None] == second[..., None, :]).float()
    if first.ndim == 3:
        return _gram(second, first).mT
    if second.ndim == 3:
        return first.gather(3, second[:, :, None].expand(-1, -1, first.shape[2], -1).long())
    if first.shape[2] == second.shape[2] == 1:
        return torch.linalg.vecdot(_wide(first), _wide(second))[..., None]
    if first.dtype != second.dtype or not first.is_cpu:  # A GPU may round partial sums to bfloat16.
        return _wide(first) @ _wide(second).mT
    return first @ second.mT


def cheapest(uses: Sequence[Use]) -> Explicit | Factored:
    """Gram matrices where positions are few, and the rows' own gradients where those are small."""
    layers = [use.layer for use in uses if not isinstance(use.layer, Lookup)]
    if len(layers) < len(uses):
        return Factored(uses)
    positions = sum(layer.extent(use.inputs, use.gradients) for layer, use in zip(layers, uses, strict=True))
    groups = getattr(layers[0], "groups", 1)
    left, right = len(layers[0].weight) // groups, math.prod(layers[0].weight.shape[1:])
    if positions == 1 or positions**2 * (left + right) < (positions / 2 + 30 * len(uses)) * left * right:
        return Factored(uses)
    factors = (use.layer.factors(use.inputs, use.gradients) for use in uses)
    return Explicit.of([first.mT @ second for first, second in factors], layers[0].shaped)
