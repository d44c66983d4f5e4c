"""`plain-check`: look through every picture for a patch that was left in the clear."""

import numpy as np

from gantlet.attacks.scrambling.distinct import distinct_places
from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.scramblers.schemes import EtC

_TILES = (4, 8)
_STEP, _STRAY = 10.0, 0.1  # A photograph's usual step between neighbours, and the share that are unrelated.


def _play(seen: Interception) -> Recovery:
    """Gives each picture the log of a likelihood ratio: of smooth rows in some tile, against independent values.

    For independent values the ratio's mean is 1, so it passes t with a chance of at most 1/t.
    """
    sample = seen.scrambled[: max(2, 2**22 // seen.scrambled[0].size)]
    places, _ = distinct_places(sample[:200])
    counted = np.isin(np.arange(sample[0].size), places).reshape(sample.shape[1:])
    shares = np.bincount(sample[:, counted].ravel(), minlength=256) + 1
    closeness = np.exp(-np.abs(np.arange(256) - np.arange(256)[:, None]) / _STEP)
    ratios = np.log(_STRAY + (1 - _STRAY) * closeness / (closeness @ shares / shares.sum())[:, None]).astype(np.float32)

    def evidence(pixels: np.ndarray) -> np.ndarray:
        steps = ratios[pixels[:, :, :-1], pixels[:, :, 1:]] * (counted[:, :-1] & counted[:, 1:])
        sums, tiles = steps.sum(3), []
        for side in _TILES:
            rows = np.add.reduceat(sums, np.arange(0, sums.shape[1], side), 1)
            rows[:, :, side - 1 :: side] = 0  # These steps lead into the next tile.
            tiles.append(np.add.reduceat(rows, np.arange(0, sums.shape[2], side), 2).reshape(len(pixels), -1))
        return np.hstack(tiles).max(1) - np.log(sum(own.shape[1] for own in tiles))

    return lambda pixels: np.concatenate(
        [evidence(pixels[at : at + len(sample)]) for at in range(0, len(pixels), len(sample))]
    )


PLAIN_CHECK = ScramblingAttack(
    name="plain-check",
    goal="inspection",
    access="scrambled",
    play=_play,
    prey=EtC,
    prey_has_own_keys=True,
    prey_blocks=2,
)
