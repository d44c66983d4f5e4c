"""Find the size of a scheme's blocks from its output."""

import numpy as np

from gantlet.scramblers.blocks import folded
from gantlet.scramblers.schemes import LARGEST_BLOCK

_CLEAR = 1.15


def block_sides(height: int, width: int) -> list[int]:
    """The sides that cut a picture into whole blocks, at least two each way."""
    sides = range(2, min(LARGEST_BLOCK, height // 2, width // 2) + 1)
    return [side for side in sides if not (height % side or width % side)]


def block_size(pixels: np.ndarray) -> int | None:
    """The side at which a block's half differs most from the next block's, against its own other half."""
    count, height, width, _ = (pixels := pixels[: max(4, 2**21 // pixels[0].size)]).shape
    tones = (folded(pixels >> 4, 15) + folded(pixels & 15, 15)).mean(3, np.float32)
    tones -= tones.mean(0) * (count > 3)

    def contrast(side: int) -> float:
        blocks = tones.reshape(count, height // side, side, width // side, side)
        across = within = 1e-9
        for lines in (blocks.mean(2), blocks.mean(4).transpose(0, 3, 1, 2)):
            first, last = lines[..., : side // 2].mean(3), lines[..., -(side // 2) :].mean(3)
            across += float(np.square(first[..., 1:] - last[..., :-1]).mean())
            within += float(np.square(first - last).mean())
        return across / within - 6 * side / tones.size**0.5  # Less what chance gives.

    contrasts = {side: contrast(side) for side in block_sides(height, width)}
    best = max(contrasts, key=contrasts.__getitem__, default=None)
    return best if best and contrasts[best] > _CLEAR else None
