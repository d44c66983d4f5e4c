"""Layers that are linear in their weight.

A row's gradient of such a weight is a sum, over positions, of outer products of a left and a right
factor. `factors` gives both as (rows, groups, positions, features). A lookup's left factor is
one-hot, so it is given as indices, without the last axis.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight


class Unsupported(Exception):
    """The one-pass rules do not cover this computation, so a slower way must."""


def channels_last(tensor: Tensor) -> Tensor:
    """The layout in which convolutions are fastest, and patches are runs of memory."""
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def _as_convolution(rows: Tensor, weight: Tensor) -> bool:
    """Whether to send a product through oneDNN, whose float32 kernels are up to twice as fast as torch's own."""
    return rows.is_cpu and rows.dtype == torch.float32 and len(rows) * weight.numel() > 2**22


def _image(matrix: Tensor) -> Tensor:
    return matrix.contiguous().view(1, -1, 1, matrix.shape[1]).permute(0, 3, 1, 2)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    if not _as_convolution(rows, weight):
        return functional.linear(inputs, weight, bias)
    outputs = functional.conv2d(_image(rows), weight[:, :, None, None], bias)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Tensor

    def forward(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        return _product(inputs, self.weight, bias)

    @cached_property
    def _transposed(self) -> Tensor:
        return self.weight.T.contiguous()

    def adjoint(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        return _product(gradients, self._transposed, None)

    def extent(self, inputs: Tensor, gradients: Tensor) -> int:
        return math.prod(inputs.shape[1:-1])

    def factors(self, inputs: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        left, right = (own.reshape(len(own), 1, -1, own.shape[-1]) for own in (gradients, inputs))
        return left, right

    def bias_gradients(self, gradients: Tensor) -> Tensor:
        return gradients if gradients.ndim == 2 else gradients.flatten(1, -2).sum(1)

    def weight_gradient(self, inputs: Tensor, gradients: Tensor) -> Tensor:
        inputs, gradients = inputs.flatten(0, -2), gradients.flatten(0, -2)
        if not _as_convolution(inputs, self.weight):
            return gradients.T @ inputs
        return conv2d_weight(_image(inputs), (*self.weight.shape, 1, 1), _image(gradients))[..., 0, 0]

    def shaped(self, flat: Tensor) -> Tensor:
        return flat.view(self.weight.shape)


@dataclass(frozen=True, eq=False)
class Lookup:
    """An embedding. Its gradients are 0 already at the padding index."""

    weight: Tensor

    def extent(self, inputs: Tensor, gradients: Tensor) -> int:
        return math.prod(inputs.shape[1:])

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
