"""Refuse models and losses in which one row can affect another's gradient, or be stored unclipped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm, _NormBase

from gantlet.data.errors import InputError
from gantlet.data.seeding import others_seeded, seeded

Loss = Callable[..., Tensor]


def _named(name: str, layer: nn.Module) -> str:
    return f"The layer {name!r} ({type(layer).__name__})" if name else f"The model ({type(layer).__name__})"


def check_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        if isinstance(layer, _BatchNorm) and (layer.training or not layer.track_running_stats):
            raise InputError(
                f"{_named(name, layer)} mixes the rows of a batch, so it cannot be trained privately. "
                "Use GroupNorm or LayerNorm, or keep it in eval mode with statistics from public data."
            )
        if isinstance(layer, _NormBase) and layer.training and layer.track_running_stats:
            raise InputError(f"{_named(name, layer)} stores statistics of raw rows. Set track_running_stats=False.")
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag) and (layer.max_norm or layer.scale_grad_by_freq):
            raise InputError(f"{_named(name, layer)} lets one row affect others. Drop max_norm and scale_grad_by_freq.")


def one_a_row(losses: Any, rows: int) -> Tensor:
    if not isinstance(losses, Tensor) or losses.shape not in ((rows,), (rows, 1)):
        found = tuple(losses.shape) if isinstance(losses, Tensor) else type(losses).__name__
        raise InputError(f'The loss must give one value for each of {rows} rows, not {found}. Use reduction="none".')
    return losses.view(rows)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {layer: layer.training for layer in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def same(first: Tensor, second: Tensor, tolerance: float = 1e-3) -> bool:
    """Equal to within a share of the largest value."""
    if first.shape != second.shape or not first.numel():
        return first.shape == second.shape
    scale = float(first.detach().double().nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(first.double(), second.double(), rtol=0, atol=tolerance * scale, equal_nan=True)


def with_other_company(batch: Sequence[Tensor], kept: int, poisoned: bool) -> list[Tensor]:
    """The batch with every row but one replaced: by a copy of that row, or where possible by NaN."""
    changed = [own[kept : kept + 1].expand_as(own).clone() for own in batch]
    for new, old in zip(changed, batch, strict=True):
        if poisoned and new.is_floating_point():
            new.fill_(torch.nan)[kept] = old[kept]
    return changed


def check_rows_apart(module: nn.Module, loss: Loss, batch: Sequence[Tensor]) -> None:
    """Refuse a loss whose value for a row depends on the other rows.

    NaN passes through weights that start at 0, which would hide an ordinary change.
    """
    losses, calls = _traced(module, loss, batch)
    for kept, poisoned in ((0, False), (0, True), (len(losses) - 1, False), (len(losses) - 1, True)):
        others, other_calls = losses, calls
        with suppress(RuntimeError, ValueError) if poisoned else ExitStack():  # Some functions reject NaN.
            others, other_calls = _traced(module, loss, with_other_company(batch, kept, poisoned))
        if not same(losses[kept], others[kept]):
            culprits = (
                name
                for (name, inputs, outputs), (_, new_inputs, new_outputs) in zip(calls, other_calls, strict=False)
                if same(inputs[kept], new_inputs[kept]) and not same(outputs[kept], new_outputs[kept])
            )
            raise InputError(
                f"{next(culprits, 'The loss')} mixes the rows of a batch, so clipping could not bound one row's "
                "effect. Compute each row's loss from that row alone."
            )


def _traced(module: nn.Module, loss: Loss, batch: Sequence[Tensor]) -> tuple[Tensor, list[tuple[str, Tensor, Tensor]]]:
    """The losses, and each layer's name, input and output."""
    calls, rows = [], len(batch[0])
    names = {layer: _named(name, layer) for name, layer in module.named_modules()}

    def note(layer: nn.Module, inputs: tuple[Any, ...], outputs: Any) -> None:
        if inputs and all(isinstance(own, Tensor) and own.shape[:1] == (rows,) for own in (inputs[0], outputs)):
            calls.append((names[layer], inputs[0].detach(), outputs.detach()))

    with ExitStack() as hooks, seeded(0, batch[0].device), others_seeded(np.zeros(1, np.uint32)):
        for layer in names:
            hooks.enter_context(layer.register_forward_hook(note))
        return one_a_row(loss(*(own.clone() for own in batch)), rows).detach(), calls
