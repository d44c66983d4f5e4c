"""Keep each layer's input and output gradient from one backward pass, and compute no weight gradient."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from gantlet.privacy.clipping.layers import Convolution, Dense, Lookup, Unsupported, channels_last
from gantlet.privacy.clipping.row_gradients import Explicit, Factored, Use, cheapest


class Tape:
    """One pass over `rows` rows. `layers` may be shared by passes between which the weights do not change.

    With `alone`, every other row of each layer's output is NaN, to test that they cannot reach this one.
    """

    def __init__(
        self, parameters: Sequence[nn.Parameter], rows: int, layers: dict[Hashable, Any], alone: int | None = None
    ) -> None:
        self.rows, self.closing = rows, False
        self._parameters, self._layers, self._alone = parameters, layers, alone
        self._places = {id(parameter): at for at, parameter in enumerate(parameters)}
        # Weights enter the graph detached, so this leaf is what makes autograd visit their layers.
        self._anchor = torch.zeros((), device=parameters[0].device, requires_grad=True)
        self._uses: dict[int, list[Use]] = defaultdict(list)
        self._explicit: dict[int, list[Tensor]] = defaultdict(list)
        self._copies: list[tuple[int, Tensor]] = []

    def owns(self, value: object) -> bool:
        return id(value) in self._places

    def apply(self, layer: Dense | Convolution, inputs: Tensor, bias: Tensor | None) -> Tensor:
        """Run a layer whose `weight` is a parameter."""
        if inputs.shape[0] != self.rows or (bias is not None and bias.requires_grad and not self.owns(bias)):
            raise Unsupported
        place, device = self._places[id(layer.weight)], inputs.device.type
        lowered = torch.is_autocast_enabled(device) and layer.weight.dtype == torch.float32
        dtype = torch.get_autocast_dtype(device) if lowered else layer.weight.dtype
        key = (place, dtype, *list(vars(layer).values())[1:])
        if key not in self._layers:
            self._layers[key] = replace(layer, weight=channels_last(layer.weight.detach().to(dtype)))
        inputs = inputs.to(dtype) if isinstance(layer, Dense) else channels_last(inputs.to(dtype))
        prepared, bias_place = self._layers[key], self._places.get(id(bias))

        def record(inputs: Tensor, gradients: Tensor, with_bias: bool) -> None:
            if self.closing:
                self._uses[place].append(Use(prepared, inputs, gradients))
                if with_bias and bias_place is not None:
                    self._explicit[bias_place].append(prepared.bias_gradients(gradients))

        bias = None if bias is None else bias.detach().to(dtype)
        return self._isolated(_Forward.apply(inputs, self._anchor, prepared, bias, record))

    def look_up(self, indices: Tensor, weight: Tensor, padding_index: int | None) -> Tensor:
        if indices.ndim and len(indices) == 1:
            indices = indices.expand(self.rows, *indices.shape[1:])
        elif not indices.ndim or len(indices) != self.rows:  # Positions, which all rows share.
            indices = indices.expand(self.rows, *indices.shape)

        def record(gradients: Tensor) -> None:
            if padding_index is not None:
                gradients = gradients.masked_fill((indices == padding_index % len(weight))[..., None], 0)
            if self.closing:
                self._uses[self._places[id(weight)]].append(Use(Lookup(weight), indices, gradients))

        return self._isolated(_Source.apply(self._anchor, lambda: torch.embedding(weight, indices), record))

    def spread(self, parameter: Tensor, shape: Sequence[int]) -> Tensor:
        """A small parameter as one copy a row, each of this shape, so that autograd keeps the rows apart."""
        copies = parameter.detach().view(shape).expand(self.rows, *shape).requires_grad_()
        self._copies.append((self._places[id(parameter)], copies))
        return self._isolated(copies)

    def _isolated(self, tensor: Tensor) -> Tensor:
        if self._alone is None:
            return tensor
        factors = torch.full((self.rows, *[1] * (tensor.ndim - 1)), torch.nan).to(tensor)
        factors[self._alone] = 1
        return tensor * factors

    def close(self, losses: Tensor) -> dict[int, Explicit | Factored]:
        """The rows' gradients, by the place of each parameter that the losses depend on."""
        if not losses.requires_grad:
            return {}
        self.closing = True
        leaves = [*(copies for _, copies in self._copies), self._anchor, *self._parameters]
        found = torch.autograd.grad(losses, leaves, self._isolated(torch.ones_like(losses)), allow_unused=True)
        for (place, _), gradients in zip(self._copies, found, strict=False):
            if gradients is not None:
                self._explicit[place].append(gradients)
        unruled = any(gradient is not None for gradient in found[len(self._copies) + 1 :])
        if unruled or self._uses.keys() & self._explicit.keys():
            raise Unsupported
        result = {place: cheapest(uses) for place, uses in self._uses.items()}
        for place, parts in self._explicit.items():
            result[place] = Explicit.like(self._parameters[place], parts)
        self._uses.clear()
        self._explicit.clear()
        return result


class _Forward(Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, anchor: Tensor, layer: Dense | Convolution, bias: Tensor | None, record: Any
    ) -> Tensor:
        ctx.save_for_backward(inputs, anchor)
        ctx.layer, ctx.record, ctx.biased = layer, record, bias is not None
        return layer.forward(inputs, bias).detach()  # A view could not be changed in place.

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, anchor = ctx.saved_tensors
        ctx.record(inputs, gradients, ctx.biased)
        if not ctx.needs_input_grad[0]:
            return None, None, None, None, None
        if not torch.is_grad_enabled():
            return ctx.layer.adjoint(inputs, gradients), None, None, None, None
        return _Adjoint.apply(gradients, anchor, ctx.layer, inputs.detach(), ctx.record), None, None, None, None


class _Adjoint(Function):
    """A layer's backward pass, which a gradient penalty makes part of the loss. It is linear in the weight too."""

    @staticmethod
    def forward(
        ctx: Any, gradients: Tensor, anchor: Tensor, layer: Dense | Convolution, inputs: Tensor, record: Any
    ) -> Tensor:
        ctx.save_for_backward(gradients, anchor)
        ctx.layer, ctx.record = layer, record
        return layer.adjoint(inputs, gradients).detach()

    @staticmethod
    def backward(ctx: Any, inputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients, anchor = ctx.saved_tensors
        ctx.record(inputs, gradients, False)
        if not ctx.needs_input_grad[0]:
            return None, None, None, None, None
        return _Forward.apply(inputs, anchor, ctx.layer, None, ctx.record), None, None, None, None


class _Source(Function):
    @staticmethod
    def forward(ctx: Any, anchor: Tensor, compute: Callable[[], Tensor], record: Any) -> Tensor:
        ctx.record = record
        return compute().detach()

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[None, None, None]:
        ctx.record(gradients)
        return None, None, None
