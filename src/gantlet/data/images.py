"""Read a folder of pictures, an `.npz` file or arrays.

Each picture is read on its own. What depends on many of them, such as the usual size or the list
of classes, is left in `facts` for `gantlet.privacy` to decide.
"""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from gantlet.data.errors import InputError, listing
from gantlet.data.frames import spell
from gantlet.data.table import Column, Table

CLASS, SHAPE, COLOUR, FOLDER, PATH = "class", "(shape)", "(colour)", "folder", "class/folder"
SMALLEST, USUAL_SIZE, LARGEST = 8, 64, 128  # A picture's side, in pixels.
MAX_IMAGES, MAX_BYTES = 2_000_000, 2**33

_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".avif",
}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_LIKE_LABELS = {"label", "y", "target", "targets", "class", "classes"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


@dataclass(frozen=True, kw_only=True)
class Pictures:
    """`frames` are bytes, as height, width and 1 or 3 channels. An array of them has one public shape.

    `facts` has a row for each picture: its class as text, which is empty for none, and what else is
    known of it. `names` spells the classes that an `.npz` numbers. `notes` are for the custodian alone.
    """

    frames: np.ndarray | Sequence[np.ndarray]
    facts: Table
    labels_are_text: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def from_folder(self) -> bool:
        return not isinstance(self.frames, np.ndarray)

    def pixels(self, height: int, width: int, channels: int) -> np.ndarray:
        """All the pictures at one shape. Those of other proportions lose their edges."""
        if isinstance(self.frames, np.ndarray) and self.frames.shape[1:] == (height, width, channels):
            return self.frames
        pixels = np.empty((len(self), height, width, channels), np.uint8)
        for target, frame in zip(pixels, self.frames, strict=True):
            if frame.shape != target.shape:
                picture = to_picture(frame).convert("RGB" if channels == 3 else "L")
                frame = _frame(ImageOps.fit(picture, (width, height), Image.Resampling.LANCZOS))
            target[:] = frame
        return pixels


def read_images(source: Any, size: int = USUAL_SIZE, target: object = None) -> Pictures:
    """Read a path, an array, a pair of images and labels, or a mapping with the keys of an `.npz`.

    Pictures are scaled down until their longer side is at most `size`. `target` names the array that
    holds the classes, if that is not `labels`.
    """
    if not SMALLEST <= size <= LARGEST:
        raise InputError(f"--size must be from {SMALLEST} to {LARGEST} pixels, not {size}.")
    if not isinstance(source, str | os.PathLike):
        return _from_arrays(_arrays(source), size, target)
    if Path(source).is_dir():
        if target is not None:
            raise InputError("--target does not apply to a folder of pictures, whose classes are its subfolders.")
        return _from_folder(Path(source), size)
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
        with np.load(source, allow_pickle=False) as file:
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {source}: {getattr(error, 'strerror', None) or error}.") from error
    return _from_arrays(arrays, size, target)


def to_picture(frame: np.ndarray) -> Image.Image:
    return Image.fromarray(frame[:, :, 0] if frame.shape[2] == 1 else frame)


def _frame(picture: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(picture))


def _shrunk(picture: Image.Image, size: int) -> np.ndarray:
    """As a person sees it: transparency shows white."""
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) / 257).round().astype(np.uint8))
    elif picture.mode == "F":
        picture = Image.fromarray(_bytes(np.asarray(picture)))
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert(mode)
    if max(picture.size) > size:
        width, height = (max(1, round(side * size / max(picture.size))) for side in picture.size)
        picture = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    return _frame(picture)


def _from_folder(folder: Path, size: int) -> Pictures:
    paths, others = _files(folder)
    if not paths:
        raise InputError(f"{folder} holds no pictures. Their names must end in one of {listing(sorted(_SUFFIXES))}.")
    if len(paths) > MAX_IMAGES:
        raise InputError(f"{folder} holds {len(paths):,} pictures; the limit is {MAX_IMAGES:,}.")
    if parts := sorted({path.parts[0] for path in paths if len(path.parts) > 2 and path.parts[0].lower() in _SPLITS}):
        raise InputError(f"{folder} is split into {listing(parts)}. Name the one folder that holds a folder a class.")

    def read(path: Path) -> np.ndarray:
        try:
            with Image.open(folder / path, formats=_FORMATS) as picture:
                picture.draft(None, (2 * size, 2 * size))
                frame = _shrunk(ImageOps.exif_transpose(picture), size)
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the picture {folder / path}: {error}.") from error
        return frame

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stretches = pool.map(lambda at: list(map(read, paths[at : at + 64])), range(0, len(paths), 64))
        frames = [frame for stretch in stretches for frame in stretch]
    facts = {
        CLASS: [path.parts[0] if len(path.parts) > 1 else "" for path in paths],
        SHAPE: [f"{frame.shape[0]}x{frame.shape[1]}" for frame in frames],
        COLOUR: ["yes" if frame.shape[2] == 3 and _is_coloured(frame) else "" for frame in frames],
        FOLDER: [path.parts[1] if len(path.parts) > 2 else "" for path in paths],
        PATH: ["/".join(path.parts[:2]) if len(path.parts) > 2 else "" for path in paths],
    }
    notes = [f"{len(others):,} files are not pictures and were left out: {listing(others, 3)}."] * bool(others)
    return Pictures(frames=frames, facts=_table(facts), files=[path.as_posix() for path in paths], notes=notes)


