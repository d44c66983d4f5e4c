"""`known-plaintext`: read a reused key off a few pictures that the attacker holds in both forms."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.scramblers.blocks import from_nibbles, to_nibbles
from gantlet.scramblers.schemes import ELE


@dataclass(frozen=True, kw_only=True)
class Config:
    pairs: Annotated[int, 2, 16] = 16


def _nibbles(pixels: np.ndarray) -> np.ndarray:
    return to_nibbles(pixels.reshape(len(pixels), -1))


def _signatures(nibbles: np.ndarray) -> np.ndarray:
    """How each nibble changes from the first picture to the others. No mask alters that."""
    signatures = np.zeros(nibbles.shape[1], np.uint64)
    for row in nibbles[1:]:
        signatures = signatures << 4 | row ^ nibbles[0]
    return signatures


def _play(seen: Interception) -> Recovery:
    assert seen.originals is not None
    scrambled, plain = _nibbles(seen.scrambled), _nibbles(seen.originals)
    theirs, ours = _signatures(scrambled), _signatures(plain)
    order = theirs.argsort()
    sources = order[theirs[order].searchsorted(ours).clip(max=len(order) - 1)]
    masks, known = scrambled[0, sources] ^ plain[0], theirs[sources] == ours

    def recover(pixels: np.ndarray) -> np.ndarray:
        nibbles = np.where(known, _nibbles(pixels).take(sources, 1) ^ masks, np.uint8(8))
        return from_nibbles(nibbles).reshape(pixels.shape)

    return recover


KNOWN_PLAINTEXT = ScramblingAttack(
    name="known-plaintext", goal="recovery", access="pairs", play=_play, prey=ELE, prey_has_own_keys=False
)
