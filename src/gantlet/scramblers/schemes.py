"""The five scramblers. Each only moves and inverts bytes or nibbles, so each inverts exactly.

They are empirical: what they withstand is measured by `audit scrambler`, and not proved.
"""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from gantlet.data.allocator import keep_freed_memory
from gantlet.data.errors import InputError
from gantlet.data.exact_arrays import as_bytes, shaped_like
from gantlet.scramblers.blocks import from_blocks, from_nibbles, to_blocks, to_nibbles, turned
from gantlet.scramblers.keys import NONCE_BYTES, Key, Streams

USUAL_BLOCK, LARGEST_BLOCK = 4, 64
_AT_ONCE = 1 << 18  # Values, so that the work stays in the cache. The result does not depend on it.


@dataclass(frozen=True, kw_only=True)
class Config:
    block: Annotated[int, 2, LARGEST_BLOCK] = USUAL_BLOCK


class Moves(NamedTuple):
    """What happens in each block: a mask, the place from which each place takes its value, and another mask.

    Each is shaped (keys, blocks, values), where an axis of length 1 stands for all.
    """

    before: np.ndarray
    order: np.ndarray | None = None
    after: np.ndarray | None = None

    def inverse(self) -> "Moves":
        if self.order is None:
            return self
        back = np.empty_like(self.order)
        np.put_along_axis(back, self.order, np.arange(back.shape[2]), 2)
        return Moves(np.zeros((1, 1, 1), np.uint8) if self.after is None else self.after, back, self.before)

    def apply(self, blocks: np.ndarray) -> np.ndarray:
        blocks = blocks ^ self.before
        if self.order is not None:
            keys, (_, count, size) = len(self.order), blocks.shape
            places = self.order + np.arange(0, keys * count * size, size).reshape(keys, count, 1)
            blocks = blocks.reshape(-1, places.size).take(places.ravel(), 1, mode="wrap").reshape(blocks.shape)
        return blocks if self.after is None else blocks ^ self.after


def _inverted_if(coins: np.ndarray) -> np.ndarray:
    """A mask that turns v into 255 - v where a random byte is odd."""
    return -(coins & np.uint8(1))


