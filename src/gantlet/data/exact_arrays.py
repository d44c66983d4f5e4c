"""Batches of pictures in users' own layouts, as bytes with the channels last, and back. Nothing is resized."""

from typing import Any, NamedTuple

import numpy as np

from gantlet.data.errors import InputError


def channels_first(shape: tuple[int, ...]) -> bool:
    """Whether an array of this shape is (count, channels, height, width)."""
    return len(shape) == 4 and shape[1] <= 4 < shape[3]


class Bytes(NamedTuple):
    """`planar` says that the channels came first, and `flat` that they had no axis."""

    pixels: np.ndarray
    planar: bool
    flat: bool


def _is_tensor(images: Any) -> bool:
    return hasattr(images, "detach")


def _planar(images: Any) -> bool:
    """Tensors have their channels first, unless only the last axis is short enough for them."""
    if _is_tensor(images):
        return images.ndim == 4 and not images.shape[3] <= 4 < images.shape[1]
    return channels_first(images.shape)


def as_bytes(images: Any, rounding: bool = True) -> Bytes:
    """Fractions run from 0 to 1, and integers to 255. Without `rounding`, what 8 bits cannot hold is refused."""
    if not hasattr(images, "shape"):
        raise InputError(f"The images must be one array or tensor, not a {type(images).__name__}.")
    values = images
    if _is_tensor(images):
        values = (images.float() if images.is_floating_point() else images).detach().cpu().numpy()
    if values.ndim not in (3, 4) or values.dtype.kind not in "biuf" or not all(values.shape[1:]):
        raise InputError(f"The images must be a batch of numbers with 3 or 4 axes, not {values.dtype} {values.shape}.")
    if values.ndim == 3 and (values.shape[2] in (1, 3) or (_is_tensor(images) and len(values) in (1, 3))):
        raise InputError(f"The shape {values.shape} may be one picture. Give a batch, with an axis for the channels.")
    planar, flat = _planar(images), values.ndim == 3
    values = values[..., None] if flat else values.transpose(0, 2, 3, 1) if planar else values
    return Bytes(values if values.dtype == np.uint8 else _scaled(values, rounding), planar, flat)


def _scaled(values: np.ndarray, rounding: bool) -> np.ndarray:
    top = 1 if values.dtype.kind in "bf" else 255
    if values.size and not (values.min() >= 0 and values.max() <= top):
        raise InputError(
            f"Images of the type {values.dtype} must run from 0 to {top}, but these run from {values.min():g} to "
            f"{values.max():g}. Make them uint8."
        )
    scaled = values * np.float32(255 / top)
    pixels = np.rint(scaled).astype(np.uint8)
    if not rounding and np.abs(scaled - pixels).max(initial=0) > 0.07:
        raise InputError("These images have more than 8 bits a value, which would be lost. Make them uint8.")
    return pixels


def in_layout(pixels: np.ndarray, planar: bool, flat: bool) -> np.ndarray:
    return pixels[..., 0] if flat else pixels.transpose(0, 3, 1, 2) if planar else pixels


def shaped_like(pixels: np.ndarray, images: Any) -> Any:
    """Bytes in the layout of `images`, on its device, and as fractions if it holds those."""
    values = in_layout(pixels, _planar(images), images.ndim == 3)
    if not _is_tensor(images):
        return values / images.dtype.type(255) if images.dtype.kind == "f" else values
    import torch

    tensor = torch.from_numpy(values).contiguous()
    if images.is_floating_point():
        tensor = tensor.to(torch.promote_types(images.dtype, torch.float32)) / 255  # Half precision would blur 8 bits.
    return tensor.to(images.device)
