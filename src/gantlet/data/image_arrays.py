"""Read pictures from arrays, tensors or a data set."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from gantlet.data.errors import InputError, listing
from gantlet.data.exact_arrays import channels_first
from gantlet.data.frames import spell
from gantlet.data.pictures import (
    CLASS,
    MAX_IMAGES,
    SMALLEST,
    Pictures,
    facts_table,
    shrunk,
    to_picture,
)


def named_arrays(source: Any) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    if isinstance(source, tuple | list):
        return dict(zip(("images", "labels"), source, strict=False))
    if hasattr(source, "shape"):
        return {"images": source}
    import torch

    from gantlet.data.seeding import WORDS, others_seeded, seeded
    from gantlet.data.tensors import as_tensors

    # A data set may augment at random. Under a known seed, one more picture would shift the draws of all the rest.
    words = np.frombuffer(os.urandom(8 * WORDS), np.uint32)
    with seeded(words[:WORDS], torch.device("cpu")), others_seeded(words[WORDS:]):
        return named_arrays(as_tensors(source).whole())


def from_arrays(arrays: Mapping[str, Any], size: int, target: object) -> Pictures:
    found = {key.lower(): as_array(key, own) for key, own in arrays.items()}
    if "images" not in found:
        raise InputError(f"There is no array named 'images'. The arrays are {listing(arrays)}.")
    return described(_stack(found.pop("images"), size), found, target)


def described(frames: np.ndarray, arrays: Mapping[str, np.ndarray], target: object) -> Pictures:
    """Pictures with what the other arrays say of each."""
    found = {key.lower(): own for key, own in arrays.items()}
    key = "labels" if target is None else str(target).lower()
    if key not in found and target is not None:
        raise InputError(f"--target: there is no array named {key!r}. The others are {listing(found)}.")
    names = found.pop("class_names" if key == "labels" else f"{key}_names", np.array([]))
    labels = found.pop(key, found.get(CLASS, np.full(len(frames), "")))
    if labels.shape not in ((len(frames),), (len(frames), 1)):
        raise InputError(f"There must be one label for each of {len(frames):,} images, not the shape {labels.shape}.")
    facts = {
        name: own.ravel()
        for name, own in found.items()
        if own.shape in ((len(frames),), (len(frames), 1)) and not (name.endswith("_names") and name[:-6] in found)
    }
    return Pictures(
        frames=frames,
        facts=facts_table({key: spelled(own) for key, own in (facts | {CLASS: labels.ravel()}).items()}),
        labels_are_text=labels.dtype.kind in "US",
        names=dict(zip(map(str, range(names.size)), spelled(names.ravel()), strict=True)),
    )


def as_array(key: str, values: Any) -> np.ndarray:
    """A list has no type of its own, and one odd item must not choose it for the others."""
    if not isinstance(values, list | tuple):
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    if key.lower() == "images":
        raise InputError("The images must be one array or tensor, not a list. Stack them first.")
    return np.array([own.item() if hasattr(own, "item") else own for own in values], dtype=object)


def spelled(values: np.ndarray) -> list[str]:
    items = values.tolist()
    return [own.decode(errors="replace") if isinstance(own, bytes) else spell(own) for own in items]


def _stack(images: np.ndarray, size: int) -> np.ndarray:
    shape = images.shape
    images = images[..., None] if images.ndim == 3 else images
    if channels_first(images.shape):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or not 1 <= images.shape[3] <= 4 or images.dtype.kind not in "biuf" or not len(images):
        raise InputError(
            f"The images must be numbers shaped (count, height, width, channels), not {images.dtype} {shape}."
        )
    if len(images) > MAX_IMAGES:
        raise InputError(f"There are {len(images):,} images; the limit is {MAX_IMAGES:,}.")
    scale = min(1, size / max(images.shape[1:3]))
    if round(min(images.shape[1:3]) * scale) < SMALLEST:
        raise InputError(f"Images of the shape {shape[1:]} have a side under {SMALLEST} pixels at --size {size}.")
    images = _bytes(images)
    if scale < 1 or images.shape[3] in (2, 4):
        return np.stack([shrunk(to_picture(frame), size) for frame in images])
    return np.ascontiguousarray(images)


def _bytes(values: np.ndarray) -> np.ndarray:
    """The type alone decides the scale: fractions run to 1, 16-bit values to 65535, and other integers to 255."""
    if values.dtype == np.uint8:
        return values
    top = 1 if values.dtype.kind in "bf" else 65535 if values.dtype == np.uint16 else 255
    rows = values.reshape(len(values), -1)
    if ((rows.min(1) < -0.05 * top) | (rows.max(1) > 1.05 * top)).mean() > 0.25:
        raise InputError(f"Images of the type {values.dtype} must run from 0 to {top}. Scale them, or make them uint8.")
    scaled = np.nan_to_num(values.clip(0, top), copy=False).astype(np.float32)
    return (scaled * (255 / top)).round().astype(np.uint8)
