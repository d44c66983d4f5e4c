"""Cut pictures into square blocks, and bytes into nibbles."""

import numpy as np


def _swapped(pixels: np.ndarray, outer: int, first: int, second: int, run: int) -> np.ndarray:
    """Swap two axes. Each run of bytes moves as one item, which is several times as fast."""
    runs = np.ascontiguousarray(pixels).reshape(outer, first, second, run)
    return np.ascontiguousarray(runs.view(f"V{run * pixels.itemsize}").swapaxes(1, 2)).view(pixels.dtype)


def to_blocks(pixels: np.ndarray, side: int) -> np.ndarray:
    """From (count, height, width, channels) to (count, blocks, values), both in reading order."""
    count, height, width, channels = pixels.shape
    if side > 1:
        pixels = _swapped(pixels, count * height // side, side, width // side, side * channels)
    return pixels.reshape(count, height * width // side**2, side * side * channels)


def from_blocks(blocks: np.ndarray, side: int, height: int, width: int) -> np.ndarray:
    count, channels = len(blocks), blocks.shape[2] // side**2
    if side > 1:
        blocks = _swapped(blocks, count * height // side, width // side, side, side * channels)
    return blocks.reshape(count, height, width, channels)


def to_nibbles(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the low halves of the bytes and then the high ones."""
    return np.concatenate([values & 15, values >> 4], -1)


def from_nibbles(nibbles: np.ndarray) -> np.ndarray:
    low, high = np.split(nibbles, 2, -1)
    return high * np.uint8(16) | low


def folded(values: np.ndarray, top: int) -> np.ndarray:
    """The lesser of v and `top` - v, which no inversion changes."""
    return np.minimum(values, top - values)


def turned(pixels: np.ndarray, way: int) -> np.ndarray:
    """One of the 8 rotations and reflections of (..., height, width, channels). The first 4 keep the shape."""
    pixels = pixels.swapaxes(-3, -2) if way & 4 else pixels
    return pixels[..., :: -1 if way & 2 else 1, :: -1 if way & 1 else 1, :]
