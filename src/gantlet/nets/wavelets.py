"""Fixed features of a picture: how strong its edges are at each place, scale and angle.

They are a small scattering transform (Bruna and Mallat 2013). Nothing in them is learned, so they
cost no privacy, and a linear model on them is a strong private classifier (Tramer and Boneh 2021).
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from gantlet.nets.spaces import ImageSpace

_ANGLES, _SECOND_ANGLES, _GRID = 6, 4, 8
_MOST_WAVES = 600


def cosines(space: ImageSpace) -> tuple[Tensor, Tensor]:
    """The coarsest pictures of the cosine basis, flattened, and their frequencies. Colour counts as finer than grey."""
    axes = [
        functional.normalize(torch.cos(math.pi / n * torch.arange(n).outer(torch.arange(n) + 0.5))) for n in space.shape
    ]
    colour, down, across = torch.cartesian_prod(*map(torch.arange, space.shape)).T
    frequencies = (down.float().hypot(across.float()) + 1) * (1 + 1.5 * colour)
    kept = frequencies.argsort(stable=True)[:_MOST_WAVES]
    waves = torch.einsum(
        "kc,kh,kw->kchw", *(axis[own[kept]] for axis, own in zip(axes, (colour, down, across), strict=True))
    )
    return waves.flatten(1), frequencies[kept]


def _morlets(scale: int, angles: int) -> Tensor:
    """Complex wavelets with no mean, as (angles, size, size)."""
    reach = 2 * scale
    down, across = torch.meshgrid(*[torch.arange(-reach, reach + 1.0)] * 2, indexing="ij")
    turns = (torch.arange(angles) * math.pi / angles)[:, None, None]
    along, sideways = across * turns.cos() + down * turns.sin(), down * turns.cos() - across * turns.sin()
    envelopes = torch.exp(-(along**2 + (sideways * 4 / angles) ** 2) / (2 * (0.8 * scale) ** 2))
    envelopes /= envelopes.sum((1, 2), keepdim=True)
    waves = envelopes * torch.exp(0.75j * math.pi * along / scale)
    return waves - envelopes * waves.sum((1, 2), keepdim=True)


def _ripples() -> Tensor:
    """Filters for patterns one pixel wide, which the wavelets miss and generators are prone to."""
    bend, flat = torch.tensor([0, 1, -2, 1, 0.0]), torch.tensor([0, 0, 2, 0, 0.0])
    return torch.stack([bend.outer(bend) * (1 + 1j), flat.outer(bend) + 1j * bend.outer(flat)]) / 16


def _filters(wavelets: Tensor, channels: int = 1) -> Tensor:
    """A convolution's weight that applies each wavelet to each channel: real parts, then imaginary ones."""
    parts = torch.einsum("pkhw,ab->pakbhw", torch.stack([wavelets.real, wavelets.imag]), torch.eye(channels))
    return parts.flatten(0, 2).to(memory_format=torch.channels_last)


def _modulus(parts: Tensor) -> Tensor:
    real, imaginary = parts.chunk(2, 1)
    return (real * real + imaginary * imaginary + 1e-6).sqrt()


def _halved(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, 2, 1)


class Wavelets(nn.Module):
    """With `second_order`, the edges of the finest edge maps are features too."""

    fine: Tensor
    coarse: Tensor
    second: Tensor
    colours: Tensor

    def __init__(self, space: ImageSpace, second_order: bool) -> None:
        super().__init__()
        self._second_order = second_order
        self._grid = [min(math.ceil(side / 4), _GRID) for side in (space.height, space.width)]
        fixed = {
            "fine": _filters(torch.cat([_morlets(1, _ANGLES), _ripples()])),
            "coarse": _filters(_morlets(2, _ANGLES)),
            "second": _filters(_morlets(1, _SECOND_ANGLES), _ANGLES),
            "colours": torch.tensor([[1, 0, -1], [-1, 2, -1]])[..., None, None] / 2,
        }
        for name, weight in fixed.items():
            self.register_buffer(name, weight, persistent=False)
        self.features = self(torch.zeros(1, *space.shape)).shape[1]

    def forward(self, pictures: Tensor) -> Tensor:
        with torch.autocast(pictures.device.type, enabled=False):
            pictures = pictures / 2 + 0.5
            grey = pictures.mean(1, keepdim=True).contiguous()
            padded = functional.pad(grey, (4,) * 4, "replicate")
            fine = _halved(_modulus(functional.conv2d(padded[:, :, 2:-2, 2:-2], self.fine)))
            coarse = _modulus(functional.conv2d(padded, self.coarse, stride=2))
            maps = [_halved(grey) / 4, _halved(grey * (1 - grey)) / 2, fine, coarse]
            if self._second_order:
                maps.append(2 * _modulus(functional.conv2d(fine[:, :_ANGLES], self.second, padding=2)))
            if pictures.shape[1] == 3:
                hues = _halved(functional.conv2d(pictures, self.colours)) / 2
                maps += [hues.relu(), (-hues).relu()]
            pooled = torch.cat([_halved(own) for own in maps], 1)
            if list(pooled.shape[2:]) != self._grid:
                pooled = functional.adaptive_avg_pool2d(pooled, (self._grid[0], self._grid[1]))
            return (pooled.clamp(min=0) + 0.002).sqrt().flatten(1)
