"""Layers that are linear in their weight.

A row's gradient of such a weight is a sum, over positions, of outer products of a left and a right
factor. `factors` gives both as (rows, groups, positions, features). A lookup's left factor is
one-hot, so it is given as indices, without the last axis.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_ONEDNN = torch.backends.mkldnn.is_available()


class Unsupported(Exception):
    """The one-pass rules do not cover this computation, so a slower way must."""


def channels_last(tensor: Tensor) -> Tensor:
    """The layout in which convolutions are fastest, and patches are runs of memory.

    A tensor of one channel counts as contiguous in either layout, and only `to` gives it these strides.
    """
    if tensor.ndim != 4:
        return tensor
    return tensor.contiguous(memory_format=torch.channels_last).to(memory_format=torch.channels_last)


def _suits_onednn(inputs: Tensor, outputs: int) -> bool:
    """On some processors its float32 products are twice as fast as those that torch picks for dense layers."""
    return _ONEDNN and inputs.is_cpu and inputs.dtype == torch.float32 and inputs.numel() * outputs > 2**22


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits_onednn(inputs, weight.shape[0]):
        return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")
    return functional.linear(inputs, weight, bias)


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Tensor

    def forward(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        return _product(inputs, self.weight, bias)

    def adjoint(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        return _product(gradients, self.weight.T)

    def extent(self, inputs: Tensor, gradients: Tensor) -> int:
        return math.prod(inputs.shape[1:-1])

    def factors(self, inputs: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        left, right = (own.reshape(len(own), 1, -1, own.shape[-1]) for own in (gradients, inputs))
        return left, right

    def bias_gradients(self, gradients: Tensor) -> Tensor:
        return gradients if gradients.ndim == 2 else gradients.flatten(1, -2).sum(1)

    def weight_gradient(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        if not _suits_onednn(inputs, gradients.shape[-1]):
            return gradients.flatten(0, -2).T @ inputs.flatten(0, -2)
        inputs, gradients = (own.reshape(1, -1, 1, own.shape[-1]).permute(0, 3, 1, 2) for own in (inputs, gradients))
        return conv2d_weight(inputs, (*self.weight.shape, 1, 1), gradients).view(self.weight.shape)

    def shaped(self, flat: Tensor) -> Tensor:
        return flat.view(self.weight.shape)


@dataclass(frozen=True, eq=False)
class Lookup:
    """An embedding. Its gradients are 0 already at the padding index."""

    weight: Tensor

    def factors(self, inputs: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        return inputs.reshape(len(inputs), 1, -1), gradients.reshape(len(inputs), 1, -1, gradients.shape[-1])

    def weight_gradient(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        return gradients.new_zeros(self.weight.shape).index_add_(0, inputs.flatten(), gradients.flatten(0, -2))


@dataclass(frozen=True, eq=False)
class Convolution:
    weight: Tensor
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    transposed: bool
    output_padding: tuple[int, ...]
    groups: int

    @property
    def _settings(self) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], bool, tuple[int, ...], int]:
        return self.stride, self.padding, self.dilation, self.transposed, self.output_padding, self.groups

    def forward(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        return torch.convolution(inputs, self.weight, bias, *self._settings)

    def _backward(self, inputs: Tensor, gradients: Tensor, which: int) -> Tensor:
        wanted = [at == which for at in range(3)]
        weight = self.weight.to(gradients.dtype)
        return torch.ops.aten.convolution_backward(gradients, inputs, weight, None, *self._settings, wanted)[which]

    def adjoint(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        return self._backward(inputs, gradients, 0)

    def weight_gradient(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        return self._backward(inputs, gradients, 1)

    def extent(self, inputs: Tensor, gradients: Tensor) -> int:
        return math.prod((inputs if self.transposed else gradients).shape[2:])

    def factors(self, inputs: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        points, field = (inputs, gradients) if self.transposed else (gradients, inputs)
        margins = [side for padding in reversed(self.padding) for side in (padding, padding)]
        patches = functional.pad(field.movedim(1, -1), [0, 0, *margins])
        windows = zip(self.weight.shape[2:], self.stride, self.dilation, points.shape[2:], strict=True)
        for axis, (size, stride, dilation, count) in enumerate(windows, start=1):
            patches = patches.unfold(axis, dilation * (size - 1) + 1, stride).narrow(axis, 0, count)[..., ::dilation]
        channels = len(self.stride) + 1
        patches = patches.movedim(channels, -1).unflatten(-1, (self.groups, -1)).movedim(-2, 1)
        left = points.flatten(2).unflatten(1, (self.groups, -1)).mT
        return left, patches.reshape(*left.shape[:3], -1)

    def bias_gradients(self, gradients: Tensor) -> Tensor:
        return gradients.flatten(2).sum(2)

    def shaped(self, flat: Tensor) -> Tensor:
        """From the order of the factors, which has the channels last, to that of the weight."""
        return flat.view(self.weight.movedim(1, -1).shape).movedim(-1, 1)


Layer = Dense | Lookup | Convolution
