"""`layout-attack`: undo a reused key from scrambled pictures alone.

Such a key only moves and substitutes values, so over many pictures they still vary together as
those of any photograph do.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import torch
from scipy import ndimage

from gantlet.attacks.scrambling.algebra import unit
from gantlet.attacks.scrambling.grid import arrange
from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.attacks.scrambling.orientation import Compass
from gantlet.attacks.scrambling.symbols import Parts, code_books, is_reused, leading_parts, symbols_at, tally
from gantlet.data.pictures import resized
from gantlet.scramblers.schemes import ELE

MOST_PIXELS = 64 * 64  # Larger pictures are recovered at this size, from a sample of their values.
_MOST_PICTURES, _MOST_VALUES = 5000, 2**24


def _play(seen: Interception) -> Recovery:
    """Many home-made ciphers also chain each byte to the one before it, in one of three reading orders."""
    _, _, width, channels = seen.scrambled.shape
    chains = product((np.subtract, np.bitwise_xor), sorted({1, channels, width * channels}))
    sample = seen.scrambled[: min(1500, 8 * _MOST_VALUES // seen.scrambled[0].size)]
    for chain in (None, *chains):
        if is_reused(_unchained(sample, chain), seen.rng):
            recover = _solved(replace(seen, scrambled=_unchained(seen.scrambled[:_MOST_PICTURES], chain)))
            return lambda scrambled: recover(_unchained(scrambled, chain))
    return lambda scrambled: scrambled


def _unchained(pixels: np.ndarray, chain: tuple[np.ufunc, int] | None) -> np.ndarray:
    if chain is None:
        return pixels
    (undo, lag), rows = chain, pixels.reshape(len(pixels), -1)
    return np.hstack([rows[:, :lag], undo(rows[:, lag:], rows[:, :-lag])]).reshape(pixels.shape)


def _solved(seen: Interception) -> Recovery:
    _, height, width, channels = seen.scrambled.shape
    opaque = channels in (2, 4) and bool((seen.reference[..., -1] == 255).all())  # An alpha channel with nothing in it.
    channels -= opaque
    scale = min(1.0, (min(MOST_PIXELS, 3 * MOST_PIXELS // channels) / (height * width)) ** 0.5)
    shape = (max(2, int(height * scale)), max(2, int(width * scale)), channels)
    pixels = seen.scrambled[: min(_MOST_PICTURES, _MOST_VALUES // np.prod(shape))]
    reference = resized(seen.reference[:_MOST_PICTURES, ..., :channels], *shape[:2])
    found = leading_parts(pixels, reference, shape[0] * shape[1] / (height * width), seen.rng)
    parts = found.take(arrange(found.levels(pixels[:2000]), reference).flatten())
    rest = _low_nibbles(pixels, parts, shape) if parts.width == 4 and scale == 1 else None

    def decoded(scrambled: np.ndarray) -> np.ndarray:
        step = 256 >> parts.width
        values = parts.levels(scrambled) * step + (rest.levels(scrambled) if rest else step // 2)
        pictures = values.T.reshape(-1, *shape).numpy()
        if parts.width == 1 or scale < 1:  # Both leave speckle.
            pictures = ndimage.gaussian_filter(pictures, 0.8, axes=(1, 2))
        return pictures.round().astype(np.uint8)

    orientation = Compass(reference).likeliest(decoded(pixels[:2000]))
    alpha = [(0, 0)] * 3 + [(0, int(opaque))]
    return lambda own: np.pad(resized(orientation.apply(decoded(own)), height, width), alpha, constant_values=255)


def _low_nibbles(pixels: np.ndarray, high: Parts, shape: tuple[int, int, int]) -> Parts:
    """Each value's low half: the nibble that best explains how its neighbours' levels differ from its own."""
    levels = high.levels(pixels).view(*shape, -1)
    padded = torch.cat([levels[1:2], levels, levels[-2:-1]])
    padded = torch.cat([padded[:, 1:2], padded, padded[:, -2:-1]], 1)
    excess = (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4 - levels
    if shape[2] > 1:  # What all channels share is an edge, not rounding.
        excess = excess - 0.8 * (excess.sum(2, keepdim=True) - excess) / (shape[2] - 1)
    excess = unit(excess.clamp(-1, 1).flatten(0, 2))
    others = np.setdiff1d(np.arange(2 * pixels[0].size), high.places)
    symbols = symbols_at(pixels, 4, others)
    candidates = unit(symbols.float())
    strengths, picks = (
        torch.cat(own) for own in zip(*((own @ candidates.T).abs().max(1) for own in excess.split(2048)), strict=True)
    )
    books = code_books(tally(symbols[picks], excess, 4), tally(symbols[picks], torch.ones(1, 1), 4))
    books[strengths < 4.2 / len(pixels) ** 0.5] = 8  # As strong a match comes by chance.
    return Parts(4, others[picks.numpy()], books)


LAYOUT_ATTACK = ScramblingAttack(
    name="layout-attack",
    goal="recovery",
    access="scrambled",
    play=_play,
    prey=ELE,
    prey_has_own_keys=False,
    learns=True,
)
