"""Read what a scrambler's audit works on: the scrambled pictures, the reference, and perhaps the originals."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gantlet.attacks.scrambling.harness import Case
from gantlet.data.albums import Album, read_album
from gantlet.data.errors import InputError, listing
from gantlet.data.exact_files import png_names
from gantlet.data.images import read_images
from gantlet.data.pictures import CLASS, LARGEST, SMALLEST, resized

MOST_VALUES = 2**21  # In one picture: about 830 by 830 in colour.
_MOST_REFERENCE, _REFERENCE_VALUES = 10_000, 2**28


def read_case(
    scrambled: Any, reference: Any, originals: Any, rng: np.random.Generator
) -> tuple[Case, np.ndarray, list[str]]:
    """The case, the place in the input of each of its pictures, and notes. Seals are not looked at."""
    album = read_album(scrambled, commonest=True)
    _, height, width, channels = album.pixels.shape
    if min(height, width) < SMALLEST or height * width * channels > MOST_VALUES:
        raise InputError(
            f"The audit takes pictures with sides of {SMALLEST} pixels or more and at most {MOST_VALUES:,} values, "
            f"not {width} by {height} in {channels} channel(s). Scramble smaller copies, and audit those."
        )
    classes = album.classes()
    names, labels = np.unique(np.full(len(album), "") if classes is None else classes, return_inverse=True)
    labels = labels if len(names) > 1 else np.full(len(album), -1)
    pixels, reference_labels, notes = _reference(reference, (height, width, channels), names.tolist(), rng)
    order = rng.permutation(len(album))
    case = Case(
        scrambled=album.pixels[order],
        labels=labels[order],
        reference=pixels,
        reference_labels=reference_labels,
        originals=None if originals is None else _paired(read_album(originals, commonest=True), album)[order],
        left_out=album.left_out,
    )
    return case, order, [*album.notes, *notes]


def _reference(
    source: Any, shape: tuple[int, int, int], names: list[str], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Some of the reference at the scrambled pictures' shape, labelled if all its classes are among theirs."""
    height, width, channels = shape
    if isinstance(source, str | os.PathLike) and Path(source).is_file() and Path(source).suffix.lower() != ".npz":
        raise InputError("--reference must be a folder of pictures or an .npz file.")
    scale = min(1, LARGEST / max(height, width))
    pictures = read_images(source, LARGEST)
    kept = rng.permutation(len(pictures))[: min(_MOST_REFERENCE, _REFERENCE_VALUES // (height * width * channels))]
    small = replace(pictures, frames=[pictures.frames[at] for at in kept]).pixels(
        max(1, round(height * scale)), max(1, round(width * scale)), 3 if channels > 2 else 1
    )
    pixels = resized(small, height, width)
    if extra := channels - pixels.shape[3]:  # An opaque alpha channel, or more bands like the first.
        more = np.full_like(pixels[..., :1], 255) if extra == 1 else pixels[..., :1].repeat(extra, 3)
        pixels = np.concatenate([pixels, more], 3)
    column = pictures.facts.columns[CLASS]
    own = [pictures.names.get(key) or key for key in column.values]
    same = len(names) > 1 and set(own) <= set(names)
    labels = np.array([names.index(name) if same else -1 for name in own])[column.codes[kept]]
    return pixels, labels, list(pictures.notes)


def _paired(originals: Album, scrambled: Album) -> np.ndarray:
    """The original of each scrambled picture: by name if both are folders, and else by order."""
    if originals.pixels.shape[1:] != scrambled.pixels.shape[1:]:
        raise InputError(
            f"--originals are shaped {originals.pixels.shape[1:]}, but the scrambled {scrambled.pixels.shape[1:]}."
        )
    if originals.files and scrambled.files:
        places = {name: at for at, name in enumerate(png_names(originals.files))}
        wanted = png_names(scrambled.files)
        if missing := [str(name) for name in wanted if name not in places]:
            raise InputError(f"--originals has no picture of the same name for {listing(missing, 3)}.")
        return originals.pixels[[places[name] for name in wanted]]
    if len(originals) != len(scrambled):
        raise InputError(f"There are {len(scrambled):,} scrambled pictures, but {len(originals):,} --originals.")
    return originals.pixels
