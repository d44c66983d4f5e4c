"""Perceptual distances between pairs of pictures, which are tensors from -1 to 1 with the channels first."""

import os
import re
from collections.abc import Sequence

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from gantlet.data.errors import InputError
from gantlet.nets.spaces import ImageSpace
from gantlet.nets.wavelets import Wavelets

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# By a backbone's convolutions: those whose outputs are compared, those that a pool comes before, and its size.
_BACKBONES = {
    (0, 3, 6, 8, 10): ((0, 3, 6, 8, 10), (3, 6), 3),  # AlexNet
    (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28): ((2, 7, 14, 21, 28), (5, 10, 17, 24), 2),  # VGG16
}
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)


def wavelet_distance(first: Tensor, second: Tensor) -> Tensor:
    """How much the strength of edges differs, by place, scale and angle. It needs no weights, and it is not LPIPS."""
    _, channels, height, width = first.shape
    wavelets = Wavelets(ImageSpace(height, width, channels), second_order=True).to(first.device)
    return (wavelets(first) - wavelets(second)).square().mean(1).sqrt()


class LPIPS(nn.Module):
    """Zhang et al. (2018), version 0.1, on AlexNet or VGG16.

    `files` are safetensors that hold between them the backbone's weights and the five linear layers.
    """

    def __init__(self, files: Files) -> None:
        super().__init__()
        weights: dict[str, Tensor] = {}
        for file in [files] if isinstance(files, str | os.PathLike) else files:
            try:
                weights |= load_file(file)
            except (OSError, SafetensorError) as error:
                raise InputError(
                    f"Cannot read LPIPS weights from {file}, which must be safetensors: {error}."
                ) from error
        self._layers = {
            (int(parts[1]), parts[2]): own.float()
            for key, own in weights.items()
            if (parts := re.search(r"(?:features|slice\d)\.(\d+)\.(weight|bias)$", key))
        }
        self._places = tuple(sorted({place for place, _ in self._layers}))
        if self._places not in _BACKBONES or len(self._layers) != 2 * len(self._places):
            raise InputError("LPIPS needs the convolutions of AlexNet or VGG16, and these weights hold neither.")
        self._linear = {
            place: weights.get(f"lin{at}.model.1.weight") for at, place in enumerate(_BACKBONES[self._places][0])
        }
        if any(own is None or own.numel() != len(self._layers[at, "bias"]) for at, own in self._linear.items()):
            raise InputError(
                "LPIPS needs this backbone's linear layers, lin0 to lin4. Without them it is another measure."
            )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        _, pooled, pool = _BACKBONES[self._places]
        if first.shape[1] not in (1, 3) or min(first.shape[2:]) < (31 if pool == 3 else 16):
            raise InputError("This LPIPS needs grey or RGB pictures, of 31 pixels a side on AlexNet and 16 on VGG16.")
        shift, scale = (first.new_tensor(own)[:, None, None] for own in (_SHIFT, _SCALE))
        maps, total = (torch.cat([first, second]) - shift) / scale, first.new_zeros(len(first))
        for place in self._places:
            weight, bias = (self._layers[place, part].to(first.device) for part in ("weight", "bias"))
            maps = functional.max_pool2d(maps, pool, 2) if place in pooled else maps
            stride, padding = (4, 2) if weight.shape[2] == 11 else (1, weight.shape[2] // 2)
            maps = functional.conv2d(maps, weight, bias, stride, padding).relu()
            if (linear := self._linear.get(place)) is not None:
                ours, theirs = (maps / (maps.norm(dim=1, keepdim=True) + 1e-10)).chunk(2)
                total += ((ours - theirs).square() * linear.to(maps)).sum(1).mean((1, 2))
        return total
