"""Picture files that lose no pixel on the way in or out."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageOps

from gantlet.data.errors import InputError
from gantlet.data.image_folders import opened
from gantlet.data.write_images import SEAL

_MODES = {"1": "L", "L": "L", "LA": "LA", "P": "RGB", "PA": "RGBA", "RGB": "RGB", "RGBA": "RGBA", "YCbCr": "RGB"}
_LOSSY = {".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".gif", ".heic", ".heif", ".jxl", ".jp2"}


def exact_pixels(path: Path) -> tuple[np.ndarray, str]:
    """The picture upright, as it is shown, and its seal if it has one."""
    with opened(path) as picture:
        if picture.mode not in _MODES or any(map(_is_deep, picture.tile)):
            raise ValueError("only 8-bit grey and RGB can be scrambled, and converting this one would lose data")
        mode = _MODES[picture.mode].rstrip("A") + "A" * picture.has_transparency_data
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(picture).convert(mode))), picture.info.get(SEAL, "")


def check_lossless(out: Path) -> None:
    advice = "Name an .npz file, a new folder for PNG files, or for one picture a .png file."
    if (suffix := out.suffix.lower()) in _LOSSY:
        raise InputError(f"{suffix} is a lossy format: it changes pixels, so they could not be restored. {advice}")
    if suffix not in ("", ".npz", ".png"):
        raise InputError(f"Cannot write pictures to a {suffix} file. {advice} A folder's name takes no dot.")


def _is_deep(tile: Any) -> bool:
    """Whether Pillow would cut the file's values to 8 bits as it decodes them."""
    if tile.codec_name.startswith("ppm") and isinstance(tile.args, tuple):
        return bool(tile.args[-1] > 255)
    return bool(re.search(r"(L|A|RGB|X);16", str(tile.args)))


def png_names(paths: Sequence[Path]) -> list[Path]:
    """Each path as a PNG file's. Where two would become one, the old ending stays in the name."""
    taken, names = {str(path).casefold() for path in paths}, []
    for path in paths:
        name = path
        if path.suffix.lower() != ".png":
            name, longer = path.with_suffix(".png"), path
            while str(name).casefold() in taken:
                name = longer = Path(f"{longer}.png")
            taken.add(str(name).casefold())
        names.append(name)
    return names
