"""`jigsaw` (Chuman et al. 2017): join one picture's blocks by their edges, in every turn and colouring."""

from itertools import permutations

import numpy as np

from gantlet.attacks.scrambling.block_size import block_sides, block_size
from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.attacks.scrambling.orientation import Compass
from gantlet.data.errors import InputError
from gantlet.scramblers.blocks import from_blocks, to_blocks, turned
from gantlet.scramblers.schemes import EtC

MOST_PIECES = 1024
_STEPS = ((-1, 0), (0, -1), (1, 0), (0, 1))  # Up, left, down and right.
_TINT, _SLOPE, _FLOOR, _SHARP = 4.0, 0.35, 4.0, 0.4

Slot = tuple[int, int]


def _play(seen: Interception) -> Recovery:
    _, height, width, channels = seen.scrambled.shape
    few = [side for side in block_sides(height, width) if height * width <= 16 * side**2]
    if (side := block_size(seen.scrambled) or next(iter(few), None)) is None:
        return lambda pixels: pixels
    if (pieces := height * width // side**2) > MOST_PIECES:
        raise InputError(f"Each picture has {pieces:,} blocks, and the solver's limit is {MOST_PIECES:,}.")
    compass = Compass(seen.reference)

    def recover(picture: np.ndarray) -> np.ndarray:
        blocks = to_blocks(picture[None], side).reshape(-1, side, side, channels)
        solved = _Puzzle(blocks, height // side, width // side).solved()
        return compass.likeliest(solved[None]).apply(solved)

    return lambda pixels: np.stack([recover(picture) for picture in pixels])


class _Puzzle:
    """Grows from one piece. Each step fills the open slot whose best piece is the most certain."""

    def __init__(self, blocks: np.ndarray, down: int, across: int) -> None:
        self._grid, channels = (down, across), blocks.shape[3]
        self._turned = np.stack([turned(blocks, way) for way in range(8)], 1).reshape(-1, *blocks.shape[1:])
        self._orders = np.array(list(permutations(range(channels))) if channels <= 3 else [range(channels)])
        self._unorders = self._orders.argsort(1)
        values = self._turned - np.float32(127.5)
        grey = values.mean(3, keepdims=True)
        values = grey + _TINT * (values - grey)  # Colour changes more slowly than brightness, so it says more.
        sides = [values, values.swapaxes(1, 2), values[:, ::-1], values.swapaxes(1, 2)[:, ::-1]]
        self._seams = [own[:, 0] + _SLOPE * (own[:, 0] - own[:, 1]) for own in sides]
        flat = [own.reshape(len(own), -1) for own in self._seams]
        self._terms = [np.vstack([-2 * own.T, np.square(own).sum(1), np.ones(len(own), np.float32)]) for own in flat]
        self._used = np.zeros(len(values), np.float32)
        self._placed: dict[Slot, np.ndarray] = {}
        self._fits: dict[Slot, np.ndarray] = {}  # By colouring, then by piece and turn.
        self._best: dict[Slot, tuple[float, int, int]] = {}

    def solved(self) -> np.ndarray:
        self._place((0, 0), 0, int(self._turned[::8].std((1, 2)).sum(1).argmax()) * 8)
        top = left = bottom = right = 0
        while len(self._placed) < len(self._turned) // 8:
            slot = max(self._best, key=self._best.__getitem__)
            _, colouring, piece = self._best.pop(slot)
            box = min(top, slot[0]), min(left, slot[1]), max(bottom, slot[0]), max(right, slot[1])
            short, long = sorted([box[2] - box[0], box[3] - box[1]])
            if short >= min(self._grid) or long >= max(self._grid):
                continue
            if self._used[piece]:
                self._rate(slot)
            else:
                self._place(slot, colouring, piece)
                top, left, bottom, right = box
        blocks = np.stack([self._placed[slot] for slot in sorted(self._placed)])
        side = blocks.shape[1]
        picture = from_blocks(
            blocks.reshape(1, len(blocks), -1), side, (bottom - top + 1) * side, (right - left + 1) * side
        )[0]
        return picture if bottom - top + 1 == self._grid[0] else picture.swapaxes(0, 1)

    def _place(self, slot: Slot, colouring: int, piece: int) -> None:
        negative, order = divmod(colouring, len(self._orders))
        block = self._turned[piece][..., self._orders[order]]
        self._placed[slot] = ~block if negative else block
        self._used[piece // 8 * 8 :][:8] = -np.inf
        self._fits.pop(slot, None)
        for way, (down, across) in enumerate(_STEPS):
            if (other := (slot[0] + down, slot[1] + across)) not in self._placed:
                # Recolouring this one seam backwards stands for recolouring all the other pieces.
                seam = self._seams[way][piece][:, self._orders[order][self._unorders]].swapaxes(0, 1) * (
                    1 - 2 * negative
                )
                size = seam[0].size
                query = np.ones((2, len(seam), size + 2), np.float32)
                query[0, :, :size] = seam.reshape(len(seam), size)
                query[1, :, :size] = -query[0, :, :size]
                query[..., -1] = np.square(seam[0]).sum() + _FLOOR * size
                gaps = query.reshape(-1, size + 2) @ self._terms[(way + 2) % 4]
                self._fits[other] = self._fits.get(other, 0) - _SHARP * size * np.log(np.maximum(gaps, 1))
                self._rate(other)

    def _rate(self, slot: Slot) -> None:
        fits = self._fits[slot] + self._used
        colouring, piece = divmod(int(fits.argmax()), fits.shape[1])
        if fits[colouring, piece] > -np.inf:
            rivals = np.exp((fits - fits[colouring, piece]).clip(-60))
            rivals[colouring, piece] = 0
            self._best[slot] = (-float(rivals.sum()), colouring, piece)


JIGSAW = ScramblingAttack(
    name="jigsaw", goal="recovery", access="scrambled", play=_play, prey=EtC, prey_has_own_keys=True, prey_blocks=4
)
