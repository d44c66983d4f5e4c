"""Where a game runs, at what precision, and who hears of it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Self, TypeVar

import torch
from torch import nn

from gantlet.contracts import Progress, silent
from gantlet.data.errors import InputError
from gantlet.data.seeding import seeded
from gantlet.engine.checkpoint import Checkpoint
from gantlet.privacy.clipping.layers import channels_last

Module = TypeVar("Module", bound=nn.Module)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    known = ["cpu", *["cuda"] * torch.cuda.is_available(), *(f"cuda:{at}" for at in range(torch.cuda.device_count()))]
    if name not in known:
        raise InputError(f"This machine has no device {name!r}. The choices are auto, {', '.join(known)}.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@dataclass(frozen=True, kw_only=True)
class Run:
    """`progress` is called with a stage's name and the share of it that is done."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    bfloat16: bool = False
    progress: Progress = silent
    checkpoint: Checkpoint | None = None

    @classmethod
    def on(cls, name: str, progress: Progress = silent, checkpoint: Checkpoint | None = None) -> Self:
        """A run on the named device, in bfloat16 if it has that."""
        device = choose_device(name)
        return cls(device=device, bfloat16=has_bfloat16(device), progress=progress, checkpoint=checkpoint)

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        return seeded(seed, self.device)

    def place(self, module: Module) -> Module:
        """Move a module to the device, with its channels last, where convolutions are fastest."""
        for weight in module.to(self.device).parameters():
            weight.data = channels_last(weight.data)
        return module

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)