def _is_coloured(frame: np.ndarray) -> bool:
    """Scans are often saved with three equal channels, and compression parts them a little."""
    return bool(np.abs(frame[:, :, ::2].astype(np.int16) - frame[:, :, 1:2]).max() > 8)


def _files(folder: Path) -> tuple[list[Path], list[str]]:
    """The pictures, and the other files. What a file manager hides is passed over."""

    def shown(name: str) -> bool:
        return not (name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini"))

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    paths, others, seen = [], [], set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(root).resolve()) in seen:
            raise InputError(f"{root} is a link to a folder that is read already, so its pictures would count twice.")
        seen.add(real)
        folders[:], inside = sorted(filter(shown, folders)), Path(root).relative_to(folder)
        for path in (inside / name for name in sorted(filter(shown, files))):
            paths.append(path) if path.suffix.lower() in _SUFFIXES else others.append(str(path))
    return paths, others


def _arrays(source: Any) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    if isinstance(source, tuple | list):
        return dict(zip(("images", "labels"), source, strict=False))
    if hasattr(source, "shape"):
        return {"images": source}
    from gantlet.data.tensors import as_tensors

    return _arrays(as_tensors(source).whole())


def _from_arrays(arrays: Mapping[str, Any], size: int, target: object) -> Pictures:
    found = {key.lower(): _array(key, own) for key, own in arrays.items()}
    if "images" not in found:
        raise InputError(f"There is no array named 'images'. The arrays are {listing(arrays)}.")
    frames = _stack(found.pop("images"), size)
    key = "labels" if target is None else str(target).lower()
    if key not in found and (target is not None or [own for own in found if own in _LIKE_LABELS]):
        raise InputError(f"There is no array named {key!r}. Name the classes' array with --target: {listing(found)}.")
    names = found.pop("class_names" if key == "labels" else f"{key}_names", np.array([]))
    labels = found.pop(key, np.full(len(frames), ""))
    if labels.shape not in ((len(frames),), (len(frames), 1)):
        raise InputError(f"There must be one label for each of {len(frames):,} images, not the shape {labels.shape}.")
    facts = {
        name: own.ravel()
        for name, own in found.items()
        if own.shape in ((len(frames),), (len(frames), 1)) and not (name.endswith("_names") and name[:-6] in found)
    }
    return Pictures(
        frames=frames,
        facts=_table({key: _spelled(own) for key, own in (facts | {CLASS: labels.ravel()}).items()}),
        labels_are_text=labels.dtype.kind in "US",
        names=dict(zip(map(str, range(names.size)), _spelled(names.ravel()), strict=True)),
    )


def _array(key: str, values: Any) -> np.ndarray:
    """A list has no type of its own, and one odd item must not choose it for the others."""
    if not isinstance(values, list | tuple):
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    if key.lower() == "images":
        raise InputError("The images must be one array or tensor, not a list. Stack them first.")
    return np.array([own.item() if hasattr(own, "item") else own for own in values], dtype=object)


def _spelled(values: np.ndarray) -> list[str]:
    items = values.tolist()
    return [own.decode(errors="replace") if isinstance(own, bytes) else spell(own) for own in items]


def _table(columns: Mapping[str, Sequence[str]]) -> Table:
    return Table({name: Column.of(pl.Series(cells, dtype=pl.String)) for name, cells in columns.items()})


def _stack(images: np.ndarray, size: int) -> np.ndarray:
    shape = images.shape
    images = images[..., None] if images.ndim == 3 else images
    if images.ndim == 4 and images.shape[1] <= 4 < images.shape[3]:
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
    images = _bytes(images, check=True)
    if scale < 1 or images.shape[3] in (2, 4):
        return np.stack([_shrunk(to_picture(frame), size) for frame in images])
    return np.ascontiguousarray(images)


def _bytes(values: np.ndarray, check: bool = False) -> np.ndarray:
    """The type alone decides the scale: fractions run to 1, 16-bit values to 65535, and other integers to 255."""
    if values.dtype == np.uint8:
        return values
    top = 1 if values.dtype.kind in "bf" else 65535 if values.dtype == np.uint16 else 255
    rows = values.reshape(len(values), -1)
    if check and ((rows.min(1) < -0.05 * top) | (rows.max(1) > 1.05 * top)).mean() > 0.25:
        raise InputError(f"Images of the type {values.dtype} must run from 0 to {top}. Scale them, or make them uint8.")
    scaled = np.nan_to_num(values.clip(0, top), copy=False).astype(np.float32)
    return (scaled * (255 / top)).round().astype(np.uint8)