class Scrambler:
    """Scrambles every picture with one key, as the papers do, or with `per_image` each with its own.

    `key` is a `Key` or a key file, and is new if not given. Pictures are tensors with the channels
    first or arrays with the channels last. Fractions from 0 to 1 are rounded to 8 bits.
    """

    name: ClassVar[str]
    has_blocks: ClassVar[bool] = True
    shuffles: ClassVar[bool] = False
    in_nibbles: ClassVar[bool] = False
    key_a_block: ClassVar[bool] = True
    shares_keys: ClassVar[bool] = True

    def __init__(
        self,
        key: Key | str | os.PathLike[str] | None = None,
        *,
        block: int | None = None,
        per_image: bool | None = None,
    ) -> None:
        if block is not None and not self.has_blocks and block != 1:
            raise InputError(f"{self.name} scrambles single pixels, so it takes no block size.")
        if block is not None and self.has_blocks and not (isinstance(block, int) and 2 <= block <= LARGEST_BLOCK):
            raise InputError(f"The block size must be a whole number from 2 to {LARGEST_BLOCK}, not {block!r}.")
        if per_image is False and not self.shares_keys:
            raise InputError(f"{self.name} takes a fresh key for each picture by definition. With one key it is pe.")
        self.key = key if isinstance(key, Key) else Key() if key is None else Key.load(key)
        self.block = block or (USUAL_BLOCK if self.has_blocks else 1)
        self.per_image = bool(per_image) or not self.shares_keys

    def __call__(self, images: Any, nonces: np.ndarray | None = None) -> Any:
        """Scramble a batch. Pictures with their own keys can be inverted only with the `nonces` that made them."""
        pixels = as_bytes(images).pixels
        if self.per_image and nonces is None:
            nonces = self.nonces(len(pixels))
        return shaped_like(self.move(pixels, nonces), images)

    def invert(self, images: Any, nonces: np.ndarray | None = None) -> Any:
        return shaped_like(self.move(as_bytes(images).pixels, nonces, forward=False), images)

    @staticmethod
    def nonces(count: int) -> np.ndarray:
        """A random number for each picture, from which its key is derived. They need not be secret."""
        return np.frombuffer(secrets.token_bytes(count * NONCE_BYTES), np.uint8).reshape(count, NONCE_BYTES)

    def _check(self, height: int, width: int) -> None:
        if height % self.block or width % self.block:
            sides = [side for side in range(2, LARGEST_BLOCK + 1) if not (height % side or width % side)]
            other = f"pass --set block=N with one of {', '.join(map(str, sides))}, " if sides else ""
            raise InputError(
                f"Blocks of {self.block} pixels do not divide a picture of {width} by {height}. Crop to "
                f"{width - width % self.block or self.block} by {height - height % self.block or self.block}, "
                f"{other}or use pe, which has no blocks."
            )

    def _moves(self, streams: Streams, blocks: int, channels: int) -> Moves:
        raise NotImplementedError

    def move(self, pixels: np.ndarray, nonces: np.ndarray | None, forward: bool = True) -> np.ndarray:
        """Scramble or unscramble bytes whose channels are last."""
        count, height, width, channels = pixels.shape
        self._check(height, width)
        if nonces is not None and not self.per_image:
            raise InputError("Nonces give each picture its own key, so they need a scrambler with per_image=True.")
        if self.per_image and (nonces is None or nonces.shape != (count, NONCE_BYTES) or nonces.dtype != np.uint8):
            raise InputError(f"Each of these pictures has its own key, so pass their nonces(), {count} in all.")
        key = self.key.derive(f"{self.name} {self.block} {height}x{width}x{channels} {self.per_image:d}")
        moved, step = np.empty(pixels.shape, np.uint8), max(1, _AT_ONCE // (height * width * channels))

        def move_some(at: int) -> None:
            own = np.zeros((1, NONCE_BYTES), np.uint8) if nonces is None else nonces[at : at + step]
            blocks = self._move_blocks(to_blocks(pixels[at : at + step], self.block), Streams(key, own), forward)
            moved[at : at + step] = from_blocks(blocks, self.block, height, width)

        keep_freed_memory()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list((pool.map if count > step else map)(move_some, range(0, count, step)))
        return moved

    def _move_blocks(self, blocks: np.ndarray, streams: Streams, forward: bool) -> np.ndarray:
        _, count, size = blocks.shape
        channels, pictures = size // self.block**2, np.arange(len(blocks))[:, None]
        shuffle = streams.orders(1, count)[0][:, 0] if self.shuffles else None
        moved = np.empty_like(blocks)
        if shuffle is not None and not forward:
            moved[pictures, shuffle] = blocks
            blocks = moved
        common, step = None if self.key_a_block else self._moves(streams, 1, channels), max(1, _AT_ONCE // size)
        for at in range(0, count, step):
            stretch = blocks[:, at : at + step]
            moves = common or self._moves(streams, stretch.shape[1], channels)
            apply = (moves if forward else moves.inverse()).apply
            moved[:, at : at + step] = from_nibbles(apply(to_nibbles(stretch))) if self.in_nibbles else apply(stretch)
        return moved[pictures, shuffle] if shuffle is not None and forward else moved


class PE(Scrambler):
    """Pixel-based encryption (Sirichotedumrong et al. 2019): invert some values, and reorder each pixel's channels."""

    name, has_blocks = "pe", False

    def _moves(self, streams: Streams, blocks: int, channels: int) -> Moves:
        order, coins = streams.orders(blocks, channels)
        return Moves(_inverted_if(coins), order)


class RandomPE(Scrambler):
    """Invert a random half of the values, afresh for each picture."""

    name, has_blocks, shares_keys = "random-pe", False, False

    def _moves(self, streams: Streams, blocks: int, channels: int) -> Moves:
        return Moves(_inverted_if(streams.words(blocks, channels, 1)))


class LE(Scrambler):
    """Learnable encryption (Tanaka 2018): invert and permute a block's nibbles, alike in all blocks."""

    name, in_nibbles, key_a_block = "le", True, False

    def _moves(self, streams: Streams, blocks: int, channels: int) -> Moves:
        values = self.block**2 * channels
        order, _ = streams.orders(blocks, 2 * values)
        mask = (order > values) * np.uint8(15)
        return Moves(mask, order, mask)


class ELE(LE):
    """Extended learnable encryption (Madono et al. 2020): LE with a key for each block, then shuffle the blocks."""

    name, key_a_block, shuffles = "ele", True, True


class EtC(Scrambler):
    """Encryption-then-compression (Chuman et al. 2019): turn, invert and recolour each block, then shuffle them."""

    name, shuffles = "etc", True

    def _check(self, height: int, width: int) -> None:
        super()._check(height, width)
        if height * width < 4 * self.block**2:
            raise InputError("With fewer than 4 blocks, etc may leave a picture as it is. Use smaller ones.")

    def _moves(self, streams: Streams, blocks: int, channels: int) -> Moves:
        colours, coins = streams.orders(blocks, channels)
        pixels = np.arange(self.block**2).reshape(self.block, self.block, 1)
        ways = np.stack([turned(pixels, way).ravel().repeat(channels) * channels for way in range(8)])
        return Moves(_inverted_if(coins[..., :1]), ways[coins[..., 0] >> 5] + np.tile(colours, self.block**2))


SCHEMES: dict[str, type[Scrambler]] = {scheme.name: scheme for scheme in (PE, RandomPE, LE, ELE, EtC)}
