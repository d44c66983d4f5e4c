"""Attacks that need only one picture, and so are not stopped by giving each its own key."""

import numpy as np

from gantlet.attacks.scrambling.block_size import block_size
from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.attacks.scrambling.orientation import Compass, Orientation
from gantlet.data.pictures import resized
from gantlet.scramblers.blocks import folded, to_blocks, to_nibbles
from gantlet.scramblers.schemes import ELE, LE, RandomPE


def _leading_bit(seen: Interception) -> Recovery:
    """Invert each value whose top bit is set, and turn the picture grey (Chang and Case 2020)."""
    return lambda pixels: (
        (2 * folded(pixels, 255).mean(3, np.float32, keepdims=True)).astype(np.uint8).repeat(pixels.shape[3], 3)
    )


def _block_brightness(seen: Interception) -> Recovery:
    """If all of a picture's blocks have one key, their first principal component is their brightness."""
    side, compass = block_size(seen.scrambled), Compass(seen.reference)
    _, height, width, channels = seen.scrambled.shape
    if side is None:
        return lambda pixels: pixels
    choices = [Orientation(0, tuple(range(channels)), negative) for negative in (False, True)]

    def recover(picture: np.ndarray) -> np.ndarray:
        nibbles = to_nibbles(to_blocks(picture[None], side)[0]) - np.float32(7.5)
        centred = nibbles - nibbles.mean(0)
        scores = centred[:, centred.var(0).argsort()[::-1][:16]]
        for _ in range(4):
            scores = np.linalg.qr(centred @ (centred.T @ scores))[0]
        loadings = np.linalg.svd(scores.T @ centred, full_matrices=False)[2][0]
        levels = nibbles @ (loadings * np.abs(loadings)) / np.square(loadings).sum()
        small = (127.5 + 16 * levels).astype(np.uint8).reshape(1, height // side, width // side, 1)
        grey = resized(small, height, width).repeat(channels, 3)
        return compass.likeliest(grey, choices).apply(grey)[0]

    return lambda pixels: np.stack([recover(picture) for picture in pixels])


def _histogram_match(seen: Interception) -> Recovery:
    """Count each picture's nibbles, taking v and 15 - v for one. No move and no inversion changes the counts."""
    return lambda pixels: np.stack([np.bincount(folded(to_nibbles(own.ravel()), 15), minlength=8) for own in pixels])


LEADING_BIT = ScramblingAttack(
    name="leading-bit", goal="recovery", access="scrambled", play=_leading_bit, prey=RandomPE, prey_has_own_keys=True
)
BLOCK_BRIGHTNESS = ScramblingAttack(
    name="block-brightness",
    goal="recovery",
    access="scrambled",
    play=_block_brightness,
    prey=LE,
    prey_has_own_keys=True,
)
HISTOGRAM_MATCH = ScramblingAttack(
    name="histogram-match",
    goal="recognition",
    access="scrambled",
    play=_histogram_match,
    prey=ELE,
    prey_has_own_keys=True,
)
