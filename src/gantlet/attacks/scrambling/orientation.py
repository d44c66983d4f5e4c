"""Which way up a picture goes, which channel is which, and whether it is a negative."""

from collections.abc import Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from gantlet.scramblers.blocks import turned

_BANDS, _MOST_PICTURES = 4, 2000


class Orientation(NamedTuple):
    way: int
    channels: tuple[int, ...]
    negative: bool

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        pixels = turned(pixels, self.way)[..., self.channels]
        return ~pixels if self.negative else pixels


class Compass:
    """How often each colour occurs in each part of the reference pictures. A mirror image is as likely as they are."""

    def __init__(self, reference: np.ndarray) -> None:
        _, height, width, channels = reference.shape
        self._levels = 8 if channels <= 3 else 4 if channels == 4 else 2 if channels <= 8 else 1
        counts = self._counts(reference)
        counts = counts + counts[:, ::-1]
        chances = counts / counts.sum(tuple(range(2, counts.ndim)), keepdims=True).clip(1) + 0.01 / counts[0, 0].size
        orders = permutations(range(channels)) if channels <= 4 else [tuple(range(channels))]
        ways = (0, 2, 4, 6) if height == width else (0, 2)
        choices = (Orientation(*own) for own in product(ways, orders, (False, True)))
        self._tables = {choice: _before(np.log(chances), choice) for choice in choices}

    def _counts(self, pixels: np.ndarray) -> np.ndarray:
        """By the band down, the band across, and the level of each channel."""
        _, height, width, channels = pixels.shape
        levels = pixels[: max(1, min(_MOST_PICTURES, 2**21 // (height * width)))].astype(np.int32) * self._levels >> 8
        down, across = (((np.arange(side) + 0.5) * _BANDS / side).astype(np.int32) for side in (height, width))
        codes = down[:, None] * _BANDS + across
        for channel in range(channels):
            codes = codes * self._levels + levels[..., channel]
        shape = (_BANDS, _BANDS, *[self._levels] * channels)
        return np.bincount(codes.ravel(), minlength=np.prod(shape)).reshape(shape)

    def likeliest(self, pixels: np.ndarray, choices: Sequence[Orientation] = ()) -> Orientation:
        """The one change that makes all these pictures most like the reference."""
        counts = self._counts(pixels).astype(np.float32).ravel()
        return max(choices or self._tables, key=lambda choice: float(self._tables[choice] @ counts))


def _before(table: np.ndarray, choice: Orientation) -> np.ndarray:
    """A table by band and level, flat and reordered so that it applies to pictures before the change."""
    places = turned(np.arange(table.size).reshape(_BANDS, _BANDS, -1), choice.way).reshape(table.shape)
    places = places.transpose(0, 1, *(2 + at for at in choice.channels))
    places = np.flip(places, tuple(range(2, table.ndim))) if choice.negative else places
    return table.ravel()[places.ravel().argsort()].astype(np.float32)
