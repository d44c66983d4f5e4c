"""Learn the classes, the shape and the colour of a set of pictures through charged mechanisms."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gantlet.data.errors import InputError
from gantlet.data.pictures import CLASS, COLOUR, SHAPE, SMALLEST
from gantlet.privacy.allowance import Allowance, Need
from gantlet.privacy.private_data import Histogram, PrivateData

MAX_CLASSES = 1_000

_SEARCH, _COUNTS, _COLOUR = Need(2500, 0.002, 0.15), Need(1500, 0.002, 0.04), Need(100, 0.001, 0.02)


@dataclass(frozen=True, kw_only=True)
class LearnedPictures:
    """All of this may be published. `counts` are noisy, and the class of pictures that have none is the empty text."""

    classes: list[str]
    counts: np.ndarray
    shape: tuple[int, int, int]


def class_places(classes: Sequence[str], values: pl.Series) -> np.ndarray:
    """Each value's position among the classes, or -1."""
    return values.replace_strict(list(classes), range(len(classes)), default=-1, return_dtype=pl.Int64).to_numpy()


def learn_pictures(
    data: PrivateData, classes: Sequence[str] | None, shape: tuple[int, int, int] | None, size: int
) -> LearnedPictures:
    """Learn whichever of `classes` and `shape` is not public already."""
    ledger = data.ledger
    fewest = data.limit * (10 + 20 / math.sqrt(ledger.rho))
    rows = data.rough_size(fewest)
    if rows < fewest:
        raise InputError(
            f"There are too few people for epsilon {ledger.epsilon:g}: noise would drown every picture. It takes "
            f"about {float(f'{fewest / data.limit:.2g}'):,.0f} to give anything, and ten times that in each class to "
            "be of use. More pictures or a larger --epsilon would help."
        )
    allowance, found = Allowance(ledger, rows, data.limit), {}
    if unknown := [name for name, known in ((CLASS, classes), (SHAPE, shape)) if known is None]:
        keyers = dict.fromkeys(unknown, lambda values: [values])
        delta = ledger.threshold_delta * (1 - 1e-9)
        found = data.discover("classes and sizes", allowance.rho(_SEARCH, len(unknown)), delta, keyers)
    classes = sorted(found[CLASS], key=_in_natural_order) if classes is None else list(classes)
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
            if classes
            else f"No class has enough people to be named at epsilon {ledger.epsilon:g}. More pictures, a larger "
            f"--epsilon, or a --schema that lists the categories of the column {CLASS!r} would help."
        )
    histogram = Histogram(len(classes), lambda values: class_places(classes, values))
    counts, scale = data.count("class sizes", allowance.rho(_COUNTS, 1), {CLASS: histogram})
    shape = shape or (*_usual_sides(found[SHAPE], size), _channels(data, allowance))
    return LearnedPictures(classes=classes, counts=np.maximum(counts[CLASS], max(scale / 2, 1)), shape=shape)


def _in_natural_order(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def _usual_sides(weights: dict[str, float], size: int) -> tuple[int, int]:
    """The commonest height and width, or a square where no size is common."""
    height, width = map(int, max(weights, key=weights.__getitem__, default=f"{size}x{size}").split("x"))
    return max(height, SMALLEST), max(width, SMALLEST)


def _channels(data: PrivateData, allowance: Allowance) -> int:
    coloured = Histogram(1, lambda values: (values != "").to_numpy().astype(int) - 1)
    counts, scale = data.count("colour", allowance.rho(_COLOUR, 1), {COLOUR: coloured})
    return 3 if counts[COLOUR][0] > min(max(0.02 * allowance.rows, allowance.rare(scale, 4)), allowance.rows / 2) else 1
