"""Send torch's functions through a tape, whichever module or hand-written code calls them.

A rule has the arguments of its function, and returns None to let the function run as usual. If that
uses a parameter, the tape notices when it closes.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from gantlet.data.errors import InputError
from gantlet.privacy.clipping.layers import Convolution, Dense, Unsupported
from gantlet.privacy.clipping.tape import Tape

Sizes = int | Sequence[int]


class Recording(TorchFunctionMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        rule, kwargs = _RULES.get(func), kwargs or {}
        result = rule(self._tape, *args, **kwargs) if rule and torch.is_grad_enabled() else None
        return func(*args, **kwargs) if result is None else result


def _linear(tape: Tape, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    if not (tape.owns(weight) and weight.ndim == 2 <= input.ndim):
        return None
    return tape.apply(Dense(weight), input, bias)


def _convolve(
    tape: Tape, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool, **sizes: Any
) -> Tensor | None:
    if not (tape.owns(weight) and input.ndim == weight.ndim):
        return None

    def each(size: Sizes) -> tuple[int, ...]:
        listed = (size,) if isinstance(size, int) else tuple(size)
        return listed * ((weight.ndim - 2) // len(listed))

    if isinstance(sizes["padding"], str):
        spans = [d * (k - 1) for d, k in zip(each(sizes["dilation"]), weight.shape[2:], strict=True)]
        if sizes["padding"] == "same" and any(span % 2 for span in spans):
            raise Unsupported
        sizes["padding"] = [span // 2 for span in spans] if sizes["padding"] == "same" else 0
    layer = Convolution(weight, transposed=transposed, groups=groups, **{k: each(size) for k, size in sizes.items()})
    return tape.apply(layer, input, bias)


def _convolution(
    tape: Tape,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor | None:
    sizes = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": 0}
    return _convolve(tape, input, weight, bias, groups, False, **sizes)


def _transposed_convolution(
    tape: Tape,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor | None:
    sizes = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": output_padding}
    return _convolve(tape, input, weight, bias, groups, True, **sizes)


def _embedding(tape: Tape, input: Tensor, weight: Tensor, **options: Any) -> Tensor | None:
    if options.get("max_norm") is not None or options.get("scale_grad_by_freq"):
        raise InputError("An embedding with max_norm or scale_grad_by_freq lets one row affect the others.")
    return tape.look_up(input, weight, options.get("padding_idx")) if tape.owns(weight) else None


def _normalisation(function: Callable[..., Tensor], trailing: bool) -> Callable[..., Tensor | None]:
    """Normalise without weights, then scale and shift the trailing axes or the channels."""
    signature = inspect.signature(function)

    def rule(tape: Tape, *args: Any, **kwargs: Any) -> Tensor | None:
        given = signature.bind(*args, **kwargs).arguments
        weight, bias = given.pop("weight", None), given.pop("bias", None)
        if not (tape.owns(weight) and (bias is None or tape.owns(bias)) and len(given["input"]) == tape.rows):
            return None
        outputs = function(**given)
        ones = [1] * (outputs.ndim - 1 - weight.ndim)
        shape = [*ones, *weight.shape] if trailing else [*weight.shape, *ones]
        outputs = outputs * tape.spread(weight, shape).to(outputs.dtype)
        return outputs if bias is None else outputs + tape.spread(bias, shape).to(outputs.dtype)

    return rule


def _attention(tape: Tape, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor | None] | None:
    """Project on the tape, and let torch attend with identities for projections. Its rows are on axis 1."""
    given = inspect.signature(functional.multi_head_attention_forward).bind(*args, **kwargs).arguments
    weight, output_weight = given["in_proj_weight"], given["out_proj_weight"]
    if not (tape.owns(weight) and tape.owns(output_weight) and given["query"].ndim == 3):
        return None
    projected: dict[int, Tensor] = {}
    for at, name in enumerate(("query", "key", "value")):
        if id(source := given[name]) not in projected:
            projected[id(source)] = tape.apply(Dense(weight), source.transpose(0, 1), given["in_proj_bias"])
        given[name] = projected[id(source)].chunk(3, -1)[at].transpose(0, 1)
    identity = torch.eye(len(output_weight), dtype=output_weight.dtype, device=output_weight.device)
    plain: dict[str, Any] = {f"{name}_proj_weight": identity for name in ("q", "k", "v", "out")}
    plain |= {"use_separate_proj_weight": True, "in_proj_bias": None, "out_proj_bias": None}
    attended, weights = functional.multi_head_attention_forward(**given | plain)
    return tape.apply(Dense(output_weight), attended.transpose(0, 1), given["out_proj_bias"]).transpose(0, 1), weights


def _elementwise(function: Callable[..., Tensor], tape: Tape, *operands: Any, **kwargs: Any) -> Tensor | None:
    """A parameter that is added to each row, or multiplies it: learned positions, gains and offsets."""
    if len(operands) != 2 or tape.owns(operands[0]) == tape.owns(operands[1]):
        return None
    parameter, other = operands if tape.owns(operands[0]) else operands[::-1]
    if not (isinstance(other, Tensor) and other.ndim >= max(parameter.ndim, 1) and len(other) == tape.rows):
        return None
    shape = [1] * (other.ndim - parameter.ndim) + list(parameter.shape)
    if shape[0] != 1:
        return None
    return function(*(tape.spread(own, shape[1:]) if own is parameter else own for own in operands), **kwargs)


def _expand(tape: Tape, tensor: Tensor, *sizes: Any, **kwargs: Any) -> Tensor | None:
    """A class token."""
    if not (tape.owns(tensor) and tensor.shape[:1] == (1,)):
        return None
    return tape.spread(tensor, tensor.shape[1:]).expand(*sizes, **kwargs)


def _slice(tape: Tape, tensor: Tensor, index: Any) -> Tensor | None:
    """Learned positions, cut to the sequence's length."""
    if not (tape.owns(tensor) and tensor.shape[:1] == (1,) and isinstance(index, tuple)):
        return None
    return tape.spread(tensor, tensor.shape[1:])[index] if all(isinstance(own, slice) for own in index) else None


def _view(tape: Tape, tensor: Tensor, *shape: Any, **kwargs: Any) -> Tensor | None:
    """The tape's convolutions put the channels last, where a model's own `view` would fail."""
    return None if kwargs or isinstance(shape[0], torch.dtype) else tensor.reshape(*shape)


_RULES: dict[Any, Callable[..., Any]] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
    functional.multi_head_attention_forward: _attention,
    Tensor.view: _view,
    Tensor.expand: _expand,
    Tensor.__getitem__: _slice,
    **dict.fromkeys((torch.conv1d, torch.conv2d, torch.conv3d), _convolution),
    **dict.fromkeys((torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d), _transposed_convolution),
    **{own: _normalisation(own, True) for own in (functional.layer_norm, functional.rms_norm)},
    **{
        own: _normalisation(own, False)
        for own in (functional.group_norm, functional.instance_norm, functional.batch_norm)
    },
    **{own: partial(_elementwise, own) for own in (Tensor.add, Tensor.mul, torch.add, torch.mul)},
}
